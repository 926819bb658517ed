"""Every reset and step that an import has played, in order.

A *row* is a state and a joint action. Row 0 stands for a reset.
"""

from array import array
from collections.abc import Hashable
from typing import Any

Joint = tuple[Any, ...]

RESET = 0
# These stand in place of a next state: the end of the game, and one that a time limit hid.
END, UNSEEN = -1, -2


class Log:
    """A play is *blind* at an episode's last step, where a time limit may hide what follows."""

    def __init__(self) -> None:
        self.labels: list[Hashable] = []  # By state.
        self.origins, self.joints = array("q", [END]), list[Joint]([()])  # By row.
        # The rest is by play. Its step counts from 1, and is 0 for a reset.
        self.rows, self.steps, self.afters = array("q"), array("q"), array("q")
        self.truncated, self.blind = array("b"), array("b")
        self.rewards: list[tuple[float, ...]] = []

    def add(
        self, row: int, step: int, after: int, paid: tuple[float, ...], truncated: bool, blind: bool
    ) -> int:
        self.rows.append(row)
        self.steps.append(step)
        self.afters.append(after)
        self.rewards.append(paid)
        self.truncated.append(truncated)
        self.blind.append(blind)
        return len(self.rows) - 1

    def label(self, state: int) -> Hashable:
        """The end has None, and an unseen state has a label that no key gives."""
        return self.labels[state] if state >= 0 else None if state == END else NotImplemented

    def history(self, play: int) -> list[Joint]:
        """The joint actions of the play's episode, up to and with its own."""
        return [self.joints[row] for row in self.rows[play - self.steps[play] + 1 : play + 1]]
