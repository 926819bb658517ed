"""Online learners, each playing every step and state of one seat at once."""
