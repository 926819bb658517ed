"""Solve a grid game, and draw an episode of its equilibrium. It needs matplotlib."""

import matplotlib.pyplot as plt

import markov_ce as mc

game = mc.make_game("grid_game_1")
env = mc.mediated_env(mc.parallel_env(game, render_mode="rgb_array"), mc.solve_lp(game).policy)

frames = []
_, infos = env.reset(seed=0)
while env.agents:
    told = {agent: info["recommendation"] for agent, info in infos.items()}
    blue, orange = (labels[a] for labels, a in zip(game.actions, told.values(), strict=True))
    frames.append((env.render(), f"Blue is told {blue}, orange {orange}"))
    _, rewards, _, _, infos = env.step(told)

figure, row = plt.subplots(1, len(frames), figsize=(2.1 * len(frames), 2.3), layout="constrained")
for axes, (picture, caption) in zip(row, frames, strict=True):
    axes.imshow(picture)
    axes.set_title(caption, fontsize=10)
    axes.set_axis_off()
figure.savefig("play_grid.png", dpi=100)
