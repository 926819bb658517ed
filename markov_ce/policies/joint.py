"""Markov policies whose players' actions are correlated."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints, freeze
from markov_ce._support.checks import first_index, real_array
from markov_ce._support.distributions import policy_table
from markov_ce._support.trees import Tree
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.joint import joint_actions
from markov_ce.policies import tables
from markov_ce.policies.draws import SharedDraws, draw, draw_rows
from markov_ce.policies.factors import Factor
from markov_ce.policies.graphs.joint import JointGraph
from markov_ce.policies.graphs.protocol import PolicyGraph
from markov_ce.policies.matching import matching_of
from markov_ce.policies.protocol import Actor, ManyEpisodes


class JointPolicy(FrozenArrays):
    """A mediator draws a joint action, given the step and the state, and tells each its own part.

    Parameters
    ----------
    joint
        The probabilities `[H, S, A_1, ..., A_n]`, or `[S, A_1, ..., A_n]` for a stationary policy.
    stationary
        Whether there is no step axis. The sums tell, unless the second axis has length 1. Then the
        default is that there is one.

    Raises
    ------
    ValueError
        If the array is no probability distribution over the joint actions of each state.
    """

    _home: MarkovGame | None = None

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
    def solved(cls, flat: Floats, spec: GameSpec) -> Self:
        """Take over a solver's distributions `[H, S, J]` or `[S, J]`, with no copy or check.

        :meta private:
        """
        policy: Self = cls.__new__(cls)
        policy._stationary, policy._fingerprint = flat.ndim == 2, spec.fingerprint
        policy._flat = freeze(flat).reshape(-1, *flat.shape[-2:])
        policy._shape = (*policy._flat.shape[:2], *spec.action_counts)
        return policy

    @property
    def joint(self) -> Floats:
        """The read-only probabilities `[H, S, A_1, ..., A_n]`, with no step axis if stationary."""
        return freeze(self._flat.reshape(self._shape[self._stationary :]))

    @property
    def stationary(self) -> bool:
        """Whether `joint` has no step axis."""
        return self._stationary

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part. It holds the whole table, and repeats the mediator's draws.

        `player`, `seed` and the result are as in `Policy.actor`.
        """
        tables.check_index("player", player, len(self._shape) - 2)
        actions = np.indices(self._shape[2:], sparse=True)[player]
        return JointActor(self._flat, np.broadcast_to(actions, self._shape[2:]).ravel(), seed)

    def plays_alike(self, player: int, one: tuple[int, int], other: tuple[int, int]) -> bool:
        """Each step has its own shared draw. That matters unless the others' actions are sure.

        :meta private:
        """
        row, other_row = (self._flat[h % len(self._flat), s] for h, s in (one, other))
        others_chances = row.reshape(self._shape[2:]).sum(axis=player)
        has_same_draw = one[0] == other[0] or np.count_nonzero(others_chances) == 1
        return has_same_draw and tables.are_alike(row, other_row)

    def check(self, spec: GameSpec) -> None:
        """Raise `ValueError` unless this policy can play the game with this `spec`."""
        tables.check_numbering(None if self._home is None else self._home.spec, spec)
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

    def made_for(self, game: MarkovGame) -> Self:
        """:meta private:"""
        policy: Self = copy.copy(self)
        policy._home = game
        return policy

    def numbered_as(self, game: MarkovGame) -> Self:
        """:meta private:"""
        if self._home is None or not (matching := matching_of(self._home.spec, game.spec)):
            return self
        if self._fingerprint is not None:
            matching.require_same_tables(self._home, game)
        spec = game.spec
        policy: Self = self.solved(matching.joint_table(self._flat), spec).made_for(game)
        policy._stationary = self._stationary
        policy._fingerprint = self._fingerprint and spec.fingerprint
        return policy

    def graph(self, game: MarkovGame) -> PolicyGraph:
        """:meta private:"""
        spec, flat = game.spec.with_period(len(self._flat)), self._flat
        return JointGraph(game, spec, lambda h: flat[h % len(flat)], False)

    def factors(self, seats: tuple[int, ...]) -> list[Factor]:
        """:meta private:"""
        others = tuple(2 + i for i in range(len(self._shape) - 2) if i not in seats)
        marginal = self._flat.reshape(self._shape).sum(axis=others)
        return [Factor(seats, [[marginal[None]]])]

    def to_tree(self) -> Tree:
        """:meta private:"""
        return {"joint": self.joint}

    @classmethod
    def from_tree(cls, tree: Tree, game: MarkovGame) -> Self:
        """:meta private:"""
        spec = game.spec
        cls(joint := tree["joint"], stationary=joint.ndim == 1 + spec.num_players).check(spec)
        return cls.solved(joint.reshape(*joint.shape[: -spec.num_players], -1), spec)

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        """:meta private:"""
        parts = joint_actions(self._shape[2:]).T.copy()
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
    def __init__(self, joint: Floats, player_actions: Ints, seed: int) -> None:
        self._joint, self._player_actions = joint, player_actions
        self._shared = SharedDraws(seed, len(joint))

    def reset(self) -> None:
        self._shared.reset()

    def act(self, h: int, state: int) -> int:
        step = tables.step_in(h, state, self._joint.shape)
        return int(self._player_actions[draw(self._joint[step, state], self._shared.at(h))])
