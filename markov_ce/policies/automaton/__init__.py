"""Policies with a finite memory, which can answer a deviation."""
