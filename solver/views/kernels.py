"""The kernels of the views. Those that write take a `mask` over the view's rows, and the rows' `indices`."""

from typing import Any

import warp as wp

from .segments import vertex_of

vec6 = wp.types.vector(6, wp.float32)


@wp.func
def _row(mask: wp.array[bool], indices: wp.array[int], k: int):
    """The row of the view that the k-th row of the values goes to, or -1."""
    row = indices[k]
    if row < 0 or row >= mask.shape[0]:
        return -1
    return wp.where(mask[row], row, -1)


@wp.kernel
def gather(source: wp.array[Any], starts: wp.array[int], rows: wp.array2d[Any]):
    row, i = wp.tid()
    rows[row, i] = source[starts[row] + i]


@wp.kernel
def scatter(
    mask: wp.array[bool], indices: wp.array[int], values: wp.array2d[Any], starts: wp.array[int], target: wp.array[Any]
):
    k, i = wp.tid()
    row = _row(mask, indices, k)
    if row >= 0:
        target[starts[row] + i] = values[k, i]


@wp.kernel
def copy(
    mask: wp.array[bool],
    indices: wp.array[int],
    sizes: wp.array[int],
    source: wp.array[Any],
    source_starts: wp.array[int],
    starts: wp.array[int],
    target: wp.array[Any],
):
    k, i = wp.tid()
    row = _row(mask, indices, k)
    if row >= 0 and i < sizes[wp.max(row, 0)]:
        target[starts[row] + i] = source[source_starts[row] + i]


# Declared at once, since each one that a launch added would compile the module again.
wp.overload(gather, {"source": wp.array[wp.int32], "rows": wp.array2d[wp.int32]})
for _dtype in (wp.float32, wp.vec3, wp.transform, wp.spatial_vector):
    wp.overload(gather, {"source": wp.array[_dtype], "rows": wp.array2d[_dtype]})
    wp.overload(scatter, {"values": wp.array2d[_dtype], "target": wp.array[_dtype]})
    wp.overload(copy, {"source": wp.array[_dtype], "target": wp.array[_dtype]})


@wp.kernel(enable_backward=False)
def mark(mask: wp.array[bool], indices: wp.array[int], objects: wp.array[int], bits: int, marks: wp.array[int]):
    row = _row(mask, indices, wp.tid())
    if row >= 0 and objects[wp.max(row, 0)] < marks.shape[0]:
        marks[objects[row]] = marks[objects[row]] | bits


@wp.kernel(enable_backward=False)
def clear_mask(mask: wp.array[bool]):
    mask[wp.tid()] = False


@wp.kernel(enable_backward=False)
def raise_mask(indices: wp.array[int], mask: wp.array[bool]):
    row = indices[wp.tid()]
    if row >= 0 and row < mask.shape[0]:
        mask[row] = True


@wp.kernel
def aim_at_segments(
    mask: wp.array[bool],
    indices: wp.array[int],
    sizes: wp.array[int],
    poses: wp.array[wp.transform],
    lengths: wp.array[float],
    sides: wp.array[wp.vec2i],
    starts: wp.array[int],
    targets: wp.array[wp.vec3],
):
    k, i = wp.tid()
    row = _row(mask, indices, k)
    if row >= 0 and i < sizes[wp.max(row, 0)]:
        targets[starts[row] + i] = vertex_of(poses, lengths, sides[starts[row] + i])


@wp.kernel
def gather_nodal(
    positions: wp.array[wp.vec3], velocities: wp.array[wp.vec3], starts: wp.array[int], rows: wp.array2d[vec6]
):
    row, i = wp.tid()
    p, v = positions[starts[row] + i], velocities[starts[row] + i]
    rows[row, i] = vec6(p[0], p[1], p[2], v[0], v[1], v[2])


@wp.kernel
def scatter_nodal(
    mask: wp.array[bool],
    indices: wp.array[int],
    values: wp.array2d[vec6],
    starts: wp.array[int],
    positions: wp.array[wp.vec3],
    velocities: wp.array[wp.vec3],
):
    k, i = wp.tid()
    row = _row(mask, indices, k)
    if row >= 0:
        both = values[k, i]
        positions[starts[row] + i] = wp.vec3(both[0], both[1], both[2])
        velocities[starts[row] + i] = wp.vec3(both[3], both[4], both[5])


@wp.kernel
def average(source: wp.array[wp.vec3], starts: wp.array[int], sizes: wp.array[int], means: wp.array[wp.vec3]):
    """Summed in double precision, as are the other means: in single, the error would grow with the mesh."""
    row = wp.tid()
    total = wp.vec3d()
    for i in range(sizes[row]):
        total += wp.vec3d(source[starts[row] + i])
    means[row] = _share(total, sizes[row])


@wp.func
def _share(total: wp.vec3d, count: int):
    return wp.vec3(total * (wp.float64(1.0) / wp.float64(count)))


@wp.kernel
def centre_points(points: wp.array2d[wp.vec3], centres: wp.array[wp.vec3]):
    row = wp.tid()
    total = wp.vec3d()
    for i in range(points.shape[1]):
        total += wp.vec3d(points[row, i])
    centres[row] = _share(total, points.shape[1])


@wp.kernel
def centre_poses(poses: wp.array2d[wp.transform], centres: wp.array[wp.vec3]):
    row = wp.tid()
    total = wp.vec3d()
    for i in range(poses.shape[1]):
        total += wp.vec3d(wp.transform_get_translation(poses[row, i]))
    centres[row] = _share(total, poses.shape[1])


@wp.kernel
def offset_points(
    points: wp.array2d[wp.vec3],
    centres: wp.array[wp.vec3],
    shifts: wp.array[wp.vec3],
    turns: wp.array[wp.quat],
    moved: wp.array2d[wp.vec3],
):
    row, i = wp.tid()
    moved[row, i] = wp.quat_rotate(wp.normalize(turns[row]), points[row, i] - centres[row]) + centres[row] + shifts[row]


@wp.kernel
def offset_poses(
    poses: wp.array2d[wp.transform],
    centres: wp.array[wp.vec3],
    shifts: wp.array[wp.vec3],
    turns: wp.array[wp.quat],
    moved: wp.array2d[wp.transform],
):
    row, i = wp.tid()
    pose, turn = poses[row, i], wp.normalize(turns[row])
    place = wp.quat_rotate(turn, wp.transform_get_translation(pose) - centres[row]) + centres[row] + shifts[row]
    moved[row, i] = wp.transform(place, turn * wp.transform_get_rotation(pose))
