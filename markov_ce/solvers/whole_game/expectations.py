"""What each joint action of a state leads to: its threats `D`, and its expected next set."""

import numpy as np

from markov_ce._support.kernels import inlined
from markov_ce.solvers.induction.program import set_rows
from markov_ce.solvers.whole_game.workspace import Model, Task, Workspace


@inlined
def load_state(model: Model, task: Task, work: Workspace, s: int) -> int:
    """Form `D` and the expected sets. Count the joint actions that may be recommended."""
    program, (_, layers, nodes), count = work.program, task.later.shape, 0
    players, width = program.actions.shape
    for i in range(players):
        program.noise[i] = task.noise[i]
        for b in range(program.width):
            work.by_action[i, b] = model.legal[s, i, b] * task.guarded[i]
    set_rows(program, work.by_action, False)
    for j in range(width):
        row, usable = s * width + j, model.starts[s * width + j] < model.starts[s * width + j + 1]
        for i in range(players):
            work.paid[count, i] = model.rewards[i, row] - model.offsets[i]
            threat = 0.0
            for move in range(model.starts[row], model.starts[row + 1]):
                threat += model.probabilities[move] * task.threats[model.successors[move], i]
            deviating = work.paid[count, i] + model.discounts[i] * threat
            program.deviating[i, program.places[i, j]] = deviating
        for m in range(layers):
            for node in range(nodes):
                work.futures[count, m, node] = 0.0
        for move in range(model.starts[row], model.starts[row + 1]):
            to, chance = model.successors[move], model.probabilities[move]
            if task.empty[to] and task.credible:
                return 0
            usable &= not task.empty[to]
            for m in range(layers if usable else 0):
                for node in range(nodes):
                    work.futures[count, m, node] += chance * task.later[to, m, node]
        work.usable[count], work.latest[count] = j, -1
        count += usable
    count = _drop_dominated(model, task, work, count)
    for a in range(count):
        _read_incentives(model, task, work, s, a)
        repeats = a > 0 and not task.public
        for m in range(layers):
            for node in range(nodes if repeats else 0):
                repeats &= work.futures[a, m, node] == work.futures[a - 1, m, node]
        work.repeats[a] = repeats
    return count


@inlined
def _drop_dominated(model: Model, task: Task, work: Workspace, count: int) -> int:
    """Leave out each action that, however well it is rewarded, pays less than a punished deviation.

    It is in no equilibrium. If a penalty forbids it, pivoting through it would cost many digits.
    """
    program, (_, layers, nodes), kept = work.program, task.later.shape, 0
    players, width = len(program.actions), program.width
    is_better = work.basis.gains  # By row: whether the deviation is better in every column so far.
    for r in range(len(program.weights)):
        is_better[r] = program.weights[r] > 0.0
    for a in range(count):
        for i in range(players):
            most = work.futures[a, 0, players + i] if task.are_bounds else -np.inf
            for node in range(0 if task.are_bounds else nodes):
                most = max(most, work.futures[a, i, node])
            most = work.paid[a, i] + model.discounts[i] * most + 1e4 * task.noise[i]
            told, place = program.actions[i, work.usable[a]], program.places[i, work.usable[a]]
            for b in range(width):
                is_better[(i * width + told) * width + b] *= (
                    program.deviating[i, place - told + b] > most
                )
    for a in range(count):
        is_dominated = False
        for i in range(players):
            for b in range(width):
                is_dominated |= (
                    is_better[(i * width + program.actions[i, work.usable[a]]) * width + b] > 0.0
                )
        if not is_dominated:
            work.usable[kept] = work.usable[a]
            for i in range(players):
                work.paid[kept, i] = work.paid[a, i]
            for m in range(layers if kept < a else 0):
                for node in range(nodes):
                    work.futures[kept, m, node] = work.futures[a, m, node]
            kept += 1
    return kept


@inlined
def _read_incentives(model: Model, task: Task, work: Workspace, s: int, a: int) -> None:
    """See if a joint action is stable. In public, narrow its bounds to what makes all obey."""
    program, j = work.program, work.usable[a]
    (players, width), work.is_stable[a] = program.actions.shape, True
    stride = width
    for i in range(players):
        told, actions, tempting = (
            np.int64(program.actions[i, j]),
            program.actions[i, -1] + 1,
            -np.inf,
        )
        stride //= actions
        for b in range(actions):
            if model.legal[s, i, b] and b != told:
                own = model.rewards[i, s * width + j + (b - told) * stride] - model.offsets[i]
                work.is_stable[a] &= own <= work.paid[a, i]
                tempting = max(tempting, program.deviating[i, program.places[i, j] - told + b])
        if task.public and task.are_bounds:
            needed = tempting - work.paid[a, i] - 100.0 * task.noise[i]
            if model.discounts[i] > 0.0:
                work.futures[a, 0, i] = min(work.futures[a, 0, i], -needed / model.discounts[i])
            elif needed > 0.0:
                work.latest[a] = -2  # This marks a joint action that nothing sustains.
