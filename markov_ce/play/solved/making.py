"""Choosing the agents that play a policy in one env."""

from collections.abc import Sequence
from typing import Any

from markov_ce._support.checks import whole_number
from markov_ce.envs.any_game import AnyGame, spec_of
from markov_ce.envs.drivers import Driver, driver_of
from markov_ce.envs.drivers.openspiel import is_spiel_game
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.parallel import MarkovGameEnv, PartiallyObservableEnv, parallel_env
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.play.agents import Player
from markov_ce.play.setup import envs_from, is_our_game
from markov_ce.play.solved.reading import PositionReader, ReadingLocator
from markov_ce.play.solved.recognising import ViewRecogniser, env_digest, in_our_env, in_source
from markov_ce.play.solved.sources import LabelledSource, OwnSource, RecordedSource, Source
from markov_ce.play.solved.spiel_source import SpielSource, spiel_digest
from markov_ce.play.solved.state_agent import Locator, StateAgent
from markov_ce.play.solved.tracking import TrackingLocator
from markov_ce.play.solved.view_agent import Machine, ViewAgent
from markov_ce.policies.playing import controllers_of
from markov_ce.policies.protocol import Policy, Positional, checked_policy, watches_actions


def agents_of(
    policy: Any, game: AnyGame, env: Any, *, seed: int, identity: str
) -> dict[Any, Player]:
    """By name, the agents who play in `env` a policy for `game`. Our own envs bring their game.

    Policies of different `identity` draw independently under one `seed`.
    """
    seed = whole_number(seed, "seed", least=0)
    with envs_from(env, 1) as [made]:
        made = parallel_env(made) if is_our_game(made) else made
        driver = driver_of(made, "agents")
        bare = getattr(made, "unwrapped", None)
        if isinstance(bare, GameEnv):
            game = bare.game
        _require_same_players(driver, game, is_ours=isinstance(bare, GameEnv))
        seats = [(i, str(name), seed, identity) for i, name in enumerate(driver.agents)]

        agents: list[Player]
        if isinstance(game, PartiallyObservableGame):
            pairs = zip(controllers_of(policy, game), game.views, strict=True)
            machines = [Machine(controller, views.legal) for controller, views in pairs]
            parts = zip(machines, _recognisers(driver, game), seats, strict=True)
            agents = [ViewAgent(machine, recogniser, *seat) for machine, recogniser, seat in parts]
        else:
            policy = checked_policy(policy, game)
            located = zip(_locators(driver, game, policy), seats, strict=True)
            agents = [StateAgent(policy, locator, *seat) for locator, seat in located]
    return dict(zip(driver.agents, agents, strict=True))


def _require_same_players(driver: Driver, game: AnyGame, *, is_ours: bool) -> None:
    players = list(spec_of(game).labels.players)
    names = list(map(str, driver.agents))
    if not (is_ours or provenance_of(game).imported):
        raise ValueError(
            "This game was not imported, so nothing says what its states look like in that env. "
            "Give parallel_env(game), or indexed_env(env, game, key=...)."
        )
    if len(names) != len(players) or not (is_ours or names == players):
        raise ValueError(
            f"The env has the agents {names}, and the game has the players {players}. Give the env "
            "that the game was imported from, or its own."
        )


def _recognisers(driver: Driver, game: PartiallyObservableGame) -> Sequence[ViewRecogniser]:
    players = range(game.num_players)
    bare = getattr(driver.given, "unwrapped", None)
    if not isinstance(bare, PartiallyObservableEnv):
        digest_of = spiel_digest if is_spiel_game(driver.given) else env_digest
        return [in_source(game, player, digest_of) for player in players]
    if not _keeps_observations(driver, bare):
        raise ValueError(
            "A wrapper has changed this env's observations, and they are all that an agent knows "
            "in a partially observable game. Take that wrapper off."
        )
    return [in_our_env(bare, player) for player in players]


def _locators(driver: Driver, game: MarkovGame, policy: Policy) -> Sequence[Locator]:
    players = range(game.spec.num_players)
    bare = getattr(driver.given, "unwrapped", None)
    sources: list[Source]
    if not isinstance(bare, GameEnv):
        sources = [_imported_source(driver, game, player) for player in players]
    else:
        read = PositionReader(None)
        if isinstance(bare, MarkovGameEnv) and _keeps_observations(driver, bare):
            read = PositionReader(bare.observer)
        if not watches_actions(policy):
            needs_each_step = not isinstance(policy, Positional)
            return [ReadingLocator(read, needs_each_step=needs_each_step) for _ in players]
        sources = [OwnSource(game, player, read) for player in players]
    return [TrackingLocator(source, game.spec, policy, i) for i, source in enumerate(sources)]


def _imported_source(driver: Driver, game: MarkovGame, player: int) -> Source:
    provenance = provenance_of(game)
    if is_spiel_game(driver.given):
        key = str if provenance.spiel_key is None else provenance.spiel_key.function
        return SpielSource(driver.given, key, game.spec, player)
    first_action = driver.all_actions[player][0]
    if provenance.origin is None:
        return LabelledSource(game, player, first_action, takes_turns=driver.takes_turns)
    return RecordedSource(game, player, first_action, provenance.origin.observations)


def _keeps_observations(driver: Driver, bare: GameEnv) -> bool:
    """Whether any wrappers leave the observations' spaces as they are."""
    pairs = zip(driver.agents, bare.possible_agents, strict=True)
    return all(driver.env.observation_space(a) == bare.observation_space(b) for a, b in pairs)
