"""What the policies that are made of tables have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markov_ce._support.arrays import Bools, Floats
from markov_ce._support.checks import real_array, unknown_name, whole_number
from markov_ce._support.distributions import policy_table
from markov_ce._support.text import abridged
from markov_ce.envs.spec import GameSpec
from markov_ce.policies.matching import matching_of

Shape = tuple[int, ...]

# Probabilities that differ by no more than this are the same.
_ROUNDING = 1e-9


def shapes_of(tables: Any, name: str) -> list[Shape]:
    """The shapes of one table `[H, S, A_i]` a player, which must agree on `H` and `S`."""
    if not isinstance(tables, Sequence | np.ndarray) or not len(tables):
        raise ValueError(f"{name} must be a list of one array (steps, states, actions) a player.")
    shapes = [real_array(table, f"{name}[{i}]").shape for i, table in enumerate(tables)]
    if any(len(shape) != 3 or 0 in shape or shape[:2] != shapes[0][:2] for shape in shapes):
        raise ValueError(
            f"{name} holds arrays of shapes {shapes}. Each must be (steps, states, actions), "
            "with the same steps and states."
        )
    return shapes


def player_tables(
    tables: Any, name: str, shapes: Sequence[Shape], legal: Sequence[Bools] | None = None
) -> tuple[Floats, ...]:
    """Check and freeze one table a player."""
    if not isinstance(tables, Sequence | np.ndarray) or len(tables) != len(shapes):
        raise ValueError(f"{name} must be a list of {len(shapes)} arrays, one a player.")
    return tuple(
        policy_table(table, f"{name}[{i}]", shapes[i], None if legal is None else legal[i])
        for i, table in enumerate(tables)
    )


def check_shapes(shapes: Sequence[Shape], spec: GameSpec, *, stationary: bool = False) -> None:
    """A stationary policy fits any horizon, and an infinite-horizon game takes any period."""
    needed = [(1, *shape[1:]) if stationary else shape for shape in spec.shapes_for(shapes[0][0])]
    if list(shapes) != needed:
        raise ValueError(
            f"This policy is for another game. Its (steps, states, actions) are "
            f"[{abridged(shapes)}] by player, and the game's are [{abridged(needed)}]."
        )


def check_numbering(home: GameSpec | None, spec: GameSpec) -> None:
    """Refuse a game in which the indices that a policy's actors go by mean other things."""
    if matching_of(home, spec):
        raise ValueError(
            "This policy's actors go by the indices of another game, which numbers these states "
            "or actions differently. Play it with rollout, mediated_env or seat_env, which match "
            "them by label."
        )


def check_fingerprint(fingerprint: str | None, spec: GameSpec, copy: str | None) -> None:
    """Refuse any game but the one that a policy was solved for.

    `copy` is the expression that makes a copy of the policy which is tied to no game.
    """
    if fingerprint not in (None, spec.fingerprint):
        advice = f"To play it here anyway, use {copy}." if copy else "Solve this game instead."
        raise ValueError(
            f"This policy was solved for another game, with other rewards or transitions. {advice}"
        )


def check_index(kind: str, index: int, count: int) -> None:
    """`kind` is a word such as "player" or "step"."""
    if whole_number(index, kind, least=0) >= count:
        raise ValueError(f"There is no {kind} {index}. {kind.title()}s run from 0 to {count - 1}.")


def player_index(player: int | str, names: Sequence[str]) -> int:
    """The index of a player who is given by that, or by its name."""
    if not isinstance(player, str):
        check_index("player", player, len(names))
        return player
    if player not in names:
        raise unknown_name("player", player, names)
    return names.index(player)


def are_alike(one: Floats, other: Floats) -> bool:
    """Whether two arrays of probabilities are equal, but for rounding."""
    return bool(np.allclose(one, other, rtol=0, atol=_ROUNDING))


def step_in(h: int, state: int, shape: Shape) -> int:
    """The policy's own step at the game's step `h`. After its last, it starts again."""
    if not (h >= 0 and 0 <= state < shape[1]):
        raise ValueError(
            f"There is no step {h}, state {state}. Both count from 0, and this policy has "
            f"{shape[1]} states."
        )
    return h % shape[0]
