"""Independent agents. Each knows its own oracle and nothing else."""
