"""Finding an env's game by playing ordinary episodes, and checking it by fresh ones.

What follows a truncation, or an episode's last step, may be hidden, so such plays are blind.
They count only in states that no play reaches sooner, where nothing that follows them matters.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import partial
from typing import Any

from markov_ce._support.progress import Bar
from markov_ce._support.seeds import stream
from markov_ce.envs.drivers import Driver
from markov_ce.envs.importers.dependence import find_dependence
from markov_ce.envs.importers.evidence import Evidence
from markov_ce.envs.importers.findings import Findings, Outcome, Request, too_large
from markov_ce.envs.importers.keys import Namer
from markov_ce.envs.importers.log import END, RESET, UNSEEN, Joint, Log
from markov_ce.envs.importers.probes import (
    Probe,
    Prober,
    further_probes,
    required_probes,
)
from markov_ce.envs.importers.steering import Steering
from markov_ce.envs.importers.views import Views
from markov_ce.envs.tabular.game import TabularGame

# The first episodes play as probes do. They reach states by the long paths that steering avoids.
# An exact import goes on with them for the first number of steps, and none for over the second.
_RANDOM_EPISODES, _RANDOM_STEPS = 100, (5000, 10_000)
# The start needs its own count, whatever `samples` is: so many resets, and so many for each start.
_LEAST_RESETS, _RESETS_A_START = 1000, 20
# A row that has been truncated this often, and never been played on from, always is.
_MOST_CUTS = 200
# The check takes this share of the steps before it.
_CHECK_SHARE = 0.3
# Unless `max_steps` is given, it is this, or so many steps for each play that is wanted.
_MOST_STEPS, _STEPS_A_PLAY = 2_000_000, 10


class Episodes:
    """Plays until each row has `samples` plays. With None, all plays of a row must agree.

    So must those of a turn-based env, because there a hidden move would pass for chance.
    """

    def __init__(
        self,
        driver: Driver,
        namer: Namer,
        request: Request,
        *,
        samples: int | None,
        max_cycles: int | None,
        max_steps: int | None,
        seed: int,
    ) -> None:
        self._driver, self._namer, self._request = driver, namer, request
        self._samples, self._max_cycles, self._max_steps = samples, max_cycles, max_steps
        self._is_exact = samples is None or driver.takes_turns
        # A second play under another seed shows most chance. A turn-based env has too many rows.
        self._wanted = samples or (1 if driver.takes_turns else 2)
        self._rng, self._log, self._steering = stream(seed, "import"), Log(), Steering(self._wanted)
        self._evidence = Evidence(driver, namer, self._log, self._rng, max_cycles)
        self._views = Views(len(driver.agents))
        self._indices: dict[Hashable, int] = {}
        self._actions: dict[int, list[list[Any]]] = {}
        self._early: set[int] = set()  # The states that play can reach before the last step.
        self._plays = defaultdict[int, list[int]](list)  # By row: its places in the log.
        self._starts, self._steps, self._is_checking = Counter[int](), 0, False
        # An episode's last step is `_longest`, or a step of truncation that none has outlived.
        self._last = self._longest = min(request.horizon, max_cycles or math.inf)
        self._outlived, self._cuts = 0, Counter[int]()

    def find(self, show: Bar) -> Findings:
        self._show, request = show, self._request
        least, most = (min(n, self._most_steps() // 4) for n in _RANDOM_STEPS)
        probes = further_probes(request.usual_length)
        while self._steps < least * self._is_exact or (
            self._starts.total() < _RANDOM_EPISODES and self._steps < most
        ):
            self._probe(next(probes))
        self._steer()

        first_fresh, known = len(self._log.rows), (len(self._actions), self._last)
        self._check()
        if (len(self._actions), self._last) != known:  # A rare state, or a longer episode.
            for play in range(first_fresh, len(self._log.rows)):
                self._learn(play)
            self._steer()
        found, log = self._findings(), self._log
        # Past a time limit the game may rely on where blind plays led. Then those are tested too.
        is_blind_used = found.goes_past_limit and found.ends_blind
        if self._is_exact:
            return found
        if hit := find_dependence(log, first_fresh, is_blind_used, self._rng):
            raise self._evidence.dependence(hit)
        return found

    def _check(self) -> None:
        """Play fresh episodes, which teach the tables nothing."""
        request, enough = self._request, self._steps * (1 + _CHECK_SHARE)
        every, self._is_checking = self._driver.all_actions, True
        for probe in required_probes(every, request, self._rng):
            self._probe(probe)
        for probe in further_probes(request.usual_length):
            if self._steps >= min(enough, self._most_steps()):
                break
            self._probe(probe)
        self._is_checking = False

    def views_of(self, game: TabularGame) -> Views:
        """What the agents were shown, by the game's own indices."""
        states = enumerate(game.states)
        self._views.renumber({self._indices[label]: s for s, label in states if label is not None})
        return self._views

    def _probe(self, probe: Probe) -> None:
        state, prober = self._reset(), Prober(probe, self._rng)
        while not self._driver.over and self._driver.step < min(probe.length, self._last):
            actions, row = self._actions[state], 0
            joint = prober.choose(actions, partial(self._going_on, state))
            for legal, action in zip(actions, joint, strict=True):
                row = row * len(legal) + legal.index(action)
            state = self._play(self._steering.rows(state)[row])

    def _going_on(self, state: int) -> list[Joint]:
        rows = self._steering.rows(state)
        chances = list(map(self._steering.chance_of_going_on, rows))
        best = max(chances)
        return [self._log.joints[row] for row, p in zip(rows, chances, strict=True) if p == best]

    def _steer(self) -> None:
        """Play until nothing that can be reached lacks plays."""
        driver, steering = self._driver, self._steering
        while True:
            resets = max(_LEAST_RESETS, max(self._wanted, _RESETS_A_START) * len(self._starts))
            if self._starts.total() >= resets and steering.is_done(self._last):
                sooner = [s for s, depth in self._depths().items() if depth + 1 < self._last]
                if self._early.issuperset(sooner):
                    return
                for state in sooner:
                    self._mark_early(state)
            state = self._reset()
            while not driver.over and driver.step < self._last:
                if (row := steering.choose(state, driver.step, self._last)) == RESET:
                    break
                state = self._play(row)

    def _reset(self) -> int:
        wanted = self._wanted * len(self._log.joints)
        self._show(self._steps / wanted, f"{len(self._actions):,} states, {self._steps:,} steps")
        if self._starts.total() > max(self._most_steps(), _MOST_STEPS):
            raise self._out_of_steps()
        self._driver.reset(int(self._rng.integers(2**31)))
        return self._record(RESET, (0.0,) * len(self._driver.agents))

    def _play(self, row: int) -> int:
        if self._steps >= self._most_steps():
            raise self._out_of_steps()
        self._steps += 1
        return self._record(row, self._driver.play(self._log.joints[row]))

    def _record(self, row: int, paid: tuple[float, ...]) -> int:
        """Note where the row has led, and give that state."""
        driver, log = self._driver, self._log
        self._follow_time_limit()
        is_blind, after = driver.truncated or driver.step == self._last, self._state_now()
        play = log.add(row, driver.step, after, paid, driver.truncated, is_blind)
        if not math.isfinite(sum(paid)):
            raise self._evidence.not_finite(play)
        if driver.truncated and driver.step < self._last:
            self._cuts[row] += 1
            if self._cuts[row] >= _MOST_CUTS and not self._usable(row):
                raise self._evidence.cut_short(play, self._request.horizon)
        if self._is_exact:
            self._compare(play)
        if not self._is_checking:
            self._learn(play)
        if not (driver.over or is_blind):
            self._enter(after, play)
        return after

    def _follow_time_limit(self) -> None:
        driver, last = self._driver, self._last
        self._outlived = max(self._outlived, driver.step - driver.over)
        if self._outlived >= last:
            self._last = self._longest
        if driver.truncated and self._outlived < driver.step:
            self._last = driver.step
        if self._last != last:
            self._early = set()
            for state in self._actions:
                self._recount(state)

    def _learn(self, play: int) -> None:
        log, row = self._log, self._log.rows[play]
        self._plays[row].append(play)
        if row == RESET:
            self._starts[log.afters[play]] += 1
        if not (log.blind[play] and log.origins[row] in self._early):
            after = END if log.blind[play] else log.afters[play]
            self._steering.count(log.origins[row], row, after)

    def _state_now(self) -> int:
        driver = self._driver
        if driver.over and not driver.truncated:
            return UNSEEN if driver.step == self._max_cycles else END
        try:
            label = self._namer.label()
        except Exception:
            if driver.over:  # A key may rely on things that an env drops when its time is up.
                return UNSEEN
            raise
        state = self._indices.setdefault(label, len(self._indices))
        if state == len(self._log.labels):
            self._log.labels.append(label)
            self._steering.add_state()
        return state

    def _enter(self, state: int, play: int) -> None:
        driver, log, actions = self._driver, self._log, self._driver.actions()
        if state not in self._actions:
            self._actions[state], width = actions, math.prod(map(len, actions))
            sizes = len(self._actions), len(log.joints) - 1 + width, self._request.max_states
            if refusal := too_large(*sizes):
                raise self._evidence.too_large(refusal)
            self._steering.open(state, width)
            log.origins.extend([state] * width)
            log.joints += itertools.product(*actions)
        elif actions != self._actions[state]:
            raise self._evidence.two_masks(log.afters.index(state), play)
        if driver.step + 1 < self._last:
            self._mark_early(state)
        edge = (log.origins[row], log.joints[row]) if (row := log.rows[play]) != RESET else None
        for i, agent in enumerate(driver.agents):
            self._views.add(i, state, driver.step, driver.observations.get(agent), edge)

    def _mark_early(self, state: int) -> None:
        if state not in self._early:
            self._early.add(state)
            self._recount(state)

    def _recount(self, state: int) -> None:
        counts = [len(self._usable(row)) for row in self._steering.rows(state)]
        self._steering.recount(state, counts, steps_needed=1 + (state in self._early))

    def _usable(self, row: int) -> list[int]:
        plays, log = self._plays.get(row, []), self._log
        return [k for k in plays if not log.blind[k]] if log.origins[row] in self._early else plays

    def _tells_next(self, play: int) -> bool:
        """Whether the game relies on where the play led. Past a time limit, a blind one must do."""
        log = self._log
        is_needed = self._last < self._request.horizon and log.afters[play] in self._actions
        return not log.blind[play] or bool(is_needed and log.truncated[play])

    def _compare(self, play: int) -> None:
        """A play must pay as the row's first did, and lead where the first that tells of it did."""
        log, earlier = self._log, self._plays[self._log.rows[play]]
        if earlier and not self._evidence.pay_alike(log.rewards[earlier[0]], log.rewards[play]):
            raise self._evidence.two_results(earlier[0], play)
        first = next(filter(self._tells_next, earlier), play) if self._tells_next(play) else play
        if log.afters[first] != log.afters[play]:
            raise self._evidence.two_results(first, play)

    def _depths(self) -> dict[int, int]:
        """The fewest steps to each state that play can be in before the horizon."""
        depths = dict.fromkeys(pending := list(self._starts), 0)
        for state in pending:  # The list grows as states are found.
            goes_on = depths[state] + 1 < self._request.horizon
            for row in self._steering.rows(state) if goes_on else ():
                for after in {self._log.afters[k] for k in self._usable(row)} - depths.keys():
                    if after >= 0:
                        depths[after] = depths[state] + 1
                        pending.append(after)
        return depths

    def _findings(self) -> Findings:
        log, depths, resets = self._log, self._depths(), self._starts.total()
        found = Findings({log.labels[s]: count / resets for s, count in self._starts.items()})
        counts: dict[Hashable, list[int]] = {}
        for state, depth in sorted(depths.items()):
            if state not in self._actions:
                raise self._evidence.cut_short(log.afters.index(state), self._request.horizon)
            label = log.labels[state]
            found.actions[label], counts[label] = self._actions[state], []
            for row in self._steering.rows(state):
                plays = self._usable(row)
                hidden = [k for k in plays if log.afters[k] == UNSEEN]
                if len(plays) < self._wanted or (hidden and depth + 1 < self._request.horizon):
                    cut = hidden[0] if hidden else log.truncated.index(True)
                    raise self._evidence.cut_short(cut, self._request.horizon)
                counts[label].append(len(plays))
                found.outcomes[label, log.joints[row]] = self._outcomes(plays)
        found.goes_past_limit = self._last < self._request.horizon
        found.ends_blind = not self._early.issuperset(depths)
        if self._samples is not None:
            found.plays, found.resets = counts, resets
        return found

    def _outcomes(self, plays: list[int]) -> list[Outcome]:
        log, plays = self._log, plays[:1] if self._is_exact else plays
        seen = Counter((log.afters[k], log.rewards[k]) for k in plays)
        return [(count / len(plays), log.label(s), paid) for (s, paid), count in seen.items()]

    def _most_steps(self) -> int:
        wanted = self._wanted * len(self._log.joints)
        return self._max_steps or max(_MOST_STEPS, _STEPS_A_PLAY * wanted)

    def _out_of_steps(self) -> ValueError:
        plays = self._steering.plays[1:]
        return self._evidence.too_large(
            f"max_steps={self._most_steps():,} was not enough to explore and check this env. Of "
            f"{len(plays):,} pairs of a state and a joint action, in the {len(self._actions):,} "
            f"states that were entered, {sum(count < self._wanted for count in plays):,} have "
            f"fewer than {self._wanted} plays and {plays.count(0):,} have none. Raise max_steps."
        )
