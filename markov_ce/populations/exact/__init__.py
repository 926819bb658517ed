"""The exact value of a cell whose members are policies.

Each policy plays only its own *seats* of the cell, and draws independently of the other policies.
`cells` picks the method: `markov` or `indices` for tables, and `automata` for memories.
"""
