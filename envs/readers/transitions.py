"""The cells of a table's column `to_state`: a state, or a list such as `a: 0.4, b: 0.1`."""

import re

from markov_ce._support.checks import unknown_name
from markov_ce.envs.readers.columns import Names
from markov_ce.envs.readers.numbers import probability

# One "state: probability" of a list. A state's name may hold commas, and a number a decimal comma.
_TERM = re.compile(
    r"(.+?):\s*+([-+]?[\d.]++(?:,\d++)?(?:[eE][-+]?\d++)?(?: ?%| ?/ ?\d++)?)\s*+(?:[,;][,;\s]*+|$)"
)


def reads_as_transition(text: str) -> bool:
    term = _TERM.match(text.strip("{}"))
    try:
        return term is not None and 0 <= probability(term[2]) <= 1
    except ValueError:
        return False


def starts_with_move(text: str, states: Names) -> bool:
    term = _TERM.match(text)
    return term is not None and _found(term[1], states) is not None


def read_moves(text: str, states: Names) -> list[tuple[float, str]]:
    """A list may be in braces, and its names in quotation marks, as Python prints a dict."""
    if not states.find(text) and text[:1] + text[-1:] == "{}":
        text = text[1:-1].strip()
    if text and (states.find(text) or not _TERM.match(text)):
        return [(1.0, state_named(text if states.find(text) else text.rstrip(", "), states))]
    moves, position = dict[str, float](), 0
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise ValueError(f"to_state is {text!r:.200}. Write a state, or 'a: 0.4, b: 0.1'.")
        state, position = state_named(term[1], states), term.end()
        if state in moves:
            raise ValueError(f"to_state names {state!r} twice. Give it one probability.")
        moves[state] = probability(term[2])
    return [(chance, state) for state, chance in moves.items()]


def state_named(name: str, states: Names) -> str:
    state = _found(name, states)
    if state is None:
        raise ValueError(f"{unknown_name('state', name.strip(), states)} Or add its rows.")
    return state


def _found(name: str, states: Names) -> str | None:
    return states.find(name.strip()) or states.find(name.strip().strip("'\"").strip())
