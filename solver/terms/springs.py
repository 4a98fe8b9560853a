"""Attachments: damped springs of no length, each on a weighted sum of up to eight nodes."""

from typing import Any

import warp as wp

from ..linear.blocks import Blocks
from ..state import HALF, MODULE_OPTIONS, Nodes, identity, mat33, real, upload, vec2, vec3
from ..sweeps import Colouring
from ..ties import Ties
from .base import ElementTerm

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 3})


@wp.struct
class Gaps:
    nodes: wp.array2d[int]
    weights: wp.array2d[real]
    spring: wp.array[vec2]  # stiffness and damping
    start: wp.array[vec3]


@wp.func
def _gap(data: Gaps, t: int, x: wp.array[vec3]):
    gap = vec3()
    for k in range(8):
        if data.nodes[t, k] >= 0:
            gap += data.weights[t, k] * x[data.nodes[t, k]]
    return gap


@wp.func
def _derivatives(nodes: Nodes, data: Gaps, t: int):
    gap = _gap(data, t, nodes.x)
    viscous = data.spring[t][1] / nodes.step[0].duration
    return data.spring[t][0] * gap + viscous * (gap - data.start[t]), (data.spring[t][0] + viscous) * identity()


@wp.kernel
def _begin(nodes: Nodes, data: Gaps):
    data.start[wp.tid()] = _gap(data, wp.tid(), nodes.start)


@wp.kernel
def _energy(nodes: Nodes, data: Gaps):
    t = wp.tid()
    gap = _gap(data, t, nodes.x)
    squares = vec2(wp.length_sq(gap), wp.length_sq(gap - data.start[t]) / nodes.step[0].duration)
    wp.atomic_add(nodes.energy, 0, HALF * wp.dot(data.spring[t], squares))


@wp.kernel
def _linearise(nodes: Nodes, data: Gaps, slots: wp.array3d[int], blocks: wp.array[mat33]):
    t = wp.tid()
    force, hessian = _derivatives(nodes, data, t)
    for i in range(8):
        if data.nodes[t, i] >= 0:
            wp.atomic_add(nodes.gradient, data.nodes[t, i], data.weights[t, i] * force)
            for j in range(8):
                if slots[t, i, j] >= 0:
                    wp.atomic_add(blocks, slots[t, i, j], data.weights[t, i] * data.weights[t, j] * hessian)


@wp.kernel
def _local(nodes: Nodes, data: Gaps, corners: wp.array[int]):
    t = corners[wp.tid()] // 8
    k = corners[wp.tid()] % 8
    force, hessian = _derivatives(nodes, data, t)
    wp.atomic_add(nodes.gradient, data.nodes[t, k], data.weights[t, k] * force)
    wp.atomic_add(nodes.local, data.nodes[t, k], data.weights[t, k] * data.weights[t, k] * hessian)


class Springs(ElementTerm):
    kernels = (_begin, _energy, _linearise, _local)

    def __init__(self, nodes: Any, ties: Ties, blocks: Blocks, colours: Colouring) -> None:
        device = nodes.x.device
        data = Gaps()
        data.nodes = upload(ties.nodes, int, device)
        data.weights = upload(ties.weights, real, device)
        data.spring = upload(ties.springs, vec2, device)
        data.start = wp.zeros(len(ties.nodes), dtype=vec3, device=device)
        super().__init__(nodes, data, ties.nodes, blocks, colours)
