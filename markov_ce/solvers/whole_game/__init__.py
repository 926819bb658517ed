"""The equilibria of the whole game, in which promises and threats sustain play.

The method is that of Abreu, Pearce and Stacchetti (1990), for correlated play. Each step and state
has its own set of values, which is seen from its own unit *directions*. Each direction `d` has a
*point* that an equilibrium attains, and a *cut* `d · v ≤ u` that none violates. The points' hull is
the *inner* set, and what the cuts leave is the *outer* set. Directions are added where they differ.

`operator` has the step that makes one set from the next. docs/whole-game.md states the programs.
"""
