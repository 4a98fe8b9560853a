"""The state of many worlds as flat Warp arrays, and the views that select from it."""
