"""How the check's fresh episodes are played.

Random play seldom repeats itself or lasts long, so it would miss a count or a clock.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from markov_ce.envs.importers.findings import Request
from markov_ce.envs.importers.log import Joint

Actions = Sequence[Sequence[Any]]

# With more joint actions than this, only a sample of them is held constant.
_MOST_CONSTANT = 1000
_LONG_EPISODES = 3


class Probe(NamedTuple):
    """One episode. It keeps the joint action `held`, and draws another with the chance `change`."""

    length: int
    held: Joint | None
    change: float
    lasts: bool = False  # Whether it avoids the joint actions that end the game.


class Prober:
    """Chooses the joint actions of one probe."""

    def __init__(self, probe: Probe, rng: np.random.Generator) -> None:
        self._probe, self._rng, self._held = probe, rng, probe.held

    def choose(self, actions: Actions, going_on: Callable[[], Sequence[Joint]]) -> Joint:
        """`going_on` lists the joint actions that are the least likely to end the game."""
        rng = self._rng
        if self._probe.lasts:
            joints = going_on()
            return joints[int(rng.integers(len(joints)))]
        drawn = tuple([legal[int(rng.random() * len(legal))] for legal in actions])
        if self._held is None or rng.random() < self._probe.change:
            self._held = drawn
        choices = zip(self._held, drawn, actions, strict=True)
        return tuple([held if held in legal else other for held, other, legal in choices])


def required_probes(
    all_actions: Actions, request: Request, rng: np.random.Generator
) -> list[Probe]:
    """Each constant joint action, and a few episodes that put off their end."""
    joints: Any = itertools.product(*all_actions)
    if math.prod(map(len, all_actions)) > _MOST_CONSTANT:
        drawn = (rng.choice(legal, _MOST_CONSTANT).tolist() for legal in all_actions)
        joints = zip(*drawn, strict=True)
    constant = [Probe(request.usual_length, joint, 0.0) for joint in joints]
    return [*constant, *[Probe(request.length, None, 1.0, lasts=True)] * _LONG_EPISODES]


def further_probes(length: int) -> Iterator[Probe]:
    """Without end: at random, in long runs, in short ones, and putting off the end."""
    runs = [Probe(length, None, change) for change in (1.0, 1 / max(length, 2), 0.25)]
    return itertools.cycle([*runs, Probe(length, None, 1.0, lasts=True)])
