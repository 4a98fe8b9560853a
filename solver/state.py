"""The unknowns of a world and the numbers of its current step, as every kernel sees them.

All of it is double precision: a fabric's stiffness against stretch is up to 10⁸ times what holds its folds.
"""

from typing import Any

import numpy as np
import warp as wp

real = wp.float64
vec2 = wp.vec2d
vec3 = wp.vec3d
vec4 = wp.vec4d
mat33 = wp.mat33d

ZERO = wp.constant(real(0.0))
HALF = wp.constant(real(0.5))
ONE = wp.constant(real(1.0))
TWO = wp.constant(real(2.0))
TINY = wp.constant(real(1e-100))

MODULE_OPTIONS = {"enable_backward": False}


@wp.struct
class Step:
    """One implicit step. Velocity is (x - origin) / lever, which covers backward Euler and BDF2."""

    duration: real
    lever: real
    leeway: real  # the time that turns the tolerance, a speed, into a length
    memory: real  # the weight of the step before; 0 is backward Euler
    progress: real  # the share of the frame that is done when this step ends
    gravity: vec3
    wind: vec3


@wp.struct
class Nodes:
    """A node is a block of three unknowns: a point, or the turn of a cable's segment. Colliders' are always held."""

    mass: wp.array[real]
    held: wp.array[int]
    is_turn: wp.array[int]
    spin_up: wp.array[real]  # the acceleration of a turn by a torque
    pull: wp.array[real]  # stiffness of a soft pin [N/m]
    source: wp.array[vec3]  # where a pin or a collider's vertex is at the start of the frame
    target: wp.array[vec3]  # and at its end
    start: wp.array[vec3]  # position at the start of the step
    velocity: wp.array[vec3]
    last_move: wp.array[vec3]
    last_kick: wp.array[vec3]  # the change of velocity in the step before
    pushed: wp.array[vec3]  # the direction in which contacts pushed it in this step
    origin: wp.array[vec3]
    coast: wp.array[vec3]  # where inertia and gravity alone would lead
    x: wp.array[vec3]  # the trial, at which energies are evaluated
    base: wp.array[vec3]  # the last trial that was accepted
    safe: wp.array[vec3]  # the latest position known to be reachable without passing through anything
    gradient: wp.array[vec3]
    direction: wp.array[vec3]  # of the global correction
    bend: wp.array[vec3]  # its second-order part
    local: wp.array[mat33]  # a node's own Hessian block, in a sweep
    step: wp.array[Step]
    energy: wp.array[real]  # one number, which the terms add to


@wp.func
def identity():
    return wp.identity(n=3, dtype=real)


def upload(values: Any, dtype: Any, device: Any) -> Any:
    """A Warp array with a copy of a numpy array's values."""
    return wp.array(np.ascontiguousarray(values), dtype=dtype, device=device)


def zeroed(struct: Any, length: int, device: Any, **other_lengths: int) -> Any:
    """An instance of a struct of arrays, filled with zeros."""
    instance = struct()
    for name, field in struct.vars.items():
        setattr(instance, name, wp.zeros(other_lengths.get(name, length), dtype=field.type.dtype, device=device))
    return instance
