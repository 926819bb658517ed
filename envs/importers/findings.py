"""What an importer found out about a foreign game, and the game that this makes."""

import math
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from markov_ce.envs.estimate import Estimate
from markov_ce.envs.reach import reachable_states
from markov_ce.envs.spec import player_discounts, read_horizon
from markov_ce.envs.tabular.exploration import Exploration
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.listing import read_listing

Joint = tuple[int | None, ...]
# A chance, the next state's key or None for the end, and the rewards.
Outcome = tuple[float, Hashable, Sequence[float]]

# How many steps of an endless game are compared with its tables.
_CHECKED_OF_ENDLESS = 100


def checked_steps(horizon: Any) -> int:
    return _CHECKED_OF_ENDLESS if horizon == math.inf else horizon


def check_length(horizon: Any, discount: Any, players: int) -> None:
    """Refuse at once what would otherwise be refused only after a long search."""
    if (player_discounts(discount, players) >= 1).any() & read_horizon(horizon)["endless"]:
        raise ValueError("An endless game needs discounts below 1. Give discount=, or a horizon.")


@dataclass
class Findings:
    """A state is *explored* if it is in `actions`. The game ends at any other.

    `truncated` has the states at which an env ran out of time. If the chances are estimates,
    `plays` says how often each state's joint actions were played, in C order.
    """

    starts: dict[Hashable, float] = field(default_factory=dict)
    actions: dict[Hashable, list[list[Any]]] = field(default_factory=dict)
    outcomes: dict[tuple[Hashable, Joint], list[Outcome]] = field(default_factory=dict)
    truncated: set[Hashable] = field(default_factory=set)
    plays: dict[Hashable, Sequence[int]] | None = None
    resets: int = 0


def game_from(found: Findings, horizon: Any, discount: Any, players: Any = None) -> TabularGame:
    depths, unexplored = dict.fromkeys(found.starts, 0), set[Hashable]()

    def step(state: Hashable, joint: Joint) -> Iterable[Outcome]:
        for chance, after, paid in found.outcomes[state, joint]:
            depths.setdefault(after, depths[state] + 1)  # The search is breadth first.
            if after is not None and after not in found.actions:
                unexplored.add(after)
            yield chance, after if after in found.actions else None, paid

    search = Exploration(found.actions.__getitem__, step, len(found.actions))
    search.explore(found.starts)
    options = {"horizon": horizon, "discount": discount, "player_names": players}
    game = TabularGame(*read_listing(search.listing(), found.starts, arrange=_arranged, **options))

    cut = unexplored & found.truncated
    if (first := min((depths[state] for state in cut), default=horizon)) < horizon:
        warnings.warn(
            f"The env truncates play at step {first}, before the horizon of {horizon}, in states "
            "that it never plays on from. The imported game ends there. Raise the env's time "
            "limit, or give a key with no clock.",
            stacklevel=3,
        )
    is_partial = not game.spec.endless and bool(unexplored - cut)
    return game.with_spec(
        longest_horizon=horizon if is_partial else None,
        checked_horizon=checked_steps(horizon) if cut or _can_go_on(game) else None,
        estimate=_estimate(found, game),
    )


def _arranged(labels: Iterable[Any]) -> list[Hashable]:
    """Waiting comes last, so that the other actions keep the env's order."""
    met = list(labels)
    return [*sorted(set(met) - {None}), None] if None in met else met


def _can_go_on(game: TabularGame) -> bool:
    """Whether some play outlasts the horizon. One that outlasts the states has a cycle."""
    if game.spec.endless:
        return True
    longer = game.with_spec(steps=min(game.horizon, game.num_states) + 1)
    return bool(reachable_states(longer, longer.spec)[-1].any())


def _estimate(found: Findings, game: TabularGame) -> Estimate | None:
    if found.plays is None:
        return None
    counts = np.zeros((game.num_states, *game.action_counts), np.int64)
    for state, plays in found.plays.items():
        indices = ({label: a for a, label in own.items()} for own in game.actions_at(state))
        pairs = zip(indices, found.actions[state], strict=True)
        cells = [[index[label] for label in own] for index, own in pairs]
        counts[game.index(state)][np.ix_(*cells)] = np.reshape(plays, list(map(len, cells)))
    return Estimate(counts=counts, resets=found.resets)
