"""The utilities that a learner expects before it has played."""

from collections.abc import Sequence

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.agents.certificate import ask, require_finite
from markov_ce.oracles.protocol import BatchOracle, Seats

# The width of a seeded prediction's noise, in reward ranges.
_NOISE = 0.5


def first_prediction(
    oracle: BatchOracle, seats: Seats, noises: Sequence[np.random.Generator] | None
) -> Floats:
    """`û⁰`: the rewards against uniform play, scaled and centred as every later utility is."""
    horizon, states, _ = seats.shape
    answers = [ask(oracle, seats, 0, h, np.zeros((states, 1))) for h in range(horizon)]
    for h, answer in enumerate(answers):
        require_finite(answer, seats, 0, h)
    ranges = seats.by_state(seat.reward_range for seat in seats)
    rewards = np.stack(answers)[..., 0] / ranges[:, None]
    if noises is not None:
        rewards += _NOISE * np.hstack([noise.random(seats[0].shape) for noise in noises])
    rewards -= (seats.uniform() * rewards).sum(axis=-1, keepdims=True)
    rewards *= seats.legal / horizon
    return rewards
