"""The method of the paper: independent agents, each learning the whole game from its oracle."""
