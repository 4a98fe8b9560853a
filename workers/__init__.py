"""Running work in another process, and what this machine has."""
