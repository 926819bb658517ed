"""Policy-space response oracles (Lanctot et al. 2017) on Kuhn poker.

Each round solves the game among the agents so far, and adds each player's response to that.
"""

import markov_ce as mc


def equilibrium_among(env, populations, episodes, seed):
    """Each player's mix of its own population."""
    table = mc.crossplay(env, populations, episodes=episodes, seed=seed)
    strategies = mc.solve_nash(table.game).policy.tables
    pairs = zip(env.possible_agents, strategies, strict=True)
    return {name: mc.mix(populations[name], weights=x[0, 0]) for name, x in pairs}


def psro(env, rounds, seed=0):
    populations = {name: [lambda observation, info: 0] for name in env.possible_agents}  # Pass.
    for round_ in range(rounds):
        mixes = equilibrium_among(env, populations, 200, seed + round_)
        report = mc.audit(env, mixes, steps=20_000, episodes=500, seed=seed + round_)
        print(f"Round {round_}: the responses gain about {report.gains.sum():.3f} in all")
        for name, response in report.responses.items():
            populations[name].append(response)
    return equilibrium_among(env, populations, 3_000, seed)


if __name__ == "__main__":
    env = mc.parallel_env(mc.make_game("kuhn_poker"), observation="index")
    print(mc.rollout(env, psro(env, rounds=11)))
