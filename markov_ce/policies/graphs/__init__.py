"""Policies in the one form that evaluation reads, which `protocol` describes."""
