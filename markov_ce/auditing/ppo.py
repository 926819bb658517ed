"""The responder for what no table can hold: a policy network with no memory.

It learns in the player's seat by proximal policy optimisation (PPO; Schulman et al. 2017), as
Stable-Baselines3 implements that, on normalised observations and rewards.
"""

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from markov_ce.auditing.network_spaces import FlatActions, FlatObservations
from markov_ce.auditing.practice import Practice
from markov_ce.auditing.vec_seats import VecSeats
from markov_ce.play.agent_seat import AgentSeat, SeatedAgent
from markov_ce.play.agents import Player

# The share of the steps that it learns for. The rest choose between it and the agent itself.
_LEARNING_SHARE = 0.9
_LEARNING_RATE = 1e-3
# Its critic learns poorly under a discount nearer to 1.
_HIGHEST_DISCOUNT = 0.99
# The steps between two updates are a whole number of minibatches: as many as leave room for
# `_LEAST_UPDATES` updates, up to `_MOST_MINIBATCHES`.
_MINIBATCH = 64
_LEAST_UPDATES = 8
_MOST_MINIBATCHES = 16


def ppo_response(
    observations: FlatObservations, actions: FlatActions, practice: Practice
) -> Player:
    """Train a network, and give it or the player's own agent, whichever then plays better."""
    seats = [AgentSeat(match, practice.name) for match in practice.arena.matches]
    discount = min(practice.discount, _HIGHEST_DISCOUNT)
    minibatches = int(
        np.clip(practice.steps // (_LEAST_UPDATES * _MINIBATCH), 1, _MOST_MINIBATCHES)
    )
    steps_in_each_seat = math.ceil(minibatches * _MINIBATCH / len(seats))
    with _generators_restored(), warnings.catch_warnings():
        # Some numbers of seats leave the last minibatch short, which does no harm.
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        env = VecNormalize(VecSeats(seats, observations, actions), gamma=discount)
        with _gradients_on():
            model = _PPOWithGradients(
                "MlpPolicy",
                env,
                learning_rate=_LEARNING_RATE,
                n_steps=steps_in_each_seat,
                batch_size=_MINIBATCH,
                gamma=discount,
                seed=practice.seed(),
                device="cpu",
            )
            model.policy.float()  # Its inputs have single precision, whatever torch's default.
        model.set_logger(Logger(folder=None, output_formats=[]))  # The default makes a folder.
        model.learn(practice.steps, lambda *_: practice.lasts_until(_LEARNING_SHARE))
    network = NetworkAgent(model.policy, env.normalize_obs, observations, actions)
    response = SeatedAgent(network, seats[0].action_space, practice.name)
    return practice.best_of([practice.agent, response], _LEARNING_SHARE)


class NetworkAgent:
    """An agent that plays the likeliest action of a `policy`, whose inputs `normalise` scales."""

    def __init__(
        self,
        policy: Any,
        normalise: Callable[[Any], Any],
        observations: FlatObservations,
        actions: FlatActions,
    ) -> None:
        self.policy = policy
        self._normalise = normalise
        self._observations = observations
        self._actions = actions

    def __call__(self, observation: Any, info: Any = None) -> Any:
        inputs = self._normalise(self._observations.encode(observation))
        output, _ = self.policy.predict(inputs, deterministic=True)
        return self._actions.decode(output)

    def batch(self, observations: Sequence[Any], infos: Sequence[Any]) -> list[Any]:
        inputs = self._normalise(np.stack(list(map(self._observations.encode, observations))))
        outputs, _ = self.policy.predict(inputs, deterministic=True)
        return list(map(self._actions.decode, outputs))


class _PPOWithGradients(PPO):  # type: ignore[misc, unused-ignore]
    """Only its updates turn gradients on, so the user's agents play in the mode that they chose."""

    def train(self) -> None:
        with _gradients_on():
            super().train()


@contextmanager
def _gradients_on() -> Iterator[None]:
    """Undo a caller's `torch.no_grad()` or `torch.inference_mode()`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


@contextmanager
def _generators_restored() -> Iterator[None]:
    """PPO seeds the global random generators, which belong to the user."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
