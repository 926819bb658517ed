"""Two-player matrix games, played once or repeated.

With `memory`, the state is the last joint action. Welfare is the sum of the players' payoffs.
"""

from collections.abc import Sequence
from typing import Any

from markov_ce.envs.catalogue.options import describe_shared_options
from markov_ce.envs.tabular.game import TabularGame


@describe_shared_options
def prisoners_dilemma(
    *, horizon: float = 10, discount: float = 1.0, memory: bool = True
) -> TabularGame:
    """The repeated prisoner's dilemma.

    Each player gains 1 by defecting, and costs the other 2.

    Known values: with a finite horizon every equilibrium defects throughout, for −2 a step. With no
    horizon and a discount of 0.9, the threat to defect for ever sustains cooperation, for −10 each.
    """
    payoffs = [[(-1, -1), (-3, 0)], [(0, -3), (-2, -2)]]
    return _repeated(payoffs, [["cooperate", "defect"]] * 2, horizon, discount, memory)


@describe_shared_options
def chicken(*, horizon: float = 1, discount: float = 1.0, memory: bool = False) -> TabularGame:
    """Two drivers swerve or dare, and both lose most if both dare.

    Known values, for one step: the welfare of its correlated equilibria runs from 7.2 to 10.5. In
    the best, both swerve half the time, and each dares alone a quarter of the time.
    """
    payoffs = [[(6, 6), (2, 7)], [(7, 2), (0, 0)]]
    return _repeated(payoffs, [["swerve", "dare"]] * 2, horizon, discount, memory)


@describe_shared_options
def aumann(*, horizon: float = 1, discount: float = 1.0, memory: bool = False) -> TabularGame:
    """Correlation beats every Nash equilibrium (Aumann 1974).

    Known values, for one step: the welfare of its correlated equilibria runs from 4 to 20/3, and no
    Nash equilibrium has more than 6.
    """
    payoffs = [[(5, 1), (0, 0)], [(4, 4), (1, 5)]]
    return _repeated(payoffs, [["top", "bottom"], ["left", "right"]], horizon, discount, memory)


@describe_shared_options
def shapley(*, horizon: float = 1, discount: float = 1.0, memory: bool = False) -> TabularGame:
    """The game on which fictitious play cycles (Shapley 1964).

    It is rock, scissors, paper, in which a win pays 1 and a loss costs nothing.

    Known values, for one step: the welfare of its correlated equilibria runs from 2/3 to 1.
    """
    payoffs = [[(0, 0), (1, 0), (0, 1)], [(0, 1), (0, 0), (1, 0)], [(1, 0), (0, 1), (0, 0)]]
    return _repeated(payoffs, [["rock", "scissors", "paper"]] * 2, horizon, discount, memory)


@describe_shared_options
def moulin_vial(*, horizon: float = 1, discount: float = 1.0, memory: bool = False) -> TabularGame:
    """A coarse equilibrium beats the only correlated one (Moulin and Vial 1978).

    Known values, for one step: the only correlated equilibrium is the top left, which pays 3 each.
    Playing the diagonal evenly pays 10/3, and is a coarse equilibrium only.
    """
    payoffs = [[(3, 3), (1, 1), (4, 1)], [(1, 4), (5, 2), (0, 0)], [(1, 1), (0, 0), (2, 5)]]
    actions = [["top", "middle", "bottom"], ["left", "centre", "right"]]
    return _repeated(payoffs, actions, horizon, discount, memory)


@describe_shared_options
def unequal_pennies(
    *, horizon: float = 1, discount: float = 1.0, memory: bool = False
) -> TabularGame:
    """Matching pennies with unequal stakes.

    The row player wins if the coins match, and the column player if they differ.

    Known values, for one step: in its only equilibrium the row player shows heads half the time,
    and the column player a third of the time. They get 2/3 and 1/2.
    """
    payoffs = [[(2, 0), (0, 1)], [(0, 1), (1, 0)]]
    return _repeated(payoffs, [["heads", "tails"]] * 2, horizon, discount, memory)


def _repeated(
    payoffs: Sequence[Sequence[tuple[int, int]]],
    actions: list[list[str]],
    horizon: float,
    discount: float,
    memory: bool,
) -> TabularGame:
    if memory not in (True, False):
        raise ValueError(f"memory must be True or False, not {memory!r}.")

    def step(state: Any, joint: tuple[str, str]) -> list[tuple[float, Any, tuple[int, int]]]:
        paid = payoffs[actions[0].index(joint[0])][actions[1].index(joint[1])]
        return [(1.0, joint if memory else state, paid)]

    return TabularGame.from_rule(
        "start" if memory else 0,
        lambda state: actions,
        step,
        horizon=horizon,
        discount=discount,
        player_names=["row", "column"],
    )
