"""What controllers earn in a partially observable game, with no search for their gaps."""

from collections.abc import Sequence

import numpy as np

from markov_ce._support.arrays import Floats
from markov_ce.envs.parallel import game_of
from markov_ce.envs.partially_observable import PartiallyObservableGame
from markov_ce.envs.tabular.prepared import PreparedGame
from markov_ce.evaluation.beliefs.first_bounds import own_values
from markov_ce.evaluation.beliefs.hidden import hidden_graph
from markov_ce.evaluation.beliefs.pomdp import ROOT, pomdp_of
from markov_ce.policies.controllers import Controller


def controllers_values(game: PartiallyObservableGame, controllers: Sequence[Controller]) -> Floats:
    """Each player's value `[n]`, given each one's controller."""
    spec = game_of(game.reveal()).spec
    prepared = PreparedGame(spec, game.reveal().joint_tables())
    graph = hidden_graph(game, prepared, controllers)
    pomdps = (pomdp_of(graph, spec, views, player) for player, views in enumerate(game.views))
    return prepared.units.game_values(np.array([own_values(each).values[ROOT] for each in pomdps]))
