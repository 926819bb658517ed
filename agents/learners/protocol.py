"""What an agent needs from its learner."""

from collections.abc import Mapping, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce.oracles.protocol import Seat, Seats


class LearnerState(Protocol):
    """One online learner for each step and state of a seat.

    To be resumed, it also needs `snapshot()`, which gives a dict of named arrays, and
    `restore(arrays)`. With `keep(states)`, which drops all other states of a one-step seat,
    `solve_backward` can stop playing the states that are done.
    """

    def act(self) -> Floats:
        """This round's policy `[H, S, A]`, with no weight on illegal actions."""

    def observe(self, utility: Floats, decay: float) -> None:
        """Learn from this round. It is called once a round.

        Parameters
        ----------
        utility
            `[H, S, A]`: the oracle's answers over `H · seat.reward_range`, less their mean under
            the policy just played, and 0 for illegal actions. An answer is the action's reward
            plus the next state's value `V`, which is the paper's running average over all rounds
            (Algorithm 1, line 7). So before the last step this is not the advantage under the
            policies just played. A rule that needs that must ask the oracle itself.
        decay
            `w_t / w_{t+1}`. With `total = decay * (total + utility)`, rounds get the paper's
            weights (equation 3).
        """


@runtime_checkable
class Learner(Protocol):
    """A learner's immutable settings. One such object can serve many seats."""

    def start(self, seat: Seat, prediction: Floats, rng: np.random.Generator) -> LearnerState:
        """Begin a run.

        Parameters
        ----------
        seat
            The player's `Seat`.
        prediction
            What `utility` would be if all played uniformly and `V` were 0, `[H, S, A]`. So it
            counts only the step's own rewards. An agent with a seed adds noise to it.
        rng
            A `numpy.random.Generator`, for a learner that needs one.

        Returns
        -------
        LearnerState
            A new object for each call.
        """


class StartsMany(Protocol):
    """A learner that can play a batch of seats as one, and give each what it would get alone.

    Equal learners play alike. The arrays of a `snapshot` have the states on their second axis.
    """

    def start(self, seat: Seat, prediction: Floats, rng: np.random.Generator) -> LearnerState:
        """Begin a run. `seat`, `prediction`, `rng` and the result are as in `Learner.start`."""
        return self.start_many(Seats([seat]), prediction)

    def start_many(self, seats: Seats, prediction: Floats) -> LearnerState: ...


def starts_many(learner: Learner) -> bool:
    """It is not inherited, because a subclass may have changed `start`."""
    return "start_many" in vars(type(learner))


@runtime_checkable
class Resumable(Protocol):
    """A learner's state that can be saved between two rounds, and taken up by a new one."""

    def snapshot(self) -> Mapping[str, Floats]: ...

    def restore(self, arrays: Mapping[str, Floats]) -> None: ...


@runtime_checkable
class DropsStates(Protocol):
    """A learner's state that can go on in only some of the states of a one-step seat."""

    def keep(self, states: Ints) -> None: ...


@runtime_checkable
class VariesByState(Protocol):
    """A learner whose settings name states, so that it must be told which of them it plays."""

    def on_states(self, states: Ints, count: int) -> Learner: ...


@runtime_checkable
class GivesAdvice(Protocol):
    """A learner that knows what a user should try when it misses its target."""

    advice: str


def one_each(learner: Learner | Sequence[Learner], players: int) -> Sequence[Learner]:
    if not isinstance(learner, Sequence) or isinstance(learner, str):
        return [learner] * players
    if len(learner) != players:
        raise ValueError(
            f"learner has {len(learner)} entries. Give one learner, or {players}, one a player."
        )
    return learner
