"""First directions for a repeated game of two players, by the method of Abreu and Sannikov (2014).

With public recommendations, seen actions, credible threats and one discount `γ`, the equilibrium
set `W` is a polygon. With rewards `r` and threats `T`, a joint action `a` is obeyed if its
continuation value `w` meets

    w_i ≥ floor_i(a) = T_i + (max_b r_i(b, a_-i) − r_i(a)) / γ        for both players           (1)

If playing `a` for ever meets (1), its value `r(a) / (1 − γ)` is the only vertex that `a` can give.
Otherwise `a` gives at most four: `r(a) + γ w`, where `w` ends a side of `W ∩ (1)` along which (1)
binds. Iterating that from the feasible set converges to `W`, and needs no linear program.

The polygon is only a guess at which directions matter. The search still finds every point and
proves every cut, but mostly needs one round in place of five to ten.
"""

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.kernels import in_place_kernel, inlined
from markov_ce.solvers.whole_game.geometry.directions import axes
from markov_ce.solvers.whole_game.problem.problem import Problem

# The iteration's precision, as a share of the error that the sets may make at each step.
_PRECISION_SHARE = 0.01
_MOST_PASSES = 2000
_MOST_VERTICES = 256
# A guessed direction this near to an axis adds nothing.
_SAME_DIRECTION = 1e-11


def guessed_directions(problem: Problem, distance: float) -> Floats | None:
    """The axes, and what else should bring the sets within `distance`. None if there is no guess.

    A cut is needed along each edge's normal. A point is needed at each vertex, and is the farthest
    along the sum of its two edges' normals.
    """
    if not _is_repeated_in_public(problem):
        return None
    vertices = equilibrium_polygon(problem, _PRECISION_SHARE * distance / problem.length)
    if len(vertices) < 2:
        return None
    edges = np.roll(vertices, -1, axis=0) - vertices
    edges /= np.linalg.norm(edges, axis=1, keepdims=True)
    normals = edges[:, ::-1] * [1, -1]
    # The difference of the edges has the direction of that sum, and serves for a segment too.
    outward = np.roll(edges, 1, axis=0) - edges
    vectors = np.vstack([outward, normals])
    vectors = vectors[abs(vectors).min(axis=1) > _SAME_DIRECTION]
    return np.vstack([axes(2), vectors / np.linalg.norm(vectors, axis=1, keepdims=True)])


def equilibrium_polygon(problem: Problem, precision: float) -> Floats:
    """The vertices `[m, 2]` of `W`, anticlockwise, once a pass moves them by about `precision`."""
    tables = problem.stage(0).tables
    discount = float(tables.discounts[0])
    played = problem.played
    gains = np.empty(tables.rewards.shape)
    minmax = np.empty(2)
    for i, own_rewards in enumerate(tables.rewards):
        table = np.where(played, own_rewards, -np.inf).reshape(problem.spec.action_counts)
        best_replies = np.broadcast_to(table.max(axis=i, keepdims=True), table.shape)
        gains[i] = best_replies.ravel() - own_rewards
        minmax[i] = best_replies.ravel()[played].min() / (1 - discount)
    rewards = np.ascontiguousarray(tables.rewards.T[played])
    premiums = np.ascontiguousarray(gains.T[played] / discount)
    candidates = np.empty((4 * len(rewards), 2))
    vertices = np.empty((_MOST_VERTICES, 2))
    count = _iterate(
        rewards, premiums, minmax, discount, precision, np.empty(2), candidates, vertices
    )
    return vertices[:count]


def _is_repeated_in_public(problem: Problem) -> bool:
    spec = problem.spec
    is_repeated = spec.endless and problem.num_states == 1 and not problem.terminal[0]
    has_one_discount = spec.discounts.min() == spec.discounts.max() > 0
    has_public_play = problem.public and not spec.hides_actions
    has_plain_rules = has_public_play and problem.credible and has_one_discount
    return bool(problem.num_players == 2 and is_repeated and has_plain_rules)


@in_place_kernel
def _iterate(
    rewards: Floats,
    premiums: Floats,
    minmax: Floats,
    discount: float,
    precision: float,
    floors: Floats,
    candidates: Floats,
    vertices: Floats,
) -> int:
    """Write the polygon's `vertices`, and give their number.

    `premiums[a, i]` is `floor_i(a) − T_i`. No threat is below a player's `minmax` value in pure
    actions, and knowing that saves patient players hundreds of passes. `floors[2]` and
    `candidates[4 J, 2]` are working room.
    """
    for a in range(len(rewards)):
        for i in range(2):
            candidates[a, i] = rewards[a, i] / (1.0 - discount)
    found = len(rewards)
    count = 0
    last_perimeter = np.inf
    for _ in range(_MOST_PASSES):
        count, perimeter = _hull(candidates[:found], precision, vertices)
        # Each polygon lies within the last, so it has stopped moving once its perimeter has.
        if count == 0 or last_perimeter - perimeter <= precision:
            break
        last_perimeter = perimeter
        first_threat = np.inf
        second_threat = np.inf
        for k in range(count):
            first_threat = min(first_threat, vertices[k, 0])
            second_threat = min(second_threat, vertices[k, 1])

        found = 0
        for a in range(len(rewards)):
            floors[0] = max(first_threat, minmax[0]) + premiums[a, 0]
            floors[1] = max(second_threat, minmax[1]) + premiums[a, 1]
            found += _candidates(
                rewards[a], floors, discount, precision, vertices[:count], candidates[found:]
            )
    return count


@inlined
def _candidates(
    reward: Floats,
    floors: Floats,
    discount: float,
    precision: float,
    vertices: Floats,
    candidates: Floats,
) -> int:
    """Write the vertices that one joint action can give, and give their number."""
    is_obeyed = True
    for i in range(2):
        candidates[0, i] = reward[i] / (1.0 - discount)
        is_obeyed = is_obeyed and candidates[0, i] >= floors[i] - precision
    if is_obeyed:
        return 1
    found = 0
    for i in range(2):
        other = 1 - i
        low, high = _chord(vertices, i, floors[i])
        if high >= floors[other] - precision:
            for end in (max(low, floors[other]), high):
                candidates[found, i] = reward[i] + discount * floors[i]
                candidates[found, other] = reward[other] + discount * end
                found += 1
    return found


@inlined
def _chord(vertices: Floats, i: int, level: float) -> tuple[float, float]:
    """The other player's least and greatest value where `i`'s is `level`, or `(∞, −∞)`."""
    other = 1 - i
    low = np.inf
    high = -np.inf
    for k in range(len(vertices)):
        before = vertices[k - 1, i] - level
        after = vertices[k, i] - level
        if before * after <= 0.0:
            share = before / (before - after) if before != after else 0.0
            value = vertices[k - 1, other] + share * (vertices[k, other] - vertices[k - 1, other])
            low = min(low, value)
            high = max(high, value)
    return low, high


@inlined
def _hull(points: Floats, precision: float, vertices: Floats) -> tuple[int, float]:
    """Write the vertices of the points' hull, anticlockwise. Give their number, and the perimeter.

    It starts from two, and splits each edge at the point farthest beyond it, until none is beyond
    by `precision`. So points that differ only by rounding cannot mislead it.
    """
    if len(points) == 0:
        return 0, 0.0
    # The farthest point from any point is a vertex.
    last = 0
    for k in range(2):
        origin = points[last]
        most = 0.0
        for p in range(len(points)):
            across = points[p, 0] - origin[0]
            up = points[p, 1] - origin[1]
            if across * across + up * up > most:
                last = p
                most = across * across + up * up
        vertices[k, 0] = points[last, 0]
        vertices[k, 1] = points[last, 1]
    if most <= precision * precision:
        return 1, 0.0

    count = 2
    perimeter = 0.0
    k = 0
    while k < count:
        start = vertices[k]
        across = vertices[(k + 1) % count, 0] - start[0]
        up = vertices[(k + 1) % count, 1] - start[1]
        length = np.sqrt(across * across + up * up)
        farthest = -1
        most = precision * length
        for p in range(len(points)):
            beyond = (points[p, 0] - start[0]) * up - (points[p, 1] - start[1]) * across
            if beyond > most:
                farthest = p
                most = beyond
        if farthest < 0 or count == len(vertices):
            perimeter += length
            k += 1
            continue
        for i in range(2):
            for later in range(count, k + 1, -1):
                vertices[later, i] = vertices[later - 1, i]
            vertices[k + 1, i] = points[farthest, i]
        count += 1
    return count, perimeter
