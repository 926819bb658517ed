"""What `rollout` returns."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, FrozenArrays, Ints
from markov_ce._support.text import bound, counted, player_table, to_precision
from markov_ce.envs.spec import GameSpec
from markov_ce.evaluation.panel import panel_of
from markov_ce.play.returns import means_of, standard_errors_of


class Trajectories(NamedTuple):
    """What was played in each episode, as `Rollout.trajectories`.

    Past an episode's end, indices are −1 and rewards are 0.

    Attributes
    ----------
    states
        The states' indices, `[episodes, steps + 1]`, with the state after the last step.
    actions
        The actions' indices, `[episodes, steps, n]`.
    rewards
        The rewards, `[episodes, steps, n]`, not discounted.
    lengths
        Each episode's number of steps, `[episodes]`.
    """

    states: Ints
    actions: Ints
    rewards: Floats
    lengths: Ints

    @classmethod
    def blank(cls, episodes: int, steps: int, players: int) -> Self:
        """Room for so many episodes, none of which has a step yet.

        :meta private:
        """
        return cls(
            states=np.full((episodes, steps + 1), -1),
            actions=np.full((episodes, steps, players), -1),
            rewards=np.zeros((episodes, steps, players)),
            lengths=np.zeros(episodes, np.int64),
        )

    def add(
        self,
        episodes: Ints | int,
        step: int,
        *,
        states: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        next_states: ArrayLike,
    ) -> None:
        """Record one step of an episode, or the same step of several.

        :meta private:
        """
        self.states[episodes, step] = states
        self.actions[episodes, step] = actions
        self.rewards[episodes, step] = rewards
        self.states[episodes, step + 1] = next_states
        self.lengths[episodes] = step + 1

    def first(self, episodes: int) -> Self:
        """Views of the first so many episodes.

        :meta private:
        """
        return self._replace(
            states=self.states[:episodes],
            actions=self.actions[:episodes],
            rewards=self.rewards[:episodes],
            lengths=self.lengths[:episodes],
        )


@dataclass(frozen=True, eq=False, repr=False)
class Rollout(FrozenArrays):
    """Episodes of play.

    Attributes
    ----------
    players
        The players' names.
    returns
        The discounted returns, `[episodes, n]`.
    trajectories
        None unless they were asked for. Then it is a named tuple of `states`
        `[episodes, steps + 1]`, `actions` and undiscounted `rewards` `[episodes, steps, n]`, and
        `lengths` `[episodes]`. Past an episode's end, indices are −1 and rewards are 0.
    cut_errors
        A bound on how far cutting the episodes short moves each mean, `[n]`. It is infinite if
        an episode was cut in an env whose later rewards are not known.
    stop_reason
        "finished", or "time_limit" if fewer episodes were played than were asked for.
    """

    players: tuple[str, ...]
    returns: Floats
    trajectories: Trajectories | None
    cut_errors: Floats
    stop_reason: Literal["finished", "time_limit"]
    _spec: GameSpec | None  # The game's, where there are trajectories to label.

    @property
    def episodes(self) -> int:
        """How many were played."""
        return len(self.returns)

    @property
    def mean(self) -> Floats:
        """An estimate of each player's value, `[n]`."""
        return means_of(self.returns)

    @property
    def stderr(self) -> Floats:
        """The standard error of `mean`, `[n]`. It is NaN after one episode."""
        return standard_errors_of(self.returns)

    def table(self) -> dict[str, list[Hashable]]:
        """The trajectories as a dict of columns, which `fit` and `pandas.DataFrame` take.

        There is a row for each step that was played. The columns are "episode" and "step", which
        count from 0, and the labels of the "state" and of each player's action, under its name.

        It raises `ValueError` if no trajectories were kept, or a player has another column's name.
        """
        kept = self.trajectories
        if kept is None or self._spec is None:
            raise ValueError("This rollout kept no trajectories. Give rollout trajectories=True.")
        return panel_of(self._spec, kept.states, kept.actions, kept.lengths)

    def cells(self) -> list[str]:
        """Each player's mean and error, as text.

        :meta private:
        """
        return [
            to_precision(mean, error) + (f" ± {to_precision(error, error)}" if error >= 0 else "")
            for mean, error in zip(self.mean, self.stderr, strict=True)
        ]

    def cut_note(self) -> str:
        """A further line of text, if the episodes were cut.

        :meta private:
        """
        return cut_note(self.cut_errors)

    def __repr__(self) -> str:
        columns = {"player": self.players, "mean ± standard error": self.cells()}
        table = player_table(columns, self.mean)
        title = f"Rollout of {counted(self.episodes, 'episode')}"
        if self.stop_reason == "time_limit":
            title += ", stopped at the time limit"
        return f"{title}\n{table}{self.cut_note()}"


def cut_note(cut_errors: Floats) -> str:
    """A line to print under means, if their episodes were cut."""
    error = cut_errors.max()
    if error == math.inf:
        return "\nEpisodes were cut short, so the means leave out all later rewards."
    return f"\nCutting the episodes moves a mean by at most {bound(error)}." if error else ""


def skipped_steps(step: int, next_step: int) -> ValueError:
    return ValueError(
        f"One call of this env's step went from step {step} to step {next_step}, as under "
        "a frame skip. Discounts, trajectories and a policy with a memory need each "
        "step's own rewards and actions. Take that wrapper off."
    )
