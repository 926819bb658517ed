"""A game on which value iteration never settles."""

import math

from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame

REWARDS = {(0, "keep"): (1, 0), (0, "send"): (0, 3), (1, "keep"): (3, 1), (1, "send"): (0, 0)}


@describe_shared_options
def keep_or_send(*, horizon: float = math.inf, discount: float = 0.75) -> TabularGame:
    """Whoever has the turn keeps it or sends it on (Zinkevich, Greenwald and Littman 2005).

    The state is the player who has the turn, and player 0 has it first. In state 0, keeping pays
    (1, 0) and sending pays (0, 3). In state 1, keeping pays (3, 1) and sending pays (0, 0).

    Known values: sending with probabilities 2/3 and 5/12 is a stationary equilibrium, worth (4,
    16/3) from state 0. No pure one holds in both states, and backward induction cycles.
    """

    def step(turn: int, joint: tuple[str, str]) -> list[tuple[float, int, tuple[int, int]]]:
        return [(1.0, turn if joint[turn] == "keep" else 1 - turn, REWARDS[turn, joint[turn]])]

    return TabularGame.from_rule(
        0,
        lambda turn: [["keep", "send"] if i == turn else ["keep"] for i in range(2)],
        step,
        horizon=horizon,
        discount=discount,
    )
