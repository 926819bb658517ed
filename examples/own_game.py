"""A game with a structure of its own, in plain NumPy: the volunteer's dilemma with a backlog.

A chore gets done if anyone volunteers, at a cost of 1. If nobody does, the backlog grows, and
everyone pays for it. An oracle needs only the chance that none of the others volunteers.
"""

import numpy as np

import markov_ce as mc

PLAYERS, BACKLOGS = 12, 3
HARM = 1.5 + np.arange(BACKLOGS)
WORSE = np.minimum(np.arange(BACKLOGS) + 1, BACKLOGS - 1)


class Volunteers:
    spec = mc.game_spec(BACKLOGS, [2] * PLAYERS, reward_bounds=(-HARM.max(), 0), horizon=4)

    def sample(self, h, states, actions, rng):
        nobody = ~actions.any(axis=1)
        return WORSE[states] * nobody, -actions - (HARM[states] * nobody)[:, None]

    def marginals(self, policies):
        return Marginals(np.array(policies)[..., 0])


class Marginals:
    def __init__(self, waiting):
        self.waiting = waiting  # [player, step, state]

    def expect(self, player, h, values, *, rewards=True):
        nobody = np.delete(self.waiting[:, h], player, axis=0).prod(axis=0)[:, None]
        wait = nobody * (values[WORSE] - rewards * HARM[:, None]) + (1 - nobody) * values[0]
        return np.stack([wait, np.broadcast_to(values[0] - rewards, wait.shape)], axis=1)

    def advance(self, h, chances):
        undone = chances * self.waiting[:, h].prod(axis=0)
        after = np.bincount(WORSE, undone, BACKLOGS)
        after[0] += chances.sum() - undone.sum()
        return after


game = Volunteers()
solution = mc.solve(game, learner=mc.PredictiveRegretMatching())
print(solution)
