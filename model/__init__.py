"""What things are: assets, materials, colliders, scenes, and what an engine does with them."""
