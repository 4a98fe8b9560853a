"""Which vertex-face and edge-edge pairs may meet on the way from `nodes.safe` to `nodes.x`.

Every box is kept for both ends of the way. Motion is linear, so two things that are apart on the same side at both ends
are apart throughout, however far they travel together.
"""

from typing import Any

import numpy as np
import warp as wp

from ...model.arrays import Floats, Ints
from ..state import MODULE_OPTIONS, ONE, Nodes, real, upload, vec3
from .surface import HAS_FACE, OWNS_EDGE, OWNS_VERTEX, Surface

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 8})

_FAR = wp.constant(1e30)
_MOST_PAIRS = 500
"""For each triangle."""
_SLACK = wp.constant(real(2.0))
"""In lookouts: boxes are this much too large, so that the pairs stay valid through small moves."""
_sides = wp.types.vector(8, wp.float32)


class TooManyPairsError(Exception):
    """The trial is so wild that nearly everything may meet everything."""


@wp.struct
class Box:
    """Lower bounds along X, Y, Z and a diagonal, then along their opposites."""

    start: _sides
    end: _sides


@wp.struct
class Tree:
    """A complete binary tree: box 1 is the root, 2k and 2k + 1 are the children of k, and the leaves come last."""

    triangle: wp.array[int]  # of each leaf, or -1
    boxes: wp.array[Box]


@wp.func
def _box(start: _sides, end: _sides):
    box = Box()
    box.start = start
    box.end = end
    return box


@wp.func
def _union(a: Box, b: Box):
    return _box(wp.min(a.start, b.start), wp.min(a.end, b.end))


@wp.func_native("""
#if defined(__CUDA_ARCH__)
    for (int k = 0; k < 8; ++k)
        if (a.start[k ^ 4] + b.start[k] > 0.0f && a.end[k ^ 4] + b.end[k] > 0.0f) return false;
    return true;
#else
    typedef float half_box __attribute__((vector_size(16), aligned(4)));
    const half_box *p = (const half_box*)&a, *q = (const half_box*)&b;
    const auto above = (p[1] + q[0] > 0.0f) & (p[3] + q[2] > 0.0f);
    const auto below = (p[0] + q[1] > 0.0f) & (p[2] + q[3] > 0.0f);
    return !__builtin_reduce_or(above | below);
#endif
""")
def _overlap(a: Box, b: Box) -> bool: ...


@wp.func
def _around(point: vec3, radius: real):
    p = wp.vec3(point)
    diagonal = (p[0] + p[1] + p[2]) * 0.57735
    # The last term covers the rounding to single precision.
    padding = float(radius) + 1e-6 * wp.length(p)
    return _sides(p[0], p[1], p[2], diagonal, -p[0], -p[1], -p[2], -diagonal) - _sides(padding)


@wp.kernel
def _box_nodes(nodes: Nodes, surface: Surface, boxes: wp.array[Box], way: wp.array2d[vec3]):
    i = wp.tid()
    radius = surface.core[i] + surface.skin[i] + (ONE + _SLACK) * surface.lookout[i]
    boxes[i] = _box(_around(nodes.safe[i], radius), _around(nodes.x[i], radius))
    way[i, 0] = nodes.safe[i]
    way[i, 1] = nodes.x[i]


@wp.kernel
def _compare(nodes: Nodes, surface: Surface, way: wp.array2d[vec3], strayed: wp.array[int]):
    """Whether `safe` has left the start of the way that was searched, `safe` its end, and `x` its end."""
    i = wp.tid()
    slack = _SLACK * surface.lookout[i]
    for k in range(2):
        if not wp.length(nodes.safe[i] - way[i, k]) <= slack:
            strayed[k] = 1
    if not wp.length(nodes.x[i] - way[i, 1]) <= slack:
        strayed[2] = 1


@wp.kernel
def _refit(surface: Surface, points: wp.array[Box], tree: Tree, height: int, first: int):
    """Each thread fits `height` levels of the subtree under one box."""
    leaves = tree.triangle.shape[0]
    for level in range(height - 1, -1, -1):
        for k in range((first + wp.tid()) << level, (first + wp.tid() + 1) << level):
            if k < leaves:
                tree.boxes[k] = _union(tree.boxes[2 * k], tree.boxes[2 * k + 1])
            elif tree.triangle[k - leaves] >= 0:
                c = surface.corners[tree.triangle[k - leaves]]
                tree.boxes[k] = _union(points[c[0]], _union(points[c[1]], points[c[2]]))
            else:
                tree.boxes[k] = _box(_sides(_FAR), _sides(_FAR))


@wp.func
def _emit(nodes: Nodes, four: wp.vec4i, pair: wp.vec2i, count: wp.array[int], found: wp.array[wp.vec2i]):
    if nodes.held[four[0]] + nodes.held[four[1]] + nodes.held[four[2]] + nodes.held[four[3]] < 4:
        slot = wp.atomic_add(count, 0, 1)
        if slot < found.shape[0]:
            found[slot] = pair


@wp.func
def _vertices_on_face(
    nodes: Nodes,
    surface: Surface,
    points: wp.array[Box],
    a: int,
    b: int,
    box: Box,
    count: wp.array[int],
    found: wp.array[wp.vec2i],
):
    if surface.features[b] & HAS_FACE:
        face = surface.corners[b]
        for k in range(3):
            if surface.features[a] & (OWNS_VERTEX << k):
                v = surface.corners[a][k]
                if v != face[0] and v != face[1] and v != face[2] and _overlap(points[v], box):
                    _emit(nodes, wp.vec4i(v, face[0], face[1], face[2]), wp.vec2i(3 * a + k, -1 - b), count, found)


@wp.func
def _edges_on_edges(
    nodes: Nodes,
    surface: Surface,
    points: wp.array[Box],
    a: int,
    b: int,
    count: wp.array[int],
    found: wp.array[wp.vec2i],
):
    for i in range(3):
        if surface.features[a] & (OWNS_EDGE << i):
            p = surface.corners[a][(i + 1) % 3]
            q = surface.corners[a][(i + 2) % 3]
            box = _union(points[p], points[q])
            for j in range(3):
                if surface.features[b] & (OWNS_EDGE << j):
                    r = surface.corners[b][(j + 1) % 3]
                    s = surface.corners[b][(j + 2) % 3]
                    if p != r and p != s and q != r and q != s and _overlap(box, _union(points[r], points[s])):
                        _emit(nodes, wp.vec4i(p, q, r, s), wp.vec2i(3 * a + i, 3 * b + j), count, found)


@wp.kernel
def _search(
    nodes: Nodes,
    surface: Surface,
    points: wp.array[Box],
    own: Tree,
    other: Tree,
    same: int,
    count: wp.array[int],
    found: wp.array[wp.vec2i],
):
    """A pair is a corner (3 · triangle + k) and -1 - a face, or the two corners that face two edges."""
    a = own.triangle[wp.tid()]
    if a < 0 or count[0] > found.shape[0]:
        return
    c = surface.corners[a]
    if same == 0 and nodes.held[c[0]] + nodes.held[c[1]] + nodes.held[c[2]] == 3:
        return
    leaf = own.triangle.shape[0] + wp.tid()
    leaves = other.triangle.shape[0]
    box = own.boxes[leaf]
    # Within one tree, start at this leaf and go right: each two triangles meet once.
    k = wp.where(same != 0, leaf, 1)
    while k > 0:
        if (same == 0 or k != leaf) and _overlap(box, other.boxes[k]):
            if k < leaves:
                k = 2 * k
                continue
            b = other.triangle[k - leaves]
            if surface.self_collision != 0 or surface.body[c[0]] != surface.body[surface.corners[b][0]]:
                _vertices_on_face(nodes, surface, points, a, b, other.boxes[k], count, found)
                _vertices_on_face(nodes, surface, points, b, a, box, count, found)
                _edges_on_edges(nodes, surface, points, a, b, count, found)
        while k & 1:
            k = k >> 1
        if k > 0:
            k += 1


def _build(centres: Floats, triangles: Ints, device: Any) -> Any:
    """Halve every group of triangles along its longest axis, all groups of a level at once."""
    depth = int(len(triangles) - 1).bit_length()
    order, places = np.arange(len(triangles)), np.arange(len(triangles))
    leaves = (places << depth) // len(triangles)
    for level in range(depth):
        group = leaves >> (depth - level)
        starts = np.searchsorted(group, np.arange(1 << level))
        spans = np.maximum.reduceat(centres[order], starts) - np.minimum.reduceat(centres[order], starts)
        order = order[np.lexsort((centres[order, spans.argmax(axis=1)[group]], group))]
    triangle = np.full(1 << depth, -1)
    triangle[leaves] = triangles[order]
    tree = Tree()
    tree.triangle = upload(triangle, int, device)
    tree.boxes = wp.zeros(2 << depth, dtype=Box, device=device)
    return tree


class BroadPhase:
    def __init__(self, nodes: Any, surface: Any, soft_triangles: int, soft_on_soft: bool) -> None:
        self._nodes, self._surface, self._device = nodes, surface, nodes.x.device
        corners = nodes.x.numpy()[surface.corners.numpy()]
        centres = (corners.min(axis=1) + corners.max(axis=1)) / 2
        groups = [group for group in np.split(np.arange(len(centres)), [soft_triangles]) if len(group)]
        self._trees = [_build(centres[group], group, self._device) for group in groups]
        self._against = self._trees[0 if soft_on_soft else 1 :] if soft_triangles else []
        self._points = wp.zeros(len(nodes.x), dtype=Box, device=self._device)
        self._count = wp.zeros(1, dtype=int, device=self._device)
        self.pairs = wp.zeros(16 * soft_triangles + 1, dtype=wp.vec2i, device=self._device)
        self._found = 0
        self._way = wp.full((len(nodes.x), 2), vec3(np.inf), dtype=vec3, device=self._device)
        self._strayed = wp.zeros(3, dtype=int, device=self._device)

    def forget(self) -> None:
        """Search anew the next time."""
        self._way.fill_(vec3(np.inf))

    def search(self) -> int:
        """Fill `pairs`, and tell how many there are."""
        if not self._against:
            return 0
        nodes, surface, device, soft = self._nodes, self._surface, self._device, self._trees[0]
        self._strayed.zero_()
        wp.launch(_compare, len(self._points), [nodes, surface, self._way, self._strayed], device=device)
        strayed = self._strayed.numpy()
        if not strayed[2] and not strayed[:2].all():
            return self._found
        wp.launch(_box_nodes, len(self._points), [nodes, surface, self._points, self._way], device=device)
        for tree in self._trees:
            levels = len(tree.triangle).bit_length()
            while levels:
                height = min(levels, 5)
                levels -= height
                wp.launch(_refit, 1 << levels, [surface, self._points, tree, height, 1 << levels], device=device)
        while True:
            self._count.zero_()
            for tree in self._against:
                arguments = [nodes, surface, self._points, soft, tree, int(tree is soft), self._count, self.pairs]
                wp.launch(_search, len(soft.triangle), arguments, device=device)
            count = self._found = int(self._count.numpy()[0])
            if count <= len(self.pairs):
                return count
            if len(self.pairs) > _MOST_PAIRS * len(surface.corners):
                self.forget()
                raise TooManyPairsError
            self.pairs = wp.zeros(4 * count, dtype=wp.vec2i, device=device)
