"""The sets of every step, for given directions. `solver.set_solver` is the way in.

A finite game takes one pass of the operator from its last step back (`finite`), and one with a
`single_step` takes half the programs. An infinite-horizon game has one step, whose sets are the
operator's largest fixed point (`infinite`). Its outer sets come from `shrinking`, and its inner
ones from `settling` or else from `growing`.
"""
