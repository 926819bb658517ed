"""The solvers' policies as trees of arrays."""

import math
from typing import Any

import numpy as np

from markov_ce.envs.spec import GameSpec
from markov_ce.policies.iterates import Iterates
from markov_ce.policies.joint import JointPolicy
from markov_ce.policies.mixture import MixturePolicy
from markov_ce.policies.visits import VisitPolicy
from markov_ce.storage.hdf5 import Pieces, Tree, listed
from markov_ce.storage.mapped import CHUNK_BYTES, MappedChunks, Region


def policy_tree(policy: Any) -> Tree:
    return {"kind": "none"} if policy is None else _TREES[type(policy)](policy)


def policy_from(tree: Tree, spec: GameSpec) -> Any:
    if tree["kind"] == "none":
        return None
    policy = _POLICIES[tree["kind"]](tree, spec)
    policy.check(spec)
    policy._fingerprint = spec.fingerprint
    return policy


def _mixture_tree(policy: MixturePolicy) -> Tree:
    iterates = policy._iterates
    shapes = [(len(iterates), *shape) for shape in policy._shapes]
    return {"kind": "mixture", "iterates": list(map(Pieces, shapes, iterates.chunks))}


def _mixture(tree: Tree, spec: GameSpec) -> MixturePolicy:
    regions: list[Region] = listed(tree["iterates"])
    [rounds] = {region.shape[0] for region in regions}
    round_bytes = 8 * sum(math.prod(region.shape[1:]) for region in regions)
    # A small policy is read whole, so that it does not depend on its file.
    if rounds * round_bytes <= 4 * CHUNK_BYTES:
        return MixturePolicy(Iterates([[region.read()] for region in regions], [rounds]))
    size = max(CHUNK_BYTES // round_bytes, 1)
    starts = range(0, rounds, size)
    chunks = [MappedChunks([region.rows(k, k + size) for k in starts]) for region in regions]
    return MixturePolicy(Iterates(chunks, np.diff([*starts, rounds]).tolist()))


def _joint_tree(policy: JointPolicy) -> Tree:
    return {"kind": "joint", "joint": policy.joint}


def _joint(tree: Tree, spec: GameSpec) -> JointPolicy:
    JointPolicy(joint := tree["joint"], stationary=joint.ndim == 1 + spec.num_players).check(spec)
    return JointPolicy._solved(joint.reshape(*joint.shape[: -spec.num_players], -1), spec)


def _visits_tree(policy: VisitPolicy) -> Tree:
    real = slice(policy._shapes[0][1], None)
    steps = zip(policy._episodes, policy._states, policy._played, strict=True)
    return {
        "kind": "visits",
        "steps": [
            {"episodes": when[real], "states": where[real], "played": [x[real] for x in played]}
            for when, where, played in steps
        ],
    }


def _visits(tree: Tree, spec: GameSpec) -> VisitPolicy:
    steps = listed(tree["steps"])
    episodes, states = ([step[name] for step in steps] for name in ("episodes", "states"))
    played = [listed(step["played"]) for step in steps]
    for when, where, own in zip(episodes, states, played, strict=True):
        sizes = {len(when), *map(len, own)} == {len(where)} and len(steps) == spec.steps
        known = np.isin(where, range(spec.num_states)).all() and np.isin(when, episodes[0]).all()
        if not (sizes and known and (np.diff(when) > 0).all()):
            raise ValueError("the visits do not fit the game")
    return VisitPolicy(spec, episodes, states, played)


_TREES: dict[type, Any] = {
    MixturePolicy: _mixture_tree,
    JointPolicy: _joint_tree,
    VisitPolicy: _visits_tree,
}
_POLICIES: dict[str, Any] = {"mixture": _mixture, "joint": _joint, "visits": _visits}
