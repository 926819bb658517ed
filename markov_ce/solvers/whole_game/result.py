"""What `payoff_set` returns."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.checks import real_array
from markov_ce._support.files import PathLike, as_path
from markov_ce._support.signals import signals_deferred
from markov_ce._support.text import bound, text_table, to_precision
from markov_ce._support.trees import Tree
from markov_ce.envs.game import Game
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.provenance import provenance_of
from markov_ce.envs.tabular.conversion import as_tabular
from markov_ce.policies.automaton.policy import AutomatonPolicy
from markov_ce.solvers.solution import StopReason, equilibria
from markov_ce.solvers.whole_game.automata import Automata
from markov_ce.solvers.whole_game.directions import mean_set
from markov_ce.solvers.whole_game.feasible import feasible_points
from markov_ce.solvers.whole_game.lumping import class_chances, rescaled
from markov_ce.solvers.whole_game.operator import Sets
from markov_ce.solvers.whole_game.polytopes import corners, nearest, outline

PAYOFF_SET = "payoff set"
_MOST_ROWS = 16


class AllStates(NamedTuple):
    """The sets of the first step, by class of alike states.

    Its values are the game's times `factors`, less `offsets`. None of the factors is
    below 1, so a bound on a distance or a gap there is one in the game's own units too.
    """

    game: MarkovGame
    factors: Floats
    offsets: Floats
    classes: Ints
    directions: Floats
    inner: Sets
    outer: Sets
    automata: Automata
    gap: float
    margin: float  # A point this near to the hull of the others is not listed as a vertex.
    rounding: float  # A point this near to a set is in it.
    threats: str
    recommendations: str
    tolerance: float
    stop_reason: StopReason = "target"


class PayoffSet(FrozenArrays):
    """The values of a game's equilibria, enclosed between an inner and an outer set.

    `payoff_set` makes it. All its numbers are in the units of `Solution.values`.

    Attributes
    ----------
    game
        The game that was solved.
    vertices
        The inner set's vertices `[m, n]`, each attained by an equilibrium. For two players they go
        round anticlockwise. There are none if no equilibrium was found.
    directions, bounds
        The outer set, `[K, n]` and `[K]`: every equilibrium has `directions @ values <= bounds`.
        The bounds are −∞ if there is no equilibrium.
    error
        A bound on the Euclidean distance from any equilibrium's values to the inner set.
    gap
        A bound on the gaps of the policies that `policy` gives.
    threats, recommendations
        Which equilibria count, as they were given to `payoff_set`.
    tolerance
        What `error` was to reach.
    converged, stop_reason
        Whether the search met its targets from every state, and why it stopped, as in `Solution`.
    """

    def __init__(self, _solved: AllStates, _initial: Floats, /) -> None:
        self._solved, self._initial = _solved, _initial
        self.game, self.gap = _solved.game, _solved.gap
        self.threats, self.recommendations = _solved.threats, _solved.recommendations
        self.tolerance, self.stop_reason = _solved.tolerance, _solved.stop_reason
        self.converged = self.stop_reason == "target"
        self._offsets = offsets = _solved.offsets
        start = class_chances(_solved.classes, _initial)
        inner, outer = (mean_set(sets, start) for sets in (_solved.inner, _solved.outer))
        self._points = self._corners = vertices = np.zeros((0, len(offsets)))
        self._bounds, self.error = np.full(len(_solved.directions), -np.inf), 0.0
        if outer:
            inside, self._bounds, self.error = outer.points.mean(axis=0), outer.bounds, np.inf
            self._corners = corners(_solved.directions, outer.bounds, inside, _solved.margin)
        if outer and inner:
            self._points, vertices = inner.points, outline(inner.points, _solved.margin)
            self.error = float(np.linalg.norm(nearest(vertices, self._corners)[0], axis=1).max())
        self._rounding = _solved.rounding + 8 * float(np.spacing(abs(offsets).max()))
        lengths = np.linalg.norm(_solved.directions * _solved.factors, axis=1)
        rounding = 4 * np.spacing(abs(_solved.directions) @ abs(offsets))
        self.vertices: Floats = self._in_units(vertices)
        self.directions: Floats = _solved.directions * _solved.factors / lengths[:, None]
        self.bounds: Floats = (self._bounds + _solved.directions @ offsets + rounding) / lengths
        self.__post_init__()

    def at(self, state: Hashable) -> "PayoffSet":
        """The set for play that starts in one of the game's `states`.

        Parameters
        ----------
        state
            Its label.

        Returns
        -------
        PayoffSet
            It shares this one's work, so nothing is solved again.

        Raises
        ------
        ValueError
            If the game has no such state, or was imported and not explored far enough from it.
        """
        spec = self.game.spec
        start = np.eye(1, spec.num_states, spec.labels.index(state))[0]
        provenance_of(self.game).require_explored(spec, replace(spec, initial=start))
        return PayoffSet(self._solved, start)

    def contains(self, values: ArrayLike) -> bool | None:
        """Whether some equilibrium has these values.

        Parameters
        ----------
        values
            One number a player, `[n]`.

        Returns
        -------
        bool or None
            True within the inner set, False outside the outer one, and None between the two.

        Raises
        ------
        ValueError
            If `values` is not `n` finite numbers.
        """
        point = self._checked(values)
        if (
            len(self._points)
            and np.linalg.norm(nearest(self._points, point[None])[0]) <= self._rounding
        ):
            return True
        is_within = self._solved.directions @ point <= self._bounds + self._rounding
        return None if is_within.all() else False

    def policy(self, values: ArrayLike) -> AutomatonPolicy:
        """An equilibrium with these values.

        Parameters
        ----------
        values
            A point of the inner set, `[n]`.

        Returns
        -------
        AutomatonPolicy
            Its gaps are at most `gap`.

        Raises
        ------
        ValueError
            If the point is outside the inner set. The message names the nearest one inside.
        """
        point, solved = self._checked(values), self._solved
        if not len(self._points):
            raise ValueError("This set has no vertices. Use private recommendations.")
        [offset], [weights] = nearest(self._points, point[None])
        if np.linalg.norm(offset) > self._rounding:
            kind = equilibria(self.threats, self.recommendations)
            known = f"No {kind} {'has' if self.contains(values) is False else 'was found with'}"
            raise ValueError(
                f"{known} the values {np.asarray(values, float).tolist()}. "
                "The nearest that one attains are "
                f"{[float(f'{value:.12g}') for value in self._in_units(weights @ self._points)]}."
            )
        if (distances := np.linalg.norm(self._points - point, axis=1)).min() <= self._rounding:
            weights = np.eye(1, len(weights), int(np.argmax(distances <= self._rounding)))[0]
        automaton, _ = solved.automata.starting(weights / weights.sum(), solved.classes)
        spec, game = self.game.spec, self.game
        if not np.array_equal(self._initial, spec.initial) and isinstance(game, Game):
            game = game.replace(initial=self._initial)
        return AutomatonPolicy.solved(automaton, game)

    def save(self, path: PathLike) -> None:
        """Write the game, and every state's sets and policies, to one HDF5 file.

        Parameters
        ----------
        path
            As in `Solution.save`. `load_solution` opens it.

        Raises
        ------
        ValueError
            If the file cannot be written, or the game is of a class of your own.
        """
        with signals_deferred():
            from markov_ce.storage.games import game_tree
            from markov_ce.storage.hdf5 import write_tree

            solved = self._solved
            parts = {"inner": solved.inner._asdict(), "outer": solved.outer._asdict()}
            parts |= {"game": game_tree(solved.game), "automata": solved.automata.to_tree()}
            tree = {"kind": PAYOFF_SET, "initial": self._initial, **solved._asdict(), **parts}
            write_tree(as_path(path, "path"), tree)

    @classmethod
    def from_tree(cls, tree: Tree) -> "PayoffSet":
        """:meta private:"""
        from markov_ce.storage.games import game_from

        game = game_from(tree["game"])
        parts = {"game": game, "automata": Automata.from_tree(tree["automata"], game.spec)}
        tree |= parts | {name: Sets(**tree[name]) for name in ("inner", "outer")}
        return cls(AllStates._make(tree[name] for name in AllStates._fields), tree["initial"])

    def outlines(self, players: list[int]) -> tuple[Floats, Floats, Floats]:
        """The feasible, the outer and the inner set of two players' values, as polygons to draw.

        :meta private:
        """
        solved, angles = self._solved, np.linspace(0.001, 2 * np.pi, 180, endpoint=False)
        around = np.c_[np.cos(angles), np.sin(angles)]
        game = rescaled(as_tabular(self.game, "plot_payoff_set"), solved.factors)
        feasible = feasible_points(game, self._initial, players, around)
        feasible += (game.spec.offset_values()[:, 0] - self._offsets)[players]
        shown = feasible, self._corners[:, players], self._points[:, players]
        first, second, third = (
            (outline(points, 100 * solved.margin) + self._offsets[players])
            / solved.factors[players]
            for points in shown
        )
        return first, second, third

    def _in_units(self, points: Floats) -> Floats:
        return (points + self._offsets) / self._solved.factors

    def _checked(self, values: ArrayLike) -> Floats:
        """A user's values as a point of the solved sets."""
        point, players = real_array(values, "values").astype(np.float64), self.game.spec.num_players
        if point.shape != (players,) or not np.isfinite(point).all():
            raise ValueError(
                f"values is {values!r}. It must be {players} finite numbers, one a player."
            )
        return point * self._solved.factors - self._offsets

    def __repr__(self) -> str:
        kind = equilibria(self.threats, self.recommendations)
        if not len(self.vertices):
            verdict = f"the set is empty, so there is no {kind}"
            verdict = f"no {kind} was found" if self.error else verdict
            return f"PayoffSet: {verdict}.{provenance_of(self.game).caveat}"
        count, precision = len(self.vertices), 1e5 * self._solved.rounding
        title = (
            f"PayoffSet with {'1 vertex' if count == 1 else f'{count:,} vertices'}, whose gaps are "
            f"at most {bound(self.gap)}.\n"
            f"Every {kind} is within {bound(self.error)} of their hull."
        )
        if not self.converged:
            title += f"\nThe search stopped ({self.stop_reason}) short of its targets."
        shown, heads = self.vertices, {"vertex": list(map(str, range(count)))}
        if count > _MOST_ROWS:
            shown, heads = (
                np.array([shown.min(axis=0), shown.max(axis=0)]),
                {"value": ["least", "greatest"]},
            )
        columns = zip(self.game.spec.labels.players, shown.T, self._solved.factors, strict=True)
        cells = {
            f" {name}": [to_precision(value, precision / factor) for value in values]
            for name, values, factor in columns
        }
        return f"{title}\n{text_table(heads | cells)}{provenance_of(self.game).caveat}"
