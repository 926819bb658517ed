"""Opening a saved result, of either kind."""

from dataclasses import fields
from typing import Any

from markov_ce._support.files import PathLike, as_path
from markov_ce._support.trees import Tree
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.solvers.core.evaluated import EVALUATED, findings_for
from markov_ce.solvers.core.findings import Findings
from markov_ce.solvers.core.solution import Solution
from markov_ce.solvers.from_play.findings import PlayFindings
from markov_ce.solvers.induction.findings import InductionFindings
from markov_ce.solvers.nash.findings import NashFindings
from markov_ce.solvers.sequence_form.findings import SequenceFormFindings
from markov_ce.solvers.whole_game.findings import BestFindings
from markov_ce.solvers.whole_game.result import PAYOFF_SET, PayoffSet
from markov_ce.storage.hdf5 import read_tree
from markov_ce.storage.solutions import solution_fields

_FINDINGS: dict[str, type[Findings]] = {
    "solve": Findings,
    "solve_lp": InductionFindings,
    "solve_backward": InductionFindings,
    "solve_nash": NashFindings,
    "trace_nash": NashFindings,
    "nash_equilibria": NashFindings,
    "solve_best": BestFindings,
    "v_learning": PlayFindings,
    "correlated_q": PlayFindings,
    "independent_q": PlayFindings,
}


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
        stored = solution_fields(tree)
        return Solution(**stored, _findings=_findings_in(tree, stored["game"], stored["_policy"]))


def _findings_in(tree: Tree, game: object, policy: object) -> Findings:
    if tree["method"] == EVALUATED:
        return findings_for(policy)
    if isinstance(game, PartiallyObservableGame):
        return SequenceFormFindings()
    kind = _FINDINGS[tree["method"]]
    return kind(**{field.name: tree[field.name] for field in fields(kind) if field.name in tree})
