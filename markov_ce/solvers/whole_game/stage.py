"""One state's program in each direction, given the sets of the next step.

A column of `induction.program` is now a joint action `a` with a *continuation* `y`, a point of the
expected set after `a`. With `T_i` the threat to player `i`:

    Q(a, y) = r(a) + γ y            D_i(a) = r_i(a) + γ_i P T_i

For the inner set, `y` is the value of a next node. For the outer set, it is any point within the
bounds. There are too many columns to list, so they are generated. With duals `z` on the rows, and
`μ_i(a) = Σ_b z(i, a_i, b)`, the best column for `a` is the farthest along `γ (d + μ(a))`.
By weak duality, the best of those columns also bounds the optimum, whatever the duals:

    max_a [ (d + μ(a))·Q(a, y) − Σ_{i, b} z(i, a_i, b) D_i(b, a_-i) ]

With public recommendations, each joint action has a program of its own, and the best one is taken.
"""

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.kernels import in_place_kernel, inlined
from markov_ce.solvers.induction.program import set_column
from markov_ce.solvers.induction.simplex import FEASIBLE, INFEASIBLE, maximise
from markov_ce.solvers.whole_game.expectations import load_state
from markov_ce.solvers.whole_game.polytopes import farthest
from markov_ce.solvers.whole_game.workspace import Answers, Model, Task, Workspace

# Rounding can make a program fail. It is then solved again with this many times the noise, twice.
_RELAXATION = 300.0


@in_place_kernel
def solve_states(
    model: Model, task: Task, work: Workspace, states: Ints, wanted: Bools, answers: Answers
) -> None:
    """Solve the `wanted[B, K]` directions of each of these states."""
    program, basis, ceilings = work.program, work.basis, work.ceilings
    for b, s in enumerate(states):
        count = load_state(model, task, work, s)
        for k in range(wanted.shape[1]):
            answers.bounds[b, k], answers.sizes[b, k] = -np.inf, 0
            if not (count and wanted[b, k]):
                continue
            terms, best, bound = _set_objective(task, work, s, k), -np.inf, -np.inf
            for a in range(count):
                ceilings[a] = _add_column(model, task, work, a, a, k, terms, work.vectors[0])
                bound = max(bound, ceilings[a])
            columns, failures = count, 0
            while bound - best > task.slack:
                chosen = _greatest(ceilings, count)
                if task.public:
                    if not ceilings[chosen] > best + task.slack:
                        break
                    ceiling, ceilings[chosen] = ceilings[chosen], -np.inf
                    columns = _list_columns(model, task, work, chosen, k, terms)
                    if task.are_bounds:  # The bounds already hold the rows.
                        basis.sizes[0], basis.support[0], basis.chances[0] = 1, 0, 1.0
                        best = bound = ceiling
                        _record(work, answers, b, k)
                        break
                status, value = maximise(program, basis, columns, terms)
                if status <= FEASIBLE and value > best:
                    best = value
                    _record(work, answers, b, k)
                if task.public:
                    work.latest[chosen] = -2 if status == INFEASIBLE else work.latest[chosen]
                elif status <= FEASIBLE:
                    more, dual = _generate(model, task, work, count, columns, k, terms, value)
                    columns, bound, finished = more, min(bound, dual), more == columns
                    if finished:
                        break
                elif failures == 2:
                    if best == -np.inf:  # Play the best column. The certificate will tell.
                        basis.sizes[0], basis.support[0], basis.chances[0] = 1, chosen, 1.0
                        _record(work, answers, b, k)
                    break
                else:
                    failures += 1
                    _relax(work, count)
            for i in range(len(task.noise)):
                program.noise[i] = task.noise[i]
            answers.bounds[b, k] = bound if answers.sizes[b, k] else -np.inf
        if task.credible and not task.are_bounds:
            _punish_hardest(task, answers, b)


@inlined
def _greatest(numbers: Floats, count: int) -> int:
    top = 0
    for k in range(count):
        top = k if numbers[k] > numbers[top] else top
    return top


@inlined
def _set_objective(task: Task, work: Workspace, s: int, k: int) -> int:
    """Write the terms, and the direction in which to take the first columns. Count the terms."""
    players, terms = len(task.directions), 2 * len(task.directions) if task.friction else 1
    for i in range(players):
        work.vectors[0, i] = work.terms[0, i] = task.directions[i, k]
    work.terms[0, players] = 0.0
    for m in range(terms if terms > 1 else 0):  # Each term charges for one way of moving sideways.
        charge, work.terms[m, players] = task.friction if m < players else -task.friction, 0.0
        for i in range(players):
            sideways = (i == m % players) - task.directions[m % players, k] * task.directions[i, k]
            work.terms[m, i] = task.directions[i, k] - charge * sideways
            work.terms[m, players] += charge * sideways * task.later[s, i, k]
    return terms


@inlined
def _add_column(
    model: Model, task: Task, work: Workspace, c: int, a: int, k: int, terms: int, w: Floats
) -> float:
    """Make column `c` the best of joint action `a` in the direction `w`, and bound its `w·Q`."""
    players, nodes, along, worth = len(task.directions), task.later.shape[2], work.vectors[2], 0.0
    if work.latest[a] == -2:
        return -np.inf
    for i in range(players):
        along[i] = w[i] * model.discounts[i]
        worth += w[i] * work.paid[a, i]
    node = min(k, nodes - 1)
    if c == a and work.repeats[a]:
        node, reach = work.links[1, a - 1], work.vectors[2, players]
    elif task.are_bounds:
        noise = 10.0 * task.noise[_greatest(task.noise, players)]
        while True:
            reach = farthest(task.directions, work.futures[a, 0], along, noise, work.corner)
            if reach > -np.inf or task.public:
                break
            noise *= 100.0  # Only rounding can empty a private set. Any noise gives a true bound.
        if reach == -np.inf:
            work.latest[a] = -2
    else:
        tie, scores = 0.0, work.scores
        for other in range(nodes):
            scores[other] = 0.0
        for i in range(players):
            tie += abs(along[i]) * task.noise[i]
            for other in range(nodes):
                scores[other] += along[i] * work.futures[a, i, other]
        top = _greatest(scores, nodes)
        node = node if scores[node] + tie + task.bonus * (k < players) >= scores[top] else top
        reach = scores[node]
    bonus = _set_column(model, task, work, c, a, node, k, terms)
    if c == a:
        work.links[2, c], work.latest[a] = -1, c
        work.vectors[2, players] = reach
    return worth + reach + bonus


@inlined
def _set_column(
    model: Model, task: Task, work: Workspace, c: int, a: int, node: int, k: int, terms: int
) -> float:
    """With bounds, the continuation is the corner that was just found. Give the column's bonus."""
    program, players = work.program, len(task.directions)
    set_column(program, c, work.usable[a], False)
    work.links[0, c], work.links[1, c] = a, node
    for i in range(players):
        onward = work.corner.point[i] if task.are_bounds else work.futures[a, i, node]
        program.obeying[i, c] = work.paid[a, i] + model.discounts[i] * onward
    bonus = task.bonus * ((node == k) + 1.0 * work.is_stable[a]) if k < players else 0.0
    for m in range(terms):
        program.terms[m, c] = work.terms[m, players] + bonus
        for i in range(players):
            program.terms[m, c] += work.terms[m, i] * program.obeying[i, c]
    return bonus


@inlined
def _list_columns(model: Model, task: Task, work: Workspace, a: int, k: int, terms: int) -> int:
    """All the columns of one joint action, with the node's own first, since that wins a tie."""
    nodes = task.later.shape[2]
    if task.are_bounds:
        _add_column(model, task, work, 0, a, k, terms, work.vectors[0])
        return 1
    for c in range(nodes):
        _set_column(model, task, work, c, a, (k + c) % nodes, k, terms)
    return nodes


@inlined
def _generate(
    model: Model,
    task: Task,
    work: Workspace,
    count: int,
    columns: int,
    k: int,
    terms: int,
    value: float,
) -> tuple[int, float]:
    """Add the columns that the duals show to be better. Give the new number, and the dual bound."""
    program, basis, mean, w = work.program, work.basis, work.vectors[0], work.vectors[1]
    players, rows, bound = len(task.directions), len(program.weights), -np.inf
    nodes = task.later.shape[2]
    for i in range(players + 1):
        mean[i] = work.terms[0, i]
        for m in range(basis.sizes[1]):
            if basis.binding[m] >= rows:
                mean[i] += basis.duals[m] * (
                    work.terms[basis.binding[m] - rows + 1, i] - work.terms[0, i]
                )
    for a in range(count):
        j, worth, is_priced = work.usable[a], mean[players], terms > 1
        for i in range(players):
            w[i] = mean[i]
        for m in range(basis.sizes[1]):
            own, b = divmod(basis.binding[m], np.uint32(program.width))
            i, told = divmod(own, np.uint32(program.width))
            if i < players and program.actions[i, j] == told and basis.duals[m] > 0.0:
                w[i], is_priced = w[i] + basis.duals[m], True
                worth -= basis.duals[m] * program.deviating[i, program.places[i, j] - told + b]
        # No column has more than the most in the direction, and the most for each player as well.
        most = work.ceilings[a] + worth if terms == 1 else np.inf
        for i in range(players if terms == 1 else 0):
            own = work.futures[a, 0 if task.are_bounds else i, min(players + i, nodes - 1)]
            most += (w[i] - mean[i]) * (work.paid[a, i] + model.discounts[i] * own)
        if most <= value or not is_priced:
            bound = max(bound, most)
            continue
        worth += _add_column(model, task, work, columns, a, k, terms, w)
        bound, c = max(bound, worth), work.latest[a]
        is_new = worth > value + task.slack and columns + 1 < work.links.shape[1]
        while is_new and c >= 0:
            apart = 0.0
            for i in range(players):
                apart = max(
                    apart, abs(program.obeying[i, c] - program.obeying[i, columns]) - task.noise[i]
                )
            is_new, c = apart > 0.0, work.links[2, c]
        if is_new:
            work.links[2, columns], work.latest[a] = work.latest[a], columns
            columns += 1
    return columns, bound


@inlined
def _relax(work: Workspace, count: int) -> None:
    """Make a program that failed easier. The certificate will count what that leaves to be gained.

    Its first columns have an equilibrium unless one pays less than its threat. Rounding can bring
    that about, so the threat is then lowered to it.
    """
    program = work.program
    for i in range(len(program.noise)):
        program.noise[i] *= _RELAXATION
        for a in range(count):
            place = program.places[i, work.usable[a]]
            program.deviating[i, place] = min(program.deviating[i, place], program.obeying[i, a])


@inlined
def _record(work: Workspace, answers: Answers, b: int, k: int) -> None:
    basis, obeying = work.basis, work.program.obeying
    answers.sizes[b, k] = basis.sizes[0]
    for i in range(len(obeying)):
        answers.points[b, k, i] = 0.0
        for q in range(basis.sizes[0]):
            answers.points[b, k, i] += basis.chances[q] * obeying[i, basis.support[q]]
    for q in range(min(basis.sizes[0], answers.told.shape[2])):
        c = basis.support[q]
        answers.told[b, k, q], answers.following[b, k, q] = (
            work.usable[work.links[0, c]],
            work.links[1, c],
        )
        answers.chances[b, k, q] = basis.chances[q]
        for i in range(len(obeying)):
            answers.payoffs[b, k, q, i] = obeying[i, c]


@inlined
def _punish_hardest(task: Task, answers: Answers, b: int) -> None:
    """No node may pay a player less than its threat does, so a threat copies any that would."""
    for i in range(len(task.directions)):
        least = i
        for k in range(answers.points.shape[1]):
            least = k if answers.points[b, k, i] < answers.points[b, least, i] else least
        if answers.points[b, least, i] < answers.points[b, i, i] - 20.0 * task.noise[i]:
            answers.sizes[b, i] = answers.sizes[b, least]
            for other in range(len(task.directions)):
                answers.points[b, i, other] = answers.points[b, least, other]
            for q in range(answers.told.shape[2]):
                answers.told[b, i, q] = answers.told[b, least, q]
                answers.following[b, i, q] = answers.following[b, least, q]
                answers.chances[b, i, q] = answers.chances[b, least, q]
