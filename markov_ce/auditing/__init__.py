"""A lower bound on the gaps of any agents in any env, from `reset` and `step` alone.

For each player a *responder* learns a *response* to the others. What that gains on fresh episodes
is an estimate of what some deviation gains, and the best deviation gains at least as much.
"""
