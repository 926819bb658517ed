"""Independent random streams from one seed."""

import zlib

import numpy as np

from markov_ce._support.checks import whole_number


def stream(seed: int | None, purpose: str, player: int = 0) -> np.random.Generator:
    """The generator of one purpose and player. A seed of None takes the system's entropy.

    Users give one number to the env, the policy and their own code. The purpose keeps those
    streams apart, and apart from `default_rng(seed)`, so that no player can foresee a draw.
    """
    if seed is not None:
        seed = whole_number(seed, "seed", least=0)
    key = (zlib.crc32(purpose.encode()), player)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
