"""The linear program of a stage, solved by HiGHS.

The unknown is a distribution `σ` on joint actions. For every player, action `a` told and other
action `b`:  Σ_{a_-i} σ(a, a_-i) (q_i(b, a_-i) − q_i(a, a_-i)) ≤ 0.
"""

import math

import highspy
import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.memory import require_memory
from markov_ce.envs.spec import GameSpec

# Starting HiGHS costs more than a small stage does, so small stages share one program.
_ENTRIES_OF_A_PROGRAM = 8000

# The first is the fastest. The others rescue stages whose payoffs span many orders of magnitude.
SETTINGS: list[dict[str, str | float]] = [
    {"solver": "simplex", "presolve": "off", "primal_feasibility_tolerance": 1e-9},
    {"solver": "simplex", "presolve": "on", "primal_feasibility_tolerance": 1e-7},
    {"solver": "ipm", "presolve": "on", "primal_feasibility_tolerance": 1e-10},
]

# An answer that leaves a player this share of its reward scale to gain is no answer.
_LARGEST_GAIN = 1e-6
# A probability that moves no gain by this share of the reward scale is the solver's rounding.
_NOISE = 1e-11


class StageProgram:
    """One HiGHS object and one sparsity pattern, for all the stages of a game."""

    def __init__(self, spec: GameSpec) -> None:
        width = math.prod(spec.action_counts)
        entries = width * sum(count - 1 for count in spec.action_counts)
        require_memory(200 * entries, "One stage's linear program", "Use solve instead.")
        self.batch = max(_ENTRIES_OF_A_PROGRAM // (entries + width), 1)
        self._scales = spec.reward_scales
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)

        # For each player, the joint actions [row, a_-i] of obeying and of deviating.
        self._swaps = []
        grid = np.arange(width).reshape(spec.action_counts)
        for i, count in enumerate(spec.action_counts):
            own = np.moveaxis(grid, i, 0).reshape(count, -1)
            told, played = np.nonzero(~np.eye(count, dtype=bool))
            self._swaps.append((own[told], own[played]))
        self._columns = np.concatenate([told.ravel() for told, _ in self._swaps])
        self._lengths = np.concatenate([np.full(*told.shape) for told, _ in self._swaps])

    def solve(
        self, q: Floats, played: Bools, terms: Floats, settings: dict[str, str | float]
    ) -> tuple[Floats, str | None]:
        """For each stage, the equilibrium with the greatest least term, and what went wrong.

        `q[B, n, J]`, `played[B, J]` and `terms[B, K, J] -> σ[B, J]`. Each term is within [0, 1].
        """
        # HiGHS's tolerances are absolute, so gains are in units of each player's reward scale.
        gains = [
            (q[:, i, other] - q[:, i, told])
            * (played[:, other] & played[:, told])
            / self._scales[i]
            for i, (told, other) in enumerate(self._swaps)
        ]
        for option, value in settings.items():
            self._highs.setOptionValue(option, value)
        entries = np.hstack([rows.reshape(len(q), -1) for rows in gains])
        self._load(entries, played, terms)
        self._highs.run()
        status = self._highs.getModelStatus()
        if status != highspy.HighsModelStatus.kOptimal:
            trouble = f"its status is '{self._highs.modelStatusToString(status)}'"
            return np.zeros(played.shape), trouble

        found = np.reshape(self._highs.getSolution().col_value, (len(q), -1))
        joint = found[:, : played.shape[1]] * played
        joint[joint * abs(entries).max(axis=1, keepdims=True, initial=1.0) < _NOISE] = 0.0
        joint /= joint.sum(axis=1, keepdims=True)
        left = max(
            (rows * joint[:, told]).sum(axis=2).max(initial=0.0)
            for rows, (told, _) in zip(gains, self._swaps, strict=True)
        )
        return joint, None if left <= _LARGEST_GAIN else "its answer is no equilibrium"

    def _load(self, gains: Floats, played: Bools, terms: Floats) -> None:
        """Hand HiGHS one block for each stage: its gains, a floor under each term, and Σσ = 1."""
        stages, count, width = terms.shape
        # A lone term is the objective itself. Several bound one more unknown, which is.
        floors = count if count > 1 else 0
        unknowns = width + bool(floors)
        costs, upper = np.zeros((stages, unknowns)), np.full((stages, unknowns), np.inf)
        upper[:, :width][~played] = 0.0
        costs[:, width * bool(floors) :] = 1.0 if floors else terms[:, 0]

        floor_rows = np.concatenate([-terms, np.ones((stages, count, 1))], axis=2)[:, :floors]
        values = np.hstack([gains, floor_rows.reshape(stages, -1), np.ones((stages, width))])
        columns = np.r_[self._columns, np.tile(np.arange(unknowns), floors), :width]
        lengths = np.r_[self._lengths, np.full(floors, unknowns), width]
        is_total = np.tile(np.arange(len(lengths)) == len(lengths) - 1, stages)
        self._highs.passModel(
            costs.size,
            len(is_total),
            values.size,
            int(highspy.MatrixFormat.kRowwise),
            int(highspy.ObjSense.kMaximize),
            0.0,
            costs.ravel(),
            np.zeros(costs.size),
            upper.ravel(),
            np.where(is_total, 1.0, -np.inf),
            np.where(is_total, 1.0, 0.0),
            np.append(0, np.tile(lengths, stages).cumsum()).astype(np.int32),
            (columns + unknowns * np.arange(stages)[:, None]).astype(np.int32).ravel(),
            values.ravel(),
            np.zeros(costs.size, np.int32),
        )
