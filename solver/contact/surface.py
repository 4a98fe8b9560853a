"""The triangles that can touch, with what contact needs to know of their nodes."""

from typing import Any

import numpy as np
import scipy.sparse
import warp as wp
from scipy.sparse.csgraph import connected_components

from ...model import geometry
from ..layout import Layout
from ..state import real, upload, vec3

OWNS_VERTEX = wp.constant(1)
OWNS_EDGE = wp.constant(8)
HAS_FACE = wp.constant(64)

_LOOKOUT = 0.1
"""In edge lengths: pairs this far beyond touching are already known to the line search."""


@wp.struct
class Surface:
    corners: wp.array[wp.vec3i]
    flaps: wp.array[wp.vec3i]  # the vertex across the edge that faces each corner, or -1
    features: wp.array[int]  # each vertex and edge is owned by one triangle, so that no pair is found twice
    ring_start: wp.array[int]
    ring: wp.array[int]  # the neighbours of each node
    body: wp.array[int]
    part: wp.array[int]  # nodes that edges join
    rest: wp.array[vec3]
    core: wp.array[real]
    skin: wp.array[real]  # the depth of the layer that gives
    cushion: wp.array[real]  # added to the skin while the node slides
    most_cushion: wp.array[real]
    lookout: wp.array[real]
    friction: wp.array[real]
    bearing: wp.array[real]  # the force that would close the whole thickness
    least_bearing: wp.array[real]
    tangled: wp.array[int]
    self_collision: int


def _first_uses(keys: Any) -> Any:
    first = np.zeros(keys.size, bool)
    first[np.unique(keys.ravel(), return_index=True)[1]] = True
    return first.reshape(keys.shape)


def surface_of(layout: Layout, device: Any) -> Any:
    scene, triangles, count = layout.scene, layout.triangles, len(layout.points)
    edges, facing = geometry.edge_table(triangles)
    across = geometry.facing_corners(triangles)
    real_edges = edges[facing, 0] != edges[facing, 1]
    bits = 1 << np.arange(3)
    features = _first_uses(triangles) @ (OWNS_VERTEX * bits) + (_first_uses(facing) & real_edges) @ (OWNS_EDGE * bits)
    both = np.concatenate([edges, edges[:, ::-1]])
    rings = scipy.sparse.csr_matrix((np.ones(len(both)), (both[:, 0], both[:, 1])), shape=(count, count))
    rest, bodies = layout.points.copy(), layout.bodies
    for start, body in zip(layout.starts, bodies, strict=False):
        rest[start : start + len(body.rest)] = body.rest
    links = np.concatenate([edges, *(body.links + start for start, body in zip(layout.starts, bodies, strict=False))])
    joined = scipy.sparse.csr_matrix((np.ones(len(links)), tuple(links.T)), shape=(count, count))
    friction = [asset.material.friction for asset in scene.assets] + [c.friction for c in scene.colliders]
    lookout = layout.per_node([_LOOKOUT * asset.edge_length / 2 for asset in scene.assets])
    # No move of a node that cannot touch outdates the search for pairs.
    lookout[np.bincount(triangles.ravel(), minlength=count) == 0] = 1e30

    surface = Surface()
    surface.corners = upload(triangles, wp.vec3i, device)
    surface.flaps = upload(np.where(across >= 0, triangles.ravel()[across], -1), wp.vec3i, device)
    surface.features = upload(features + HAS_FACE * layout.has_face, int, device)
    surface.ring_start = upload(rings.indptr, int, device)
    surface.ring = upload(rings.indices, int, device)
    surface.body = upload(layout.body, int, device)
    surface.part = upload(connected_components(joined, directed=False)[1], int, device)
    surface.rest = upload(rest, vec3, device)
    surface.core = upload(layout.core, real, device)
    surface.skin = upload(layout.per_node([body.skin for body in bodies]), real, device)
    surface.lookout = upload(lookout, real, device)
    surface.most_cushion = upload(layout.per_node([body.cushion for body in bodies]), real, device)
    surface.cushion = wp.zeros(count, dtype=real, device=device)
    surface.friction = upload(np.array(friction)[layout.body], real, device)
    surface.least_bearing = upload(layout.per_node([body.bearing for body in bodies]), real, device)
    surface.bearing = wp.clone(surface.least_bearing)
    surface.tangled = wp.zeros(count, dtype=int, device=device)
    surface.self_collision = int(scene.self_collision)
    return surface
