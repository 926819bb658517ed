"""The form in which games and policies hand their arrays to storage, and get them back."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

# The values are arrays, numbers, words, lists of such values, and further trees.
Tree = dict[str, Any]


class Names(NamedTuple):
    """Labels of any hashable kind, which are read back as a sequence."""

    labels: Sequence[Hashable]


def listed(group: Tree) -> list[Any]:
    """A list that was stored. It is read back as a tree with the keys "0", "1" and so on."""
    return [group[str(k)] for k in range(sum(name.isdigit() for name in group))]
