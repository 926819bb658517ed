"""Backward induction with a linear program for each stage: centralised, and exact."""
