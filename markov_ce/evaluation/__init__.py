"""Measuring a policy, apart from whatever made it."""
