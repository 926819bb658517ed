"""What `audit` returns."""

import textwrap
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays
from markov_ce._support.text import bound, counted, player_table, printable, to_precision
from markov_ce.auditing.bounds import LEAST_DIFFERING
from markov_ce.auditing.response import Change
from markov_ce.wrappers.match import Player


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
        That chance, and whether it is only approximate, as it is without `return_range`.
    responses
        A dict of each audited player's name to its response, which is an agent like the others.
    changes
        By name, where a response from the table differed most often from its agent: named tuples
        `(history, usual, better, times)`.
    episodes
        The fewest on which any figure rests.
    cut_at
        The step at which some episodes were cut, or None. The figures are then for the cut game.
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
    stop_reason: Literal["solved", "time_limit"]

    def __repr__(self) -> str:
        names, kind = list(map(str, self.players)), "approximate " * self.approximate
        audited = zip(self.players, self.gaps_lower, strict=True)
        columns = {
            "player": names,
            "value": list(map(_estimate, self.values, self.stderr)),
            "gain found": list(map(_estimate, self.gains, self.gains_stderr)),
            "gap at least": [
                bound(x, upper=False) if n in self.responses else "" for n, x in audited
            ],
        }
        exploiters = [name for name, gap in zip(names, self.gaps_lower, strict=True) if gap > 0]
        where = "" if self.cut_at is None else " in the cut game"
        notes = [
            f"The agents are exploitable{where}: {', '.join(exploiters[:8])} can gain by deviating."
            if exploiters
            else "No deviation was shown to gain.",
            f"The last column holds {kind}lower bounds, at {100 * self.confidence:g}% confidence "
            "for all players together.",
            "A gain above 0 there proves the agents exploitable. Finding none proves nothing, "
            "since a better responder may still find one.",
        ]
        if self.approximate:
            notes.append(
                f"An approximate bound can miss rare large losses, and is 0 unless "
                f"{LEAST_DIFFERING} episodes differ. Give return_range for one that always holds."
            )
        if self.cut_at is not None:
            notes.append(
                f"Episodes were cut at step {self.cut_at:,}: these figures are for the cut game."
            )
        if self.stop_reason == "time_limit":
            notes.append("The time limit shortened the audit.")
        changes = [
            f"{name}, {c.history}: play {c.better}, not {c.usual} ({counted(c.times, 'time')})."
            for name, commonest in self.changes.items()
            for c in commonest
        ]
        lines = [f"Audit on {counted(self.episodes, 'fresh episode')}, with standard errors"]
        lines.append(player_table(columns, self.values, self.gaps_lower))
        lines.append(textwrap.fill(printable(" ".join(notes)), 100))
        if changes:
            lines.append("The responses differ most often here:")
        return "\n".join([*lines, *(f"  {printable(change)}" for change in changes[:12])])


def _estimate(mean: float, error: float) -> str:
    return "" if np.isnan(mean) else f"{to_precision(mean, error)} ± {to_precision(error, error)}"
