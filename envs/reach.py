"""The states that some play reaches, whatever the players do."""

from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Ints, freeze
from markov_ce._support.kernels import tiered_kernel
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import HasTables


def reachable_states(game: MarkovGame, spec: GameSpec) -> Bools:
    """`[H, S]`, without the terminal ones. In an endless game, the period goes round and round."""
    reached = np.zeros((spec.steps, spec.num_states), bool)
    reached[0] = spec.initial > 0
    if isinstance(game, HasTables):
        for h in range(1 if spec.endless else spec.steps - 1):
            _spread(reached, h, spec.endless, *game.joint_tables().at(h)[1].arrays[:2])
        return reached & ~spec.terminal
    uniform = [legal / legal.sum(axis=1, keepdims=True) for legal in spec.legal]
    moves, count = game.marginals([freeze(x[None].repeat(spec.steps, 0)) for x in uniform]), 0
    while count < (count := reached.sum()):
        for h in range(spec.steps - (not spec.endless)):
            reached[(h + 1) % spec.steps] |= moves.advance(h, 1.0 * reached[h]) > 0
    return reached & ~spec.terminal


@tiered_kernel
def _spread(reached: Bools, first: int, endless: bool, starts: Ints, successors: Ints) -> None:
    """Mark all that may follow step `first`: for one step, or in an endless game for ever."""
    (steps, states), width = reached.shape, (len(starts) - 1) // reached.shape[1]
    pending: list[Any] = [(first, s) for s in range(states) if reached[first, s]]
    while pending:
        h, s = pending.pop()
        for move in range(starts[s * width], starts[(s + 1) * width]):
            after = (h + 1) % steps, np.int64(successors[move])
            if not reached[after]:
                reached[after] = True
                if endless:
                    pending.append(after)
