"""Which responder learns for a player: the user's own, a table, or PPO."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from markov_ce._support.checks import import_extra
from markov_ce.auditing.network_spaces import FlatObservations, flat_actions
from markov_ce.auditing.practice import Practice
from markov_ce.auditing.table import table_response, views_repeat
from markov_ce.play.agent_seat import AgentSeat, SeatedAgent
from markov_ce.play.agents import Player
from markov_ce.play.arena import Arena

# A user's responder. Given a seat, a number of steps and a seed, it gives an agent.
Responder = Callable[[Any, int, int], Player]
# Any responder, as the audit calls it. It spends a player's practice, and gives a response.
Trainer = Callable[[Practice], Player]


def default_trainer(arena: Arena, name: Any, rng: np.random.Generator, deadline: float) -> Trainer:
    """A table if a probe, which ends by `deadline`, finds that one can serve, and else PPO.

    Raises `ValueError` if PPO is needed, and is not installed or cannot take the player's spaces.
    """
    if views_repeat(arena, name, rng, deadline):
        return table_response
    match = arena.first
    env = match.driver.env
    actions = flat_actions(env.action_space(name), name)
    observations = FlatObservations(env.observation_space(name), name)
    why = "observations hardly repeat" if match.actions_of(name) else "actions are not Discrete"
    import_extra("stable_baselines3", "trainers", f"Since its {why}, auditing {name}")
    from markov_ce.auditing.ppo import ppo_response

    return partial(ppo_response, observations, actions)


def users_response(responder: Responder, practice: Practice) -> Player:
    """What a user's `responder` learns in a seeded seat, to be played as it was there."""
    seat = AgentSeat(practice.arena.first, practice.name)
    action_space = seat.action_space
    seat.np_random = np.random.default_rng(practice.seed())
    seat.action_space = copy.deepcopy(action_space)  # The agents may draw from the env's own.
    seat.action_space.seed(practice.seed())
    learned = responder(seat, practice.steps, practice.seed())
    if not callable(learned):
        raise ValueError(
            f"responder gave {learned!r:.200}. It must give an agent(observation, info)."
        )
    return SeatedAgent(learned, action_space, practice.name)
