"""Kernels that open and close a step."""

import warp as wp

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
