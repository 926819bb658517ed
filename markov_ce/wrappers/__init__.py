"""Envs that have a policy built in."""
