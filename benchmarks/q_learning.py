"""The compiled Q-learners against plain Python loops over our env. Run it on an idle machine."""

import time

import highspy
import numpy as np

import markov_ce as mc


def plain_independent(env, steps):
    game, rng, actions = env.game, np.random.default_rng(0), env.game.action_counts[0]
    q = np.zeros((2, game.horizon + 1, game.num_states, actions))
    for _ in range(steps):
        if not env.agents:
            seen, _ = env.reset()
        now = tuple(seen["player_0"])
        joint = [
            rng.integers(actions) if rng.random() < 0.2 else table[now].argmax() for table in q
        ]
        seen, rewards, *_ = env.step(dict(zip(env.agents, joint, strict=True)))
        for table, a, paid, discount in zip(
            q, joint, rewards.values(), game.spec.discounts, strict=True
        ):
            target = paid + discount * table[tuple(seen["player_0"])].max()
            table[now][a] += 0.1 * (target - table[now][a])


def best_by_highs(highs, q):
    """The values of the correlated equilibrium of `q[2, A, A]` with the most welfare."""
    count, same = q.shape[1], np.eye(q.shape[1])
    first = np.einsum("at,abj->abtj", same, q[0][None] - q[0][:, None])
    second = np.einsum("at,abj->abjt", same, q[1].T[None] - q[1].T[:, None])
    rows = np.vstack([first.reshape(count**2, -1), second.reshape(count**2, -1), np.ones(count**2)])
    is_total, size = np.arange(len(rows)) == len(rows) - 1, count**2
    where, columns = rows.nonzero()
    highs.clearModel()
    highs.addVars(size, np.zeros(size), np.full(size, np.inf))
    highs.changeColsCost(size, np.arange(size, dtype=np.int32), -q.sum(axis=0).ravel())
    sides = np.where(is_total, 1.0, -np.inf), 1.0 * is_total
    starts = where.searchsorted(range(len(rows)))
    highs.addRows(len(rows), *sides, len(columns), starts, columns, rows[where, columns])
    highs.run()
    return q.reshape(2, -1) @ highs.getSolution().col_value


def plain_correlated(env, steps):
    game, rng, highs = env.game, np.random.default_rng(0), highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")
    q = np.zeros((game.horizon + 1, game.num_states, 2, *game.action_counts))
    for _ in range(steps):
        if not env.agents:
            seen, _ = env.reset()
        stage, (a, b) = q[tuple(seen["player_0"])], rng.integers(game.action_counts)
        seen, rewards, *_ = env.step({"player_0": a, "player_1": b})
        later = game.spec.discounts * best_by_highs(highs, q[tuple(seen["player_0"])])
        stage[:, a, b] += 0.1 * (list(rewards.values()) + later - stage[:, a, b])


def main():
    for name, options in [("small_soccer", {}), ("garnet", {"states": 10})]:
        game = mc.make_game(name, **options)
        for method, plain, episodes, steps in [
            (mc.independent_q, plain_independent, 10**6, 50_000),
            (mc.correlated_q, plain_correlated, 10**5, 10_000),
        ]:
            method(game, episodes=2)
            ours = theirs = 0.0
            for _ in range(3):
                began = time.perf_counter()
                played = method(game, episodes=episodes).env_steps[-1]
                middle = time.perf_counter()
                plain(mc.parallel_env(game, observation="index"), steps)
                ours = max(ours, played / (middle - began))
                theirs = max(theirs, steps / (time.perf_counter() - middle))
            title = f"{method.__name__} on {name}"
            print(f"{title}: {ours:,.0f} steps a second, {ours / theirs:.0f} times as many")


if __name__ == "__main__":
    main()
