"""The two forms of the global correction: direct and iterative."""
