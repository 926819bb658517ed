"""The games that come with the library."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markov_ce._support.checks import unknown_name

if TYPE_CHECKING:
    from markov_ce.envs.tabular.game import TabularGame

# Named rather than imported, so that listing the games loads no compiler.
CATALOGUE = {
    "chicken": "matrix:chicken",
    "garnet": "garnet:garnet",
    "soccer": "soccer:soccer",
}


def make_game(name: str, /, **options: Any) -> "TabularGame":
    """Make a game of the catalogue. Every game takes `horizon` and `discount`."""
    known = game_options(name)
    for option in options:
        if option not in known:
            raise unknown_name(f"{name} option", option, known)
    return _maker(name)(**options)


def game_options(name: str) -> list[str]:
    return list(inspect.signature(_maker(name)).parameters)


def _maker(name: str) -> Callable[..., "TabularGame"]:
    if not isinstance(name, str) or name not in CATALOGUE:
        raise unknown_name("game", name, CATALOGUE)
    return pkgutil.resolve_name(f"{__name__}.{CATALOGUE[name]}")
