"""What importing an env costs, and how often `gaps_95` covers the true gap."""

import runpy
import time
import warnings
from pathlib import Path

import numpy as np
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.sisl.pursuit import pursuit

import markov_ce as mc

GAMES_FOR_COVERAGE = 100


def timed(env, **options):
    """The game, its env steps, and the seconds spent inside and outside the env."""
    inside, calls = dict.fromkeys(["reset", "step", "observe"], 0.0), {"step": 0}

    class Timed:
        __class__ = type(env)

        def __getattr__(self, name):
            return timer(name) if name in inside else getattr(env, name)

    def timer(name):
        def call(*args, **kwargs):
            began = time.perf_counter()
            result = getattr(env, name)(*args, **kwargs)
            inside[name] += time.perf_counter() - began
            calls["step"] += name == "step"
            return result

        return call

    began = time.perf_counter()
    game = mc.from_pettingzoo(Timed(), **options)
    seconds = sum(inside.values())
    return game, calls["step"], seconds, time.perf_counter() - began - seconds


def chase():
    """Two pursuers and one evader on 3×3, with a key of the three positions."""
    env = pursuit.parallel_env(x_size=3, y_size=3, n_pursuers=2, n_evaders=1, n_catch=2)
    inner = env.unwrapped.env

    def positions(observations, step):
        pieces = [*inner.pursuer_layer.allies, *inner.evader_layer.allies]
        return tuple(tuple(piece.current_position().tolist()) for piece in pieces)

    return env, positions


def indices(observations, step):
    return int(observations["player_0"][1])


def coverage(samples):
    """Each player's true gap and `gaps_95`, for `solve_lp` on estimates of random games."""
    pairs = []
    for seed in range(GAMES_FOR_COVERAGE):
        truth = mc.make_game("garnet", states=5, actions=3, horizon=4, seed=seed)
        env = mc.parallel_env(truth, observation="index")
        game = mc.from_pettingzoo(env, horizon=4, key=indices, samples=samples, seed=seed)
        policy = mc.solve_lp(game).policy
        joint = np.full((4, 5, 3, 3), 1 / 9)
        for s, state in enumerate(game.states):
            if state is not None:
                joint[:, state] = policy.joint[:, s]
        true_gaps = mc.evaluate(truth, mc.JointPolicy(joint)).gaps
        pairs += zip(true_gaps, mc.evaluate(game, policy).gaps_95, strict=True)
    return np.transpose(pairs)


def main():
    warnings.filterwarnings(
        "ignore", "The observation of"
    )  # Pursuers cannot tell each other apart.
    coverage_game = mc.parallel_env(mc.make_game("garnet"), observation="index")
    mc.from_pettingzoo(coverage_game, horizon=2, samples=1)  # Compile everything first.
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "foraging.py"))
    for name, (env, key), horizon, samples in [
        ("Foraging", (example["Foraging"](), example["board"]), 4, 1),
        ("pursuit", chase(), 6, 5),
    ]:
        game, steps, inside, outside = timed(env, horizon=horizon, key=key, samples=samples)
        wanted = samples * np.count_nonzero(game.estimate.counts)
        print(
            f"{name}: {game.num_states - 1} states, {steps / wanted:.2f} steps a sample, "
            f"{inside:.1f} s in the env, and our own work adds {outside / inside:.0%}"
        )
    game, steps, inside, outside = timed(tictactoe.env(), horizon=9)
    print(f"tictactoe: {game.num_states - 1} states, {steps:,} steps, {inside + outside:.1f} s")
    for samples in (3, 10, 25):
        true_gaps, estimates = coverage(samples)
        print(
            f"gaps_95 at {samples} samples: covers {np.mean(estimates >= true_gaps - 1e-12):.1%}, "
            f"at {estimates.mean() / true_gaps.mean():.2f} times the true gaps' mean"
        )


if __name__ == "__main__":
    main()
