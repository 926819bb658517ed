"""Independent random streams from one seed."""

import hashlib
import zlib

import numpy as np

from markov_ce._support.checks import whole_number

# The numbers that `number_for` gives lie below this.
NUMBER_LIMIT = 2**64


def stream(seed: int | None, purpose: str, player: int = 0) -> np.random.Generator:
    """The generator of one purpose and player. A seed of None takes the system's entropy.

    Users give one number to the env, the policy and their own code. The purpose keeps those
    streams apart, and apart from `default_rng(seed)`, so that no player can foresee a draw.
    """
    if seed is not None:
        seed = whole_number(seed, "seed", least=0)
    key = (zlib.crc32(purpose.encode()), player)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def number_for(text: str) -> int:
    """A number that is as good as random, and the same for the same text.

    It is for one draw an episode, where starting a generator would take ten times as long.
    """
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
