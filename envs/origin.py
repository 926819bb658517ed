"""Where an imported game came from."""

from dataclasses import dataclass
from types import NoneType
from typing import Any


@dataclass(frozen=True, eq=False)
class Origin:
    """The env, the user's key, and whether the default key holds the step.

    A pickled game has None in its place, because few envs and keys can be pickled.
    """

    env: Any
    key: Any
    clock: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()
