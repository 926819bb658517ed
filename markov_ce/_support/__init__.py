"""Private plumbing that every layer may import."""
