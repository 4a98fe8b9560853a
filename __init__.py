"""Drapelab: tested, draped USD from materials in SI units."""
