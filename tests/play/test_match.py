"""How a user's agents are seated, and blamed."""

import random

import numpy as np
import pytest

import markov_ce as mc

from audited_envs import QUICK, Dilemma, Grim, always_1, audited


class Both:
    """One object in both seats. It draws when asked for the hider, and the guesser repeats that."""

    def __init__(self):
        self.rng, self.calls = random.Random(0), 0

    def __call__(self, observation, info):
        self.calls += 1
        self.drawn = self.rng.choice([1, 2, 3]) if self.calls % 2 else self.drawn
        return self.drawn


def test_an_agent_in_two_seats_plays_on_as_ever_when_it_loses_one():
    both = Both()
    report = audited(both, guesser=both, players=["hider"], responder=lambda *_: always_1)
    assert report.values[0] + report.gains[0] == pytest.approx(-2, abs=0.3)
    assert both.calls == 2 * 2 * 6 * QUICK["episodes"]


def test_one_memory_in_two_seats_is_refused():
    for call in (mc.audit, lambda *given: mc.audit(*given, players=[0])):
        with pytest.raises(ValueError, match="a and b are one object with a memory"):
            call(Dilemma(), dict.fromkeys("ab", Grim()))
    assert mc.seat_env(Dilemma(), dict.fromkeys("ab", Grim())).reset()[0] == 0


class Strict(Dilemma):
    def reset(self, seed=None, options=None):
        views, _ = super().reset()
        return views, {name: {"action_mask": np.int8([1, 0])} for name in views}

    def step(self, actions):
        raise AssertionError


def test_an_agent_that_ignores_its_mask_is_named():
    with pytest.raises(ValueError, match="b chose 1 at step 0, which its action mask forbids"):
        mc.audit(Strict(), {"a": lambda *_: 0, "b": always_1}, responder=lambda *_: always_1)
