"""What a solver returns."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce._support.files import PathLike, as_path
from markov_ce._support.signals import signals_deferred
from markov_ce._support.text import bound, counted, player_table, to_precision
from markov_ce.envs.any_game import AnyGame, spec_of
from markov_ce.envs.parallel import any_game_of, game_of
from markov_ce.envs.provenance import provenance_of
from markov_ce.evaluation.result import Evaluation
from markov_ce.solvers.core.findings import Findings

_Policy = TypeVar("_Policy", covariant=True)
_Solved = TypeVar("_Solved")

StopReason = Literal[
    "target",
    "max_iterations",
    "memory_limit",
    "time_limit",
    "callback",
    "interrupted",
    "solved",
    "cycled",
    "settled",
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(FrozenArrays, Generic[_Policy]):
    """A policy, with its values and its certificate, in the game's reward units.

    Attributes
    ----------
    game
        The game that was solved.
    method
        The name of the function that solved it.
    values
        Each player's expected return under the policy, `[n]`. A small gap does not make them near
        the values of any exact equilibrium. `payoff_set` finds those.
    gaps
        For each player, an upper bound on its gain from any deviation, `[n]`.
    targets
        The gap that each player was to reach, `[n]`.
    state_gaps
        `gaps` for play that starts at each step and state, `[n, H, S]`. A stationary policy's have
        no step axis. In a partially observable game play cannot start at a state that the players
        do not see, so this and `state_values` are empty.
    stop_reason
        "target", "max_iterations", "memory_limit", "time_limit", "callback", "interrupted",
        "solved", "cycled" or "settled".
    history
        A NumPy record array with a row for each recorded point of the run, and the columns of
        `Record`.
    settings
        What the method was asked to do, as numbers and text.
    cce_gaps
        If a coarse equilibrium was asked for, the `gaps` of a player who must ignore what it is
        told, `[n]`. The targets are then for these. Otherwise None.
    worst_gaps
        If the targets are for play from every step and state, each player's gap (or coarse gap)
        from the worst, `[n]`. None if they are for the game's start.
    """

    game: AnyGame
    method: str
    values: Floats
    gaps: Floats
    targets: Floats
    state_gaps: Floats
    stop_reason: StopReason
    history: np.recarray[Any, Any]
    settings: dict[str, Any]
    cce_gaps: Floats | None = None
    worst_gaps: Floats | None = None
    _findings: Findings
    _state_values: Floats
    _policy: _Policy | None

    @property
    def findings(self) -> Findings:
        """The method's own results and wording.

        :meta private:
        """
        return self._findings

    @property
    def objective_value(self) -> float | None:
        """From `solve_best`: the objective that the policy attains. Otherwise None."""
        return getattr(self._findings, "objective_value", None)

    @property
    def objective_bound(self) -> float | None:
        """From `solve_best`: what no exact equilibrium of the kind in `settings` exceeds.

        Otherwise None.
        """
        return getattr(self._findings, "objective_bound", None)

    @property
    def env_steps(self) -> Ints | None:
        """From a method that learns from play: the steps played by each row of `history`.

        Otherwise None.
        """
        return getattr(self._findings, "env_steps", None)

    @property
    def q_values(self) -> Floats | None:
        """From the Q-learners: `[n, H, S, A]` by a player's own action. Otherwise None.

        From `correlated_q` they are `[n, H, S, A_1, ..., A_n]`. An infinite-horizon game's have no
        step axis, and an illegal action has NaN.
        """
        return getattr(self._findings, "q_values", None)

    @property
    def shocks(self) -> str | None:
        """The kind of private shocks that this is a solution for, or None."""
        return self.settings.get("shocks")

    @property
    def scale(self) -> Floats | None:
        """Each player's scale of those shocks, `[n]`, or None if there are none."""
        if self.shocks is None:
            return None
        return freeze(np.full(len(self.values), self.settings["scale"], dtype=float))

    @property
    def iteration_name(self) -> str:
        """What `iterations` counts: "iteration", "backward pass", "round" or "episode"."""
        return self._findings.iteration_name

    @property
    def gap(self) -> float:
        """The largest of `gaps`: the policy is a correlated equilibrium to within this."""
        return float(self.gaps.max())

    @property
    def average_values(self) -> Floats:
        """`values` as averages a step, `[n]`. With an infinite horizon, `(1 − γ) · values`."""
        return spec_of(self.game).averages(self.values)

    @cached_property
    def state_values(self) -> Floats:
        """`values` for play that starts at each step and state, in the shape of `state_gaps`.

        In an infinite-horizon game, `solve` knows only those of step 0. The rest are worked out
        from the iterates when first read, and are NaN if none were kept.
        """
        known, steps = self._state_values, self.state_gaps.shape[1]
        if known.shape == self.state_gaps.shape:
            return known
        if self._policy is None:
            return freeze(np.pad(known, [(0, 0), (0, steps - 1), (0, 0)], constant_values=np.nan))
        from markov_ce.evaluation.evaluate import values_in_period

        return freeze(values_in_period(game_of(self.game), self._policy, known[:, 0]))

    @cached_property
    def subgame_gaps(self) -> Floats:
        """For each player, a bound on its gain after any history, even a deviation, `[n]`.

        It is `Evaluation.subgame_gaps` with room for rounding, and is worked out when first read.
        A partially observable game has none, and raises `ValueError`.
        """
        from markov_ce.evaluation.evaluate import evaluate

        if self.shocks is not None and self.worst_gaps is not None:
            return self.worst_gaps  # Its policy is Markov, so a history counts only by its state.
        policy: Any = self.policy
        game = game_of(self.game)
        found = evaluate(game, policy, deviations=0).subgame_gaps
        return freeze(found + game.spec.rounding_allowances(0))

    @property
    def converged(self) -> bool:
        """Whether every player's gap is within its target, and any bound within tolerance."""
        are_gaps_met = bool((judged_gaps(self) <= self.targets).all())
        return are_gaps_met and self._findings.met_own_targets(self.stop_reason)

    @property
    def iterations(self) -> int:
        """How many the run took, of the kind in `iteration_name`."""
        return int(self.history["iteration"][-1])

    @property
    def period(self) -> int | None:
        """With an infinite horizon, the steps after which the policy starts again: 1 if stationary.

        An automaton never starts again, so it has None.
        """
        steps = 1 if self.state_gaps.ndim == 2 else self.state_gaps.shape[1]
        return self._findings.period(spec_of(self.game), steps)

    @property
    def policy(self) -> _Policy:
        """The policy that is certified. It raises `ValueError` if the run kept no iterates."""
        if self._policy is None:
            raise ValueError("This run kept no policy. Solve again with keep_iterates=True.")
        return self._policy

    def agents(
        self, env: Any, *, seed: int = 0, game: AnyGame | None = None
    ) -> dict[Any, Callable[[Any, Any], Any]]:
        """The policy's players as agents, `agent(observation, info)`, by their names in an env.

        Each uses only what it is given and remembers, and has `reset()` to call before each
        episode. The agents of a correlated policy share only the seed, so in a loop of your own,
        reset them all equally often.

        Parameters
        ----------
        env
            The game, one of its own envs, or the env or the OpenSpiel game that it was imported
            from. Or a function that makes one. The agents serve in any env like it.
        seed
            For the policy's draws. Other solutions draw apart under the same seed, but for a
            repeat of the same run, which counts as this one.
        game
            The same import, made again. It is needed only if the solved game had a `key` of your
            own, and has been saved or pickled since.

        Returns
        -------
        dict
            The agents. They take that env's observations, and give its actions.

        Raises
        ------
        ValueError
            If the env does not fit the game, or the policy needs something that the env does not
            show a player. In a large game an agent may find that out only as it plays.
        """
        from markov_ce.play.solved.making import agents_of

        settings = json.dumps(self.settings, sort_keys=True, default=str)
        identity = f"{self.method} {settings} {self.values.tolist()} {self.gaps.tolist()}"
        imported = self.game if game is None else any_game_of(game)
        return agents_of(self.policy, imported, env, seed=seed, identity=identity)

    def save(self, path: PathLike) -> None:
        """Write the game, the settings, the history and the policy to one HDF5 file.

        A file that is already there is replaced only once the new one is whole. Ctrl-C and
        a request to terminate wait until then.

        Parameters
        ----------
        path
            The file to write, usually ending in ``.h5``.

        Raises
        ------
        ValueError
            If the file cannot be written, or the game is of a class of your own.
        """
        with signals_deferred():
            from markov_ce.storage.hdf5 import write_tree
            from markov_ce.storage.solutions import solution_tree

            fields = {**vars(self), "iteration_name": self.iteration_name}
            write_tree(as_path(path, "path"), solution_tree(fields, vars(self._findings)))

    def __repr__(self) -> str:
        return summary(self)


class Certified(NamedTuple, Generic[_Solved]):
    """A policy and its certificate, as in `Solution`."""

    policy: _Solved
    values: Floats
    gaps: Floats
    state_values: Floats
    state_gaps: Floats
    cce_gaps: Floats | None = None
    worst_gaps: Floats | None = None

    @classmethod
    def of(cls, policy: _Solved, exact: Evaluation, rounding: Floats) -> Self:
        """From exact gaps, which become bounds with room for `rounding`."""
        state_gaps = (exact.state_gaps.T + rounding).T
        return cls(policy, exact.values, exact.gaps + rounding, exact.state_values, state_gaps)


def judged_gaps(found: Solution[Any] | Certified[Any]) -> Floats:
    """The gaps that the targets are for."""
    kinds = found.worst_gaps, found.cce_gaps, found.gaps
    return next(gaps for gaps in kinds if gaps is not None)


def summary(solution: Solution[Any], **more_columns: Sequence[str]) -> str:
    """Why the run stopped, what its method has to say, and a table by player."""
    findings = solution.findings
    verdict = "Converged" if solution.converged else "Stopped"
    count = counted(solution.iterations, solution.iteration_name)
    seconds = solution.history["seconds"][-1]
    reason = findings.explain(solution.stop_reason)
    lines = [f"{verdict} after {count} in {seconds:.1f} s: {reason}."]
    lines += findings.summary_lines(spec_of(solution.game), solution.settings, solution.period)
    columns = _columns(solution) | more_columns
    lines.append(player_table(columns, solution.values, judged_gaps(solution)))
    return "\n".join(lines) + provenance_of(solution.game).caveat


def _columns(solution: Solution[Any]) -> dict[str, Sequence[str]]:
    spec = spec_of(solution.game)
    precisions = spec.reward_scales / 1000
    columns: dict[str, Sequence[str]] = {"player": spec.labels.players}
    columns["value"] = list(map(to_precision, solution.values, precisions))
    if spec.endless:
        averages = solution.average_values
        columns["a step"] = list(map(to_precision, averages, spec.averages(precisions)))
    columns["certified gap"] = list(map(bound, solution.gaps))
    if solution.cce_gaps is not None:
        columns["coarse gap"] = list(map(bound, solution.cce_gaps))
    if solution.worst_gaps is not None and not solution.converged:
        columns["from the worst state"] = list(map(bound, solution.worst_gaps))
    columns["target"] = [bound(float(f"{target:.9g}")) for target in solution.targets]
    return columns
