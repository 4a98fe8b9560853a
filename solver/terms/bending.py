"""Bending of cloth, from one curvature tensor for each triangle.

The tensor is Σ θ·e/(A₁+A₂)·n nᵀ over the triangle's edges: dihedral angle, length, the two areas and the in-plane
normal. Unlike a sum of independent hinges it gives the fabric's rigidity on any pattern of triangles.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

from ...model import geometry
from ...model.arrays import Floats, Ints
from ...model.cloth import Cloth
from ..colouring import Colouring
from ..linear.blocks import Blocks
from ..state import (
    HALF,
    MODULE_OPTIONS,
    ONE,
    TINY,
    Nodes,
    add_energy,
    is_off,
    mat33,
    real,
    step_of,
    upload,
    vec3,
)
from .base import ElementTerm
from .membrane import shape_slopes

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 3})

_TURN = wp.constant(real(math.tau))
_vec6i: Any = wp.types.vector(6, wp.int32)
_mat63 = wp.types.matrix((6, 3), real)


@wp.struct
class Patches:
    stencil: wp.array[_vec6i]  # a triangle's corners, then the vertex across the edge facing each, or -1
    stiffness: wp.array[mat33]  # of the three edges' e/A₁ · share · θ
    share: wp.array[vec3]  # A₁/(A₁+A₂)
    damping: wp.array[real]
    rest_angle: wp.array[vec3]
    start_angle: wp.array[vec3]


@wp.func
def _angles(x: wp.array[vec3], s: _vec6i, near: vec3):
    """The dihedral angles, each within half a turn of `near`, so that they stay continuous through a flat fold."""
    normal = wp.cross(x[s[1]] - x[s[0]], x[s[2]] - x[s[0]])
    angles = near
    for k in range(3):
        if s[3 + k] >= 0:
            tail = x[s[(k + 1) % 3]]
            edge = x[s[(k + 2) % 3]] - tail
            flap = x[s[3 + k]] - tail
            angle = wp.atan2(wp.dot(normal, flap) * wp.length(edge), wp.dot(normal, wp.cross(flap, edge)))
            angles[k] = angle + _TURN * wp.floor((near[k] - angle) / _TURN + HALF)
    return angles


@wp.func
def _angle_gradient(x: wp.array[vec3], s: _vec6i, k: int):
    gradient = _mat63()
    if s[3 + k] >= 0:
        tail = x[s[(k + 1) % 3]]
        edge = x[s[(k + 2) % 3]] - tail
        own = x[s[k]] - tail
        flap = x[s[3 + k]] - tail
        squared = wp.dot(edge, edge) + TINY
        length = wp.sqrt(squared)
        at_own = wp.cross(edge, own)
        at_flap = wp.cross(flap, edge)
        at_own *= length / (wp.dot(at_own, at_own) + TINY)
        at_flap *= length / (wp.dot(at_flap, at_flap) + TINY)
        at_head = -(wp.dot(own, edge) * at_own + wp.dot(flap, edge) * at_flap) / squared
        gradient[k] = at_own
        gradient[3 + k] = at_flap
        gradient[(k + 2) % 3] = at_head
        gradient[(k + 1) % 3] = -(at_own + at_flap + at_head)
    return gradient


@wp.func
def _state(nodes: Nodes, data: Patches, t: int):
    """The damped angles from rest, their stiffness, and their slope by the true angles."""
    s = data.stencil[t]
    share = data.share[t]
    for k in range(3):
        # A neighbour that is held is a clamp: it stays flat, so all of the edge's angle bends this triangle.
        if s[3 + k] >= 0 and nodes.held[s[3 + k]] + nodes.held[s[(k + 1) % 3]] + nodes.held[s[(k + 2) % 3]] == 3:
            share[k] = ONE
    rate = data.damping[t] / step_of(nodes, s[0]).duration
    angles = _angles(nodes.x, s, data.start_angle[t])
    bend = angles - data.rest_angle[t] + rate * (angles - data.start_angle[t])
    return bend, wp.cw_mul(data.stiffness[t], wp.outer(share, share)), ONE + rate


@wp.func
def _is_idle(nodes: Nodes, s: _vec6i):
    return is_off(nodes, s[0]) or nodes.held[s[0]] + nodes.held[s[1]] + nodes.held[s[2]] == 3


@wp.kernel
def _begin(nodes: Nodes, data: Patches):
    t = wp.tid()
    if is_off(nodes, data.stencil[t][0]):
        return
    data.start_angle[t] = _angles(nodes.start, data.stencil[t], data.start_angle[t])


@wp.kernel
def _energy(nodes: Nodes, data: Patches):
    t = wp.tid()
    if _is_idle(nodes, data.stencil[t]):
        return
    bend, stiffness, gain = _state(nodes, data, t)
    add_energy(nodes, data.stencil[t][0], HALF * wp.dot(bend, stiffness * bend) / gain)


@wp.kernel
def _linearise(nodes: Nodes, data: Patches, slots: wp.array3d[int], blocks: wp.array[mat33]):
    t = wp.tid()
    s = data.stencil[t]
    if _is_idle(nodes, s):
        return
    bend, stiffness, gain = _state(nodes, data, t)
    add_energy(nodes, s[0], HALF * wp.dot(bend, stiffness * bend) / gain)
    columns = 6 * step_of(nodes, s[0]).fresh
    first = _angle_gradient(nodes.x, s, 0)
    second = _angle_gradient(nodes.x, s, 1)
    third = _angle_gradient(nodes.x, s, 2)
    for i in range(6):
        if s[i] >= 0:
            row = wp.matrix_from_cols(first[i], second[i], third[i]) * stiffness
            wp.atomic_add(nodes.gradient, s[i], row * bend)
            row *= gain
            for j in range(columns):
                if slots[t, i, j] >= 0:
                    wp.atomic_add(blocks, slots[t, i, j], row * wp.matrix_from_rows(first[j], second[j], third[j]))


@wp.kernel
def _local(nodes: Nodes, data: Patches, corners: wp.array[int]):
    t = corners[wp.tid()] // 6
    i = corners[wp.tid()] % 6
    s = data.stencil[t]
    if nodes.held[s[i]] != 0 or _is_idle(nodes, s):
        return
    bend, stiffness, gain = _state(nodes, data, t)
    jacobian = mat33()
    for k in range(3):
        if i < 3 or i == 3 + k:
            jacobian[k] = _angle_gradient(nodes.x, s, k)[i]
    row = wp.transpose(jacobian) * stiffness
    wp.atomic_add(nodes.gradient, s[i], row * bend)
    wp.atomic_add(nodes.local, s[i], gain * row * jacobian)


@wp.kernel
def _measure(data: Patches, points: wp.array[vec3], angles: wp.array[vec3]):
    t = wp.tid()
    angles[t] = _angles(points, data.stencil[t], data.rest_angle[t])


def _stiffness(cloth: Cloth, hinged: Any) -> Floats:
    """Each triangle's energy is ½ a·this·a, with a = share · θ."""
    slopes = shape_slopes(cloth)
    inverse_heights = np.linalg.norm(slopes, axis=2)
    u, v = np.moveaxis(slopes / inverse_heights[:, :, None], 2, 0)
    curvature = np.stack([u * u, v * v, math.sqrt(2) * u * v], axis=2) * 2 * inverse_heights[:, :, None]
    rigidity = np.array([*cloth.material.yarn_bending, cloth.material.mean_bending])
    scale = geometry.triangle_areas(cloth.rest_points, cloth.triangles)
    if cloth.hem is not None:
        scale = scale * (1 + (cloth.material.hem_bending_factor - 1) * cloth.hem[cloth.triangles].mean(axis=1))
    stiffness: Floats = np.einsum("t,tic,c,tjc->tij", scale, curvature, rigidity, curvature)
    for k in range(3):
        # A free edge carries no moment: its angle is whatever makes the energy least.
        free = ~hinged[:, k]
        column = stiffness[free, :, k]
        stiffness[free] -= column[:, :, None] * column[:, None, :] / column[:, k, None, None]
    return stiffness * hinged[:, :, None] * hinged[:, None, :]


def patch_stencil(triangles: Ints) -> Ints:
    across = geometry.facing_corners(triangles)
    return np.hstack([triangles, np.where(across >= 0, triangles.ravel()[across], -1)])


class Bending(ElementTerm):
    kernels = (_begin, _energy, _linearise, _local)

    def __init__(self, nodes: Any, cloths: Sequence[Cloth], stencil: Ints, blocks: Blocks, colours: Colouring) -> None:
        device = nodes.x.device
        counts = [len(cloth.triangles) for cloth in cloths]
        rest = np.zeros((len(nodes.x), 3))
        rest[stencil[:, :3]] = np.concatenate([cloth.rest_points[cloth.triangles] for cloth in cloths])
        hinged = stencil[:, 3:] >= 0
        own = geometry.triangle_areas(rest, stencil[:, :3])[:, None]
        flaps = np.stack([geometry.triangle_areas(rest, stencil[:, [k, (k + 1) % 3, (k + 2) % 3]]) for k in (3, 4, 5)])
        stiffness = [_stiffness(c, h) for c, h in zip(cloths, np.split(hinged, np.cumsum(counts)[:-1]), strict=True)]
        data = Patches()
        data.stencil = upload(stencil, _vec6i, device)
        data.stiffness = upload(np.concatenate(stiffness), mat33, device)
        data.share = upload(own / (own + flaps.T), vec3, device)
        data.damping = upload(np.repeat([cloth.material.damping for cloth in cloths], counts), real, device)
        data.rest_angle = wp.zeros(len(stencil), dtype=vec3, device=device)
        data.start_angle = wp.zeros(len(stencil), dtype=vec3, device=device)
        wp.launch(_measure, len(stencil), [data, upload(rest, vec3, device), data.start_angle], device=device)
        curved = np.repeat([not cloth.flat_rest for cloth in cloths], counts)
        data.rest_angle.assign(data.start_angle.numpy() * curved[:, None])
        super().__init__(nodes, data, stencil, blocks, colours)

    def forget(self, world: int) -> None:
        """Drop the count of turns."""
        self._clear(self._arguments[1].start_angle, world)
