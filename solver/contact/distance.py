"""Closest points of a vertex and a face, or of two edges, as weights of their four nodes.

The weighted sum of the positions is the vector from the second feature to the first.
"""

from typing import Any

import warp as wp

from ..state import ONE, TINY, ZERO, real, vec3, vec4

Four: Any = wp.types.matrix((4, 3), real)


@wp.func
def _along(offset: vec3, side: vec3):
    return wp.clamp(wp.dot(offset, side) / (wp.dot(side, side) + TINY), ZERO, ONE)


@wp.func
def _vertex_face(p: Four):
    first = p[2] - p[1]
    second = p[3] - p[1]
    offset = p[0] - p[1]
    normal = wp.cross(first, second)
    squared = wp.dot(normal, normal)
    u = wp.dot(wp.cross(offset, second), normal)
    v = wp.dot(wp.cross(first, offset), normal)
    if u > ZERO and v > ZERO and u + v < squared:
        return vec4(ONE, (u + v) / squared - ONE, -u / squared, -v / squared)
    s = _along(offset, first)
    best = vec4(ONE, s - ONE, -s, ZERO)
    nearest = wp.length_sq(offset - s * first)
    s = _along(offset, second)
    distance = wp.length_sq(offset - s * second)
    if distance < nearest:
        best = vec4(ONE, s - ONE, ZERO, -s)
        nearest = distance
    s = _along(offset - first, second - first)
    if wp.length_sq(offset - first - s * (second - first)) < nearest:
        best = vec4(ONE, ZERO, s - ONE, -s)
    return best


@wp.func
def _edge_edge(p: Four):
    first = p[1] - p[0]
    second = p[3] - p[2]
    offset = p[2] - p[0]
    normal = wp.cross(first, second)
    s = wp.clamp(wp.dot(wp.cross(offset, second), normal) / (wp.dot(normal, normal) + TINY), ZERO, ONE)
    t = _along(s * first - offset, second)
    s = _along(offset + t * second, first)
    return vec4(ONE - s, s, t - ONE, -t)


@wp.func
def closest(p: Four, edges: bool):
    """The weights, and the vector between the closest points."""
    weights = vec4()
    normal = vec3()
    if edges:
        weights = _edge_edge(p)
        first = p[1] - p[0]
        second = p[3] - p[2]
        normal = wp.cross(first, second)
        if wp.length_sq(normal) < real(1e-8) * wp.length_sq(first) * wp.length_sq(second):
            return weights, weights * p
    else:
        weights = _vertex_face(p)
        normal = wp.cross(p[2] - p[1], p[3] - p[1])
    if weights[0] * weights[1] * weights[2] * weights[3] == ZERO:
        return weights, weights * p
    # Beside a large face or a long edge, rounding would tilt a short vector. Its true direction is known.
    return weights, normal * (wp.dot(normal, weights * p) / wp.length_sq(normal))


@wp.func
def gather(x: wp.array[vec3], four: wp.vec4i):
    return wp.matrix_from_rows(x[four[0]], x[four[1]], x[four[2]], x[four[3]])
