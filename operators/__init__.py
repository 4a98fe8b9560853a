"""One thin operator for each button."""
