"""Air pressure on each face, from the speed of the air along its normal."""

from typing import Any

import warp as wp

from ...model.arrays import Ints
from ...model.scene import DRAG_COEFFICIENT
from ..linear.blocks import Blocks
from ..state import MODULE_OPTIONS, TWO, ZERO, Nodes, mat33, real, upload, vec3
from ..sweeps import Colouring
from .base import ElementTerm

wp.set_module_options(MODULE_OPTIONS)


@wp.struct
class Faces:
    corners: wp.array[wp.vec3i]
    pressure: real  # at 1 m/s
    normal: wp.array[vec3]  # fixed within a step, which gives the drag a potential
    drag: wp.array[real]  # force on one corner at 1 m/s


@wp.func
def _air_speed(nodes: Nodes, data: Faces, t: int, node: int):
    step = nodes.step[0]
    return wp.dot((nodes.x[node] - nodes.origin[node]) / step.lever - step.wind, data.normal[t])


@wp.func
def _add(nodes: Nodes, data: Faces, t: int, node: int, blocks: wp.array[mat33]):
    speed = _air_speed(nodes, data, t, node)
    viscosity = data.drag[t] * wp.abs(speed)
    normal = data.normal[t]
    wp.atomic_add(nodes.gradient, node, viscosity * speed * normal)
    wp.atomic_add(blocks, node, wp.outer(TWO * viscosity / nodes.step[0].lever * normal, normal))


@wp.kernel
def _begin(nodes: Nodes, data: Faces):
    t = wp.tid()
    c = data.corners[t]
    first = nodes.start[c[1]] - nodes.start[c[0]]
    second = nodes.start[c[2]] - nodes.start[c[0]]
    data.drag[t] = data.pressure * wp.length(wp.cross(first, second)) / real(6.0)
    if nodes.step[0].memory > ZERO:
        # A second-order step needs the normal at its end.
        first += nodes.step[0].duration * (nodes.velocity[c[1]] - nodes.velocity[c[0]])
        second += nodes.step[0].duration * (nodes.velocity[c[2]] - nodes.velocity[c[0]])
    data.normal[t] = wp.normalize(wp.cross(first, second))


@wp.kernel
def _energy(nodes: Nodes, data: Faces):
    t = wp.tid()
    cubes = ZERO
    for k in range(3):
        speed = wp.abs(_air_speed(nodes, data, t, data.corners[t][k]))
        cubes += speed * speed * speed
    wp.atomic_add(nodes.energy, 0, data.drag[t] * nodes.step[0].lever * cubes / real(3.0))


@wp.kernel
def _linearise(nodes: Nodes, data: Faces, slots: wp.array3d[int], blocks: wp.array[mat33]):
    t = wp.tid()
    for k in range(3):
        _add(nodes, data, t, data.corners[t][k], blocks)


@wp.kernel
def _local(nodes: Nodes, data: Faces, corners: wp.array[int]):
    t = corners[wp.tid()] // 3
    _add(nodes, data, t, data.corners[t][corners[wp.tid()] % 3], nodes.local)


class Drag(ElementTerm):
    kernels = (_begin, _energy, _linearise, _local)

    def __init__(self, nodes: Any, air_density: float, corners: Ints, blocks: Blocks, colours: Colouring) -> None:
        device = nodes.x.device
        data = Faces()
        data.corners = upload(corners, wp.vec3i, device)
        data.pressure = 0.5 * air_density * DRAG_COEFFICIENT
        data.normal = wp.zeros(len(corners), dtype=vec3, device=device)
        data.drag = wp.zeros(len(corners), dtype=real, device=device)
        super().__init__(nodes, data, corners, blocks, colours)
