"""Games at the command line: making one from words, and listing the catalogue."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

from markov_ce._support.checks import unknown_name
from markov_ce._support.text import abridged, printable
from markov_ce.envs.any_game import AnyGame, spec_of
from markov_ce.envs.catalogue import game_names, maker_of
from markov_ce.envs.importers.openspiel import MAX_SPIEL_STATES, from_openspiel
from markov_ce.envs.options import read_monitoring
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.readers.load import load_game
from markov_ce.envs.spec import GameSpec

_LOOSE = str.maketrans("", "", " '\"")
_WORDS = {"true": "True", "false": "False", "inf": "1e999"}


def game_from_words(
    words: Sequence[str], given: Mapping[str, Any], taken: Sequence[str]
) -> MarkovGame:
    """Read `GAME --option value ...`, for a command that was `given` these arguments.

    An option whose flag is `taken` by any command is `--game-<option>`.
    """
    horizon, monitoring = given["horizon"], given["monitoring"]
    name, rest = words[0], iter(words[1:])
    if name.startswith("-"):
        raise ValueError(f"Name the game before {name}, as in: solve garnet --states 50.")
    make = _maker(name)
    flags = _flags(make, taken)
    options: dict[str, Any] = {} if horizon is None else {"horizon": literal(horizon)}
    for word in rest:
        flag, joined, value = word.partition("=")
        if flag not in flags:
            raise unknown_name("option", flag, [*flags, *flags_of(given)])
        value = value if joined else next(rest, "")
        if not value or value.startswith("--"):
            raise ValueError(f"{flag} needs a value.")
        is_text = flags[flag].annotation == str | None
        options[flags[flag].name] = value if is_text else literal(value)
    seen = None if monitoring is None else read_monitoring(monitoring)
    game = make(**options)
    return game.replace(monitoring=seen) if seen else game


def require_public_state(game: AnyGame, needed_by: str, advice: str) -> None:
    """Refuse a partially observable game in the command's words, before the library does."""
    if isinstance(game, PartiallyObservableGame):
        raise ValueError(
            f"This game is partially observable, and {needed_by} assumes that all players see the "
            f"state. {advice}. Or add --reveal-state true, for the game in which they do: its "
            "equilibria are not those of this game."
        )


def flags_of(arguments: Iterable[str]) -> list[str]:
    return [f"--{name.replace('_', '-')}" for name in arguments if name not in ("context", "game")]


def catalogue_text(taken: Sequence[str]) -> str:
    entries = []
    for name in game_names():
        make = _catalogue_maker(name)
        summary = (inspect.getdoc(make) or "").partition("\n")[0]
        flags = {"--horizon": inspect.signature(make).parameters.get("horizon")}
        flags |= _flags(make, taken)
        defaults = [
            flag if option.default in (None, option.empty) else f"{flag}={option.default}"
            for flag, option in flags.items()
            if option is not None
        ]
        options = textwrap.wrap(" ".join(defaults), 76, break_on_hyphens=False)
        entries.append("\n    ".join([name, *textwrap.wrap(summary, 76), *options]))
    return "\n".join(entries)


def game_title(name: str, spec: GameSpec) -> str:
    actions = abridged(spec.action_counts, " x ")
    return (
        f"{printable(name)}: states {spec.num_states:,}, actions {actions}, horizon {spec.horizon}"
    )


def state_named(states: Sequence[Hashable], text: str) -> Hashable:
    """The state that prints as `text`. A tuple may be typed without its spaces and quotes."""
    by_text = {str(state): state for state in states}
    loose = [s for name, s in by_text.items() if name.translate(_LOOSE) == text.translate(_LOOSE)]
    if text not in by_text and len(loose) != 1:
        raise unknown_name("state", text, by_text)
    return by_text[text] if text in by_text else loose[0]


def literal(word: str) -> Any:
    """A number, inf, True or False, or several split by commas. Any other word stays text."""
    try:
        return ast.literal_eval(_WORDS.get(word.lower(), word))
    except (ValueError, SyntaxError, TypeError):
        return word


def _flags(make: Callable[..., Any], taken: Sequence[str]) -> dict[str, inspect.Parameter]:
    flags = {}
    for name, option in inspect.signature(make).parameters.items():
        flag = f"--{name.replace('_', '-')}"
        if name != "horizon":
            flags[f"--game-{flag[2:]}" if flag in taken else flag] = option
    return flags


def _maker(name: str) -> Callable[..., Any]:
    if name.startswith("openspiel:"):
        return partial(_openspiel, name.removeprefix("openspiel:"))
    return partial(_file, name) if Path(name).stem != name else _catalogue_maker(name)


def _catalogue_maker(name: str) -> Callable[..., Any]:
    """That of a partially observable game gains the option `reveal_state`."""
    make = maker_of(name)
    signature = inspect.signature(make)
    if signature.return_annotation is not PartiallyObservableGame:
        return make

    @wraps(make)
    def make_or_reveal(*, reveal_state: bool = False, **options: Any) -> Any:
        game = make(**options)
        return game.reveal() if reveal_state else game

    option = inspect.Parameter("reveal_state", inspect.Parameter.KEYWORD_ONLY, default=False)
    options = [*signature.parameters.values(), option]
    make_or_reveal.__signature__ = signature.replace(parameters=options)  # type: ignore[attr-defined]
    return make_or_reveal


def _file(
    path: str, horizon: int | None = None, initial: str | None = None, discount: Any = None
) -> MarkovGame:
    game = load_game(path, horizon=horizon, discount=discount)
    return game if initial is None else game.replace(initial={state_named(game.states, initial): 1})


def _openspiel(
    name: str,
    horizon: int | None = None,
    discount: Any = 1.0,
    max_states: int = MAX_SPIEL_STATES,
    reveal_state: bool = False,
) -> AnyGame:
    return from_openspiel(
        name, horizon=horizon, discount=discount, max_states=max_states, reveal_state=reveal_state
    )


def game_fields(name: str, game: AnyGame) -> dict[str, Any]:
    """What every JSON result says of its game."""
    spec = spec_of(game)
    monitoring = "observations" if isinstance(game, PartiallyObservableGame) else spec.monitoring
    rules = {"horizon": spec.horizon, "monitoring": monitoring, "players": spec.labels.players}
    return {"game": name, **rules, **provenance_of(game).marks}
