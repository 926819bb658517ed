"""The utilities that a learner expects before it has played."""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.agents.certificate import ask
from markov_ce.oracles.protocol import Oracle

# The width of a seeded prediction's noise, in reward ranges.
_NOISE = 0.5


def first_prediction(oracle: Oracle, noise: np.random.Generator | None) -> Floats:
    """`û⁰`: the rewards against uniform play, scaled and centred as every later utility is."""
    seat = oracle.seat
    horizon, states, _ = seat.shape
    rewards = np.stack([ask(oracle, 0, h, np.zeros((states, 1)))[..., 0] for h in range(horizon)])
    rewards /= seat.reward_range
    if noise is not None:
        rewards += _NOISE * noise.random(seat.shape)
    centred = rewards - (seat.uniform() * rewards).sum(axis=-1, keepdims=True)
    return centred * seat.legal / horizon
