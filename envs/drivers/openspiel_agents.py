"""OpenSpiel's policies as agents, `agent(observation, info)`."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from markov_ce._support.checks import SUM_TOLERANCE
from markov_ce.envs.drivers.openspiel import SpielEnv, SpielInfo, is_spiel_game


@runtime_checkable
class SpielPolicy(Protocol):
    """What OpenSpiel's Python policies and its C++ ones have in common."""

    def action_probabilities(self, state: Any, /, *player: int) -> Mapping[int, float]: ...


def with_spiel_policies_as_agents(env: Any, agents: Any) -> Any:
    """`agents` with an agent in the place of each OpenSpiel policy. Anything else is left as it is.

    One policy stands for all the players of the game `env`, and one in a dict for that player.
    """
    if isinstance(agents, SpielPolicy):
        if not is_spiel_game(env):
            raise ValueError(f"An OpenSpiel policy plays only in a pyspiel.Game, not in {env!r}.")
        agents = dict.fromkeys(SpielEnv(env).possible_agents, agents)
    if not (is_spiel_game(env) and isinstance(agents, Mapping)):
        return agents
    return {
        name: PolicyAgent(agent) if isinstance(agent, SpielPolicy) else agent
        for name, agent in agents.items()
    }


class PolicyAgent:
    """Draws its actions from an OpenSpiel policy, by a stream that the episode's seed decides.

    It keeps nothing, since the state and the stream come with the info. So a response may wrap it
    or overrule it, and may play on in another audit.
    """

    def __init__(self, policy: SpielPolicy) -> None:
        self._policy = policy

    def __call__(self, observation: Any, info: Any) -> int:
        if not isinstance(info, SpielInfo):
            raise ValueError(
                "An OpenSpiel policy needs the game's state, so it plays only as one of the agents "
                "of audit, rollout, crossplay or seat_env, and not from a seat or in your own loop."
            )
        probabilities = action_probabilities(self._policy, info.state, info.player)
        actions = sorted(probabilities)  # C++ gives them in no fixed order.
        weights = [probabilities[action] for action in actions]
        if not abs(sum(weights) - 1) <= SUM_TOLERANCE or min(weights) < -SUM_TOLERANCE:
            raise ValueError(
                f"The policy gave {probabilities!r:.200}. Its probabilities must sum to 1."
            )
        stream = info.draws.stream(f"player {info.player}")
        return int(stream.choices(actions, weights)[0])


def action_probabilities(policy: SpielPolicy, state: Any, player: int) -> Mapping[int, float]:
    """What the policy plays for a player who has a move in the `pyspiel.State`."""
    import pyspiel

    if not state.is_simultaneous_node():
        return policy.action_probabilities(state)
    if isinstance(policy, pyspiel.Policy):
        # In C++ only this method takes a player, and a subclass may hide that form of it.
        return dict(pyspiel.Policy.get_state_policy(policy, state, player))
    return policy.action_probabilities(state, player)
