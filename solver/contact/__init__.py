"""Finding contacts, their energy, and motion that cannot tunnel."""
