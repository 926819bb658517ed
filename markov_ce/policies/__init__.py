"""Joint policies, and the actors that play them."""
