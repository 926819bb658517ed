"""Certified correlated equilibria of general-sum Markov games.

>>> import markov_ce as mc
>>> solution = mc.solve(mc.make_game("chicken"))
>>> solution.converged
True
"""

import gymnasium as _gymnasium
import lazy_loader as _lazy_loader

from markov_ce.envs import catalogue as _catalogue  # noqa: F401  (It fills PettingZoo's registry.)

__version__ = "0.1.0"

_gymnasium.register("markov_ce/Seat-v0", "markov_ce.play.seat:seat_env")

# Each public name loads on first use, so that the command's --help waits for no compiler.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
