"""Compiled play for the Q-learners. They see one sampled outcome a step, and never the tables."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Bools, Floats, Ints
from markov_ce._support.checks import real_array, whole_number
from markov_ce._support.kernels import spliced
from markov_ce._support.memory import require_memory
from markov_ce._support.seeds import stream
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.periods import episode_length
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.joint import legal_table
from markov_ce.solvers.from_play.training import Standing

Schedule = float | Callable[[int], float]
# The entries of `Play.cursor`. A state of −1 means that the next episode has not begun.
# STILL counts the steps since the policy last changed.
EPISODE, STEP, STATE, TIME, STILL = range(5)
# The schedules are worked out for this many steps at a time.
BLOCK = 2**14


class Options(NamedTuple):
    seed: int | None
    learning_rate: Schedule | None
    exploration: Schedule | None
    patience: int | None


class Play(NamedTuple):
    """A game in the form that kernels read, and where its episodes stand."""

    starts: Ints  # [steps of the tables, rows + 1]: where each row's outcomes begin.
    successors: Ints
    chances: Floats
    rewards: Floats  # [outcomes, n], net of the reward offsets.
    initial: Floats  # The cumulative chances of the first states.
    terminal: Bools
    counts: Ints  # [n]
    legal: Bools  # [S, n, A]
    discounts: Floats
    lengths: Floats  # [n]: the horizon, or 1/(1 − γ).
    next_steps: Ints  # [H]: the step that follows each, or −1.
    max_cycles: int
    patience: int
    cursor: Ints
    rates: Floats  # [BLOCK]: the learning rates, or NaN for the default.
    explorations: Floats  # [BLOCK]


class Simulator:
    """Holds a `play`, and keeps its schedules up to date."""

    def __init__(self, env: Any, game: TabularGame, options: Options) -> None:
        self.game, spec, tables = game, game.spec, game.joint_tables()
        seed, self._rate, self._exploration, patience = options
        self.rng, self._block = stream(whole_number(seed or 0, "seed", least=0), "q-learning"), -1
        steps = [tables.at(h) for h in range(1 if tables.stationary else spec.steps)]
        if tables.outcomes is not None:
            moves, paid = [tables.outcomes.successors], [tables.outcomes.rewards]
        else:
            moves = [move for _, move in steps]
            needed = 16 * (spec.num_players + 2) * sum(len(move.states) for move in moves)
            require_memory(needed, "Playing this game", "Use a smaller game.")
            paid = [r.repeat(np.diff(move.starts).astype(int), axis=1) for r, move in steps]
        firsts = np.cumsum([0, *(len(move.states) for move in moves)])
        cumulative, next_steps = spec.initial.cumsum(), np.full(spec.steps, -1)
        for h, after in spec.successive_steps():
            next_steps[h] = after
        self.play = Play(
            np.array([move.starts for move in moves], np.int64) + firsts[:-1, None],
            np.concatenate([move.states for move in moves]),
            np.concatenate([move.probabilities for move in moves]),
            np.ascontiguousarray(np.hstack(paid).T - spec.reward_offsets),
            cumulative / cumulative[-1],
            spec.terminal,
            np.array(spec.action_counts),
            legal_table(spec),
            spec.discounts,
            spec.lengths(),
            next_steps,
            episode_length(spec, env.max_cycles if isinstance(env, GameEnv) else None),
            2**62 if patience is None else whole_number(patience, "patience", least=1),
            np.array([0, 0, -1, 0, 0]),
            np.full(BLOCK, np.nan),
            np.empty(BLOCK),
        )

    def standing(self) -> Standing:
        cursor = self.play.cursor.tolist()
        has_settled = cursor[STILL] >= self.play.patience
        episodes = cursor[EPISODE] + (has_settled and cursor[STATE] >= 0)
        return Standing(episodes, cursor[TIME], has_settled)

    def q_values(self, q: Floats, is_legal: Bools) -> Floats:
        """A learner's `q[H, S, n, ·]` as users get it."""
        spec = self.game.spec
        q = np.where(is_legal & ~spec.terminal[:, None, None], q, np.nan)
        return spec.by_step(q.transpose(2, 0, 1, 3) + spec.offset_values()[..., None, None], 1)

    def scheduled(self) -> Play:
        """`play`, once its schedules cover the present step."""
        block, spec = int(self.play.cursor[TIME]) // BLOCK, self.game.spec
        if block != self._block:
            self._block, times = block, range(block * BLOCK, (block + 1) * BLOCK)
            if self._rate is not None:
                self.play.rates[:] = _values(self._rate, times, "learning_rate")
            if self._exploration is not None:
                self.play.explorations[:] = _values(self._exploration, times, "exploration")
            else:
                entries = spec.steps * spec.num_states * spec.max_actions
                passed = np.arange(times.start, times.stop) / (100 * entries)
                self.play.explorations[:] = 1 / np.sqrt(1 + passed)
        return self.play


def _values(schedule: Schedule, times: range, name: str) -> Floats:
    if not (callable(schedule) or isinstance(schedule, Real)):
        raise ValueError(
            f"{name} must be a number, or a function of the env step, not {schedule!r}."
        )
    given: Any = map(schedule, times) if callable(schedule) else [schedule]
    values = np.fromiter(given, np.float64)
    if not (within := (values >= 0) & (values <= 1)).all():
        k = int(within.argmin())
        raise ValueError(f"{name} is {values[k]} at env step {times[k]}. It must be from 0 to 1.")
    return values


def first_q(spec: GameSpec, initial_q: Any, cells: int) -> Floats:
    """The Q-values `[H, S, n, cells]`, net of the reward offsets. They are 0 unless given."""
    shape = (spec.steps, spec.num_states, spec.num_players, cells)
    require_memory(32 * int(np.prod(shape, dtype=float)), "The Q-values", "Use a smaller game.")
    q = np.zeros(shape)
    if initial_q is not None:
        given = real_array(initial_q, "initial_q")
        if given.shape not in ((), (cells,), shape[2:]) or not np.isfinite(given).all():
            raise ValueError(
                f"initial_q must be one finite number, or have the shape ({cells},) or {shape[2:]}."
            )
        q += given - spec.offset_values().T[:, None, :, None]
    return q


@spliced
def find_state(play: Play, episodes: int, rng: np.random.Generator) -> bool:
    """Begin an episode if need be. Say whether there is a step to play."""
    cursor = play.cursor
    while cursor[STATE] < 0 and cursor[EPISODE] < episodes:
        state = np.searchsorted(play.initial, rng.random(), "right")
        cursor[STEP], cursor[STATE] = 0, -1 if play.terminal[state] else state
        cursor[EPISODE] += play.terminal[state]
    # With `and`, numba counts references to all of `play` at each step, which triples the time.
    return (cursor[STATE] >= 0) & (cursor[STILL] < play.patience)


@spliced
def explored(play: Play, player: int, action: int, rng: np.random.Generator) -> int:
    """The action, or with the chance of exploring any legal one."""
    state, chance = play.cursor[STATE], play.explorations[play.cursor[TIME] % BLOCK]
    if rng.random() < chance:
        action = int(rng.random() * play.counts[player])
        while not play.legal[state, player, action]:
            action = int(rng.random() * play.counts[player])
    return action


@spliced
def rate_of(play: Play, player: int, visits: int) -> float:
    """The default is the paper's `α_t` of equation (1), counted by the visits to the entry."""
    rate, length = play.rates[play.cursor[TIME] % BLOCK], play.lengths[player]
    return rate if rate == rate else (length + 1) / (length + visits)


@spliced
def take_step(play: Play, joint: int, width: int, uniform: float) -> tuple[int, int]:
    """Play a joint action of `width`. Give the outcome, and the step of the Q-values that follow.

    That is −1 if the game is over. An endless game that is cut is not.
    """
    cursor = play.cursor
    table, row = min(cursor[STEP], len(play.starts) - 1), cursor[STATE] * width + joint
    outcome, last = play.starts[table, row], play.starts[table, row + 1] - 1
    left = uniform - play.chances[outcome]
    while left >= 0.0 and outcome < last:
        outcome += 1
        left -= play.chances[outcome]
    later = play.next_steps[min(cursor[STEP], len(play.next_steps) - 1)]
    cursor[STEP], cursor[STATE] = cursor[STEP] + 1, play.successors[outcome]
    is_last, is_terminal = cursor[STEP] == play.max_cycles, play.terminal[cursor[STATE]]
    if is_last or is_terminal:
        cursor[EPISODE], cursor[STATE] = cursor[EPISODE] + 1, -1
    return outcome, -1 if is_terminal else later
