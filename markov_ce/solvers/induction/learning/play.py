"""Agents at play on one step's stages, until the step's budget is met."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.lanes import LANES, block_count, keep_lanes
from markov_ce._support.threads import spread
from markov_ce._support.units import discounted_steps
from markov_ce.agents.agent import Agent, require_independent
from markov_ce.agents.learners.protocol import DropsStates, Learner, VariesByState
from markov_ce.envs.spec import GameSpec
from markov_ce.oracles.protocol import Seat
from markov_ce.oracles.rounds import seat_of
from markov_ce.solvers.induction.learning.oracles import Stages
from markov_ce.solvers.induction.learning.products import average_stages, own_action_last
from markov_ce.solvers.induction.learning.retirement import Retirement, within_budget
from markov_ce.solvers.induction.step import Step

# Round t weighs about t to this power. On random stages, 4 needs fewer rounds than 2.
_RECENCY = 4
# Stages are solved in batches that stay in the cache, and yet repay a round's calls.
_BATCH_BYTES = 2**24
# Dropping retired stages costs about two rounds, so it waits until only this share is open.
_OPEN_SHARE = 0.7
# A review costs about one round, so it comes this often, and later after each eighth of the run.
_REVIEW = 4


class StepSolver:
    def __init__(self, spec: GameSpec, learners: Sequence[Learner], seed: int | None) -> None:
        self._learners, self._seed = learners, seed
        self._live = np.flatnonzero(~spec.terminal)
        self._legal = np.ascontiguousarray(np.hstack(spec.legal).T)
        self._places = own_action_last(spec.action_counts)
        self._seats = [_stage_seat(seat_of(spec, i)) for i in range(spec.num_players)]
        self._bytes = stage_bytes(spec)
        self._largest = abs(np.array([seat.reward_bounds for seat in self._seats])).max(axis=1)

    def solve(
        self, step: Step, weights: Floats, budgets: Floats, rounds: int, joint: Floats
    ) -> bool:
        """Fill the live rows of `joint[S, J]`, and say whether `rounds` were enough.

        Each player's stage gaps, averaged by `weights[S]`, are to be within its budget.
        If `joint` already holds some play, that is kept in the stages where it is good enough.
        """
        states = self._live
        if joint[states[:1]].any():
            gaps = step.stage_gaps(joint)[:, states]
            served, budgets = within_budget(gaps, weights[states], budgets)
            states = states[~served]
        roots = np.sqrt(weights)
        total = roots[states].sum()
        # Most of a round's time goes to reading the payoffs. The final gaps never use these.
        dtype = np.float32 if (budgets > 1e-5 * self._largest).all() else np.float64

        def solve_batch(batch: Ints) -> bool:
            retirement = Retirement(
                joint, batch, weights[batch], budgets * roots[batch].sum() / total
            )
            payoffs = step.q_values(batch, self._places, min(len(batch), LANES), dtype)
            return self._play(payoffs, retirement, rounds)

        blocks = block_count(len(states))
        count = min(block_count(blocks * LANES * self._bytes, _BATCH_BYTES), blocks)
        cuts = [LANES * (blocks * k // count) for k in range(1, count)]
        return all(spread(solve_batch, np.split(states, cuts) if count else []))

    def _play(self, payoffs: Floats, retirement: Retirement, rounds: int) -> bool:
        legal = self._legal.take(retirement.states, axis=1)
        stages, average = (
            Stages(payoffs, self._seats_on(legal)),
            np.zeros(payoffs[:, 0].shape, payoffs.dtype),
        )
        where = retirement.states, self._legal.shape[1]
        learners = [
            x.on_states(*where) if isinstance(x, VariesByState) else x for x in self._learners
        ]
        pairs = zip(stages.oracles, learners, strict=True)
        agents = [Agent(oracle, learner, seed=self._seed) for oracle, learner in pairs]
        require_independent(agents)
        may_drop, due = all(isinstance(own.learner_state, DropsStates) for own in agents), 1

        for t in itertools.count(1):
            for agent in agents:
                agent.act()
            for agent in agents:
                agent.learn()
            average_stages(average, (_RECENCY + 1) / (_RECENCY + t), stages.firsts, stages.played)
            if t < min(due, rounds):
                continue
            due = t + max(_REVIEW, t // 8)
            gaps = np.concatenate([agent.state_gaps for agent in agents])
            still_open = retirement.review(stages, legal, average, gaps, last=t == rounds)
            if not still_open:
                break
            if may_drop and block_count(still_open) <= _OPEN_SHARE * len(average):
                kept = retirement.drop_retired()
                legal, average = legal.take(kept, axis=1), keep_lanes(average, kept)
                stages.keep(kept, self._seats_on(legal))
                for agent, oracle in zip(agents, stages.oracles, strict=True):
                    agent.keep(oracle, kept)
        return t < rounds

    def _seats_on(self, legal: Bools) -> list[Seat]:
        initial, seats = np.full(legal.shape[1], 1 / legal.shape[1]), []
        for seat in self._seats:
            own, legal = legal[: seat.shape[2]], legal[seat.shape[2] :]
            seats.append(dataclasses.replace(seat, legal=own.T, initial=initial))
        return seats


def stage_bytes(spec: GameSpec) -> int:
    """About what one stage takes while it is played."""
    counts = spec.action_counts
    return 8 * (math.prod(counts) * (len(counts) + 1) + sum(a * (4 * a + 8) for a in counts))


def _stage_seat(seat: Seat) -> Seat:
    """A stage pays for all the steps that are left, net of the reward offset."""
    steps = discounted_steps(seat.discount, seat.horizon, seat.endless)[0]
    low, high = (steps * (bound - seat.reward_offset) for bound in seat.reward_bounds)
    return dataclasses.replace(
        seat,
        horizon=1,
        endless=False,
        recency=_RECENCY,
        reward_bounds=(low, high),
        reward_scale=steps * seat.reward_scale,
        reward_offset=0.0,
    )
