"""How the episodes of an arena are discounted, where they are cut, and what a cut leaves out."""

from dataclasses import replace
from typing import Any

import numpy as np
from pettingzoo.utils.conversions import aec_to_parallel_wrapper, parallel_to_aec_wrapper
from pettingzoo.utils.wrappers import OrderEnforcingWrapper

from markov_ce._support.arrays import Floats
from markov_ce.envs.options import player_discounts
from markov_ce.envs.parallel import is_bare_env
from markov_ce.envs.periods import cut_errors, steps_that_matter
from markov_ce.envs.spec import GameSpec
from markov_ce.play.arena import Arena
from markov_ce.play.match import Match
from markov_ce.wrappers.mediated import MediatedEnv

# The wrappers that pass rewards on as they are, each with its name for the env inside. A subclass
# may not, so types must match exactly.
_INNER_ENVS: dict[type, str] = {
    MediatedEnv: "env",
    OrderEnforcingWrapper: "env",
    parallel_to_aec_wrapper: "env",
    aec_to_parallel_wrapper: "aec_env",
}


def game_spec_of(match: Match) -> GameSpec | None:
    """The spec of our game under the match's env, unless a wrapper has changed its players."""
    if match.game_env is None:
        return None
    spec = match.game_env.game_spec
    return spec if spec.num_players == len(match.names) else None


def player_names(match: Match) -> tuple[str, ...]:
    """What a result calls the players: as our game does, or else as the env does."""
    spec = game_spec_of(match)
    return tuple(map(str, match.names)) if spec is None else spec.labels.players


def paying_spec(env: Any) -> GameSpec | None:
    """The spec of the game whose rewards `env` is sure to pay unchanged, or None.

    Any other wrapper may change them. An indexed env pays what the user's env pays, which need not
    be what its game says.
    """
    while type(env) in _INNER_ENVS:
        env = getattr(env, _INNER_ENVS[type(env)])
    return env.game_spec if is_bare_env(env) else None


def discounts_of(match: Match, discount: Any) -> Floats:
    """Each player's discount, `[n]`: as given, or else the game's in our envs, or else 1."""
    if discount is None:
        spec = game_spec_of(match)
        discount = 1.0 if spec is None else spec.discounts
    return player_discounts(discount, len(match.names))


def cut_by_discount(arena: Arena, discounts: Floats) -> None:
    """End a foreign env's episodes once later rewards hardly count. Ours keep their own length."""
    if arena.first.game_env is None and discounts.max() < 1:
        arena.cut_at(min(arena.first.max_cycles, steps_that_matter(discounts)))


def prepared_discounts(arena: Arena, discount: Any, max_cycles: int | None) -> Floats:
    """`discounts_of` the arena, which is cut by them unless the user has said where to cut."""
    discounts = discounts_of(arena.first, discount)
    if max_cycles is None:
        cut_by_discount(arena, discounts)
    return discounts


def worth_after_cut(match: Match, discounts: Floats, step: int) -> Floats:
    """A bound on what each player's rewards from `step` on are worth, `[n]`, or else infinity."""
    spec = paying_spec(match.driver.env)
    if spec is None or (spec.endless and discounts.max() == 1):
        return np.full(len(discounts), np.inf)
    return cut_errors(replace(spec, discounts=discounts), step)
