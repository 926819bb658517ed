import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.classic.rps import rps
from pettingzoo.utils import BaseParallelWrapper

import markov_ce as mc


def test_rock_paper_scissors_solves_to_uniform():
    game = mc.from_pettingzoo(rps.parallel_env(), horizon=3)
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


def test_a_game_that_was_cut_at_its_horizon_cannot_be_lengthened():
    game = mc.from_pettingzoo(rps.parallel_env(), horizon=2).replace(horizon=1).replace(horizon=2)
    with pytest.raises(ValueError, match="explored for only 2 steps"):
        game.replace(horizon=3)


def test_a_key_that_omits_the_clock_is_refused():
    with pytest.raises(ValueError, match=r"not Markov.* key\(observations, step\)"):
        mc.from_pettingzoo(rps.parallel_env(max_cycles=3), horizon=6, key=lambda seen, step: seen)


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
        (lambda: mc.parallel_env(mc.make_game("soccer")), "behaves randomly.*from_rule"),
        (lambda: Trembling(mc.parallel_env(mc.make_game("chicken"))), "behaves randomly"),
        (lambda: Continuous(rps.parallel_env()), "must be Discrete"),
        (lambda: Lingering(mc.parallel_env(mc.make_game("chicken"))), "still in env.agents"),
        (lambda: Lingering, "takes a PettingZoo parallel env"),
        (rps.env, "turn-based"),
        (dict, "takes a PettingZoo parallel env"),
    ],
)
def test_what_cannot_be_imported_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        mc.from_pettingzoo(make(), horizon=2)
