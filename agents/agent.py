"""One player of Algorithm 1."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.distributions import policy_table
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.agents.certificate import Certificate
from markov_ce.agents.learners.protocol import DropsStates, Learner, LearnerState, Resumable
from markov_ce.agents.prediction import first_prediction
from markov_ce.oracles.protocol import Oracle, ResumableOracle, Seat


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
        None gives the paper's run. A number perturbs the learner's first prediction, which lets
        the players of a symmetric game part ways. All agents may be given the same number.
    """

    def __init__(self, oracle: Oracle, learner: Learner, *, seed: int | None = None) -> None:
        if not hasattr(oracle, "seat"):
            raise ValueError(f"{oracle!r} is no oracle. Give one of make_oracles(env).values().")
        if isinstance(learner, type) or not isinstance(learner, Learner):
            raise ValueError(f"{learner!r} is no learner. Give an object such as LogBarrier().")
        seat = oracle.seat
        require_room([seat])
        rng = stream(0 if seed is None else seed, "agent", seat.player)
        prediction = first_prediction(oracle, None if seed is None else rng)
        self._oracle, self._rng = oracle, rng
        self._learner = learner.start(seat, prediction, rng)
        if not (hasattr(self._learner, "act") and hasattr(self._learner, "observe")):
            raise ValueError(
                f"{type(learner).__name__}.start gave {self._learner!r}. "
                "It must return a new object with act() and observe(utility, decay)."
            )
        self._certificate = Certificate(seat)
        self._source = f"The policy from the learner of {seat.name}"
        self._playing: Floats | None = None

    def act(self) -> Floats:
        """Choose this round's policy `[H, S, A]` and hand it to the oracle (lines 4 and 5)."""
        seat = self._oracle.seat
        if self._playing is not None:
            raise ValueError(f"{seat.name} has already acted in this round. Call learn() next.")
        policy = policy_table(self._learner.act(), self._source, seat.shape, seat.legal)
        self._oracle.submit(self._certificate.rounds + 1, policy)
        self._playing = policy
        return policy

    def learn(self) -> None:
        """Update the values and the certificate (line 7), and pay the learner."""
        seat = self._oracle.seat
        if self._playing is None:
            raise ValueError(f"{seat.name} has not acted in this round. Call act() first.")
        utility = self._certificate.update(self._oracle, self._playing)
        self._playing = None
        t = self.iterations
        # w_t / w_{t+1} of equation (3). The weights themselves would overflow.
        self._learner.observe(utility, t / (seat.recency + t))

    @property
    def learner_state(self) -> LearnerState:
        """What the learner's `start` returned.

        :meta private:
        """
        return self._learner

    def keep(self, oracle: Oracle, states: Ints) -> None:
        """Go on in only these states of a one-step game, which are those of the new oracle.

        :meta private:
        """
        self._oracle = oracle
        cast(DropsStates, self._learner).keep(states)
        self._certificate.keep(oracle.seat, states)

    def snapshot(self) -> dict[str, Any]:
        """Named arrays that hold all that this agent has learned, between two rounds.

        :meta private:
        """
        learned = cast(Resumable, self._learner).snapshot()
        return {
            "rng": json.dumps(self._rng.bit_generator.state),
            **self._certificate.snapshot(),
            **{f"learner/{name}": array for name, array in learned.items()},
        }

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Take up a snapshot. The agent and its oracle must be new.

        :meta private:
        """
        own = {k.removeprefix("learner/"): v for k, v in arrays.items() if k.startswith("learner/")}
        cast(Resumable, self._learner).restore(own)
        self._certificate.restore(arrays)
        self._rng.bit_generator.state = json.loads(str(arrays["rng"]))
        cast(ResumableOracle, self._oracle).skip_to(self.iterations)

    @property
    def iterations(self) -> int:
        """The rounds that this agent has learned from."""
        return self._certificate.rounds

    @property
    def value(self) -> float:
        """The player's expected return under the output policy of the rounds so far."""
        return self._certificate.value if self.iterations else math.nan

    @property
    def gap(self) -> float:
        """An upper bound on the player's gain from any deviation, if its oracle is exact."""
        return self._certificate.gap if self.iterations else math.inf

    @property
    def state_values(self) -> Floats:
        """`value`, for play that starts at each step and state: `[H, S]`."""
        return self._certificate.state_values + (0.0 if self.iterations else math.nan)

    @property
    def state_gaps(self) -> Floats:
        """`gap`, for play that starts at each step and state: `[H, S]`."""
        return self._certificate.state_gaps + (0.0 if self.iterations else math.inf)


def require_independent(agents: Sequence[Agent]) -> None:
    if len({id(agent.learner_state) for agent in agents}) < len(agents):
        raise ValueError(
            "Two players would share one learner's state. Let its start() return a new object "
            "each time, or give a list with a separate learner for each player."
        )


def agent_bytes(seats: Iterable[Seat]) -> int:
    """For each step and state, an agent holds up to five A×A tables and ten rows of A."""
    return sum(8 * math.prod(seat.shape) * (5 * seat.shape[2] + 10) for seat in seats)


def require_room(seats: Iterable[Seat]) -> None:
    require_memory(
        agent_bytes(seats), "Learning this game", "Use a shorter horizon, or fewer states."
    )
