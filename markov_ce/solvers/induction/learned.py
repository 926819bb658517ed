"""The stage solver in which ordinary agents play a batch of stages as one game of horizon 1."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from markov_ce._support.arrays import Floats, Ints
from markov_ce._support.lanes import LANES
from markov_ce._support.threads import check_halt
from markov_ce.agents.batch import AgentBatch, require_independent
from markov_ce.agents.learners.protocol import DropsStates, Learner, VariesByState
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.marginals import joint_table
from markov_ce.oracles.protocol import Seat, Seats
from markov_ce.oracles.rounds import seat_of
from markov_ce.solvers.induction.protocol import Stages

# Round t weighs about t to this power. On random stages, 4 needs fewer rounds than 2.
_RECENCY = 4
# A batch takes about this much. A smaller one would not repay the Python calls of a round.
_BATCH_BYTES = 2**24
# The gaps are reviewed after this many rounds, or an eighth of the run so far if that is more.
_REVIEW = 4
# Dropping the stages that are done costs about two rounds, so it waits until this share is left.
_OPEN_SHARE = 0.7
# Probabilities this small only keep a learner's chain irreducible.
_NEGLIGIBLE = 1e-20


def stage_bytes(spec: GameSpec) -> int:
    """About what one stage takes while it is played."""
    counts = spec.action_counts
    return 8 * (math.prod(counts) * (3 * len(counts) + 3) + sum(a * (4 * a + 8) for a in counts))


class LearnedStages:
    """Plays each stage until every player's gap is within its `allowed`, or for `rounds` rounds."""

    def __init__(
        self,
        spec: GameSpec,
        learners: Sequence[Learner],
        seed: int | None,
        allowed: Floats,
        rounds: int,
    ) -> None:
        self._spec, self._learners, self._seed = spec, learners, seed
        self._allowed, self._rounds = allowed.clip(1e-100 * spec.reward_scales)[:, None], rounds
        self._seats = [_stage_seat(spec, i) for i in range(spec.num_players)]
        self.batch = max(_BATCH_BYTES // stage_bytes(spec), LANES)

    def solve(self, stages: Stages, joint: Floats) -> None:
        games = _Games(self._seats, stages)
        where = stages.states, self._spec.num_states
        learners = [
            learner.on_states(*where) if isinstance(learner, VariesByState) else learner
            for learner in self._learners
        ]
        agents = [
            AgentBatch(oracle, Seats([oracle.seat]), learner, self._seed)
            for oracle, learner in zip(games.oracles, learners, strict=True)
        ]
        require_independent(agents)
        may_drop = all(isinstance(agent.learner_state, DropsStates) for agent in agents)
        rows, is_open = np.arange(len(joint)), np.ones(len(joint), bool)
        average, review = np.zeros_like(joint), 1

        for t in range(1, self._rounds + 1):
            check_halt()
            latest = joint_table([agent.act()[0] for agent in agents])
            for agent in agents:
                agent.learn()
            average += (_RECENCY + 1) / (_RECENCY + t) * (latest - average)
            if t < min(review, self._rounds):
                continue
            # Once the learners have found a pure equilibrium, their latest play beats the average.
            certified = np.array([agent.certificate.state_gaps[0, 0] for agent in agents])
            of_average = (certified / self._allowed).max(axis=0)
            of_latest = ([oracle.gaps() for oracle in games.oracles] / self._allowed).max(axis=0)
            done = is_open & ((np.minimum(of_average, of_latest) <= 1) | (t == self._rounds))
            chosen = np.where((of_latest <= of_average)[done, None], latest[done], average[done])
            joint[rows[done]] = chosen * (chosen > _NEGLIGIBLE) / chosen.sum(axis=1, keepdims=True)
            is_open, review = is_open & ~done, t + max(_REVIEW, t // 8)
            if not is_open.any():
                return
            if may_drop and is_open.mean() <= _OPEN_SHARE:
                kept = np.flatnonzero(is_open)
                games, rows, is_open = games.only(kept), rows[kept], is_open[kept]
                average = average[kept]
                for agent, oracle in zip(agents, games.oracles, strict=True):
                    agent.keep(oracle, kept)


class _Games:
    """One-shot games, and each player's oracle. The solver keeps the agents in step."""

    def __init__(self, seats: Sequence[Seat], stages: Stages) -> None:
        self._seats, self._stages, (_, states, q, legal) = seats, stages, stages
        counts, initial = [seat.shape[2] for seat in seats], np.full(len(q), 1 / len(q))
        self.oracles: list[_StageOracle] = []
        for i, seat in enumerate(seats):
            stage_seat = dataclasses.replace(
                seat, legal=legal[:, i, : counts[i]].copy(), initial=initial, states=states.copy()
            )
            payoffs = np.moveaxis(q[:, i].reshape(-1, *counts), 1 + i, 1)
            self.oracles.append(
                _StageOracle(stage_seat, payoffs.reshape(len(q), counts[i], -1), self.oracles)
            )

    def only(self, kept: Ints) -> "_Games":
        h, states, q, legal = self._stages
        return _Games(self._seats, Stages(h, states[kept], q[kept], legal[kept]))


class _StageOracle:
    def __init__(self, seat: Seat, payoffs: Floats, everyone: Sequence["_StageOracle"]) -> None:
        self.seat, self._payoffs, self._everyone = seat, payoffs, everyone
        self.played = self.paid = seat.uniform()[0]

    def submit(self, t: int, policy: Floats) -> None:
        self.played = policy[0]

    def query(self, t: int, h: int, values: Floats) -> Floats:
        """Nothing follows the one step, so an agent asks about a single column of zeros."""
        others = [oracle.played for oracle in self._everyone if oracle is not self]
        chances = joint_table(others or [np.ones((len(values), 1))])
        self.paid = np.einsum("saj,sj->sa", self._payoffs, chances)
        return self.paid[..., None]

    def gaps(self) -> Floats:
        """Those `[B]` of the round that was just played."""
        best = self.paid.max(axis=1, where=self.seat.legal, initial=-np.inf)
        return best - (self.paid * self.played).sum(axis=1)


def _stage_seat(spec: GameSpec, player: int) -> Seat:
    """A stage pays for all the steps that are left, net of the reward offset."""
    seat, steps = seat_of(spec, player), spec.discounted_steps()[player, 0]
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
