"""Drawing every player's recommendation, step by step."""

from collections.abc import Sequence
from typing import Any

from markov_ce._support.seeds import stream
from markov_ce.envs.game_env import GameEnv
from markov_ce.policies.protocol import Actor, Observes, Policy, check_policy, observers


class Mediator:
    """Holds a policy's actors. `told` has their current actions, or −1 once the game is over.

    A truncated game is not over, and a trainer bootstraps from its last recommendation.
    """

    def __init__(self, policy: Policy, env: GameEnv) -> None:
        check_policy(policy, env.game.spec)
        self._policy, self._agents = policy, env.possible_agents
        self._actors: dict[str, Actor] = {}
        self._watching: list[Observes] = []
        self.told: dict[str, int] = {}

    def reset(self, seed: int | None, infos: dict[str, Any]) -> None:
        if seed is not None or not self._actors:
            # A player who holds `policy.actor(other, seed)` must not foresee the draws.
            key = int(stream(seed, "mediator").integers(2**63))
            self._actors = {name: self._policy.actor(i, key) for i, name in enumerate(self._agents)}
            self._watching = observers(self._actors.values())
        for actor in self._actors.values():
            actor.reset()
        self._tell(infos, over=False)

    def step(self, played: Sequence[int], infos: dict[str, Any], *, over: bool) -> None:
        for actor in self._watching if infos else ():
            actor.observe(played)
        self._tell(infos, over=over)

    def _tell(self, infos: dict[str, Any], *, over: bool) -> None:
        self.told = {
            name: -1 if over else int(actor.act(infos[name]["step"], infos[name]["state"]))
            for name, actor in self._actors.items()
            if name in infos
        }
