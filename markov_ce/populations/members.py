"""The players' populations, from the forms in which a user gives them."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from markov_ce._support.checks import unknown_name
from markov_ce.envs.drivers.openspiel_agents import with_spiel_policies_as_agents
from markov_ce.envs.game_env import GameEnv
from markov_ce.play.agents import Player, memories_in
from markov_ce.play.copying import Copier
from markov_ce.play.setup import is_policy
from markov_ce.play.solved.making import agents_of


@dataclass(frozen=True)
class Populations:
    """By player, in the env's order: its name there, its members' `labels`, and the `members`."""

    names: tuple[Any, ...]
    labels: tuple[tuple[Hashable, ...], ...]
    members: tuple[tuple[Any, ...], ...]

    @classmethod
    def read(cls, given: Any, env: Any, names: Sequence[Any], players: Sequence[str]) -> Self:
        """From a dict of the env's `names`, or its game's `players`, to their members."""
        if not isinstance(given, Mapping):
            raise ValueError(
                "populations must be a dict of each player's name to a dict of its named agents, "
                f"not {given!r:.200}."
            )
        if given.keys() != set(names) and given.keys() == set(players):
            given = {name: given[player] for name, player in zip(names, players, strict=True)}
        for name in given.keys() - set(names):
            raise unknown_name("agent", name, map(str, names))
        by_label = [_read_population(given, name, env) for name in names]
        labels = tuple(tuple(population) for population in by_label)
        return cls(tuple(names), labels, tuple(tuple(each.values()) for each in by_label))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.members))

    @property
    def are_all_policies(self) -> bool:
        return all(map(is_policy, itertools.chain(*self.members)))

    def cells(self) -> Iterator[tuple[Any, ...]]:
        """Each cell's members, in C order."""
        return itertools.product(*self.members)

    def as_agents(self, env: Any, seed: int) -> Self:
        """The same with agents only, and with no memory that two players share."""
        by_policy: dict[int, dict[Any, Player]] = {}

        def agent_for(member: Any, name: Any) -> Any:
            if not is_policy(member):
                return member
            if id(member) not in by_policy:
                by_policy[id(member)] = _agents_of_policy(member, env, seed, len(by_policy))
            return by_policy[id(member)][name]

        taken: set[int] = set()  # The memories of the players so far.
        members = []
        for name, population in zip(self.names, self.members, strict=True):
            agents = [agent_for(member, name) for member in population]
            copy_of = Copier()
            own = [copy_of(agent) if _memory_ids(agent) & taken else agent for agent in agents]
            taken.update(*map(_memory_ids, own))
            members.append(tuple(own))
        return replace(self, members=tuple(members))


def _read_population(given: Mapping[Any, Any], name: Any, env: Any) -> dict[Hashable, Any]:
    population = given.get(name)
    if isinstance(population, list | tuple):
        population = dict(enumerate(population))
    if not (isinstance(population, Mapping) and population):
        raise ValueError(
            f"The population of {name} is {population!r:.200}. Give each player a dict of at least "
            'one named agent, such as {"early": a, "late": b}, or a list.'
        )
    members = dict(with_spiel_policies_as_agents(env, population))
    for label, member in members.items():
        if not (callable(member) or is_policy(member)):
            raise ValueError(
                f"The member {label!r} of {name} is a {type(member).__name__}. It must be a "
                "function agent(observation, info), or a policy, such as solution.policy."
            )
    return members


def _agents_of_policy(policy: Any, env: Any, seed: int, number: int) -> dict[Any, Player]:
    bare = getattr(env, "unwrapped", None)
    if not isinstance(bare, GameEnv):
        raise ValueError(
            "A policy plays only in a game or in one of its own envs. In any other env, give the "
            "agents of solution.agents(env)."
        )
    return agents_of(policy, bare.game, env, seed=seed, identity=f"member {number}")


def _memory_ids(agent: Player) -> set[int]:
    return set(map(id, memories_in(agent)))
