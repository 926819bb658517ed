"""What the backward pass needs from a stage solver.

A *stage* is the one-shot game at one step and state. Its payoffs are the Q-values `r + γ P V`,
where `V` holds the values of the play that has already been chosen for the later steps.
"""

from typing import Protocol

from markov_ce._support.arrays import Floats
from markov_ce.solvers.induction.step import Step


class StageSolver(Protocol):
    def solve(self, step: Step, joint: Floats) -> None:
        """Write a distribution on the legal joint actions into each live row of `joint[S, J]`.

        The rows are 0 beforehand. The pass computes the gap itself, so it takes nothing on trust.
        """
