"""Write a game as a rule, solve it, and play the policy in an ordinary PettingZoo loop."""

import markov_ce as mc


def actions(stock):
    return [["wait", "fish"], ["wait", "fish"]]


def step(stock, joint_action):
    """Two boats share a lake. It recovers if both wait, and may be ruined if both fish."""
    catches = [stock * (action == "fish") for action in joint_action]
    if "fish" not in joint_action:
        return [(1.0, min(stock + 1, 4), catches)]
    if "wait" in joint_action:
        return [(0.5, stock, catches), (0.5, max(stock - 1, 1), catches)]
    return [(0.7, 1, catches), (0.3, None, [-2, -2])]


game = mc.TabularGame.from_rule(3, actions, step, horizon=6, player_names=["east", "west"])
solution = mc.solve(game, seed=0)
print(solution)

env = mc.parallel_env(game)
print(mc.rollout(env, solution.policy))

agents = solution.agents(env, seed=1)  # They share the seed and nothing else.
observations, infos = env.reset(seed=1)
for agent in agents.values():
    agent.reset()
while env.agents:
    h, state = infos["player_0"]["step"], infos["player_0"]["state"]
    chosen = {name: agent(observations[name], infos[name]) for name, agent in agents.items()}
    observations, rewards, _, _, infos = env.step(chosen)
    names = [game.actions[i][action] for i, action in enumerate(chosen.values())]
    print(f"step {h}, stock {game.states[state]}: {names} pays {list(rewards.values())}")
