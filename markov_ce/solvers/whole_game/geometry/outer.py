"""One step's outer sets: in each state, the values `v` with `d · v ≤ u` for all its directions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints, owners_of
from markov_ce._support.threads import check_halt
from markov_ce.solvers.whole_game.geometry.directions import Directions
from markov_ce.solvers.whole_game.geometry.fans import NO_FANS, Fans, fan_of
from markov_ce.solvers.whole_game.geometry.polygons import polygon_supports, polygons
from markov_ce.solvers.whole_game.geometry.polytopes import (
    EMPTY_ROUNDINGS,
    EMPTY_SHARE,
    new_corner,
    polytope_corners,
    polytope_supports,
)
from markov_ce.solvers.whole_game.geometry.sets import Sets

# A fan repays its making from this many cuts on. With more players it has too many cones.
_FAN_CUTS = 64
_MOST_FAN_PLAYERS = 4
# A set's centre is the mean of its farthest corners along about this many of its directions.
_CENTRE_DIRECTIONS = 32


class Supports(NamedTuple):
    """Bounds on the supports along `m` vectors. Each vector is a sum of `n` cuts' directions."""

    bounds: Floats  # [m]
    cuts: Ints  # [m, n]
    weights: Floats  # [m, n]: of those cuts in that sum, none below 0.


class OuterSets:
    """`bounds[N]` has each direction's `u`, or NaN in a state that has no equilibrium.

    `sets` is their form for kernels: a polygon's corners for two players, and otherwise the cuts.
    """

    def __init__(self, directions: Directions, bounds: Floats, rounding: float) -> None:
        self.directions = directions
        self.bounds = bounds
        self.rounding = rounding
        starts = directions.starts
        players = directions.vectors.shape[1]
        box = bounds[starts[:-1, None] + np.arange(2 * players)]
        if players == 2:
            starts, self._edges, columns = polygons(
                starts, directions.tour, directions.vectors, bounds
            )
        else:
            columns = np.vstack([directions.vectors.T, bounds]).copy(order="C")
        self.sets = Sets(
            starts=starts,
            columns=columns,
            are_cuts=players != 2,
            least=-box[:, :players],
            most=box[:, players:].copy(),
        )

    @cached_property
    def indexed_sets(self) -> Sets:
        """`sets` with the fans of those that have many cuts, for finding many supports."""
        sets = self.sets
        if not sets.are_cuts or sets.least.shape[1] > _MOST_FAN_PLAYERS:
            return sets
        has_many_cuts = (np.diff(sets.starts) >= _FAN_CUTS) & ~sets.is_empty
        by_state = {}
        for s in np.flatnonzero(has_many_cuts).tolist():
            check_halt()
            if fan := self._fan(s):
                by_state[s] = fan
        return sets._replace(fans=Fans.joined(by_state, len(sets.least)))

    def supports(self, states: Ints, vectors: Floats) -> Supports:
        """For each of the `states`, along its one of `vectors[m, n]`."""
        if self.sets.are_cuts:
            # Making the fans takes about as long as finding one support for each cut.
            fans = self.indexed_sets.fans if len(states) > len(self.bounds) else NO_FANS
            return self._polytope_supports(fans, states, vectors)
        normals = self.directions.vectors
        starts = self.sets.starts
        found = polygon_supports(starts, self._edges, normals, self.bounds, states, vectors)
        return Supports(*found)

    def with_empty_marked(self) -> "OuterSets":
        """The same, with NaN for each state whose cuts leave nothing, by a margin for rounding."""
        directions = self.directions
        widths = self.bounds + self.supports(directions.states, -directions.vectors).bounds
        sizes = (abs(self.sets.least) + abs(self.sets.most)).sum(axis=1)
        margins = EMPTY_ROUNDINGS * self.rounding + EMPTY_SHARE * sizes[directions.states]
        is_empty = directions.reduce_by_state(np.maximum, widths < -margins)
        if not is_empty.any():
            return self
        bounds = np.where(is_empty[directions.states], np.nan, self.bounds)
        return OuterSets(directions, bounds, self.rounding)

    def corners(self, is_wanted: Bools, inside: Floats, margin: float) -> tuple[Ints, Floats]:
        """The state of each corner of the wanted states' sets, and those corners `[m, n]`.

        `inside[N, n]` are points of the sets, one for each direction. With over two players, a set
        is first widened to clear their mean by `margin`.
        """
        starts = self.sets.starts
        if not self.sets.are_cuts:
            states = owners_of(starts)
            kept = np.flatnonzero(is_wanted[states])
            return states[kept], self.sets.points[kept]
        normals = self.directions.vectors
        wanted = np.flatnonzero(is_wanted)
        by_state = []
        for s in wanted:
            own = slice(starts[s], starts[s + 1])
            centre = inside[own].mean(axis=0)
            by_state.append(polytope_corners(normals[own], self.bounds[own], centre, margin))
        states = wanted.repeat([len(corners) for corners in by_state])
        return states, np.vstack([normals[:0], *by_state])

    def _polytope_supports(self, fans: Fans, states: Ints, vectors: Floats) -> Supports:
        starts = self.sets.starts
        cuts = self.sets.columns
        corner = new_corner(vectors.shape[1], int(np.diff(starts).max()))
        found = polytope_supports(starts, cuts, fans, states, vectors, self.rounding, corner)
        return Supports(*found)

    def _fan(self, s: int) -> Fans | None:
        normals = self.directions.vectors
        own = slice(self.sets.starts[s], self.sets.starts[s + 1])
        tour = self.directions.tour[own]
        some = normals[tour[:: len(tour) // _CENTRE_DIRECTIONS]]
        tight = self._polytope_supports(NO_FANS, np.full(len(some), s), some).cuts
        corners = np.linalg.pinv(normals[tight]) @ self.bounds[tight, None]
        return fan_of(normals[own], self.bounds[own], corners.mean(axis=0).ravel())
