"""What `audit`'s table adds to the time that is spent in the env and the agents."""

import random
import time
import warnings

import numpy as np

import markov_ce as mc


class Clock:
    """It adds up the time within the functions that it wraps, but not within each other."""

    seconds, is_running = 0.0, False

    def wrap(self, function):
        def timed(*args, **options):
            if self.is_running:
                return function(*args, **options)
            self.is_running, began = True, time.perf_counter()
            result = function(*args, **options)
            self.is_running, self.seconds = False, self.seconds + time.perf_counter() - began
            return result

        return timed


def uniform(observation, info):
    if isinstance(observation, dict):
        return random.choice(np.flatnonzero(observation["action_mask"]).tolist())
    return random.randrange(3)


def main():
    with warnings.catch_warnings(action="ignore"):
        from pettingzoo.classic import leduc_holdem_v4, rps_v2

    envs = {"rps": rps_v2.parallel_env, "rps in turns": rps_v2.env, "leduc": leduc_holdem_v4.env}
    mc.audit(env := rps_v2.env(), dict.fromkeys(env.possible_agents, uniform), steps=9, episodes=2)
    for name, make in envs.items():
        env, clock = make(), Clock()
        for method in {"reset", "step", "observe"} & set(dir(env)):
            setattr(env, method, clock.wrap(getattr(env, method)))
        if hasattr(env, "__getattr__"):  # Wrappers take long to hand over an attribute.
            forward = {"__getattr__": clock.wrap(type(env).__getattr__)}
            env.__class__ = type("Timed", (type(env),), forward)
        began = time.perf_counter()
        mc.audit(env, dict.fromkeys(env.possible_agents, clock.wrap(uniform)), players=[0])
        share = (time.perf_counter() - began) / clock.seconds - 1
        print(f"{name}: {clock.seconds:.1f} s in the env and the agents, and ours adds {share:.0%}")


if __name__ == "__main__":
    main()
