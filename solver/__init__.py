"""The Warp solver: implicit steps by global Newton corrections, with VBD sweeps where those stall."""
