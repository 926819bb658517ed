"""Methods that learn from sampled episodes alone."""
