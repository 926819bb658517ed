"""A game's tables over joint actions, for the methods that cannot do without them."""

from typing import Protocol, runtime_checkable

from markov_ce._support.arrays import Bools
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.tabular.tables import Tables


@runtime_checkable
class HasTables(Protocol):
    """A game that can give its rewards and transitions for every joint action."""

    def joint_tables(self) -> Tables: ...


def tables_of(game: MarkovGame, method: str) -> Tables:
    if not isinstance(game, HasTables):
        raise ValueError(
            f"{method} needs tables of joint actions, and this {type(game).__name__} has none. "
            "Use solve, which needs only oracles."
        )
    return game.joint_tables()


def played_rows(tables: Tables) -> Bools:
    starts = tables.transitions[0].starts
    return starts[1:] > starts[:-1]
