"""Cross-play among policies, against plain enumeration and against play."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import markov_ce as mc

import referee
from games import (
    CHICKEN,
    awkward_game,
    endless_game,
    matrix_game,
    random_automaton,
    random_joint,
    random_tables,
    taking_turns,
)
from private_games import first_action, uniform


def for_all(game, members):
    return dict.fromkeys(game.spec.agent_names, members)


def value_of(game, tables):
    return mc.evaluate(game, mc.ProductPolicy(tables)).values


@pytest.mark.parametrize("game", [awkward_game(0), endless_game(0)], ids=["finite", "infinite"])
def test_markov_policies_give_the_product_of_their_marginals(game):
    tables = random_tables(game, 0)
    joint = random_joint(game, 1)
    marginals = [joint.sum(axis=3), joint.sum(axis=2)]
    table = mc.crossplay(game, for_all(game, [mc.ProductPolicy(tables), mc.JointPolicy(joint)]))
    expected = [
        [value_of(game, tables), value_of(game, [tables[0], marginals[1]])],
        [
            value_of(game, [marginals[0], tables[1]]),
            mc.evaluate(game, mc.JointPolicy(joint)).values,
        ],
    ]
    assert (table.exact, table.episodes, table.stderr.any()) == (True, 0, False)
    np.testing.assert_allclose(table.values, expected, atol=1e-12)


def test_two_of_three_players_share_a_mediator():
    game = awkward_game(0, counts=(2, 3, 2))
    joint = random_joint(game, 0)
    tables = random_tables(game, 5)
    mediator = mc.JointPolicy(joint)
    members = [[mediator], [mc.ProductPolicy(tables)], [mediator]]
    table = mc.crossplay(game, dict(zip(game.spec.agent_names, members, strict=True)))
    both = joint.sum(axis=3, keepdims=True) * tables[1][:, :, None, :, None]
    assert table.values[0, 0, 0] == pytest.approx(mc.evaluate(game, mc.JointPolicy(both)).values)


def index_paths(rounds, horizon):
    """Each path of the paper's shared index, with its chance."""
    weights = referee.index_weights(horizon, rounds)
    for path in itertools.product(range(rounds), repeat=horizon):
        steps = itertools.pairwise((rounds - 1, *path))
        if chance := math.prod(weights[before][after] for before, after in steps):
            yield chance, path


def test_two_mixtures_average_over_both_paths_of_their_indices():
    game = awkward_game(1, horizon=2).replace(rewards=lambda rewards: rewards + 1000)
    iterates = [[random_tables(game, 10 * m + k) for k in range(3 + m)] for m in range(2)]
    members = {f"player_{m}": [mc.MixturePolicy(iterates[m])] for m in range(2)}
    expected = 0
    for (p, one), (q, other) in itertools.product(index_paths(3, 2), index_paths(4, 2)):
        paths = enumerate([one, other])
        tables = [[iterates[m][k][m][h] for h, k in enumerate(path)] for m, path in paths]
        expected += p * q * value_of(game, tables)
    assert mc.crossplay(game, members).values[0, 0] == pytest.approx(expected, abs=1e-9)


def test_a_shared_index_pays_more_than_separate_ones():
    game = matrix_game(CHICKEN)
    table = mc.crossplay(game, for_all(game, [taking_turns(), taking_turns()]))
    assert table.values.mean(axis=-1) == pytest.approx(
        np.array([[4.5, 3.75], [3.75, 4.5]]), abs=0.01
    )


@pytest.mark.parametrize(
    "game", [awkward_game(2, counts=(2, 2, 2)), endless_game(2)], ids=["finite", "infinite"]
)
def test_sampled_cross_play_agrees_with_the_exact_one_within_its_errors(game):
    spec = game.spec
    iterates = [random_tables(game, k) for k in range(4)]
    if spec.endless:  # Its period is then two steps.
        iterates = [
            list(map(np.vstack, zip(*pair, strict=True))) for pair in itertools.pairwise(iterates)
        ]
    policies = [mc.MixturePolicy(iterates), mc.JointPolicy(random_joint(game, 0))]
    exact = mc.crossplay(game, for_all(game, policies))
    wrapped = mc.mediated_env(game, policies[1])
    sampled = mc.crossplay(wrapped, for_all(game, policies), episodes=300)
    assert (exact.exact, sampled.exact) == (True, False)
    assert (abs(sampled.values - exact.values) < 4 * sampled.stderr).all()


def test_a_tournament_of_automata():
    game = mc.make_game("prisoners_dilemma", memory=False, horizon=math.inf, discount=0.5)
    cooperate, defect = zip(*game.actions, strict=True)

    def recommend(h, state, node):
        return defect if node else cooperate

    grim = mc.AutomatonPolicy(
        game, 0, recommend, lambda h, s, node, told, played: node or int(told != played)
    )
    fickle = mc.AutomatonPolicy(game, 0, recommend, lambda h, s, node, told, played: 1 - node)
    kind = mc.ProductPolicy([[[1, 0]]] * 2)
    table = mc.crossplay(game, for_all(game, {"grim": grim, "fickle": fickle, "kind": kind}))

    pay = mc.crossplay(
        game.replace(horizon=1), for_all(game, [kind, mc.ProductPolicy([[[0, 1]]] * 2)])
    ).values
    # Fickle defects at each odd step, and grim from step 2 on.
    against_fickle = pay[0, 0] + pay[0, 1] / 2 + pay[1, 0] / 3 + pay[1, 1] / 6
    assert table.exact
    assert table.values[0] == pytest.approx(
        np.array([2 * pay[0, 0], against_fickle, 2 * pay[0, 0]])
    )


def test_random_automata_against_their_actors():
    game = awkward_game(3)
    automata = [random_automaton(game, seed) for seed in range(2)]
    table = mc.crossplay(game, {"player_0": automata[:1], "player_1": automata[1:]})

    class Apart:
        def actor(self, player, seed):
            return automata[player].actor(player, seed + player)

    played = mc.rollout(game, Apart(), episodes=3000)
    assert (abs(played.mean - table.values[0, 0]) < 4 * played.stderr).all()


def test_a_partially_observable_game():
    game = mc.make_game("kuhn_poker")
    solution = mc.solve_nash(game)
    policies = {"nash": solution.policy, "uniform": uniform(game), "first": first_action(game)}
    members = dict.fromkeys(["player_0", "player_1"], policies)
    with ThreadPoolExecutor(2) as pool:
        table = mc.crossplay(game, members, executor=pool)
    values = table.values[..., 0]
    assert np.diag(values) == pytest.approx([solution.values[0], 0.125, 0])
    assert values[1, 2] == pytest.approx(0.5)  # A bet wins at once, and a showdown is even.
    assert values[0].min() >= -1 / 18 - solution.gaps.sum()


def test_what_cannot_be_worked_out_is_played():
    game = awkward_game(0)
    members = for_all(game, [mc.v_learning(game, episodes=20).policy, mc.solve_lp(game).policy])
    assert mc.crossplay(game, members, episodes=5).episodes == 5
    markov = for_all(game, [mc.solve_lp(game).policy])
    assert not mc.crossplay(game, markov, episodes=5, max_cycles=1).exact


def test_the_discount_and_the_time_limit():
    game = awkward_game(0)
    tables = random_tables(game, 0)
    members = for_all(game, [mc.ProductPolicy(tables)] * 2)
    found = mc.crossplay(game, members, discount=0.25).values[0, 0]
    assert found == pytest.approx(value_of(game.replace(discount=0.25), tables))
    with pytest.raises(TimeoutError, match="Raise time_limit"):
        mc.crossplay(game, members, time_limit=1e-9)
