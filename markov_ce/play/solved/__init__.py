"""A policy's players as agents, who use only what an env gives them and what they remember.

- `making` picks the parts for a game and an env. `base` has what all these agents share.
- A `state_agent` plays a policy that goes by the step and the state. It learns those from a
  locator: `reading` them off our own env, or `tracking` them through one of the `sources`.
- A `view_agent` plays a partially observable game's policy. `recognising` numbers its views.
"""
