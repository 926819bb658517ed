"""OpenSpiel's games with simultaneous moves, and its turn-based games of perfect information."""

import operator
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.checks import import_extra, unknown_name, whole_number
from markov_ce._support.progress import task_bar
from markov_ce.envs.importers.findings import Joint, check_length, game_from
from markov_ce.envs.importers.keys import checked_key
from markov_ce.envs.importers.search import Branch, Node, search
from markov_ce.envs.tabular.exploration import MAX_STATES
from markov_ce.envs.tabular.game import TabularGame


def from_openspiel(
    spiel_game: Any,
    *,
    horizon: float,
    key: Callable[[Any], Hashable] | None = None,
    discount: ArrayLike = 1.0,
    max_states: int = MAX_STATES,
    progress: bool = False,
) -> TabularGame:
    """Import a game with simultaneous moves, or a turn-based one of perfect information.

    All players see the whole state. A player who waits has the one action None.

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
    max_states
        A game with no more states is explored whole. A larger one is explored to the horizon,
        and cannot be lengthened.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    TabularGame
        Its actions are labelled by OpenSpiel's numbers.

    Raises
    ------
    ValueError
        If the game is too large, does not list its chances, hides information from a player who
        moves in turn, or shows that the key is not Markov.
    """
    pyspiel = import_extra("pyspiel", "openspiel", "Importing from OpenSpiel")
    game = _load(pyspiel, spiel_game) if isinstance(spiel_game, str) else spiel_game
    if not isinstance(game, pyspiel.Game):
        raise ValueError(f"from_openspiel takes a game from pyspiel.load_game, not {game!r}.")
    kind = game.get_type()
    if kind.dynamics.name == "MEAN_FIELD":
        raise ValueError(f"{kind.short_name} is a mean-field game. Write it as an AggregativeGame.")
    if kind.dynamics.name == "SEQUENTIAL":
        _require_perfect_information(kind)
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{kind.short_name} does not list its chances. Write it with from_rule.")
    check_length(horizon, discount, game.num_players())
    max_states = whole_number(max_states, "max_states", least=1)
    with task_bar(progress) as show:
        found = search(_OpenSpiel(game, key or str, max_states), horizon, max_states, show)
    if kind.information.name == "IMPERFECT_INFORMATION":
        warnings.warn(
            f"In {kind.short_name}, a player's observation does not tell the state. The imported "
            "game shows the whole state to all.",
            stacklevel=2,
        )
    return game_from(found, horizon, discount)


def _require_perfect_information(kind: Any) -> None:
    if kind.information.name != "PERFECT_INFORMATION":
        raise ValueError(
            f"{kind.short_name} is turn-based and has hidden information. Every player of an "
            "imported game sees the whole state, so a solver would play with open cards."
        )


def _load(pyspiel: Any, text: str) -> Any:
    name = text.partition("(")[0]
    if name not in pyspiel.registered_names():
        games = [
            kind
            for kind in pyspiel.registered_games()
            if kind.dynamics.name == "SIMULTANEOUS" or kind.information.name.startswith("PERFECT")
        ]
        raise unknown_name("OpenSpiel game", name, sorted(kind.short_name for kind in games))
    try:
        return pyspiel.load_game(text)
    except (RuntimeError, LookupError, TypeError) as error:
        raise ValueError(f"OpenSpiel cannot load {text!r}: {error}") from None


class _OpenSpiel:
    whole = True
    smaller = (
        "Load a smaller game, as in goofspiel(num_cards=4), shorten the horizon, give a key= that "
        "merges more states"
    )
    better_key = (
        "Give from_openspiel a key= that adds what is missing, such as "
        "lambda state: (str(state), tuple(state.returns())). If that is the game's own clock, "
        "load it with a horizon parameter well above ours."
    )

    def __init__(self, game: Any, key: Callable[[Any], Hashable], most_outcomes: int) -> None:
        self._game, self._key, self._most_outcomes = game, key, most_outcomes
        self._kind = game.get_type()

    def starts(self) -> list[tuple[float, Node]]:
        states = list(self._past_chance(self._game.new_initial_state()))
        if any(state.is_terminal() for _, state in states):
            raise ValueError(
                "This game can end before anyone moves. Load it with a longer horizon."
            )
        return [(chance, self._node(state, 0)) for chance, state in states]

    def actions(self, node: Node) -> list[list[Any]]:
        state, players = node.history, range(self._game.num_players())
        if state.is_simultaneous_node():
            # OpenSpiel ignores what is given for a player who has no move.
            return [state.legal_actions(i) or [0] for i in players]
        _require_perfect_information(self._kind)
        return [state.legal_actions() if i == state.current_player() else [None] for i in players]

    def branches(self, node: Node, joint: Joint) -> list[Branch]:
        # Differences of returns also count what chance nodes pay.
        before, moved = node.history.returns(), node.history.clone()
        if moved.is_simultaneous_node():
            moved.apply_actions(joint)
        else:
            moved.apply_action(joint[moved.current_player()])
        return [
            (
                chance,
                None if state.is_terminal() else self._node(state, node.step + 1),
                list(map(operator.sub, state.returns(), before)),
            )
            for chance, state in self._past_chance(moved)
        ]

    def _node(self, state: Any, step: int) -> Node:
        # A player may move twice running, and a state's text need not say whose turn it is.
        key = checked_key(self._key(state))
        label = key if state.is_simultaneous_node() else (state.current_player(), key)
        return Node(label, step, state)

    def _past_chance(self, state: Any) -> Iterator[tuple[float, Any]]:
        pending, met = [(1.0, state)], 0
        while pending:
            chance, state = pending.pop()
            if not state.is_chance_node():
                yield chance, state
                continue
            branches = [(chance * p, state.child(a)) for a, p in state.chance_outcomes() if p]
            pending += reversed(branches)
            if (met := met + len(branches)) > max(self._most_outcomes, MAX_STATES):
                raise ValueError(
                    f"Chance branches over {met - 1:,} ways at once. Raise max_states."
                )
