"""Oracles that estimate their answers from a generative model (Remark 1)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce._support.distributions import draw_each
from markov_ce._support.seeds import stream
from markov_ce.envs.parallel import game_of
from markov_ce.envs.periods import periodic
from markov_ce.envs.protocol import MarkovGame
from markov_ce.oracles.player import PlayerOracle, player_oracles

# How many numbers to hold at once.
_BATCH = 2**20


def make_sampled_oracles(
    game_or_env: Any, *, draws: int, seed: int = 0, period: int | None = None
) -> dict[str, PlayerOracle]:
    """Oracles like those of `make_oracles`, which only sample the game and never read its tables.

    An agent's `gap` on such an oracle is an estimate, and may be too low. `solve(oracles=...)`
    reports a true bound.

    Parameters
    ----------
    game_or_env, period
        As in `make_oracles`.
    draws
        Each answer is the mean of this many plays of every state and own action.
    seed
        The same seed gives the same answers.

    Returns
    -------
    dict
        The env's agent names to their `Oracle`.

    Raises
    ------
    ValueError
        As `make_oracles` does, or if `draws` is below 1.
    """
    game = game_of(game_or_env)
    draws = whole_number(draws, "draws", least=1)
    # One stream a player, so that no answer depends on the order in which players ask.
    streams = [stream(seed, "oracle", player) for player in range(game.spec.num_players)]
    return player_oracles(
        periodic(game.spec, period=period), partial(_Estimates, game, draws, streams)
    )


class _Estimates:
    def __init__(
        self,
        game: MarkovGame,
        draws: int,
        streams: Sequence[np.random.Generator],
        policies: Sequence[Floats],
    ) -> None:
        self._game, self._draws, self._streams = game, draws, streams
        self._policies = tuple(policies)

    def expect(self, player: int, h: int, values: Floats, *, rewards: bool = True) -> Floats:
        """All columns of `values` share the draws, so that most noise cancels in `W − V`."""
        spec, rng = self._game.spec, self._streams[player]
        live, legal = np.flatnonzero(~spec.terminal), spec.legal[player]
        totals = np.zeros((*legal.shape, values.shape[1]))
        plays = len(live) * self._draws
        size = max(_BATCH // (sum(spec.action_counts) + values.shape[1]), 1)
        for start in range(0, plays, size):
            states = live[np.arange(start, min(start + size, plays)) // self._draws]
            # The player's own actions all meet the same draws of the others'.
            joint = np.column_stack([draw_each(x[h, states], rng) for x in self._policies])
            for action in range(legal.shape[1]):
                joint[:, player], able = action, legal[states, action]
                successors, paid = self._game.sample(h, states[able], joint[able], rng)
                returns = spec.discounts[player] * values[successors]
                returns += rewards * (paid[:, player, None] - spec.reward_offsets[player])
                for k, column in enumerate(returns.T):
                    totals[:, action, k] += np.bincount(states[able], column, len(legal))
        return totals / self._draws
