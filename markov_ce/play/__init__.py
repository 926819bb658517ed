"""Agents at play in any env. An *agent* is a function `agent(observation, info)` giving an action.

- `agents` says what else an agent may have, and how the library's own agents work. `mix` is one.
- A `match` is one env with an agent in each seat. An `arena` plays many episodes, in several
  matches side by side. It gets its agents from `copying`, and asks them through `batching`.
- `setup` makes an arena from whatever a user gives, and `length` discounts and cuts its episodes.
  `returns` collects what they pay.
- `solved` makes agents of a policy.
- `seat` and `agent_seat` make one seat a Gymnasium env, which `action_masks` keeps legal.
"""
