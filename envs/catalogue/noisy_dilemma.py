"""A prisoner's dilemma in which only a noisy sign of effort is seen."""

import math

from markov_ce._support.checks import real_number
from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

REWARDS = {
    ("work", "work"): (2, 2),
    ("work", "shirk"): (-1, 3),
    ("shirk", "work"): (3, -1),
    ("shirk", "shirk"): (0, 0),
}


@describe_shared_options
def noisy_dilemma(
    *,
    p: float = 0.9,
    q: float = 0.5,
    r: float = 0.2,
    horizon: float = math.inf,
    discount: float = 0.9,
) -> TabularGame:
    """Two partners work or shirk unseen, and get a noisy signal (Mailath and Samuelson 2006).

    Working pays (2, 2), shirking alone (3, −1), and both shirking (0, 0). The state is the last
    signal, and is "good" at first. Actions are hidden.

    Known values, with public recommendations: the best that both can get is `2 − (1 − p)/(p − q)`
    a step, if that is at least 1, from a discount of `1/(3p − 2q)` up. With the defaults that is
    1.75, from 0.5882 up. If `p = q = r`, the signal tells nothing and both get 0.

    Parameters
    ----------
    p, q, r
        The chance of a good signal if nobody shirks, if one does, and if both do.
    """
    chances = [real_number(x, name, least=0) for name, x in zip("pqr", (p, q, r), strict=True)]
    if max(chances) > 1:
        raise ValueError(f"p, q and r are chances, so they cannot exceed 1. They are {chances}.")

    def step(_: str, joint: tuple[str, str]) -> list[tuple[float, str, tuple[int, int]]]:
        good = chances[joint.count("shirk")]
        return [(good, "good", REWARDS[joint]), (1 - good, "bad", REWARDS[joint])]

    return TabularGame.from_rule(
        {"good": 1, "bad": 0},
        lambda _: [["work", "shirk"]] * 2,
        step,
        horizon=horizon,
        discount=discount,
        monitoring="states",
    )
