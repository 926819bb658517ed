"""Markov-perfect equilibria: each player mixes on its own, and nobody gains in any state.

With `Q_i(s, a)` the value to player `i` of the action `a` against the others' strategies `x`,

    Q_i(s, a) ≤ V_i(s),   with equality where x_i(s, a) > 0.

A finite game is solved stage by stage. In an endless one `Q` depends on `V`, so the search tries
several methods, the quickest first. None is trusted: the certificate reads only the policy.
"""
