"""What `evaluate` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.text import bound, player_table, printable, to_precision


class Deviation(NamedTuple):
    """When `player` is `told` an action at this step and state, it does `better` with another.

    `gain` is this entry's share of the player's `gaps_lower`, so it is weighed by how often
    obedient play gets there.
    """

    player: str
    step: int | None
    state: Hashable
    told: Hashable
    better: Hashable
    gain: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(FrozenArrays):
    """How far a policy is from equilibrium, in reward units.

    For a stationary policy in an endless game, the arrays below have no step axis.

    Attributes
    ----------
    players
        The players' names.
    exact
        Whether the policy is Markov. Then all the bounds below are exact values.
    values
        Each player's expected return, `[n]`.
    gaps, gaps_lower
        An upper and a lower bound on each player's gain from its best deviation, `[n]`.
    cce_gaps
        An upper bound on its gain if it must ignore what it is told, `[n]`.
    state_values, state_gaps
        `values` and `gaps` for play that starts at each step and state, `[n, H, S]`.
    deviations
        The entries that gain most, best first.
    one_step_gains
        The gain from deviating at one step and state and then obeying, `[n, H, S]`. It can be 0
        wherever play goes while the gap is large. None unless the policy is Markov.
    best_responses
        For each player, the action to play for each step, state and action told, `[H, S, A_i]`.
        None unless the policy is Markov.
    nash_conv
        The sum of the gaps. None unless the policy is a Markov product policy.
    """

    players: tuple[str, ...]
    exact: bool
    values: Floats
    gaps: Floats
    gaps_lower: Floats
    cce_gaps: Floats
    state_values: Floats
    state_gaps: Floats
    deviations: tuple[Deviation, ...]
    one_step_gains: Floats | None
    best_responses: tuple[Ints, ...] | None
    nash_conv: float | None

    @property
    def gap(self) -> float:
        """The largest of `gaps`."""
        return float(self.gaps.max())

    def __repr__(self) -> str:
        errors = np.where(self.gaps > 1e-9 * abs(self.values), self.gaps / 10, 0.0)
        columns = {"player": self.players, "value": list(map(to_precision, self.values, errors))}
        if self.exact:
            columns["CE gap"] = [f"{gap:.3g}" for gap in self.gaps]
            columns["CCE gap"] = [f"{gap:.3g}" for gap in self.cce_gaps]
        else:
            columns["CE gap at least"] = [bound(gap, upper=False) for gap in self.gaps_lower]
            columns["at most"] = [bound(gap) for gap in self.gaps]
            columns["CCE gap at most"] = [bound(gap) for gap in self.cce_gaps]
        lines = [
            f"{printable(d.player)} gains {d.gain:.3g} at "
            f"{'' if d.step is None else f'step {d.step}, '}state {d.state!r}: "
            f"told {d.told!r}, play {d.better!r}"
            for d in self.deviations
        ]
        return "\n".join([player_table(columns, self.gaps.tolist()), *lines])
