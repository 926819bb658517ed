"""Turning a trained network into a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import real_array
from markov_ce._support.distributions import policy_table
from markov_ce._support.memory import require_memory
from markov_ce.envs.parallel import MarkovGameEnv, env_of
from markov_ce.envs.vector import MarkovVectorEnv
from markov_ce.policies.product import ProductPolicy

_BATCH_BYTES = 2**27


def tabulate(env: Any, fn: Callable[[int, Any, Any], Any]) -> ProductPolicy:
    """The policy that plays `fn` at every step and state. In an endless game it is stationary.

    Parameters
    ----------
    env
        An env from `parallel_env` or `vector_env` with no wrappers, or a game.
    fn
        `fn(player, observations, masks)` gives probabilities `[B, max A]` for a batch of `B`
        observations, in the env's form, and their `int8` masks `[B, max A]`. `player` is an index.
        Weight on a padded or masked action goes to the action that the env would really play.

    Returns
    -------
    ProductPolicy
        With one table `[H, S, A_i]` a player, or `[S, A_i]` in an endless game.

    Raises
    ------
    ValueError
        If the env is wrapped, or `fn` gives anything but probabilities of that shape.
    """
    env = env if type(env) is MarkovVectorEnv else env_of(env)
    spec = env.game.spec
    cells = spec.steps * spec.num_states * max(spec.action_counts)
    require_memory(8 * cells * (spec.num_players + 3), "This policy", "Shorten the horizon.")
    return ProductPolicy([_table(env, fn, player) for player in range(spec.num_players)])


def _table(
    env: MarkovGameEnv | MarkovVectorEnv, fn: Callable[[int, Any, Any], Any], player: int
) -> Floats:
    spec, masks = env.game.spec, env.masks[player]
    name, own = f"fn's answer for {spec.labels.players[player]}", spec.action_counts[player]
    table = np.tile(masks / masks.sum(axis=1, keepdims=True), (spec.steps, 1, 1))
    cells = np.argwhere(np.tile(~spec.terminal, (spec.steps, 1)))
    size = max(_BATCH_BYTES // env.observer.nbytes, 1)
    for start in range(0, len(cells), size):
        steps, states = cells[start : start + size].T
        observations = env.observer.batch(steps, states, np.full_like(steps, player), masks[states])
        answer = real_array(fn(player, observations, masks[states]), name)
        if answer.shape not in ((len(states), own), (len(states), masks.shape[1])):
            raise ValueError(
                f"{name} has shape {answer.shape}. It must be one row of probabilities for each "
                f"observation: {(len(states), masks.shape[1])}."
            )
        table[steps, states] = np.pad(answer, ((0, 0), (0, masks.shape[1] - answer.shape[1])))

    strict = env.illegal_action == "raise"
    table = policy_table(table, name, table.shape, masks > 0 if strict else None)
    played = table * masks
    played[:, np.arange(spec.num_states), masks.argmax(axis=1)] += (table - played).sum(axis=-1)
    return played[0, :, :own] if spec.endless else played[..., :own]
