"""Naming the states of a user's env.

A *key* is a function of the observations, the step and perhaps the env, whose result names the
current state. That result, made hashable, is the state's *label* in `game.states`. Saved games hold
these labels and `indexed_env` looks them up, so their form must stay as it is.
"""

import inspect
from collections.abc import Callable, Collection, Hashable
from typing import Any

from markov_ce._support.signatures import signature_of
from markov_ce.envs.drivers import Driver, TurnDriver
from markov_ce.envs.drivers.openspiel import is_spiel_game
from markov_ce.envs.hashing import LABEL, Form, hashable

Key = Callable[..., Hashable]

# The default key pairs this with the last observation of an agent who has left the env.
_FINISHED = "finished"


class Labeller:
    """Gives the label of the state that a driver's env is in.

    A `key` of None is the default key: each agent's name and observation, after the step if
    `counts_steps`. It raises `ValueError` if `key` is no function of the right arguments.
    """

    def __init__(self, driver: Driver, key: Key | None, *, counts_steps: bool) -> None:
        refuse_spiel_game(driver.given)
        if key is not None and not callable(key):
            raise ValueError(f"key must be a function, key(observations, step), not {key!r}.")
        self._driver = driver
        self._turn_driver = driver if isinstance(driver, TurnDriver) else None
        self._key = key
        self._key_takes_env = key is not None and _takes_env(key)
        self._counts_steps = counts_steps

    def label(self, *, form: Form = LABEL) -> Hashable:
        """The current state's label. In a turn-based env it is a pair, with the mover first."""
        driver = self._driver
        mover = None if self._turn_driver is None else self._turn_driver.mover
        name: object
        if self._key is None:
            name = self._default_key(mover, form)
        elif self._key_takes_env:
            name = self._key(driver.observations, driver.step, driver.given)
        else:
            name = self._key(driver.observations, driver.step)
        label = checked_label(hashable(name, form))
        # A player may move twice running, and an observation need not say whose turn it is.
        return label if mover is None else (str(mover), label)

    def _default_key(self, mover: Any, form: Form) -> tuple[Any, ...]:
        driver = self._driver
        if form.keeps_names:
            shown = {
                agent: observation if agent in driver.playing else (observation, _FINISHED)
                for agent, observation in driver.observations.items()
            }
        elif mover is None:
            shown = driver.observations
        else:
            # The old files that have no names also have only the mover's observation.
            shown = driver.observations[mover]
        return (driver.step, shown) if self._counts_steps else (shown,)


def observations_in(label: Any, names: Collection[str], *, takes_turns: bool) -> dict[str, Any]:
    """By name, what the agents who are to move observe, read back from a default key's label.

    It raises `ValueError` if some other key has made the label. `names` are all the agents'.
    """
    try:
        mover, key = label if takes_turns else (None, label)
        shown = {str(agent): observation for agent, observation in key[-1]}
    except (TypeError, ValueError, IndexError):
        shown = {}
    if not shown or not shown.keys() <= set(names):
        raise ValueError(
            "This game no longer holds its env's observations, since it was saved or pickled, and "
            "its states are not named by them. Import it again, and give the result as game=."
        )
    if takes_turns:
        return {str(mover): shown[str(mover)]}
    return {
        name: observation
        for name, observation in shown.items()
        if not (isinstance(observation, tuple) and observation[1:] == (_FINISHED,))
    }


def checked_label(label: Any) -> Hashable:
    """What a key gave, if it can label a state. None cannot, since it labels the game's end."""
    if label is None or not _can_be_hashed(label):
        raise ValueError(f"key gave {label!r:.200}. It must give a hashable value, not None.")
    return label


def refuse_spiel_game(env: Any) -> None:
    """An OpenSpiel game has a driver too, but its states are named by its own importer."""
    if is_spiel_game(env):
        raise ValueError(
            f"{env} is an OpenSpiel game, and not an env. Import it with from_openspiel, and play "
            "the result in parallel_env."
        )


def _can_be_hashed(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _takes_env(key: Key) -> bool:
    """Whether the key has a third argument, and no default for it. It must have at least two."""
    parameters = signature_of(key).parameters.values()
    positional = [
        parameter
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]
    takes_any_number = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
    if len(positional) < 2 and not takes_any_number:
        raise ValueError("key must take two arguments, key(observations, step), or also the env.")
    return len(positional) > 2 and positional[2].default is inspect.Parameter.empty
