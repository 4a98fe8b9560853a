"""Rigs, measures, checks and fitting."""
