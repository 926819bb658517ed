"""Backward induction: one backward pass, and the solvers that it can use for each stage."""
