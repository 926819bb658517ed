"""Importing OpenSpiel's games, with simultaneous moves or in turns."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.checks import import_extra, unknown_name
from markov_ce._support.progress import task_bar
from markov_ce.envs.importers.findings import game_from
from markov_ce.envs.importers.information.hidden import hides_information
from markov_ce.envs.importers.request import read_request
from markov_ce.envs.importers.spiel.check import check_key
from markov_ce.envs.importers.spiel.observations import observations_of
from markov_ce.envs.importers.spiel.search import ExploredTree, search_tree
from markov_ce.envs.importers.spiel.tree import GameTree
from markov_ce.envs.importers.spiel.views import require_one_observation, spiel_views
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.provenance import SpielKey, SpielStates
from markov_ce.envs.spec import Monitoring
from markov_ce.envs.tabular.game import TabularGame

# The default `max_states`. Liar's dice has 147,456.
MAX_SPIEL_STATES = 200_000


def from_openspiel(
    spiel_game: Any,
    *,
    horizon: float | None = None,
    key: Callable[[Any], Hashable] | None = None,
    discount: ArrayLike = 1.0,
    monitoring: Monitoring | None = None,
    reveal_state: bool = False,
    max_states: int = MAX_SPIEL_STATES,
    progress: bool | None = None,
) -> TabularGame | PartiallyObservableGame:
    """Import a game that lists its chances. A player who waits has the one action None.

    Parameters
    ----------
    spiel_game
        A `pyspiel.Game`, or a string for `pyspiel.load_game`.
    horizon
        The number of joint moves or turns, or `math.inf`. Chance nodes do not count. The default is
        the game's own greatest length.
    key
        Names an OpenSpiel state, and gives the labels of `game.states`, with the mover before it
        where there is one. It must tell apart any two states whose futures differ, and in a game
        that hides information, any two that a player can tell apart. The default is `str`.
    discount
        One number from 0 to 1, or one a player.
    monitoring
        As in `TabularGame.from_arrays`. The default is "actions" for a game that is turn-based or
        has perfect information by OpenSpiel's account, and else "states". Of a partially
        observable game, only `reveal()` has it.
    reveal_state
        Import the game in which all players see the state, whatever OpenSpiel hides from them.
    max_states
        The import stops with an error if the horizon needs more states than this.
    progress
        Show a progress bar on standard error. By default a long import does so on a terminal.

    Returns
    -------
    TabularGame or PartiallyObservableGame
        The second if the game hides information that matters. A player then observes what `audit`
        would give its agent, at its own moves only. Actions are labelled by OpenSpiel's numbers.

    Raises
    ------
    ValueError
        If the game is too large, does not list its chances, shows that the key is not Markov, or
        hides information and gives a player two observations under one key.
    """
    pyspiel = import_extra("pyspiel", "openspiel", "Importing from OpenSpiel")
    source = _load(pyspiel, spiel_game) if isinstance(spiel_game, str) else spiel_game
    if not isinstance(source, pyspiel.Game):
        raise ValueError(f"from_openspiel takes a game from pyspiel.load_game, not {source!r}.")
    kind = source.get_type()
    if kind.dynamics.name == "MEAN_FIELD":
        raise ValueError(f"{kind.short_name} is a mean-field game. Write it as an AggregativeGame.")
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{kind.short_name} does not list its chances. Write it with from_rule.")
    request = read_request(
        source.num_players(),
        horizon=source.max_game_length() if horizon is None else horizon,
        discount=discount,
        max_states=max_states,
        reveal_state=reveal_state,
        monitoring=_default_monitoring(kind) if monitoring is None else monitoring,
    )

    with task_bar(progress, "Importing") as show:
        try:
            tree = GameTree(source, key or str, max_states=request.max_states)
            explored = search_tree(tree, request, show)
            show(1.0, "checking the key")
            probed = check_key(tree, explored, request)
        except pyspiel.SpielError as error:
            raise ValueError(f"OpenSpiel cannot list the moves of {source}: {error}") from None
        game = game_from(explored.findings, request)
        if key is not None:
            game = game.with_provenance(replace(game.provenance, spiel_key=SpielKey(key)))
        if reveal_state:
            return game
        show(1.0, "finding what is hidden")
        if not hides_information(game, observations_of(kind, game, tree, explored)):
            return game
        require_one_observation(source, tree, explored, probed)
        return _partially_observable(source, game, explored)


def _partially_observable(
    source: Any, game: TabularGame, explored: ExploredTree
) -> PartiallyObservableGame:
    """The game with its players' views, and the states at which to ask OpenSpiel's policies."""
    views = [spiel_views(source, game.spec, explored, player) for player in range(game.num_players)]
    states = [
        (index, nodes[label].state)
        for nodes in (explored.first_nodes, explored.other_nodes)
        for index, label in enumerate(game.states)
        if label in nodes
    ]
    provenance = replace(game.provenance, spiel_states=SpielStates(states))
    return PartiallyObservableGame.from_views(game.with_provenance(provenance), views)


def _default_monitoring(kind: Any) -> Monitoring:
    """Whether the players see each other's actions, by OpenSpiel's account of the game."""
    has_perfect_information = kind.information.name == "PERFECT_INFORMATION"
    takes_turns = kind.dynamics.name == "SEQUENTIAL"
    return "actions" if has_perfect_information or takes_turns else "states"


def _load(pyspiel: Any, text: str) -> Any:
    """The `pyspiel.Game` of a name with its parameters, such as "pig(winscore=10)"."""
    name = text.partition("(")[0]
    if name not in pyspiel.registered_names():
        raise unknown_name("OpenSpiel game", name, sorted(pyspiel.registered_names()))
    try:
        return pyspiel.load_game(text)
    except (RuntimeError, LookupError, TypeError) as error:
        raise ValueError(f"OpenSpiel cannot load {text!r}: {error}") from None
