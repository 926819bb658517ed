import math

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.classic.rps import rps
from pettingzoo.utils import BaseParallelWrapper

import markov_ce as mc

from foreign import Counter, timeless


def test_rock_paper_scissors_solves_to_uniform():
    with pytest.warns(UserWarning, match="observation of player_1 does not tell the state"):
        game = mc.from_pettingzoo(rps.parallel_env(), horizon=3)  # Each sees only the other's move.
    assert (game.num_states, game.action_counts) == (1 + 9 + 9 + 1, (3, 3))
    assert game.to_arrays()[0][0, 0, :, :, 0].tolist() == [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    solution = mc.solve(game, seed=0, target_gap=0.01)
    np.testing.assert_allclose(mc.occupancy(game, solution.policy).sum(axis=1), 1 / 9, atol=0.01)


@pytest.mark.parametrize("observation", ["index", "dict"])
def test_masks_early_ends_and_a_key_of_the_users_own(observation):
    known = mc.make_game("grid_chicken", horizon=5)
    env = mc.parallel_env(known, observation=observation)
    game = mc.from_pettingzoo(
        env, horizon=5, discount=0.99, key=lambda *_: env.state()[6:].argmax()
    )
    assert game.num_states == known.num_states
    assert mc.solve_lp(game).values == pytest.approx([115.93, 115.93], abs=0.005)


SAMPLES = pytest.mark.parametrize("samples", [None, 3])


def value(game):
    return mc.solve_lp(game).values[0]


@SAMPLES
def test_a_game_that_was_cut_at_its_horizon_cannot_be_lengthened(samples):
    game = mc.from_pettingzoo(Counter(), horizon=2, samples=samples)
    with pytest.raises(ValueError, match="explored for only 2 steps"):
        game.replace(horizon=1).replace(horizon=2).replace(horizon=3)


@SAMPLES
@pytest.mark.parametrize("longer", [{"horizon": 5}, {"horizon": math.inf, "discount": 0.5}])
def test_going_past_the_checked_steps_warns_also_after_saving(samples, longer, tmp_path):
    env = Counter(pay=lambda step: step <= 2)
    mc.solve_lp(mc.from_pettingzoo(env, horizon=2, key=timeless, samples=samples)).save(
        tmp_path / "s.h5"
    )
    game = mc.load_solution(tmp_path / "s.h5").game.replace(horizon=1).replace(horizon=2)
    with pytest.warns(UserWarning, match="for only 2 steps"):
        game.replace(**longer)


@SAMPLES
def test_a_game_that_always_ends_in_time_is_lengthened_in_silence(samples):
    game = mc.from_pettingzoo(Counter(limit=2, terminates=True), horizon=3, samples=samples)
    assert value(game.replace(horizon=9)) == 2


@SAMPLES
def test_a_truncation_is_not_the_end(samples):
    options = {"key": timeless, "samples": samples}
    assert value(mc.from_pettingzoo(Counter(limit=3), horizon=5, **options)) == pytest.approx(5)
    for key in (timeless, None):
        options |= {"key": key, "discount": 0.9}
        game = mc.from_pettingzoo(Counter(limit=3), horizon=math.inf, **options)
        assert value(game) == pytest.approx(10, abs=1e-6)


@SAMPLES
@pytest.mark.parametrize("fragile", [False, True])
def test_a_truncation_that_play_cannot_pass_is_named(samples, fragile):
    env = Counter(limit=3)
    key = (lambda seen, step: (step, env.agents[0])) if fragile else None
    with pytest.warns(UserWarning, match="truncates play at step 3, before the horizon of 5"):
        assert value(mc.from_pettingzoo(env, horizon=5, key=key, samples=samples)) == 3
    game = mc.from_pettingzoo(env, horizon=3, key=key, samples=samples)
    with pytest.warns(UserWarning, match="for only 3 steps"):
        game.replace(horizon=4)


@SAMPLES
def test_a_view_of_part_of_the_state_warns(samples):
    with pytest.warns(UserWarning, match="observation of . does not tell the state: at step 1"):
        mc.from_pettingzoo(Counter(private=True), horizon=2, samples=samples)


class Delayed(Counter):
    """One joint action at the first step sets what the last step pays, and nobody sees that."""

    def step(self, actions):
        if not self.steps:
            armed = actions == {"a": 0, "b": 1}
            self.pay = lambda step: 10 * armed * (step == self.limit)
        return super().step(actions)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("horizon", [2, 3, 6])
def test_a_hidden_effect_of_one_history_among_many_is_told(horizon):
    with pytest.raises((UserWarning, ValueError), match="not Markov"):
        mc.from_pettingzoo(Delayed(limit=horizon), horizon=horizon)


def test_another_start_in_a_partly_explored_game_warns():
    game = mc.from_pettingzoo(Counter(), horizon=4, key=lambda seen, step: (step, np.zeros(1)))
    with pytest.warns(UserWarning, match="from its own start"):
        game.replace(initial={(3, (0,)): 1})


def test_a_key_that_omits_a_clock_is_refused():
    for env in (Counter(limit=3, terminates=True), Counter(pay=lambda step: step // 4)):
        with pytest.raises(ValueError, match=r"not Markov.* key\(observations, step\)"):
            mc.from_pettingzoo(env, horizon=6, key=timeless)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": math.inf}, "discounts below 1"),
        ({"samples": 0}, "samples must be"),
        ({"key": 3}, "key must be a function"),
        ({"key": lambda *_: None}, "hashable value, not None"),
        ({"max_steps": 10}, "max_steps=10 allowed only"),
        ({"max_states": 2}, "max_states=2"),
        ({"max_states": 2, "samples": 1}, "max_states=2"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mc.from_pettingzoo(Counter(), **{"horizon": 4, **options})


@pytest.mark.parametrize("call", [mc.solve, mc.solve_lp, mc.solve_best, mc.parallel_env])
@pytest.mark.parametrize("make", [rps.parallel_env, rps.env])
def test_a_solver_points_to_the_importer(call, make):
    with pytest.raises(ValueError, match="from_pettingzoo"):
        call(make())


class Trembling(BaseParallelWrapper):
    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        return super().reset(seed, options)

    def step(self, actions):
        return super().step({a: 0 if self.rng.random() < 0.05 else actions[a] for a in actions})


class Lingering(BaseParallelWrapper):
    agents = ("player_0", "player_1")


class Continuous(BaseParallelWrapper):
    def action_space(self, agent):
        return spaces.Box(0, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.parallel_env(mc.make_game("soccer")), "behaves randomly.*samples=.*from_rule"),
        (lambda: Trembling(mc.parallel_env(mc.make_game("chicken"))), "behaves randomly"),
        (lambda: Continuous(rps.parallel_env()), "must be Discrete"),
        (lambda: Lingering(mc.parallel_env(mc.make_game("chicken"))), "still in env.agents"),
        (lambda: Lingering, "takes a PettingZoo parallel env"),
        (rps.env, "turn-based.* hidden information"),
        (dict, "takes a PettingZoo parallel env"),
    ],
)
def test_what_cannot_be_imported_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        mc.from_pettingzoo(make(), horizon=2)
