"""Newton and MuJoCo behind the `Engine` protocol."""
