"""The Warp solver: coloured VBD sweeps with a global correction."""
