"""A Markov game with explicit tables.

`n` players play for `H` steps. At step `h` in state `s` they choose a joint action `a`, player
`i` gets `r_i,h(s, a)`, and the game moves to `s' ~ P_h(· | s, a)`. A terminal state ends it early.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markov_ce._support.arrays import Floats, Ints, freeze
from markov_ce._support.checks import whole_number
from markov_ce._support.trees import Tree, listed
from markov_ce.envs.boards import BoardRule, board_text
from markov_ce.envs.game import Game
from markov_ce.envs.options import read_horizon, read_monitoring
from markov_ce.envs.protocol import Marginals
from markov_ce.envs.spec import GameSpec, Monitoring
from markov_ce.envs.tabular.exploration import MAX_STATES, ActionsRule, Exploration, read_start
from markov_ce.envs.tabular.from_arrays import read_arrays, with_rewards
from markov_ce.envs.tabular.listing import read_listing
from markov_ce.envs.tabular.marginals import TabularMarginals
from markov_ce.envs.tabular.rule_outcomes import StepRule
from markov_ce.envs.tabular.tables import Outcomes, Successors, Tables


class TabularGame(Game):
    """A game with a reward and a transition for each state and joint action.

    Make one with `from_arrays` or `from_rule`. It is immutable.
    """

    def __init__(self, _spec: GameSpec, _tables: Tables, /) -> None:
        if not isinstance(_spec, GameSpec):
            raise ValueError("Make a game with TabularGame.from_arrays or TabularGame.from_rule.")
        self._spec = _spec
        self._tables = _tables
        self._counts = freeze(np.array(_spec.action_counts))

    @classmethod
    def from_arrays(
        cls,
        rewards: ArrayLike,
        transitions: Any,
        *,
        horizon: float | None = None,
        initial: Any = None,
        legal: Sequence[ArrayLike] | None = None,
        terminal: ArrayLike | None = None,
        discount: ArrayLike = 1.0,
        monitoring: Monitoring = "actions",
        player_names: Iterable[str] | None = None,
        state_names: Iterable[Hashable] | None = None,
        action_names: Iterable[Iterable[Hashable]] | None = None,
    ) -> Self:
        """Make a game from copies of arrays.

        Parameters
        ----------
        rewards
            `[S, A_1, ..., A_n, n]`, with an optional leading axis of `H` steps.
        transitions
            `[S, A_1, ..., A_n, S]`, with an optional leading axis of steps. Or a SciPy sparse
            matrix `[S·A_1···A_n, S]` with rows in C order, or a list of `H` of those. A row
            within 1e-6 of summing to 1 is renormalised.
        horizon
            The number of steps, or `math.inf`. It may be left out if a table has a step axis.
        initial
            A state, a distribution `[S]`, or a dict of states to probabilities. A state is its
            name, or its index if no name is a number. The default is the first state.
        legal
            One boolean array `[S, A_i]` a player. Entries for illegal actions are never read.
        terminal
            Boolean `[S]`. These states end the game, and their entries are never read.
        discount
            One number from 0 to 1, or one a player.
        monitoring
            What all players learn after a step: with "actions", what was played and the next state,
            and with "states", only the next state. It matters to policies with a memory.
        player_names, state_names, action_names
            For reports and messages. `action_names` holds one list a player.

        Returns
        -------
        TabularGame
            Tables that are the same at every step are stored once, and sparse ones stay sparse.

        Raises
        ------
        ValueError
            If the shapes disagree, a reward is not within ±1e150, a row of transitions is no
            distribution, or the game cannot fit in memory. The message names the entry.
        """
        spec, tables = read_arrays(
            rewards,
            transitions,
            horizon=horizon,
            initial=initial,
            legal=legal,
            terminal=terminal,
            discount=discount,
            player_names=player_names,
            state_names=state_names,
            action_names=action_names,
        )
        return cls(replace(spec, monitoring=read_monitoring(monitoring)), tables)

    @classmethod
    def from_rule(
        cls,
        start: Any,
        actions: ActionsRule,
        step: StepRule,
        *,
        horizon: float,
        discount: ArrayLike = 1.0,
        monitoring: Monitoring = "actions",
        max_states: int = MAX_STATES,
        player_names: Iterable[str] | None = None,
        board: BoardRule | None = None,
    ) -> Self:
        """Make a game by visiting every state that a rule can reach.

        States and actions are any hashable objects, numbered in the order that they are met.

        Parameters
        ----------
        start
            A state, or a dict of states to probabilities. A probability of 0 only adds the state.
        actions
            `actions(state)` gives a list of legal actions for each player.
        step
            `step(state, joint_action)` gives `(probability, next_state, rewards)` triples. A next
            state of None ends the game, and is the last of `game.states`.
        horizon, discount, monitoring, player_names
            As in `from_arrays`.
        max_states
            The search stops with an error beyond this many states.
        board
            For rendering a game on a grid: `board(state)` gives rows of cells, each a short string.

        Returns
        -------
        TabularGame
            Its `states` and `actions` are the rule's own objects.

        Raises
        ------
        ValueError
            If the rule gives something malformed, or reaches more than `max_states` states.
        """
        read_horizon(horizon)  # Bad options are refused before the search, which may be long.
        monitoring = read_monitoring(monitoring)
        if not (callable(actions) and callable(step)):
            raise ValueError(
                "actions and step must be functions: actions(state), step(state, joint)."
            )
        start = read_start(start)
        found = Exploration(actions, step, whole_number(max_states, "max_states", least=1))
        found.explore(start)
        spec, tables = read_listing(
            found.listing(), start, horizon=horizon, discount=discount, player_names=player_names
        )
        if board is not None:
            boards = tuple(board_text(board, state) for state in spec.labels.states)
            spec = replace(spec, boards=boards)
        return cls(replace(spec, monitoring=monitoring), tables)

    def _with_rewards(self, rewards: Any) -> Self:
        changed = with_rewards(self._spec, self._tables, rewards, keeps_noise=bool(self.estimate))
        return type(self)(*changed).with_provenance(self._provenance)

    def _dense_step(self, h: int, rewards: Floats, transitions: Floats) -> None:
        payoffs, successors = self._tables.at(h)
        rewards[:] = payoffs.T
        successors.matrix(self.num_states).toarray(out=transitions)

    def _sample(
        self, h: int, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats, int]:
        draws = rng.random(len(states))
        return self._tables.sample(h, states, actions, self._counts, self._spec.terminal, draws)

    def _marginals(self, policies: Sequence[Floats]) -> Marginals:
        return TabularMarginals(self._spec, self._tables, policies)

    @property
    def is_stationary(self) -> bool:
        """:meta private:"""
        return self._tables.stationary

    def joint_tables(self) -> Tables:
        """:meta private:"""
        return self._tables

    def to_tree(self) -> Tree:
        """:meta private:"""
        rewards, outcomes = list(self._tables.rewards), self._tables.outcomes
        tree: Tree = {"rewards": rewards, "transitions": list(map(vars, self._tables.transitions))}
        if outcomes is not None:
            tree["outcomes"] = {**vars(outcomes.successors), "rewards": outcomes.rewards}
        return tree

    @classmethod
    def from_tree(cls, tree: Tree, **options: Any) -> Self:
        """:meta private:"""
        shape = (len(options["terminal"]), *(mask.shape[1] for mask in options["legal"]))

        def matrix(rows: Tree) -> Any:
            stored = Successors(rows["starts"], rows["states"], rows["probabilities"])
            found = stored.matrix(shape[0])
            found.check_format(full_check=True)
            return found

        rewards = [step.T.reshape(*shape, -1) for step in listed(tree["rewards"])]
        moves = list(map(matrix, listed(tree["transitions"])))
        arrays = [steps if len(steps) > 1 else steps[0] for steps in (rewards, moves)]
        game = cls.from_arrays(*arrays, **options)
        if "outcomes" not in tree:
            return game
        rows = matrix(tree["outcomes"]).reshape(math.prod(shape), shape[0])
        paid = tree["outcomes"]["rewards"].astype(np.float64).reshape(game.num_players, rows.nnz)
        outcomes = Outcomes(Successors.of(rows.indptr, rows.indices, rows.data), paid)
        return cls(game.spec, replace(game.joint_tables(), outcomes=outcomes))
