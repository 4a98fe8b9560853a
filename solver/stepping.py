"""Kernels that open and close a step."""

import warp as wp

from .state import MODULE_OPTIONS, Nodes, real

wp.set_module_options(MODULE_OPTIONS)


@wp.kernel
def guess(nodes: Nodes, momentum: real):
    i = wp.tid()
    step = nodes.step[0]
    nodes.safe[i] = nodes.start[i]
    if nodes.held[i] != 0:
        nodes.x[i] = wp.lerp(nodes.source[i], nodes.target[i], step.progress)
    else:
        nodes.x[i] = nodes.start[i] + momentum * step.duration * nodes.velocity[i]


@wp.kernel
def accept(nodes: Nodes):
    i = wp.tid()
    step = nodes.step[0]
    move = nodes.safe[i] - nodes.start[i]
    velocity = move / step.duration
    if nodes.held[i] == 0:
        velocity = (nodes.safe[i] - nodes.origin[i]) / step.lever
    nodes.last_move[i] = move
    nodes.last_kick[i] = velocity - nodes.velocity[i]
    nodes.velocity[i] = velocity
    nodes.start[i] = nodes.safe[i]
