"""The exact strategy of a Kuhn poker agent that is made of mixes and audits' responses."""

import collections
import copy
import functools

import numpy as np

import markov_ce as mc

GAME = mc.make_game("kuhn_poker")
PASS = 0


def earlier_view(player, view):
    """The first player's view at its first move, if this one is at its second."""
    card, moves = GAME.observations[player][view]
    return GAME.observations[player].index((card, ())) if len(moves) == 2 else None


def answers(agent, player):
    """A deterministic agent's action at each view. To meet its second move, it is made to pass."""
    found = []
    for view in range(6):
        agent.reset()
        if (earlier := earlier_view(player, view)) is not None:
            ask(agent, earlier)
            agent.note_overruled(PASS)
        found.append(ask(agent, view))
    return tuple(found)


def ask(agent, view):
    return int(agent(np.array([view]), {"action_mask": np.ones(2, np.int8)}))


@functools.cache
def pure_strategies(agent, player):
    """Each table of actions that the agent may play for an episode, with its chance."""
    chances = collections.Counter()
    if isinstance(agent, mc.Mix):
        for member, weight in zip(agent.agents, agent.weights, strict=True):
            for table, chance in pure_strategies(member, player).items():
                chances[table] += weight * chance
    elif hasattr(agent, "agent"):  # A response changes the play of another agent.
        for table, chance in pure_strategies(agent.agent, player).items():
            response = copy.copy(agent)
            response.agent = lambda observation, info, table=table: table[observation[0]]
            chances[answers(response, player)] += chance
    else:
        chances[tuple(ask(agent, view) for view in range(6))] = 1.0
    return chances


def behaviour(agent, player):
    """The chances `[6, 2]` at each view: the tables, each weighted by its own reach of the view."""
    weights = np.zeros((6, 2))
    for table, chance in pure_strategies(agent, player).items():
        for view, action in enumerate(table):
            earlier = earlier_view(player, view)
            weights[view, action] += chance * (earlier is None or table[earlier] == PASS)
    weights[weights.sum(axis=1) == 0] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def policy_of(agents):
    tables = [behaviour(agents[f"player_{player}"], player) for player in range(2)]

    def chances(player, observations, masks):
        return tables[player][list(map(GAME.observations[player].index, observations))]

    return mc.tabulate(GAME, chances)
