"""Copies of agents, for episodes that are under way at the same time.

Each episode needs a memory of its own, so an agent with one is copied. But a copy of a random
generator repeats the original's draws, and the episodes would then not be independent. So all the
copies of an agent go on sharing its generators.
"""

import copy
import gc
import random
import sys
from collections.abc import MutableMapping, MutableSequence, MutableSet
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from markov_ce.envs.hashing import DIGEST, hashable
from markov_ce.play.agents import OwnAgent, Player, has_memory

# How many first moves two copies make, in each of so many trials, to show that they draw apart.
# Independent draws that vary agree throughout a trial with a chance of under 1%.
_TRIAL_MOVES = 32
_TRIALS = 4


class Copier:
    """Gives one copy of each agent, however often it is asked, for the use of one match.

    An agent with no memory is its own copy.
    """

    def __init__(self) -> None:
        # By the original's id. The original is kept too, so that no other object gets that id.
        self._made: dict[int, tuple[Player, Player]] = {}

    def __call__(self, agent: Player) -> Player:
        if id(agent) not in self._made:
            self._made[id(agent)] = agent, self._copy(agent)
        return self._made[id(agent)][1]

    def _copy(self, agent: Player) -> Player:
        if isinstance(agent, OwnAgent):
            return agent.copied(self)
        return _with_shared_generators(agent) if has_memory(agent) else agent


def require_fresh_draws(agent: Player, observation: Any, info: Any) -> None:
    """Refuse a user's agent whose copies would repeat each other, given a first move's view.

    Such an agent draws from something that is no generator, such as a count of its episodes.
    """
    # The trials must not use up the agent's own draws, which another player's agent may mirror.
    stand_in, _ = _deep_copy(agent)
    one = _with_shared_generators(stand_in)
    other = _with_shared_generators(stand_in)
    for _ in range(_TRIALS):
        moves = _first_moves(one, observation, info)
        if len(set(moves)) == 1 or moves != _first_moves(other, observation, info):
            return
    raise ValueError(
        f"The copies of {agent!r:.200} would repeat each other's random draws. Let it keep one "
        "generator of NumPy, Python or PyTorch for all its episodes, which the copies then share. "
        "Or give copies=1."
    )


def _first_moves(agent: Any, observation: Any, info: Any) -> list[Any]:
    moves = []
    for _ in range(_TRIAL_MOVES):
        agent.reset()
        moves.append(hashable(agent(observation, info), DIGEST))
    return moves


def _with_shared_generators(agent: Player) -> Player:
    """A deep copy of all but the random generators."""
    duplicate, originals = _deep_copy(agent)
    generators = {id(part): part for part in originals if isinstance(part, _generator_types())}
    # What a memo already holds, deepcopy reuses.
    return copy.deepcopy(agent, generators) if generators else duplicate


def _deep_copy(agent: Player) -> tuple[Player, list[Any]]:
    """The copy, and all the parts of the agent that were copied for it."""
    advice = "Make it an object that copy.deepcopy can copy, or give it a __deepcopy__ of its own."
    memo: dict[int, Any] = {}
    try:
        duplicate = copy.deepcopy(agent, memo)
    except Exception as error:
        raise ValueError(
            f"{agent!r:.200} has a memory, and so must be copied, but that failed: {error}. "
            f"{advice}"
        ) from error
    if duplicate is agent:
        raise ValueError(
            f"{agent!r:.200} has a memory, and so must be copied, but its copy is itself, as a "
            f"function's is. {advice}"
        )
    originals = memo.get(id(memo), [])  # deepcopy keeps those under this key.
    for function in gc.get_referents(*originals):
        if any(id(held) in memo and _may_remember(held) for held in _held_by(function)):
            raise ValueError(
                f"{agent!r:.200} has a memory, and so must be copied, but it holds "
                f"{function!r:.200}, which would go on using the original. Make that a method."
            )
    return duplicate, originals


def _held_by(function: Any) -> list[Any]:
    """What a function is bound to, if it is of a kind that deepcopy does not copy."""
    if isinstance(function, BuiltinMethodType):
        return [function.__self__]
    if not isinstance(function, FunctionType):
        return []
    return [*gc.get_referents(*function.__closure__ or ()), *(function.__defaults__ or ())]


def _may_remember(part: Any) -> bool:
    return has_memory(part) or isinstance(part, MutableSequence | MutableMapping | MutableSet)


def _generator_types() -> tuple[type, ...]:
    """Whoever has a generator of PyTorch has imported it, so we need not."""
    types = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
    torch = sys.modules.get("torch")
    return types if torch is None else (*types, torch.Generator)
