"""Env steps and rollouts. Run it on an idle machine, with `uv run --group benchmarks`."""

import time
import timeit

import numpy as np
from pettingzoo.classic.rps import rps
from shimmy import OpenSpielCompatibilityV0

import markov_ce as mc

STEPS, EPISODES = 20_000, 10_000


def best(function):
    return min(timeit.repeat(function, number=1, repeat=3, timer=time.perf_counter))


def parallel_step(env):
    """The seconds of one joint move, resets included."""
    agents = env.possible_agents
    draws = np.random.default_rng(0).integers(env.action_space(agents[0]).n, size=(STEPS, 2))
    moves = [dict(zip(agents, joint, strict=True)) for joint in draws.tolist()]

    def play():
        env.reset(seed=0)
        for actions in moves:
            env.step(actions)
            if not env.agents:
                env.reset()

    return best(play) / STEPS


def aec_step(env):
    """The same for Shimmy, whose env takes one player's action at a time."""
    moves = np.random.default_rng(0).integers(5, size=2 * STEPS).tolist()

    def play():
        env.reset(seed=0)
        for action in moves:
            if any(env.last()[2:4]):
                env.reset()
            env.step(action)

    return best(play) / STEPS


def main():
    wins = np.roll(np.eye(3), 1, axis=0) - np.roll(np.eye(3), 1, axis=1)
    our_rps = mc.TabularGame.from_rule(
        (),
        lambda last: [range(3)] * 2,
        lambda last, joint: [(1, joint, (wins[joint], -wins[joint]))],
        horizon=15,
    )
    our_soccer = mc.from_openspiel("markov_soccer", horizon=100)
    shimmy = OpenSpielCompatibilityV0(game_name="markov_soccer")
    for name, game, theirs in [
        ("rps_v2", our_rps, parallel_step(rps.parallel_env(max_cycles=15))),
        ("Shimmy's markov_soccer", our_soccer, aec_step(shimmy)),
    ]:
        ours = parallel_step(mc.parallel_env(game))
        print(f"a step takes {ours * 1e6:.1f} µs: {theirs / ours:.1f} times as fast as {name}")

    game = mc.make_game("soccer")
    env, learned = mc.parallel_env(game), mc.solve(game).policy
    for policy in [
        learned,
        mc.ProductPolicy(learned.iterates[-1]),
        mc.solve_lp(game).policy,
        mc.v_learning(game, episodes=5000).policy,
    ]:
        slow, fast = (
            best(lambda on=on, policy=policy: mc.rollout(on, policy, episodes=EPISODES))
            for on in (env, game)
        )
        print(
            f"{type(policy).__name__}: tables {fast * 1e3:.0f} ms, {slow / fast:.0f} times as fast"
        )


if __name__ == "__main__":
    main()
