"""Whether an asset can be simulated."""

import numpy as np

from . import geometry, polygons
from .arrays import Floats
from .cloth import Cloth
from .errors import InputError

_SIZES = (1e-4, 1e4)
"""Outside these widths [m], a cloth can only be a mistake in units."""


def validate_cloth(cloth: Cloth) -> None:
    """Raise an InputError that names the cloth and its first fault."""
    try:
        _check_arrays(cloth)
        _check_shape(cloth)
        _check_folds(cloth)
    except InputError as error:
        raise InputError(f"{cloth.name}: {error}") from error


def require_finite(values: Floats, what: str) -> None:
    bad = ~np.isfinite(values)
    if bad.any():
        raise InputError(
            f"{what} has a NaN or infinite value at index {np.argwhere(bad)[0][0]}; repair or export again"
        )


def _check_arrays(cloth: Cloth) -> None:
    count, triangles = len(cloth.points), cloth.triangles
    if not triangles.size:
        raise InputError("it has no faces; give it a surface")
    if triangles.shape[1:] != (3,) or not np.issubdtype(triangles.dtype, np.integer):
        raise InputError("its triangles are not rows of three vertex indices; triangulate it")
    arrays = {
        "points": (cloth.points, (count, 3)),
        "the rest shape": (cloth.rest_points, (count, 3)),
        "pin": (cloth.pin, (count,)),
        "hem": (cloth.hem, (count,)),
        "the UV map": (cloth.uv, (len(triangles), 3, 2)),
    }
    if (track := cloth.pin_targets) is not None:
        arrays["the pins' motion"] = (track.values, (len(track.times), len(cloth.pinned), 3))
    for what, (values, shape) in arrays.items():
        if values is None:
            continue
        if values.shape != shape:
            raise InputError(f"{what} has shape {values.shape}, not {shape}; make it match the mesh")
        require_finite(values, what)
        if what in ("pin", "hem") and (outside := (values < 0) | (values > 1)).any():
            raise InputError(f"{what} is {values[outside][0]:g} at vertex {outside.argmax()}; keep it from 0 to 1")
    if triangles.min() < 0 or triangles.max() >= count:
        raise InputError(f"a face uses a vertex that is not among its {count} points; repair the faces")
    if (loose := np.bincount(triangles.ravel(), minlength=count) == 0).any():
        raise InputError(f"vertex {loose.argmax()} belongs to no face; delete loose vertices")


def _check_shape(cloth: Cloth) -> None:
    for points in (cloth.rest_points, cloth.points):
        size = np.ptp(points, axis=0).max()
        if not _SIZES[0] <= size <= _SIZES[1]:
            raise InputError(f"it is {size:g} m across; check its points, its scale and the file's units")
    corners = cloth.rest_points[cloth.triangles]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    # Below this, a triangle's height is lost in the rounding of single-precision points.
    flat = geometry.triangle_areas(cloth.rest_points, cloth.triangles) <= 1e-6 * longest**2
    if flat.any():
        place = ", ".join(map(str, cloth.triangles[flat][0]))
        raise InputError(
            f"{flat.sum()} of its triangles have no area, the first at vertices {place}; "
            "merge coincident vertices and dissolve degenerate faces"
        )


def _check_folds(cloth: Cloth) -> None:
    """In a flat sheet, two faces on the same side of their edge overlap, however each is wound."""
    normal = geometry.plane_normal(cloth.rest_points)
    if normal is None:
        return
    faces, corners = polygons.shared_edges(cloth.triangles)
    tail, head = (cloth.triangles[faces[:, 0], (corners[:, 0] + k) % 3] for k in (1, 2))
    points = cloth.rest_points
    across = np.cross(normal, points[head] - points[tail])
    sides = ((points[cloth.triangles[faces, corners]] - points[tail, None]) * across[:, None]).sum(axis=2)
    folded = sides.prod(axis=1) > 0
    if folded.any():
        raise InputError(
            f"its flat rest shape is folded over itself: faces are inverted at {folded.sum()} edges, the first between "
            f"vertices {tail[folded][0]} and {head[folded][0]}; move the stray vertices back or generate it again"
        )
