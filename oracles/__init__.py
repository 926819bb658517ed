"""Oracles: all that a player learns about the game and the other players."""
