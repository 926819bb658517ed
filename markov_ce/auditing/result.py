"""What `audit` returns."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays
from markov_ce._support.text import bound, counted, player_table, printable, to_precision
from markov_ce.auditing.bounds import LEAST_DIFFERING, least_alike
from markov_ce.auditing.response import Change
from markov_ce.play.agents import Player

# The limits of a printed report.
_LINE_WIDTH = 100
_MOST_NAMES = 8
_MOST_CHANGES = 12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(FrozenArrays):
    """How far some agents are from equilibrium, at least. Its arrays are `[n]`, in reward units.

    Attributes
    ----------
    players
        The env's names for all its agents, in the order of the arrays.
    values, stderr
        An estimate of what each agent earns, and its standard error.
    gains, gains_stderr
        An estimate of what each player's response earns above that, and its standard error. A gain
        may be below 0. Both are NaN for a player who was not audited.
    gaps_lower
        With the chance `confidence`, every player's true gap is at least this.
    confidence, approximate
        That chance, and whether it is only approximate, as it is where the returns' range is
        neither known nor given.
    responses
        A dict of each audited player's name to its response, which is an agent like the others.
        One from your own responder is held to its masks, and has your agent as its `learned`.
    changes
        By name, where a response from the table differed most often from its agent: named tuples
        `(history, usual, better, times)`.
    episodes
        The fewest on which any figure rests.
    cut_at
        The step at which some episodes were cut, or None. The figures are then for the cut game.
    never_moved
        The names of the players who had no move in any of the agents' own episodes.
    truncated_before_reward
        Whether the env truncated every episode before it had paid anyone anything.
    stop_reason
        "solved", or "time_limit" if that shortened the learning or the measuring.
    """

    players: tuple[Any, ...]
    values: Floats
    stderr: Floats
    gains: Floats
    gains_stderr: Floats
    gaps_lower: Floats
    confidence: float
    approximate: bool
    responses: dict[Any, Player]
    changes: dict[Any, list[Change]]
    episodes: int
    cut_at: int | None
    never_moved: tuple[Any, ...]
    truncated_before_reward: bool
    stop_reason: Literal["solved", "time_limit"]

    def __repr__(self) -> str:
        notes = " ".join([self._verdict(), *self._notes_on_bounds(), *self._notes_on_episodes()])
        lines = [
            f"Audit on {counted(self.episodes, 'fresh episode')}, with standard errors",
            self._table(),
            textwrap.fill(printable(notes), _LINE_WIDTH),
            *self._lines_of_changes(),
        ]
        return "\n".join(lines)

    def _table(self) -> str:
        bounds = [
            bound(gap, upper=False) if name in self.responses else ""
            for name, gap in zip(self.players, self.gaps_lower, strict=True)
        ]
        columns = {
            "player": list(map(str, self.players)),
            "value": list(map(_estimate_text, self.values, self.stderr)),
            "gain found": list(map(_estimate_text, self.gains, self.gains_stderr)),
            "gap at least": bounds,
        }
        return player_table(columns, self.values, self.gaps_lower)

    def _verdict(self) -> str:
        gaps = zip(self.players, self.gaps_lower, strict=True)
        gainers = [name for name, gap in gaps if gap > 0]
        if not gainers:
            return (
                "No deviation was shown to gain. Finding none proves nothing, since a better "
                "responder may still find one."
            )
        where = "" if self.cut_at is None else " in the cut game"
        verdict = f"The agents are exploitable{where}: {_listed(gainers)} can gain by deviating"
        if self.approximate:
            return f"{verdict}, assuming that no large loss was too rare to come up."
        return f"{verdict}."

    def _notes_on_bounds(self) -> Iterator[str]:
        kind = "approximate lower bounds" if self.approximate else "lower bounds"
        yield (
            f"The last column holds {kind}, at {100 * self.confidence:g}% confidence for all "
            "players together."
        )
        if self.approximate:
            risk = (1 - self.confidence) / len(self.responses)
            yield (
                f"Such a bound is 0 unless {LEAST_DIFFERING} episodes differ, or "
                f"{least_alike(risk)} if all differ alike. Give return_range for one that always "
                "holds."
            )

    def _notes_on_episodes(self) -> Iterator[str]:
        if self.never_moved:
            yield (
                f"In the agents' own episodes, {_listed(self.never_moved)} never moved, so nothing "
                "was learned of how they play."
            )
        if self.truncated_before_reward:
            yield (
                "The env truncated every episode before its first reward. Check its own limit on "
                "steps."
            )
        if self.cut_at is not None:
            yield f"Episodes were cut at step {self.cut_at:,}: these figures are for the cut game."
        if self.stop_reason == "time_limit":
            yield "The time limit shortened the audit."

    def _lines_of_changes(self) -> list[str]:
        lines = []
        for name, changes in self.changes.items():
            for history, usual, better, times in changes:
                line = f"{name}, {history}: play {better}, not {usual} ({counted(times, 'time')})."
                lines.append(f"  {printable(line)}")
        return ["The responses differ most often here:", *lines[:_MOST_CHANGES]] if lines else []


def _listed(names: Sequence[Any]) -> str:
    shown = ", ".join(map(str, names[:_MOST_NAMES]))
    others = len(names) - _MOST_NAMES
    return f"{shown} and {others} more" if others > 0 else shown


def _estimate_text(mean: float, error: float) -> str:
    return "" if np.isnan(mean) else f"{to_precision(mean, error)} ± {to_precision(error, error)}"
