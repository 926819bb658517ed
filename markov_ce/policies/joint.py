"""Markov policies whose players' actions are correlated."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce._support.checks import first_index, real_array
from markov_ce._support.distributions import policy_table
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_values, tables_of
from markov_ce.policies import tables
from markov_ce.policies.draws import SharedDraws, draw, draw_rows
from markov_ce.policies.protocol import Actor, ManyEpisodes
from markov_ce.policies.unrolled import Parts, Unrolled


class JointPolicy(FrozenArrays):
    """A mediator draws a joint action, given the step and the state, and tells each its own part.

    Parameters
    ----------
    joint
        The probabilities `[H, S, A_1, ..., A_n]`, or `[S, A_1, ..., A_n]` for a stationary policy.
    stationary
        Whether there is no step axis. The sums tell, unless the second axis has length 1. Then the
        default is that there is one.
    """

    def __init__(self, joint: ArrayLike, *, stationary: bool | None = None) -> None:
        array = real_array(joint, "joint")
        self._stationary = _lacks_steps(array) if stationary is None else bool(stationary)
        if array.ndim < 3 - self._stationary or array.size == 0:
            raise ValueError(f"joint has shape {array.shape}. It must be (H, S, A_1, ..., A_n).")
        array = array[None] if self._stationary else array
        flat = array.reshape(*array.shape[:2], -1)
        self._flat = policy_table(flat, "joint", flat.shape, None, actions=array.shape[2:])
        self._shape: tables.Shape = array.shape
        self._fingerprint: str | None = None

    @classmethod
    def _solved(cls, flat: Floats, spec: GameSpec) -> Self:
        """Take over a solver's distributions `[H, S, J]` or `[S, J]`, with no copy."""
        policy = cls.__new__(cls)
        policy._stationary, policy._flat = (
            flat.ndim == 2,
            freeze(flat).reshape(-1, *flat.shape[-2:]),
        )
        policy._shape = (*policy._flat.shape[:2], *spec.action_counts)
        policy._fingerprint = spec.fingerprint
        return policy

    @property
    def joint(self) -> Floats:
        return freeze(self._flat.reshape(self._shape[self._stationary :]))

    @property
    def stationary(self) -> bool:
        """Whether `joint` has no step axis."""
        return self._stationary

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part. It holds the whole table, and repeats the mediator's draws."""
        tables.check_player(player, len(self._shape) - 2)
        own = np.indices(self._shape[2:], sparse=True)[player]
        return JointActor(self._flat, np.broadcast_to(own, self._shape[2:]).ravel(), seed)

    def check(self, spec: GameSpec) -> None:
        """Raise unless this policy can play the game."""
        shapes = [(*self._shape[:2], count) for count in self._shape[2:]]
        if self._shape == (spec.num_states, *spec.action_counts):
            raise ValueError("joint was read as having a step axis. Pass stationary=True.")
        tables.check_shapes(shapes, spec, stationary=self._stationary)
        tables.check_fingerprint(self._fingerprint, spec, "JointPolicy(policy.joint)")
        for player, allowed in enumerate(spec.allowed()):
            others = tuple(2 + i for i in range(spec.num_players) if i != player)
            illegal = self._flat.reshape(self._shape).any(axis=others) & ~allowed
            if illegal.any():
                h, s, a = first_index(illegal)
                raise ValueError(
                    f"joint gives weight to action {a} of {spec.labels.players[player]} at step "
                    f"{h}, state {s}. That action is illegal there, so give it 0."
                )

    def _unroll(self, game: MarkovGame) -> Unrolled:
        spec = game.spec.with_period(len(self._flat))
        return _UnrolledJoint(
            game, spec, np.broadcast_to(self.joint, (spec.steps, *self._shape[1:]))
        )

    def _many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        parts = np.indices(self._shape[2:]).reshape(len(self._shape) - 2, -1).T.copy()
        return lambda h, states: parts.take(
            draw_rows(self._flat[h % len(self._flat)], states, rng.random(episodes)), axis=0
        )

    def __repr__(self) -> str:
        return f"JointPolicy(shape={self.joint.shape})"


def _lacks_steps(joint: Floats) -> bool:
    """Whether the total is nearer to that of `len(joint)` distributions than of steps × states."""
    if joint.ndim < 3:
        return joint.ndim == 2
    with np.errstate(all="ignore"):
        return joint.shape[1] > 1 and bool(joint.sum() < len(joint) * joint.shape[1] ** 0.5)


class JointActor:
    def __init__(self, joint: Floats, own_actions: Ints, seed: int) -> None:
        self._joint, self._own_actions = joint, own_actions
        self._shared = SharedDraws(seed, len(joint))

    def reset(self) -> None:
        self._shared.reset()

    def act(self, h: int, state: int) -> int:
        step = tables.step_in(h, state, self._joint.shape)
        return int(self._own_actions[draw(self._joint[step, state], self._shared.at(h))])


class _UnrolledJoint:
    markov, independent = True, False

    def __init__(self, game: MarkovGame, spec: GameSpec, joint: Floats) -> None:
        self._game, self.spec, self._joint = game, spec, joint
        self._tables = tables_of(game, "A JointPolicy")

    def parts(self, h: int) -> Parts:
        states = np.arange(self._game.spec.num_states)
        return Parts(states, np.zeros_like(states), np.ones(len(states)), np.ones(len(states)))

    def joint(self, h: int, parts: Ints) -> Floats:
        return self._joint[h, parts].reshape(len(parts), -1)

    def advance(self, h: int, drawn: Floats) -> Floats:
        flows = drawn[:, None] * self._joint[h].reshape(len(drawn), -1)
        return self._tables.at(h)[1].advance(flows, len(drawn))

    def utilities(self, player: int, h: int, later: Floats) -> Iterator[tuple[Floats, Floats]]:
        states, actions = self._game.spec.legal[player].shape
        joint = np.moveaxis(self._joint[h], 1 + player, 1).reshape(states, actions, -1)
        q = np.moveaxis(joint_values(self._game, player, h, later), 1 + player, -2)
        told = joint.sum(axis=2)
        others = joint / np.where(told > 0, told, 1.0)[..., None]
        expected = others @ q.reshape(states, others.shape[2], -1)
        yield freeze(told), expected.reshape(states, actions, actions, -1)
