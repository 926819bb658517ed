"""The inner and the outer sets of every step, for one list of directions.

A finite game takes one pass from its last step back. In an endless game the operator is repeated.
The outer sets start as a box and shrink, and each is a valid bound. The inner sets start from the
outer ones' points, and are an automaton's values only once they have stopped moving.
"""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.solvers.whole_game.operator import Entries, Operator, Sets
from markov_ce.solvers.whole_game.polytopes import farthest, new_corner

# These are shares of the players' greatest likely values. The first is added to every bound for
# rounding, and the second is how far the simplex method may leave a minmax value above the least.
_ROUNDING, _MINMAX_ERROR = 1e-12, 1e-9
# Friction costs some of the inner sets' reach, so the least that stops the cycling is used.
_FRICTIONS = 0.0, 0.01, 0.04, 0.2, 1.0
_FEW_NODES = 1000
# The seconds that each iteration gets after the user has asked to hurry.
_MOMENT = 1.0
LOST_DIGITS = (
    "Rounding has spoilt the bound on this game's equilibria. If a huge penalty forbids an "
    "action, make the action illegal instead. solve_lp finds one equilibrium without a bound."
)


class Minmax(NamedTuple):
    """The punishments of `threats="any"`. In a finite game, `values` go on to the end."""

    values: list[Floats]  # By step: [S, n].
    entries: list[list[Entries]]  # By step and player.


class Approximation(NamedTuple):
    """Sets by step. A finite game's go on to the end, and an endless game has one step."""

    directions: Floats
    outer: list[Sets]
    inner: list[Sets]
    entries: list[Entries]
    friction: float = 0.0  # What it took for the inner sets to settle.


class Passes:
    def __init__(self, operator: Operator, hurry: Callable[[], bool]) -> None:
        self.operator, self.spec, self._hurry = operator, operator.spec, hurry
        spec, self.unit = operator.spec, float(operator.units.max())
        # A change by 1 at each step adds up to this.
        self.length = float(spec.discounted_steps()[:, 0].max())
        self._box = (spec.reward_bounds - spec.reward_offsets[:, None]) * spec.discounted_steps()[
            :, :1
        ]
        self.minmax = None if operator.credible else self._minmax()

    def after(self, h: int) -> int:
        """The step whose sets follow step `h`."""
        return 0 if self.spec.endless else h + 1

    def threats(self, h: int, *, lower: bool = False) -> Floats | None:
        """The minmax values after step `h`, or bounds on them. None if threats must be credible."""
        if self.minmax is None:
            return None
        return self.minmax.values[self.after(h)] - lower * _MINMAX_ERROR * self.operator.units

    def slack(self, precision: float) -> float:
        """How far from its optimum a step's program may stop, for sets within `precision`."""
        return precision / self.length / 20

    def approximate(
        self, directions: Floats, precision: float, last: Approximation | None
    ) -> Approximation:
        """Each set is to be within about `precision` of the best that the directions allow."""
        operator, slack = self.operator, self.slack(precision)
        if self.spec.endless:
            outer = self._shrink(self._first_outer(directions, last), directions, slack)
            inner = self._iterate(outer, directions, slack, supports_only=True)[0]
            return Approximation(directions, [outer], [inner], [])
        outers, inners, entries = (
            [operator.ends(len(directions))],
            [operator.ends(len(directions))],
            [],
        )
        for h in reversed(range(self.spec.steps)):
            outers.append(self._outer_step(h, outers[-1], directions, slack))
            task = operator.inner_task(inners[-1], directions, self.threats(h))
            inner, played = operator.step_with_entries(h, task)
            inners.append(inner)
            entries.append(played)
        return Approximation(directions, outers[::-1], inners[::-1], entries[::-1])

    def settle(self, found: Approximation, residual: float, wish: float) -> Approximation:
        """Repeat an endless game's inner step until no value moves by more than `residual`.

        If the nodes settle by themselves, or are few, they go on to `wish`, for exact vertices.

        A node may jump for ever between two points that nearly tie in its direction. Then all are
        charged for moving sideways, a *friction*, so that they only move in or out, and settle.
        """
        inner, directions = found.inner[0], found.directions
        for friction in _FRICTIONS[_FRICTIONS.index(found.friction) :]:
            aim = residual if friction else min(residual, wish)
            inner, settled = self._iterate(inner, directions, aim, friction=friction)
            if settled:
                break
            inner = inner if friction else found.outer[0]  # The cycling may have lost vertices.
        if friction and settled and inner.bounds.size <= _FEW_NODES:
            finer, settled = self._iterate(inner, directions, wish, friction=friction)
            inner = finer if settled else inner
        task = self.operator.inner_task(inner, directions, self.threats(0), friction)
        inner, entries = self.operator.step_with_entries(0, task)
        return found._replace(inner=[inner], entries=[entries], friction=friction)

    def _outer_step(self, h: int, later: Sets, directions: Floats, slack: float) -> Sets:
        task = self.operator.outer_task(later, directions, self.threats(h, lower=True), slack)
        sets = self.operator.step(h, task)
        if not (self.operator.public or np.isfinite(sets.bounds).all()):
            raise ValueError(LOST_DIGITS)
        sets.bounds[~self.spec.terminal] += _ROUNDING * self.unit
        return sets

    def _first_outer(self, directions: Floats, last: Approximation | None) -> Sets:
        """The box of all values, or else the last outer sets, seen from the new directions."""
        sets, players = self.operator.ends(len(directions)), self.spec.num_players
        live = ~self.spec.terminal
        if last is None:
            sets.bounds[live] = (directions[..., None] * self._box).max(axis=2).sum(axis=1)
            if (minmax := self.threats(0, lower=True)) is not None:
                sets.bounds[live, :players] = -minmax[live]
            return sets
        old, known, corner = (
            last.outer[0],
            len(last.directions),
            new_corner(players, len(directions)),
        )
        sets.bounds[:, :known], sets.bounds[old.empty] = old.bounds, -np.inf
        normals = np.ascontiguousarray(last.directions.T)
        for s in np.flatnonzero(live & ~old.empty):
            for k in range(known, len(directions)):
                reach = farthest(
                    normals, old.bounds[s], directions[k], _ROUNDING * self.unit, corner
                )
                sets.bounds[s, k] = reach if reach > -np.inf else self.unit * 1e6
        return sets

    def _shrink(self, outer: Sets, directions: Floats, slack: float) -> Sets:
        for _ in self._steps():
            before, outer = outer, self._outer_step(0, outer, directions, slack)
            np.minimum(outer.bounds, before.bounds, out=outer.bounds)
            if not (before.bounds > outer.bounds + slack).any():
                break
        return outer

    def _steps(self) -> Iterator[None]:
        """Steps without end, or once the user has asked to hurry, for only a moment more."""
        end = np.inf
        while time.perf_counter() < end:
            yield
            end = min(end, time.perf_counter() + _MOMENT) if self._hurry() else end

    def _iterate(
        self,
        sets: Sets,
        directions: Floats,
        residual: float,
        *,
        supports_only: bool = False,
        friction: float = 0.0,
    ) -> tuple[Sets, bool]:
        def step(later: Sets) -> Sets:
            task = self.operator.inner_task(later, directions, self.threats(0), friction)
            return self.operator.step(0, task)

        def change(old: Sets, new: Sets) -> float:
            moves = new.points - old.points
            moves = np.einsum("skn,kn->sk", moves, directions) if supports_only else moves
            return float(abs(moves).max()) if (old.empty == new.empty).all() else np.inf

        return self._repeat(step, change, sets, residual)

    def _repeat(
        self,
        step: Callable[[Sets], Sets],
        change: Callable[[Sets, Sets], float],
        sets: Sets,
        residual: float,
    ) -> tuple[Sets, bool]:
        """Give up if the change does not halve in the steps that should cut it to a twentieth."""
        least, waited = np.inf, 0
        for _ in self._steps():
            before, sets = sets, step(sets)
            if (moved := change(before, sets)) <= residual:
                return sets, True
            least, waited = (moved, 0) if moved <= least / 2 else (least, waited + 1)
            if waited >= 3 * self.length + 10:
                break
        return sets, False

    def _minmax(self) -> Minmax:
        operator, spec = self.operator, self.spec
        values, entries = np.zeros((spec.steps + 1, spec.num_states, spec.num_players)), []
        for i in range(spec.num_players):
            sets, own = self._endless_minmax(i) if spec.endless else operator.ends(1), []
            for h in reversed(range(spec.steps)):
                sets, played = operator.step_with_entries(h, operator.minmax_task(sets, i))
                values[h, :, i] = sets.points[:, 0, i]
                own.append(played)
            entries.append(own[::-1])
        return Minmax(list(values), list(map(list, zip(*entries, strict=True))))

    def _endless_minmax(self, player: int) -> Sets:
        """The values rise from the least possible, so they stay lower bounds."""
        operator, sets = self.operator, self.operator.ends(1)
        sets.points[~self.spec.terminal] = self._box[:, 0]
        return self._repeat(
            lambda later: operator.step(0, operator.minmax_task(later, player)),
            lambda old, new: abs(new.points - old.points)[..., player].max(),
            sets,
            _ROUNDING * operator.units[player] / self.length,
        )[0]
