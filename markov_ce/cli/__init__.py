"""The markov-ce command."""
