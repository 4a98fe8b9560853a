"""Opening and closing a step."""

from typing import Any

import numpy as np
import warp as wp

from ..model.arrays import Floats
from .state import MODULE_OPTIONS, TWO, ZERO, Nodes, real, vec3

wp.set_module_options(MODULE_OPTIONS)


@wp.kernel
def guess(nodes: Nodes):
    """Free nodes start where they are. Extrapolating their motion would stretch whatever turns, and cost iterations."""
    i = wp.tid()
    nodes.safe[i] = nodes.start[i]
    if nodes.held[i] != 0:
        nodes.x[i] = wp.lerp(nodes.source[i], nodes.target[i], nodes.step[0].progress)
    else:
        nodes.x[i] = nodes.start[i]


def guess_untangled(nodes: Any, own: slice, rest: Floats) -> None:
    """Start a volume that is inside out from its rest shape, laid over where it is.

    From where it is, each tetrahedron would turn right way out in a direction of its own, which can leave a knot.
    """
    x, free = np.array(nodes.x.numpy()), nodes.held.numpy()[own] == 0
    weights = nodes.mass.numpy()[own] * np.where(free, 1.0, 1e6)
    here, there = (np.average(points, axis=0, weights=weights) for points in (x[own], rest))
    u, _, v = np.linalg.svd((x[own] - here).T * weights @ (rest - there))
    u[:, 2] *= np.linalg.det(u @ v)
    x[own][free] = (here + (rest - there) @ (u @ v).T)[free]
    nodes.x.assign(x)


@wp.func
def _beyond(change: vec3, direction: vec3, limit: real):
    return direction * wp.max(wp.dot(change, direction) - limit, ZERO)


@wp.kernel
def accept(nodes: Nodes):
    i = wp.tid()
    step = nodes.step[0]
    move = nodes.safe[i] - nodes.start[i]
    velocity = move / step.duration
    kick = velocity - nodes.velocity[i]
    if nodes.held[i] == 0 and step.memory > ZERO:
        # BDF2 extrapolates a sudden stop into a bounce at half the speed. So along the push of a contact, a change of
        # speed that is well beyond gravity's is taken to first order.
        smooth = TWO * wp.length(step.gravity) * step.duration
        second_order = (nodes.safe[i] - nodes.origin[i]) / step.lever - velocity
        velocity += second_order - _beyond(second_order, nodes.pushed[i], smooth / TWO)
        kick = velocity - nodes.velocity[i]
        kick -= _beyond(kick, nodes.pushed[i], smooth)
    nodes.last_move[i] = move
    nodes.last_kick[i] = kick
    nodes.velocity[i] = velocity
    nodes.start[i] = nodes.safe[i]
