"""Where a game came from, and what that means for its results."""

from dataclasses import dataclass
from types import NoneType
from typing import Any, NamedTuple, Protocol, runtime_checkable

from markov_ce.envs.estimate import Estimate
from markov_ce.envs.periods import episode_length
from markov_ce.envs.spec import GameSpec

_CAVEATS = {
    "estimated": "The gaps are certified for the estimated tables only, and may be far larger in "
    "the env. evaluate's gaps_95 allows for the sampling.",
    "revealed": "This game reveals its state to all. Upper bounds on gaps also hold for agents who "
    "see less. Lower bounds, objective bounds and payoff sets do not, and a policy may use what "
    "they cannot see.",
}


class Origin(NamedTuple):
    """The env that was imported, the user's key, and the `ObservationRecord` of its agents.

    A pickled game has None in its place, because few envs and keys can be pickled.
    """

    env: Any
    key: Any
    observations: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()


class SpielStates(NamedTuple):
    """Pairs of a state's index and a `pyspiel.State` that it stands for. Pickling drops them."""

    states: list[tuple[int, Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()


class SpielKey(NamedTuple):
    """The user's key for an OpenSpiel game's states. Pickling drops it."""

    function: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Provenance:
    """How a game was made. One that was written out, and not imported, has the defaults.

    Attributes
    ----------
    imported
        Whether it came from an env or from OpenSpiel.
    estimate
        The counts behind its tables, if they were sampled.
    revealed
        Whether it was imported with `reveal_state=True`.
    longest_horizon
        If its exploration was cut short, the number of steps from its own start that it covers.
    checked_horizon
        If play can go on past its horizon, the number of steps that were compared with its source.
    max_cycles
        The step at which its env ends by a counter, and calls that a termination.
    origin
        What `from_pettingzoo` keeps of the env, until the game is saved or pickled.
    spiel_key, spiel_states
        What `from_openspiel` keeps for just as long: a key that it was given, and the states of a
        game that hides information.
    """

    imported: bool = False
    estimate: Estimate | None = None
    revealed: bool = False
    longest_horizon: int | None = None
    checked_horizon: int | None = None
    max_cycles: int | None = None
    origin: Origin | None = None
    spiel_key: SpielKey | None = None
    spiel_states: SpielStates | None = None

    @property
    def marks(self) -> dict[str, bool]:
        """What each row or JSON object with the game's results says of it."""
        return {"estimated": self.estimate is not None, "revealed": self.revealed}

    @property
    def caveat(self) -> str:
        """The lines that follow any printed result."""
        return "".join(f"\n{_CAVEATS[name]}" for name, holds in self.marks.items() if holds)

    def require_explored(self, old: GameSpec, new: GameSpec) -> None:
        """Refuse a horizon, a discount or a start with which play would leave what was seen."""
        if self.longest_horizon and new.horizon > self.longest_horizon:
            raise ValueError(
                f"This game was explored for only {self.longest_horizon} steps. "
                "Import it again with the longer horizon."
            )
        if self.longest_horizon and new.initial[old.initial == 0].any():
            raise ValueError(
                f"This game was explored for only {self.longest_horizon} steps from its own start, "
                "so from another, play may reach states that were never seen. Import an env that "
                "starts there."
            )
        checked = self.checked_horizon
        if checked and episode_length(new) > max(checked, episode_length(old)):
            raise ValueError(
                f"This game was compared with its source for only {checked} steps, and later ones "
                "would now matter. Import it again with this horizon and discount."
            )


@runtime_checkable
class HasProvenance(Protocol):
    @property
    def provenance(self) -> Provenance: ...


def provenance_of(game: object) -> Provenance:
    """The game's provenance, or the defaults for a game of a user's own class."""
    return game.provenance if isinstance(game, HasProvenance) else Provenance()
