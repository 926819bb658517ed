"""Policy-space response oracles (Lanctot et al. 2017) on Kuhn poker.

Each round solves the game among the agents so far, and adds each player's response to that.
"""

import markov_ce as mc


def psro(env, seed=0):
    """Each player's mix, once the responses hardly gain. That is an estimate from below."""
    names = env.possible_agents
    populations = {name: [lambda observation, info: 0] for name in names}  # They always pass.
    for round_ in range(15):
        effort = 1 if round_ < 7 else 10  # Large gains are found with little play.
        table = mc.crossplay(env, populations, episodes=300 * effort, seed=seed)
        strategies = dict(zip(names, mc.solve_nash(table.game).policy.tables, strict=True))
        mixes = {name: mc.mix(populations[name], weights=strategies[name][0, 0]) for name in names}
        report = mc.audit(env, mixes, steps=10_000 * effort, seed=seed + round_)
        print(f"Round {round_}: the responses gain about {report.gains.sum():.3f} in all")
        if effort > 1 and report.gains.sum() < 0.025:
            break
        for name in names:
            populations[name].append(report.responses[name])
    return mixes


if __name__ == "__main__":
    env = mc.parallel_env(mc.make_game("kuhn_poker"), observation="index")
    print(mc.rollout(env, psro(env)))
