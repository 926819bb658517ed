"""The peer of `solve_lp`: backward induction for welfare, which hands every stage to HiGHS."""

import highspy
import numpy as np
from scipy import sparse


def values_by_highs(game):
    """Each player's value from the start of a finite game."""
    spec, counts = game.spec, game.action_counts
    solver, values = highspy.Highs(), np.zeros((game.num_states, game.num_players))
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("presolve", "off")
    for h in reversed(range(spec.steps)):
        rewards, successors = game.joint_tables().at(h)
        q = rewards.T + spec.discounts * (successors.matrix(game.num_states) @ values)
        q = q.reshape(game.num_states, *counts, game.num_players)
        for s in np.flatnonzero(~spec.terminal):
            stage = q[s][np.ix_(*(np.flatnonzero(legal[s]) for legal in spec.legal))]
            values[s] = best_equilibrium(solver, stage) @ stage.reshape(-1, game.num_players)
    return game.initial @ values


def best_equilibrium(solver, stage):
    *counts, players = stage.shape
    size, gains, columns = np.prod(counts), [], []
    for i, count in enumerate(counts):
        paid = np.moveaxis(stage[..., i], i, 0).reshape(count, -1)
        joint = np.moveaxis(np.arange(size).reshape(counts), i, 0).reshape(count, -1)
        told, played = np.nonzero(1 - np.eye(count))
        gains.append(paid[played] - paid[told])
        columns.append(joint[told])
    lengths = np.repeat([rows.shape[1] for rows in gains], list(map(len, gains)))
    entries, indices = (
        np.concatenate([rows.ravel() for rows in part]) for part in (gains, columns)
    )
    rows = sparse.csr_array(
        (entries, indices, np.append(0, lengths.cumsum())), (len(lengths), size)
    )
    every = np.arange(size, dtype=np.int32)
    solver.clearModel()
    solver.addVars(size, np.zeros(size), np.full(size, np.inf))
    solver.changeColsCost(size, every, -stage.reshape(size, players).sum(axis=1))
    sides = np.full(len(lengths), -np.inf), np.zeros(len(lengths))
    solver.addRows(len(lengths), *sides, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
    solver.addRow(1, 1, size, every, np.ones(size))
    solver.run()
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return np.array(solver.getSolution().col_value)
