"""What hidden actions cost: the noisy dilemma's equilibrium values, as its signal gets worse."""

import matplotlib.pyplot as plt

import markov_ce as mc


def picture():
    ax = plt.subplots(figsize=(5.5, 5), layout="constrained")[1]
    cases = {"actions seen": {"monitoring": "actions"}}
    for noise in (0.1, 0.25, 0.4):  # With this chance the signal is the toss of a coin.
        chances = {"p": 1 - noise / 2, "q": 0.5, "r": noise / 2}
        cases[f"actions hidden, {noise:.0%} noise"] = chances
    for k, (label, options) in enumerate(cases.items()):
        found = mc.payoff_set(mc.make_game("noisy_dilemma", **options), recommendations="public")
        ax.fill(*found.average_vertices.T, color=plt.get_cmap("Blues")(0.2 + 0.25 * k), label=label)
    ax.set(xlabel="Player 0's value a step", ylabel="Player 1's value a step", aspect="equal")
    ax.set(xlim=(-0.1, 3.3), ylim=(-0.1, 3.3))
    ax.legend(frameon=False)
    return ax.figure


if __name__ == "__main__":
    picture().savefig("hidden.png", dpi=110)
