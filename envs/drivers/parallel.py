"""Playing a PettingZoo parallel env, in which all agents act at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from markov_ce.envs.drivers.base import Driver, is_truncation, not_numbers
from markov_ce.envs.drivers.snapshots import snapshot


class ParallelDriver(Driver):
    """The observations and infos are the env's own objects, which hold until its next step.

    Those of an agent who leaves before the others are copies, since they must hold for longer.
    """

    takes_turns = False

    @property
    def movers(self) -> list[Any]:
        return self.playing

    def actions(self) -> list[list[Any]]:
        return [
            self._legal(player) if agent in self.playing else self.all_actions[player][:1]
            for player, agent in enumerate(self.agents)
        ]

    def _reset(self, seed: int | None, **options: Any) -> None:
        self.observations, self.infos = self.env.reset(seed=seed, **options)
        self.playing = list(self.env.agents)
        self._require_known(self.playing)

    def play(self, joint: Sequence[Any]) -> tuple[float, ...]:
        self.step += 1
        actions = {agent: joint[player] for player, agent in enumerate(self.agents)}
        if self.playing != self.agents:
            actions = {agent: actions[agent] for agent in self.playing}
        observations, rewards, ended, cut, infos = self.env.step(actions)
        try:
            paid = tuple([float(rewards.get(agent, 0.0)) for agent in self.agents])
        except TypeError:
            raise not_numbers(rewards) from None

        playing = list(self.env.agents)
        for agent in playing:
            if ended.get(agent) or cut.get(agent):
                raise ValueError(
                    f"After step {self.step}, the finished agent {agent} is still in env.agents. "
                    "Remove it there, as PettingZoo requires."
                )
        if not playing:
            self.over = True
            self.truncated = is_truncation(actions, ended, cut)
            playing = [agent for agent in actions if not ended.get(agent)]
        elif playing != self.playing:
            self._require_known(playing)
            observations = _with_leavers_copied(observations, playing)
            infos = _with_leavers_copied(infos, playing)
        self.playing = playing
        self.observations = observations
        self.infos = infos
        return paid


def _with_leavers_copied(by_agent: Mapping[Any, Any], playing: list[Any]) -> dict[Any, Any]:
    return {
        agent: entry if agent in playing else snapshot(entry) for agent, entry in by_agent.items()
    }
