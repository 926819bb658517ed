"""Game models, the catalogue and the PettingZoo env."""
