"""Games whose oracles cost a polynomial in the players, and never form a joint table."""
