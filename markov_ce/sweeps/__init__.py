"""Many runs, side by side, as one table.

rows       the table's columns: our own, a grid's and a measure's
cases      the games and the calls that a sweep's arguments stand for
points     one run, on a worker, from its game to the points of its curve
measures   the user's own columns
sweep      what the user calls
"""
