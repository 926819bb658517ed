"""From the env and the agents that a user gives, in any of their forms, to an arena."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from numpy.typing import ArrayLike
from pettingzoo import AECEnv
from pettingzoo.utils import aec_to_parallel

from markov_ce._support.checks import unknown_name, whole_number
from markov_ce.envs.any_game import AnyGame
from markov_ce.envs.drivers import driver_of
from markov_ce.envs.drivers.openspiel import is_spiel_game
from markov_ce.envs.drivers.openspiel_agents import with_spiel_policies_as_agents
from markov_ce.envs.game import Game
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.options import player_discounts
from markov_ce.envs.parallel import env_like, is_bare_env, parallel_env
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.periods import episode_length
from markov_ce.play.agents import Player, memories_in
from markov_ce.play.arena import Arena
from markov_ce.play.copying import Copier
from markov_ce.play.match import Match
from markov_ce.policies.controllers import HasControllers
from markov_ce.wrappers.mediated import MediatedEnv

# Where an episode is cut, unless the user or the game says otherwise.
DEFAULT_CYCLES = 1000


@contextmanager
def arena_in(
    env: Any,
    agents: Any,
    *,
    copies: int,
    discount: ArrayLike | None,
    max_cycles: int | None,
    caller: str,
) -> Iterator[Arena]:
    """An arena with so many `copies` of the env. `caller` is the public function, for messages."""
    with envs_from(env, whole_number(copies, "copies", least=1)) as envs:
        first, *others = [_with_discount(each, discount) for each in envs]
        matches = [match_in(first, agents, max_cycles, caller)]
        matches += [match_in(each, agents, max_cycles, caller, Copier()) for each in others]
        for match in matches[1:]:
            if match.names != matches[0].names:
                raise ValueError(
                    f"The function gave envs with the agents {matches[0].names} and {match.names}. "
                    "All its envs must be alike."
                )
        yield Arena(matches)


@contextmanager
def envs_from(env: Any, copies: int) -> Iterator[list[Any]]:
    """So many envs or games. Those that a user's function makes here are closed afterwards."""
    if not makes_envs(env):
        yield [env, *(_another(env) for _ in range(copies - 1))]
        return
    with ExitStack() as closing:
        made = []
        for _ in range(copies):
            made.append(_made_by(env))
            if hasattr(made[-1], "close"):
                closing.callback(made[-1].close)
        cores = [id(each.unwrapped) for each in made if hasattr(each, "unwrapped")]
        if len(set(cores)) < len(cores):
            raise ValueError("The function gave the same env twice. It must make a new one.")
        yield made


def makes_envs(env: Any) -> bool:
    """Whether this is a function or a class that makes an env, and not an env itself."""
    return isinstance(env, type) or (callable(env) and not hasattr(env, "possible_agents"))


def is_policy(agents: Any) -> bool:
    return hasattr(agents, "actor") or isinstance(agents, HasControllers)


def is_our_game(env: Any) -> bool:
    """A wrapper hands on its env's members, and so may look like a game."""
    return not hasattr(env, "unwrapped") and isinstance(env, AnyGame)


def match_in(
    env: Any,
    agents: Any,
    max_cycles: int | None,
    caller: str,
    copy_of: Callable[[Player], Player] = lambda agent: agent,
) -> Match:
    """It also takes a game for an env, and a policy for agents who obey what they are told."""
    agents = with_spiel_policies_as_agents(env, agents)
    if is_our_game(env):
        env = parallel_env(env, max_cycles=max_cycles)
    bare = getattr(env, "unwrapped", None)
    if isinstance(bare, GameEnv):
        # The game's own steps are the ones to discount and to count.
        env = aec_to_parallel(env) if isinstance(env, AECEnv) else env
        if max_cycles is None:
            max_cycles = episode_length(bare.game_spec, bare.max_cycles)
    if is_policy(agents):
        if not isinstance(env, GameEnv):
            raise ValueError(
                "A policy plays in a game, in its bare env, or, if all see the state, in "
                "indexed_env(env, game). In any other env, give solution.agents(env). Or wrap "
                "mediated_env(env, policy), and give agents that obey info['recommendation']."
            )
        env = MediatedEnv(env, agents)
        agents = dict.fromkeys(env.possible_agents, _obey)
    driver = driver_of(env, caller, movers_only=True)
    _require_functions(agents)
    for name in agents.keys() - set(driver.agents):
        raise unknown_name("agent", name, map(str, driver.agents))
    if max_cycles is None:
        max_cycles = DEFAULT_CYCLES
    return Match(driver, dict(agents), whole_number(max_cycles, "max_cycles", least=1), copy_of)


def require_agents(match: Match, *, but: Any = None) -> None:
    """Raise unless every seat, `but` perhaps one, has an agent whose memory is its own."""
    owners: dict[int, Any] = {}
    for name in match.names:
        if name == but:
            continue
        if name not in match.agents:
            raise ValueError(f"agents has no entry for {name!r}. Give one for each player.")
        for memory in memories_in(match.agents[name]):
            owner = owners.setdefault(id(memory), name)
            if owner != name:
                verb = "are" if memory is match.agents[name] is match.agents[owner] else "both ask"
                raise ValueError(
                    f"{owner} and {name} {verb} one object with a memory, so each would overwrite "
                    "the other's. Make an agent for each. They may still share a network."
                )


def _require_functions(agents: Any) -> None:
    rule = "agents must be a policy, or a dict of each agent's name to a function"
    advice = "Of a solution, give its policy or its agents(env)."
    if not isinstance(agents, Mapping):
        raise ValueError(
            f"{rule} agent(observation, info), not a {type(agents).__name__}. {advice}"
        )
    for name, agent in agents.items():
        if not callable(agent):
            raise ValueError(
                f"{rule} agent(observation, info), but the entry for {name!r} is a "
                f"{type(agent).__name__}. {advice}"
            )


def _made_by(function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as error:
        raise ValueError(
            f"env is {function!r:.200}, so it was called with no arguments to make an env. That "
            f"failed: {type(error).__name__}: {error}"
        ) from error


def _another(env: Any) -> Any:
    """A game holds no episode, and our bare envs can be made anew. No other copy is trusted."""
    if is_our_game(env) or is_spiel_game(env):
        return env
    if is_bare_env(env):
        return env_like(env)
    raise ValueError(
        "Each of the copies needs an env of its own. In place of the env, give a function that "
        "makes one, such as lambda: simple_spread_v4.parallel_env()."
    )


def _with_discount(env: Any, discount: ArrayLike | None) -> Any:
    """A game takes on the discount, which moves its cut. An env is left as it is."""
    if discount is None or not isinstance(env, Game | PartiallyObservableGame):
        return env
    discounts = player_discounts(discount, env.num_players)
    return env.replace(discount=discounts) if discounts.max() < 1 else env


def _obey(observation: Any, info: Any) -> Any:
    return info["recommendation"]
