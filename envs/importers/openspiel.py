"""OpenSpiel's games, with simultaneous moves or in turns."""

from collections.abc import Callable, Hashable
from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.checks import import_extra, unknown_name
from markov_ce._support.progress import task_bar
from markov_ce.envs.importers.findings import Request, game_from
from markov_ce.envs.importers.information import refuse_hidden_information
from markov_ce.envs.importers.search import Search
from markov_ce.envs.importers.views import Views
from markov_ce.envs.spec import Monitoring
from markov_ce.envs.tabular.exploration import MAX_STATES
from markov_ce.envs.tabular.game import TabularGame


def from_openspiel(
    spiel_game: Any,
    *,
    horizon: float,
    key: Callable[[Any], Hashable] | None = None,
    discount: ArrayLike = 1.0,
    monitoring: Monitoring | None = None,
    reveal_state: bool = False,
    max_states: int = MAX_STATES,
    progress: bool | None = None,
) -> TabularGame:
    """Import a game that lists its chances. A player who waits has the one action None.

    Parameters
    ----------
    spiel_game
        A `pyspiel.Game`, or a string for `pyspiel.load_game`.
    horizon
        The number of joint moves or turns, or `math.inf`. Chance nodes do not count.
    key
        Names an OpenSpiel state, and gives the labels of `game.states`, with the mover before it
        where there is one. It must tell apart any two states whose futures differ. The default is
        `str`.
    discount
        One number from 0 to 1, or one a player.
    monitoring
        As in `TabularGame.from_arrays`. The default is "actions" for a game that is turn-based or
        has perfect information by OpenSpiel's account, and else "states".
    reveal_state
        Import the game in which all players see the state, whatever OpenSpiel hides from them.
    max_states
        The import stops with an error if the horizon needs more states than this.
    progress
        Show a progress bar on standard error. By default a long import does so on a terminal.

    Returns
    -------
    TabularGame
        Its actions are labelled by OpenSpiel's numbers.

    Raises
    ------
    ValueError
        If the game is too large, does not list its chances, hides information that matters, or
        shows that the key is not Markov.
    """
    pyspiel = import_extra("pyspiel", "openspiel", "Importing from OpenSpiel")
    game = _load(pyspiel, spiel_game) if isinstance(spiel_game, str) else spiel_game
    if not isinstance(game, pyspiel.Game):
        raise ValueError(f"from_openspiel takes a game from pyspiel.load_game, not {game!r}.")
    kind = game.get_type()
    if kind.dynamics.name == "MEAN_FIELD":
        raise ValueError(f"{kind.short_name} is a mean-field game. Write it as an AggregativeGame.")
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{kind.short_name} does not list its chances. Write it with from_rule.")
    if monitoring is None:
        is_perfect = kind.information.name == "PERFECT_INFORMATION"
        monitoring = "actions" if is_perfect or kind.dynamics.name == "SEQUENTIAL" else "states"
    request = Request.checked(
        game.num_players(), horizon, discount, max_states, reveal_state, monitoring
    )
    with task_bar(progress, "Importing") as show:
        try:
            search = Search(game, key or str, request)
            imported = game_from(search.find(show), request)
        except pyspiel.SpielError as error:
            raise ValueError(f"OpenSpiel cannot list the moves of {game}: {error}") from None
        if not reveal_state:
            refuse_hidden_information(imported, _views(kind, imported, search))
    return imported


def _views(kind: Any, game: TabularGame, search: Search) -> Views:
    """What each player observes after each state's first history.

    A game that gives no observations is taken at its word on whether it hides anything.
    """
    is_open, views = kind.information.name != "IMPERFECT_INFORMATION", Views(game.num_players)
    for s, label in enumerate(game.states):
        for player in range(game.num_players if label is not None else 0):
            state, seen = search.firsts[label].state, s * is_open
            if kind.provides_observation_string:
                seen = state.observation_string(player)
            elif kind.provides_observation_tensor:
                seen = state.observation_tensor(player)
            elif kind.provides_information_state_string:
                seen = state.information_state_string(player)
            views.add(player, s, 0, seen)
    return views


def _load(pyspiel: Any, text: str) -> Any:
    name = text.partition("(")[0]
    if name not in pyspiel.registered_names():
        raise unknown_name("OpenSpiel game", name, sorted(pyspiel.registered_names()))
    try:
        return pyspiel.load_game(text)
    except (RuntimeError, LookupError, TypeError) as error:
        raise ValueError(f"OpenSpiel cannot load {text!r}: {error}") from None
