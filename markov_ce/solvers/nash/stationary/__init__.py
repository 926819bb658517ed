"""The search for a stationary equilibrium of an infinite-horizon game.

`search.py` lets `value_iteration.py` and `interior_path.py` take turns at suggesting supports, and
`newton.py` finishes from those. The last two work on a `Point`, from `point.py`, and take their
steps by `linear_system.py`. `coupling.py` holds how the states depend on each other's values.
`jumps.py` helps value iteration to settle in a large game.
"""
