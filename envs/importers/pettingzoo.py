"""PettingZoo envs, parallel or turn-based."""

from typing import Any

from numpy.typing import ArrayLike

from markov_ce._support.checks import whole_number
from markov_ce._support.progress import task_bar
from markov_ce.envs.importers.drivers import driver_of
from markov_ce.envs.importers.episodes import Episodes
from markov_ce.envs.importers.findings import check_length, game_from
from markov_ce.envs.importers.information import TurnViews, Views
from markov_ce.envs.importers.keys import Key
from markov_ce.envs.importers.replay import Replay
from markov_ce.envs.importers.search import search
from markov_ce.envs.origin import Origin
from markov_ce.envs.spec import read_horizon
from markov_ce.envs.tabular.game import TabularGame

_MAX_STEPS = 2_000_000


def from_pettingzoo(
    env: Any,
    *,
    horizon: float,
    key: Key | None = None,
    discount: ArrayLike = 1.0,
    max_states: int = 10_000,
    samples: int | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    progress: bool = False,
) -> TabularGame:
    """Import a small env with `Discrete` actions. All players see the whole state of the game.

    Parameters
    ----------
    env
        A parallel env, or a turn-based (AEC) one with no chance and no hidden information. It is
        reset and stepped many times, and never copied or closed.
    horizon
        The number of steps, or `math.inf`. In a turn-based env a step is one move.
    key
        `key(observations, step)` names the env's current state, and gives the labels of
        `game.states`. The default is the step and all the agents' observations, or in a turn-based
        env the mover's own. In an endless game it leaves out the step.
    discount
        One number from 0 to 1, or one a player.
    max_states
        The import stops with an error beyond this many states.
    samples
        How often to play each state and joint action, to estimate a random env's tables. None
        imports the env exactly, and refuses one that is seen to be random.
    seed
        The same seed gives the same game, if the env's `reset` takes a seed as it should.
    max_steps
        The most env steps to take. The default is 2,000,000, or no limit in the exact import of a
        parallel env to a finite horizon.
    progress
        Show a progress bar on standard error.

    Returns
    -------
    TabularGame
        With `samples`, its `estimate` says how often each joint action was played.

    Raises
    ------
    ValueError
        If the env is too large, is random and has no `samples`, hides information from a player
        who moves in turn, or shows that the key is not Markov.
    """
    clock = not read_horizon(horizon)["endless"]
    driver = driver_of(env, key, clock=clock, caller="from_pettingzoo")
    check_length(horizon, discount, len(driver.agents))
    seed = whole_number(seed, "seed", least=0)
    max_states = whole_number(max_states, "max_states", least=1)
    if samples is not None:
        samples = whole_number(samples, "samples", least=1)
    if max_steps is not None:
        max_steps = whole_number(max_steps, "max_steps", least=1)

    views = TurnViews(driver) if driver.takes_turns else Views(driver)
    with task_bar(progress) as show:
        if samples is None and not driver.takes_turns:
            most = max_steps or (None if clock else _MAX_STEPS)
            found = search(Replay(driver, views, seed, most), horizon, max_states, show)
        else:
            episodes = Episodes(driver, views, horizon, samples, max_states)
            found = episodes.play(seed, max_steps or _MAX_STEPS, show)
    views.warn()
    game = game_from(found, horizon, discount, map(str, driver.agents))
    return game.with_spec(origin=Origin(env, key, clock))
