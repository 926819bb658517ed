"""A lower bound on the gaps of any agents in any env, from `reset` and `step` alone.

For each player a *responder* learns a *response* to the others. What that gains on fresh episodes
is an estimate of what some deviation gains, and the best deviation gains at least as much.

- `audit` has the steps in order, and `result` the report.
- `responders` chooses who learns, within the budget of a `practice`.
- `table` is the default responder. `exploring` records `moves` over the player's `views`, and
  `planning` turns those into a `response`.
- `ppo` is the responder for all else, through `network_spaces` and `vec_seats`.
- `measuring` plays the fresh episodes, and `bounds` bounds the gains. `known_rewards` gives the
  returns' range where it can, and `cuts` allows for episodes that are cut short.
"""
