"""Cloth that is put inside a collider, by its start or by its pins."""

from collections.abc import Sequence

import numpy as np

from ..model import geometry, surfaces
from ..model.arrays import Floats
from ..model.cloth import Cloth
from ..model.colliders import Collider, Plane, TriangleMesh

_ASKEW = np.array([0.07, 0.05, 0.03])
"""Added to "up", so that a wall has an upper side too."""


def _clearance(collider: Collider, points: Floats) -> tuple[Floats, float]:
    """Distances, and the sign that makes them positive where cloth may be: a mesh that holds all of it is a vessel."""
    distance = surfaces.signed_distance(collider, points)
    side = -1.0 if isinstance(collider.shape, TriangleMesh) and (distance < 0).all() else 1.0
    return side * distance, side


def pushed_out(cloth: Cloth, colliders: Sequence[Collider], gravity: Sequence[float], notes: list[str]) -> Floats:
    """The start, with the vertices that lie on or inside a collider moved just outside it."""
    points, margin = cloth.points.copy(), cloth.material.thickness / 4
    # Planes come last: nothing could bring a vertex back from under one.
    for collider in sorted(colliders, key=lambda collider: isinstance(collider.shape, Plane)):
        distance, side = _clearance(collider, points)
        inside = np.flatnonzero(distance < margin)
        if not len(inside):
            continue
        if (depth := -distance.min()) > 2 * margin:
            notes.append(
                f"{cloth.name} starts up to {1000 * depth:.1f} mm inside {collider.name}; "
                f"{len(inside)} vertices were moved out"
            )
        # What lies exactly on an open surface goes to its upper side.
        points[np.abs(distance) < 1e-3 * margin] += margin / 2 * (_ASKEW - geometry.unit(np.array(gravity)))
        probes = [points[inside] + 1e-4 * margin * axis for axis in np.eye(4, 3, -1)]
        here, *beside = (side * surfaces.signed_distance(collider, probe) for probe in probes)
        outward = geometry.unit(np.stack(beside, axis=1) - here[:, None])
        # Deeper vertices end nearer the surface, so that layers keep their order.
        goal = margin * (1 + 1 / (1 + (margin - distance[inside]) / (8 * margin))) / 2
        points[inside] += outward * (goal - here)[:, None]
    return points


def sunk_pins(cloth: Cloth, points: Floats, collider: Collider) -> str | None:
    """A note on the held vertices that are inside a collider by more than the cloth's thickness, if there are any."""
    held = np.zeros(0, np.int64) if cloth.pin is None else np.flatnonzero(cloth.pin >= 1)
    if not len(held):
        return None
    sunk = held[surfaces.signed_distance(collider, points[held]) < -cloth.material.thickness]
    if not len(sunk):
        return None
    return f"pins hold {cloth.name} inside {collider.name}, at vertices {', '.join(map(str, sunk[:5]))}"
