"""Self-play on one step at a time, from the last step back."""
