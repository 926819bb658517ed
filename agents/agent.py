"""One player of Algorithm 1."""

import math

from markov_ce._support.arrays import Floats
from markov_ce.agents.batch import AgentBatch
from markov_ce.agents.learners.protocol import Learner
from markov_ce.oracles.protocol import Oracle, Seats


class Agent:
    """A player that learns from its own oracle alone, and certifies its own gap.

    In each round all agents `act`, and then all `learn`.

    Parameters
    ----------
    oracle
        One of `make_oracles(env)`, or any other `Oracle`.
    learner
        Such as `LogBarrier()`.
    seed
        None gives the paper's run. A number perturbs the learner's first prediction, so that the
        players of a symmetric game start differently. All agents may be given the same number.

    Raises
    ------
    ValueError
        If these are no oracle and learner, or the agent cannot fit in memory.
    """

    def __init__(self, oracle: Oracle, learner: Learner, *, seed: int | None = None) -> None:
        if not hasattr(oracle, "seat"):
            raise ValueError(f"{oracle!r} is no oracle. Give one of make_oracles(env).values().")
        self._batch = AgentBatch(oracle, Seats([oracle.seat]), learner, seed)
        self._certificate = self._batch.certificate

    def act(self) -> Floats:
        """Choose this round's policy and hand it to the oracle (Algorithm 1, lines 4 and 5).

        Returns
        -------
        numpy.ndarray
            The probability of each of the player's actions, `[H, S, A]`.

        Raises
        ------
        ValueError
            If it has already acted in this round, or its learner gives no policy.
        """
        return self._batch.act()

    def learn(self) -> None:
        """Update the values and the certificate (Algorithm 1, line 7), and pay the learner.

        Its `utility` rests on `state_values`, which average all rounds, and not on the values of
        this round's policies.

        Raises
        ------
        ValueError
            If some player has not yet acted in this round.
        """
        self._batch.learn()

    @property
    def iterations(self) -> int:
        """The rounds that this agent has learned from."""
        return self._certificate.rounds

    @property
    def value(self) -> float:
        """The player's expected return under the output policy of the rounds so far."""
        return float(self._certificate.at_start[0, 1]) if self.iterations else math.nan

    @property
    def gap(self) -> float:
        """An upper bound on the player's gain from any deviation, if its oracle is exact."""
        return float(self._certificate.at_start[0, 0]) if self.iterations else math.inf

    @property
    def state_values(self) -> Floats:
        """`value` from each step and state, `[H, S]`.

        In an infinite-horizon game it is known to within half of `state_gaps`.
        """
        return self._certificate.state_values[0] + (0.0 if self.iterations else math.nan)

    @property
    def state_gaps(self) -> Floats:
        """`gap`, for play that starts at each step and state: `[H, S]`."""
        return self._certificate.state_gaps[0] + (0.0 if self.iterations else math.inf)
