"""OpenSpiel's simultaneous-move games."""

import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.checks import import_extra, unknown_name, whole_number
from markov_ce.envs.importers.simulator import Joint, Node, Outcome, import_game
from markov_ce.envs.tabular.exploration import MAX_STATES
from markov_ce.envs.tabular.game import TabularGame


def from_openspiel(
    spiel_game: Any,
    *,
    horizon: int,
    key: Callable[[Any], Hashable] | None = None,
    discount: ArrayLike = 1.0,
    max_states: int = MAX_STATES,
) -> TabularGame:
    """Import a simultaneous-move game. All players see its whole state.

    Parameters
    ----------
    spiel_game
        A `pyspiel.Game`, or a string for `pyspiel.load_game`.
    horizon
        The number of joint moves. Chance nodes do not count.
    key
        Names an OpenSpiel state, and gives the labels of `game.states`. It must tell apart any two
        states whose futures differ, and a key that is seen not to is refused. The default is `str`.
    discount, max_states
        As in `TabularGame.from_rule`.
    """
    pyspiel = import_extra("pyspiel", "openspiel", "Importing from OpenSpiel")
    game = _load(pyspiel, spiel_game) if isinstance(spiel_game, str) else spiel_game
    if not isinstance(game, pyspiel.Game):
        raise ValueError(f"from_openspiel takes a game from pyspiel.load_game, not {game!r}.")
    kind = game.get_type()
    if kind.dynamics != kind.Dynamics.SIMULTANEOUS:
        raise ValueError(
            f"{kind.short_name} is turn-based, and only simultaneous-move games are imported. "
            "Write it with from_rule, and give a waiting player one action."
        )
    if kind.chance_mode == kind.ChanceMode.SAMPLED_STOCHASTIC:
        raise ValueError(f"{kind.short_name} does not list its chances. Write it with from_rule.")
    simulator = _OpenSpiel(game, key or str, whole_number(max_states, "max_states", least=1))
    return import_game(simulator, horizon, discount=discount, max_states=max_states)


def _load(pyspiel: Any, text: str) -> Any:
    name = text.partition("(")[0]
    if name not in pyspiel.registered_names():
        games = [
            kind for kind in pyspiel.registered_games() if kind.dynamics.name == "SIMULTANEOUS"
        ]
        raise unknown_name("OpenSpiel game", name, sorted(kind.short_name for kind in games))
    try:
        return pyspiel.load_game(text)
    except (RuntimeError, LookupError, TypeError) as error:
        raise ValueError(f"OpenSpiel cannot load {text!r}: {error}") from None


class _OpenSpiel:
    endless = False
    smaller = "All count, whatever the horizon. Load a smaller game, as in goofspiel(num_cards=4)"
    better_key = (
        "Give from_openspiel a key= that adds what is missing, such as "
        "lambda state: (str(state), tuple(state.returns())). If that is the game's own clock, "
        "load it with a horizon parameter well above ours."
    )

    def __init__(self, game: Any, key: Callable[[Any], Hashable], most_outcomes: int) -> None:
        self._game, self._key, self._most_outcomes = game, key, most_outcomes

    def starts(self) -> list[tuple[float, Node]]:
        states = list(self._past_chance(self._game.new_initial_state()))
        if any(state.is_terminal() for _, state in states):
            raise ValueError(
                "This game can end before anyone moves. Load it with a longer horizon."
            )
        return [(chance, Node(self._key(state), 0, state)) for chance, state in states]

    def actions(self, node: Node) -> list[list[int]]:
        if not node.history.is_simultaneous_node():
            raise ValueError(f"The state {node.key!r:.200} is turn-based. Use from_rule.")
        # OpenSpiel ignores what is given for a player who has no move.
        return [node.history.legal_actions(i) or [0] for i in range(self._game.num_players())]

    def outcomes(self, node: Node, joint: Joint) -> list[Outcome]:
        # Differences of returns also count what chance nodes pay.
        before, moved = node.history.returns(), node.history.clone()
        moved.apply_actions(joint)
        return [
            (
                chance,
                None if state.is_terminal() else Node(self._key(state), node.step + 1, state),
                list(map(operator.sub, state.returns(), before)),
            )
            for chance, state in self._past_chance(moved)
        ]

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
