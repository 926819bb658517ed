"""What the learners' step sizes have in common."""

from collections.abc import Sequence
from numbers import Real

from markov_ce._support.arrays import Floats
from markov_ce.oracles.protocol import Seats

# Larger steps would overflow a learner's scores.
_LARGEST = 1e100


def check_step_size(step_size: object, *, rules: Sequence[str]) -> None:
    if isinstance(step_size, Real) and not isinstance(step_size, bool):
        valid = 0 < float(step_size) <= _LARGEST
    else:
        valid = isinstance(step_size, str) and step_size in rules
    if not valid:
        raise ValueError(
            f"step_size must be {', '.join(map(repr, rules))} or a positive number up to "
            f"{_LARGEST:g}, not {step_size!r}."
        )


def least_errors(seats: Seats) -> Floats:
    """What an adaptive step adds to its squared errors, to stay finite when it predicts perfectly.

    Utilities are divided by the range, so beside one huge penalty the others are tiny. The step
    must be free to grow by as much. There is one for each of the batch's states.
    """
    return seats.by_state(1e-18 * (seat.reward_scale / seat.reward_range) ** 2 for seat in seats)
