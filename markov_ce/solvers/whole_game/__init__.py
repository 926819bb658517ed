"""The equilibria of the whole game, in which promises and threats sustain play.

The method is that of Abreu, Pearce and Stacchetti (1990), for correlated play. A set of payoffs is
seen from unit *directions* `d_k`. The *inner* set has a point for each, which the node `k` of an
automaton attains. The *outer* set has a bound for each, which no equilibrium exceeds. Directions
are added where the two differ. docs/equilibria.md states the programs.
"""
