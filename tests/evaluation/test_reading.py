import numpy as np
import pytest

import markov_ce as mc

from games import POLICIES, awkward_game, run


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.quick_sample(every=3)
def test_occupancy_and_values_are_those_of_play(kind):
    game, episodes = awkward_game(4), 4000
    policy, env = POLICIES[kind](game), mc.parallel_env(game)
    actors = [policy.actor(player, seed=0) for player in range(2)]
    chances = mc.occupancy(game, policy)
    counts = np.zeros_like(chances)
    for episode in range(episodes):
        info = env.reset(seed=episode)[1]["player_0"]
        for actor in actors:
            actor.reset()
        while env.agents and not game.spec.terminal[info["state"]]:
            joint = [actor.act(info["step"], info["state"]) for actor in actors]
            counts[(info["step"], info["state"], *joint)] += 1
            info = env.step(dict(zip(env.agents, joint, strict=True)))[4]["player_0"]
    expected = episodes * chances
    assert (abs(counts - expected) <= 4 * np.sqrt(expected) + (expected > 0)).all()

    by_step = (chances[..., None] * game.to_arrays()[0]).sum(axis=(1, 2, 3))
    values = (by_step * game.spec.discounts ** np.arange(3)[:, None]).sum(axis=0)
    assert mc.evaluate(game, policy).values == pytest.approx(values, abs=1e-12)


def test_a_markov_policy_reads_as_named_rows():
    game = mc.make_game("chicken")
    rows = mc.lookup_table(game, mc.solve_lp(game).policy)
    assert rows[0]._fields == ("step", "state", "actions", "probability", "node", "next_nodes")
    assert {row.actions: row.probability for row in rows} == pytest.approx(
        {("swerve", "swerve"): 0.5, ("swerve", "dare"): 0.25, ("dare", "swerve"): 0.25}
    )
    product = mc.ProductPolicy([[[[0, 1]]], [[[1, 0]]]])
    assert mc.lookup_table(game, product) == [(0, 0, ("dare", "swerve"), 1, None, None)]


def test_rows_keep_their_states_names_after_a_terminal_state():
    game = mc.TabularGame.from_arrays(
        np.zeros((3, 2, 1)),
        np.full((3, 2, 3), 1 / 3),
        horizon=1,
        terminal=[True, False, False],
        state_names=["over", "left", "right"],
    )
    rows = mc.lookup_table(game, mc.ProductPolicy([[[[1, 0], [0, 1], [1, 0]]]]))
    assert rows == [(0, "left", (1,), 1, None, None), (0, "right", (0,), 1, None, None)]


def test_a_policy_with_a_memory_has_no_lookup_table():
    game = mc.make_game("chicken")
    with pytest.raises(ValueError, match=r"not Markov.*solve_lp"):
        mc.lookup_table(game, run(game, 2).policy)
