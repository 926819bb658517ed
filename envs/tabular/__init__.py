"""Games whose rewards and transitions are tables over the joint actions."""
