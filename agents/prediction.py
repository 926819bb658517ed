"""The utilities that a learner expects before it has played."""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.agents.certificate import ask, require_finite
from markov_ce.oracles.protocol import Oracle

# The width of a seeded prediction's noise, in reward ranges.
_NOISE = 0.5


def first_prediction(oracle: Oracle, noise: np.random.Generator | None) -> Floats:
    """`û⁰`: the rewards against uniform play, scaled and centred as every later utility is."""
    seat = oracle.seat
    horizon, states, _ = seat.shape
    answers = [ask(oracle, 0, h, np.zeros((states, 1))) for h in range(horizon)]
    for h, answer in enumerate(answers):
        require_finite(answer, seat, 0, h)
    rewards = np.stack(answers)[..., 0] / seat.reward_range
    if noise is not None:
        rewards += _NOISE * noise.random(seat.shape)
    rewards -= (seat.uniform() * rewards).sum(axis=-1, keepdims=True)
    rewards *= seat.legal / horizon
    return rewards
