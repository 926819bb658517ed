"""Opening a saved result, of either kind."""

from typing import Any

from markov_ce._support.files import PathLike, as_path
from markov_ce.solvers.solution import Solution
from markov_ce.solvers.whole_game.result import PAYOFF_SET, PayoffSet
from markov_ce.storage.hdf5 import read_tree
from markov_ce.storage.solutions import solution_fields


def load_solution(path: PathLike) -> Solution[Any] | PayoffSet:
    """Read what `save` wrote. Nothing is unpickled, and large iterates stay on disk.

    Parameters
    ----------
    path
        The HDF5 file, of any format version up to this release's.

    Returns
    -------
    Solution or PayoffSet
        Whichever was saved, with its game and its policies.

    Raises
    ------
    ValueError
        If the file cannot be read, is no saved solution, is damaged, or comes from a later release.
    """
    with read_tree(as_path(path, "path")) as tree:
        if tree.get("kind") == PAYOFF_SET:
            return PayoffSet.from_tree(tree)
        return Solution(**solution_fields(tree))
