"""Working out the step and the state from a player's own observations and actions.

A player's *belief* is the set of places at which play may now stand, if the others may have played
anything. After its action `a` and its next observation `o`, the belief `B` becomes

    B' = {p' : p' can be its next move after it plays a at some p in B, and p' can show o}.

A policy can be played if it asks the same of the player throughout each belief. A policy with a
memory must also know the *trail*: the steps by which play came from `B` to `B'`.
"""

from collections import deque
from collections.abc import Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import FrozenArrays
from markov_ce.envs.drivers import mask_of
from markov_ce.envs.spec import GameSpec
from markov_ce.play.solved.sources import Place, Source
from markov_ce.play.solved.state_agent import Passage
from markov_ce.policies.protocol import Policy, Positional, watches_actions

# Before play, beliefs are searched for one that refuses the policy, until so many places were met.
_MOST_SEARCHED_PLACES = 20_000
# An agent that is asked about the middle of an episode searches further, for that observation.
_MOST_INDEXED_PLACES = 500_000
# With no horizon the others may move for ever. Waits are followed for so many steps.
_LONGEST_WAIT = 64
# The updates that are remembered are forgotten whenever there are this many.
_MOST_REMEMBERED = 50_000

Trail = tuple[Passage, ...]
# Each place with the trail to it, or with None if there are several.
_Places = dict[Place, Trail | None]


class Belief(NamedTuple):
    """A `Situation`. The step and the state are those of one of the `places`."""

    step: int
    state: int
    trail: Trail
    places: frozenset[Place]


# By the digest of an observation, with one belief for each mask.
_Beliefs = dict[Hashable, list[Belief]]
# A belief's places, and the player's own action there, as the env calls it.
_Move = tuple[frozenset[Place], Hashable]


class TrackingLocator(FrozenArrays):
    """The `Locator` of one player in a `source`.

    It raises `ValueError` for a policy that needs more than the player can know. A large game is
    not searched to its end, so that error may come only in play.
    """

    def __init__(self, source: Source, spec: GameSpec, policy: Policy, player: int) -> None:
        self._source = source
        self._spec = spec
        self._policy = policy
        self._player = player
        self._watches = watches_actions(policy)
        self._places_met = 0
        self._search(_MOST_SEARCHED_PLACES)

    def first(self, observation: Any, info: Any) -> Belief | None:
        digest = self._source.digest(observation, info)
        beliefs = (
            self._update(None).get(digest)
            or self._unforeseen(0, (), digest)
            or self._beliefs_out_of_turn.get(digest, [])
        )
        return self._fitting(beliefs, observation, info)

    def after(self, last: Belief, action: int, observation: Any, info: Any) -> Belief | None:
        digest = self._source.digest(observation, info)
        own = self.env_action(last.state, action)
        beliefs = self._update((last.places, own)).get(digest)
        if not beliefs and not self._watches:
            # Only a parallel env can be estimated, and there a player moves at every step.
            trail = () if self._is_positional else (Passage(last.step, last.state, None),)
            beliefs = self._unforeseen(last.step + 1, trail, digest)
        if not beliefs:  # A user's loop may have played another action, as one that explores does.
            updates = [self._update((last.places, other)) for other in self._offer(last.state)]
            beliefs = next((update[digest] for update in updates if digest in update), [])
        return self._fitting(beliefs, observation, info)

    def env_action(self, state: int, action: int) -> Hashable:
        return self._source.env_action(state, action)

    def action_index(self, state: int, env_action: Any) -> int:
        legal = self._legal(state)
        offer = self._offer(state)
        return legal[offer.index(env_action) if env_action in offer else 0]

    def __getstate__(self) -> dict[str, Any]:
        caches = ("_updates", "_beliefs_out_of_turn")
        return {name: part for name, part in vars(self).items() if name not in caches}

    @cached_property
    def _updates(self) -> dict[Hashable, _Beliefs]:
        """The results of `_update` so far."""
        return {}

    def _fitting(self, beliefs: list[Belief], observation: Any, info: Any) -> Belief | None:
        """The one of an observation's beliefs that has the mask which came with it."""
        if len(beliefs) < 2:
            return beliefs[0] if beliefs else None
        mask = mask_of(observation, info)
        if mask is None:
            raise ValueError("The agent needs its action_mask to tell the state. Give its info.")
        allowed = [self._source.first_action + action for action in np.flatnonzero(mask).tolist()]
        fitting = (belief for belief in beliefs if set(self._offer(belief.state)) == set(allowed))
        return next(fitting, None)

    def _update(self, move: _Move | None) -> _Beliefs:
        """The beliefs that can follow a move, or the start."""
        if move not in self._updates:
            if len(self._updates) >= _MOST_REMEMBERED:
                self._updates.clear()
            entered: _Places
            if move is None:
                entered = dict.fromkeys(self._source.starts(), ())
            else:
                entered = self._entered_from(dict.fromkeys(move[0], ()), move[1])
            self._updates[move] = self._grouped(self._after_waiting(entered))
        return self._updates[move]

    def _unforeseen(self, step: int, trail: Trail, digest: Hashable) -> list[Belief]:
        """The beliefs after an outcome that was too rare for an import's sample."""
        places: _Places = dict.fromkeys(self._source.unforeseen(step, digest), trail)
        return self._by_offer(places)

    def _entered_from(self, places: _Places, own: Hashable | None) -> _Places:
        """Where one step can lead, if the player's own action is this one, or any for None."""
        entered: _Places = {}
        for place, trail in places.items():
            for joint, later in self._source.moves(place):
                if own is not None and self.env_action(place.state, joint[self._player]) != own:
                    continue
                longer = self._extended(trail, place, joint)
                is_only_trail = entered.get(later, longer) == longer
                entered[later] = longer if is_only_trail else None
        self._places_met += len(entered)
        return entered

    def _extended(self, trail: Trail | None, place: Place, joint: tuple[int, ...]) -> Trail | None:
        if trail is None or self._is_positional:
            return trail
        return (*trail, Passage(place.step, place.state, joint if self._watches else None))

    def _after_waiting(self, places: _Places) -> _Places:
        """The places of the player's next move, after any number of the others' moves."""
        turns: _Places = {}
        for _ in range(_LONGEST_WAIT if self._spec.endless else self._spec.steps):
            waits: _Places = {}
            for place, trail in places.items():
                if not self._source.is_asked(place):
                    waits[place] = trail
                else:
                    turns[place] = trail if turns.get(place, trail) == trail else None
            if not waits:
                break
            places = self._entered_from(waits, None)
        return turns

    def _grouped(self, turns: _Places) -> _Beliefs:
        by_digest: dict[Hashable, _Places] = {}
        for place, trail in turns.items():
            for digest in self._source.shown(place):
                by_digest.setdefault(digest, {})[place] = trail
        return {digest: self._by_offer(places) for digest, places in by_digest.items()}

    def _by_offer(self, places: _Places) -> list[Belief]:
        """The player also sees its own mask, which parts the places that one observation leaves."""
        by_offer: dict[Hashable, _Places] = {}
        for place, trail in places.items():
            by_offer.setdefault(self._offer(place.state), {})[place] = trail
        return list(map(self._belief, by_offer.values()))

    def _belief(self, places: _Places) -> Belief:
        """It raises `ValueError` if the policy needs to know more than these places leave open."""
        positions = sorted({(place.step, place.state) for place in places})
        first = positions[0]
        for other in positions[1:]:
            if not self._plays_alike(first, other):
                raise self._refusal(
                    f"tell {self._described(first)} from {self._described(other)}",
                    "If the env hides something, import it without reveal_state.",
                )
        trail, *other_trails = set(places.values())
        if trail is None or other_trails:
            unseen = "which actions were played" if self._watches else "which states play passed"
            raise self._refusal(
                f"know {unseen} on the way to {self._described(first)}",
                'For one that looks at no actions, solve game.replace(monitoring="states").'
                if self._watches
                else "A policy from solve, solve_lp or solve_nash does not need that.",
            )
        return Belief(*first, trail, frozenset(places))

    def _plays_alike(self, one: tuple[int, int], other: tuple[int, int]) -> bool:
        policy = self._policy
        if not isinstance(policy, Positional):
            return False
        if len(self._offer(one[1])) == 1:
            return True
        has_same_indices = self._legal(one[1]) == self._legal(other[1])
        return has_same_indices and policy.plays_alike(self._player, one, other)

    def _search(self, most_places: int) -> _Beliefs | None:
        """All the player's beliefs, or None if that would take meeting more places than this.

        It goes breadth first. Beliefs that differ only by a shift in time count once.
        """
        limit = self._places_met + most_places
        found: _Beliefs = {}
        met = set()
        queue = deque(_pairs(self._update(None)))
        while queue:
            if self._places_met > limit:
                return None
            digest, belief = queue.popleft()
            shift = belief.step if self._spec.endless else 0
            shifted = frozenset(place._replace(step=place.step - shift) for place in belief.places)
            if (digest, shifted) in met:
                continue
            met.add((digest, shifted))
            found.setdefault(digest, []).append(belief)
            for own in self._offer(belief.state):
                queue.extend(_pairs(self._update((belief.places, own))))
        return found

    @cached_property
    def _beliefs_out_of_turn(self) -> _Beliefs:
        """The beliefs that follow from an observation alone, whatever came before it."""
        every = self._search(_MOST_INDEXED_PLACES) if self._is_positional else None
        return {
            digest: beliefs[:1]
            for digest, beliefs in (every or {}).items()
            if len({(belief.step, belief.state) for belief in beliefs}) == 1
        }

    @cached_property
    def _is_positional(self) -> bool:
        return isinstance(self._policy, Positional)

    def _legal(self, state: int) -> list[int]:
        return self._spec.legal[self._player][state].nonzero()[0].tolist()

    def _offer(self, state: int) -> tuple[Hashable, ...]:
        """The legal actions, as the env calls them."""
        return tuple([self.env_action(state, action) for action in self._legal(state)])

    def _described(self, position: tuple[int, int]) -> str:
        step, state = position
        return f"the state {self._spec.labels.states[state]!r:.200} at step {step}"

    def _refusal(self, need: str, advice: str) -> ValueError:
        return ValueError(
            f"To play this policy, {self._spec.labels.players[self._player]} must {need}, and its "
            f"own observations and actions do not show that. {advice} Or let a mediator play it: "
            "mediated_env(env, solution.policy) takes parallel_env(game) or indexed_env(env, game)."
        )


def _pairs(beliefs: _Beliefs) -> list[tuple[Hashable, Belief]]:
    return [(digest, belief) for digest, each in beliefs.items() for belief in each]
