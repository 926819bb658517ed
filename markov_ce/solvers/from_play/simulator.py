"""What a Q-learner's kernel plays with: the tables, the random numbers and the user's schedules."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce._support.checks import whole_number
from markov_ce._support.seeds import stream
from markov_ce.envs.game_env import GameEnv
from markov_ce.envs.periods import episode_length
from markov_ce.envs.tabular.game import TabularGame
from markov_ce.envs.tabular.prepared import PreparedGame
from markov_ce.solvers.from_play.episodes import BETWEEN_EPISODES, BLOCK, Rules, first_position
from markov_ce.solvers.from_play.training import Standing

# A number, or a function of the env steps so far.
Schedule = float | Callable[[int], float]
# One for all players, or one for each. None stands for the default.
Schedules = Schedule | Sequence[Schedule | None] | None

# More env steps than any run takes.
_UNLIMITED_PATIENCE = 2**62
# By default, exploration begins to fade after this many env steps for each step, state and action.
_EXPLORING_VISITS = 100


class Options(NamedTuple):
    """Those that both Q-learners take, as the user gave them."""

    seed: int | None
    learning_rate: Schedules
    exploration: Schedules
    patience: int | None


class Simulator:
    """One run's play of a game. `env` is what the user gave, and may say where episodes are cut."""

    def __init__(self, env: Any, game: TabularGame, options: Options) -> None:
        self.rng = stream(whole_number(options.seed or 0, "seed", least=0), "q-learning")
        self.game = PreparedGame(game.spec, game.joint_tables())
        self.tables = self.game.outcome_tables()
        self.position = first_position()

        if options.patience is None:
            patience = _UNLIMITED_PATIENCE
        else:
            patience = whole_number(options.patience, "patience", least=1)
        max_cycles = env.max_cycles if isinstance(env, GameEnv) else None
        self._learning_rates = _by_name(options.learning_rate, "learning_rate", game.num_players)
        self._explorations = _by_name(options.exploration, "exploration", game.num_players)
        self._rules = Rules(
            max_cycles=episode_length(game.spec, max_cycles),
            patience=patience,
            effective_horizons=game.spec.lengths(),
            learning_rates=np.full((len(self._learning_rates), BLOCK), np.nan),
            explorations=np.empty((len(self._explorations), BLOCK)),
        )
        self._scheduled_block: int | None = None

    def standing(self) -> Standing:
        """How far play has come."""
        episodes = int(self.position["episodes"])
        has_settled = int(self.position["unchanged_steps"]) >= self._rules.patience
        if has_settled and self.position["state"] != BETWEEN_EPISODES:
            episodes += 1  # The episode in which play settled counts, though it will never end.
        return Standing(episodes, int(self.position["env_steps"]), has_settled)

    def current_rules(self) -> Rules:
        """The rules, with schedules for the block that play has come to."""
        block = int(self.position["env_steps"]) // BLOCK
        if block != self._scheduled_block:
            self._scheduled_block = block
            self._fill_schedules(range(block * BLOCK, (block + 1) * BLOCK))
        return self._rules

    def _fill_schedules(self, env_steps: range) -> None:
        for k, (name, rate) in enumerate(self._learning_rates.items()):
            if rate is not None:
                self._rules.learning_rates[k] = _read_schedule(rate, env_steps, name)
        for k, (name, exploration) in enumerate(self._explorations.items()):
            if exploration is None:
                self._rules.explorations[k] = self._default_exploration(env_steps)
            else:
                self._rules.explorations[k] = _read_schedule(exploration, env_steps, name)

    def _default_exploration(self, env_steps: range) -> Floats:
        spec = self.game.spec
        entries = spec.steps * spec.num_states * spec.max_actions
        elapsed = np.arange(env_steps.start, env_steps.stop) / (_EXPLORING_VISITS * entries)
        return 1 / np.sqrt(1 + elapsed)


def _by_name(given: Any, option: str, players: int) -> dict[str, Schedule | None]:
    """The option's one schedule, or each player's, under the name that a message gives it."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, list | tuple):
        return {option: given}
    if len(given) != players:
        raise ValueError(
            f"{option} has {len(given)} entries. Give one schedule, or {players}, one a player."
        )
    return {f"{option}[{i}]": schedule for i, schedule in enumerate(given)}


def _read_schedule(schedule: Schedule, env_steps: range, name: str) -> Floats:
    """Its values at these env steps, or its one value. `name` is that of the option."""
    if callable(schedule):
        values = np.fromiter(map(schedule, env_steps), np.float64)
    elif isinstance(schedule, Real):
        values = np.array([schedule], np.float64)
    else:
        raise ValueError(
            f"{name} must be a number, or a function of the env step, not {schedule!r}."
        )
    is_valid = (values >= 0) & (values <= 1)
    if not is_valid.all():
        k = int(is_valid.argmin())
        raise ValueError(
            f"{name} is {values[k]} at env step {env_steps[k]}. It must be from 0 to 1."
        )
    return values
