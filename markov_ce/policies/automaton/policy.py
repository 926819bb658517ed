"""A mediator with a finite memory."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from markov_ce._support.arrays import FrozenArrays, owners_of
from markov_ce._support.trees import Tree
from markov_ce.envs.parallel import game_of
from markov_ce.envs.protocol import MarkovGame
from markov_ce.envs.spec import GameSpec
from markov_ce.envs.tabular.conversion import tables_of
from markov_ce.envs.tabular.joint import playable
from markov_ce.policies import tables
from markov_ce.policies.automaton import actor
from markov_ce.policies.automaton.exploration import tabulate_rules
from markov_ce.policies.automaton.graph import AutomatonGraph
from markov_ce.policies.automaton.renumbering import renumbered
from markov_ce.policies.automaton.rules import Joint, TabulatedRules, WrittenRules, lottery
from markov_ce.policies.automaton.stored import automaton_from, automaton_tree
from markov_ce.policies.automaton.tables import Automaton
from markov_ce.policies.automaton.text import automaton_text
from markov_ce.policies.automaton.watching import watching_cell
from markov_ce.policies.matching import matching_of
from markov_ce.policies.protocol import Actor, ManyEpisodes

_COPY = "AutomatonPolicy(game, policy.start, policy.recommend, policy.update)"


class AutomatonPolicy(FrozenArrays):
    """A mediator who remembers a *node*, and moves to another by what it told and what was played.

    All players know the node. States and actions are the game's labels, nodes are any hashable
    objects, and `h` is always 0 in an infinite-horizon game. Each of `start`, `recommend` and
    `update` may give a dict of its answers to probabilities instead of one answer.

    The rules are called at once for all that play can reach, deviations included, so they must not
    draw random numbers themselves. More than 10,000 nodes are refused.

    Parameters
    ----------
    game
        A game with tables, or its env with no wrappers.
    start
        The first node.
    recommend
        `recommend(h, state, node)` gives a joint action, as a tuple with one action a player.
    update
        `update(h, state, node, told, played)` gives the next node, from two joint actions. In a
        game with hidden actions it must ignore `played`.

    Raises
    ------
    ValueError
        If the game has no tables, a rule gives an illegal action or no distribution, or there are
        too many nodes.
    """

    def __init__(
        self,
        game: Any,
        start: Any,
        recommend: Callable[[int, Any, Any], Any] | Mapping[Joint, float],
        update: Callable[[int, Any, Any, Any, Any], Any] | Mapping[Hashable, float],
    ) -> None:
        game = game_of(game)
        if not all(callable(rule) or isinstance(rule, Mapping) for rule in (recommend, update)):
            raise ValueError(
                "recommend and update must be functions: recommend(h, state, node) and "
                "update(h, state, node, told, played)."
            )
        rules, first = WrittenRules(recommend, update), lottery(start, lambda: "start")
        self._automaton = tabulate_rules(game.spec, tables_of(game, "An automaton"), first, rules)
        self._game, self._written = game, rules

    @classmethod
    def solved(cls, automaton: Automaton, game: MarkovGame) -> Self:
        """Take over a solver's arrays.

        :meta private:
        """
        policy: Self = cls.__new__(cls)
        vars(policy).update(_automaton=automaton, _game=game, _written=None)
        return policy

    @property
    def start(self) -> dict[Hashable, float]:
        """The probability of each first node."""
        return self._automaton.first_nodes()

    def recommend(self, h: int, state: Hashable, node: Hashable) -> dict[Joint, float]:
        """What the mediator tells the players.

        Parameters
        ----------
        h, state, node
            The step, and the labels of the state and the node.

        Returns
        -------
        dict
            Joint actions, as tuples of labels, to their probabilities.
        """
        return self._rules().recommend(h, state, node)

    def update(
        self, h: int, state: Hashable, node: Hashable, told: Joint, played: Joint
    ) -> dict[Hashable, float]:
        """What the mediator remembers next.

        Parameters
        ----------
        h, state, node
            As in `recommend`.
        told, played
            Two joint actions, as tuples of labels.

        Returns
        -------
        dict
            Nodes to their probabilities.
        """
        return self._rules().update(h, state, node, told, played)

    def actor(self, player: int, seed: int) -> Actor:
        """One player's part. Unless it is given `observe(joint_action)`, it assumes obedience.

        `player`, `seed` and the result are as in `Policy.actor`.
        """
        tables.check_index("player", player, self._game.spec.num_players)
        return actor.AutomatonActor(self._automaton, self._game.spec, player, seed)

    def check(self, spec: GameSpec) -> None:
        """Raise `ValueError` unless this policy can play the game with this `spec`."""
        made_for, automaton = self._game.spec, self._automaton
        if not automaton.stationary:
            spec.require_finite("An automaton that was made for a finite game")
        tables.check_numbering(made_for, spec)
        shapes = [(automaton.shape[0], *legal.shape) for legal in made_for.legal]
        tables.check_shapes(shapes, spec, stationary=automaton.stationary)
        tables.check_fingerprint(made_for.fingerprint, spec, _COPY)
        states = owners_of(automaton.cells_at(0).starts)
        lacking = np.bincount(states, automaton.first_chances(0), spec.num_states) == 0
        for s in np.flatnonzero(lacking * spec.initial * ~spec.terminal).tolist():
            raise ValueError(
                f"This automaton cannot start in state {spec.labels.states[s]!r}. "
                "Make one for this game."
            )
        if spec.hides_actions and (cell := self._watching_cell) is not None:
            node = automaton.names[automaton.cells.nodes[cell]]
            state = spec.labels.states[owners_of(automaton.cells.starts)[cell] % spec.num_states]
            raise ValueError(
                f"This automaton looks at what was played, at node {node!r} in state {state!r}, "
                'but this game has monitoring="states", so nobody sees that. Let update ignore '
                'played, or use game.replace(monitoring="actions").'
            )

    @property
    def watches_actions(self) -> bool:
        """:meta private:"""
        return self._watching_cell is not None

    @cached_property
    def _watching_cell(self) -> int | None:
        spec = self._game.spec
        return watching_cell(self._automaton, playable(spec.legal, spec.terminal))

    def made_for(self, game: MarkovGame) -> Self:
        """An automaton is made with its game, so it has nothing to learn.

        :meta private:
        """
        return self

    def numbered_as(self, game: MarkovGame) -> Self:
        """:meta private:"""
        if not (matching := matching_of(self._game.spec, game.spec)):
            return self
        matching.require_same_tables(self._game, game, f"To play it here anyway, use {_COPY}.")
        return self.solved(renumbered(self._automaton, matching), game)

    def graph(self, game: MarkovGame) -> AutomatonGraph:
        """:meta private:"""
        return AutomatonGraph(game.spec, tables_of(game, "An automaton"), self._automaton)

    def play_many(self, episodes: int, rng: np.random.Generator) -> ManyEpisodes:
        """:meta private:"""
        return actor.play_many(self._automaton, self._game.spec.action_counts, episodes, rng)

    def to_tree(self) -> Tree:
        """:meta private:"""
        return automaton_tree(self._automaton)

    @classmethod
    def from_tree(cls, tree: Tree, game: MarkovGame) -> Self:
        """:meta private:"""
        (policy := cls.solved(automaton_from(tree, game), game)).check(game.spec)
        return policy

    def _rules(self) -> WrittenRules | TabulatedRules:
        return self._written or TabulatedRules(self._game.spec, self._automaton)

    def __getstate__(self) -> dict[str, Any]:
        """A user's functions may not pickle, and the arrays hold all that play needs."""
        return {**vars(self), "_written": None}

    def __repr__(self) -> str:
        is_blind = self._game.spec.hides_actions and self._watching_cell is None
        return automaton_text(self.graph(self._game), self._automaton, is_blind=is_blind)
