"""The energy of a step, one physical term to a module."""
