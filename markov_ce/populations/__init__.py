"""Cross-play: what each combination of the players' populations earns.

A player's *population* has several *members*, each an agent or a policy. A *cell* takes one member
from each. `crossplay` reads the `members`, has the cells worked out by `exact` or played by
`sampling`, and gives a `table`.
"""
