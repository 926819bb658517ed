"""Methods that find an equilibrium."""
