"""Tables of materials and items."""
