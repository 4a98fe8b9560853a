"""Putting a piece's rest shape in a known position, however it was saved."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from ..model import geometry
from ..model.arrays import Floats
from ..model.cloth import Cloth

_SAME_SIZE = 0.01
"""Sizes within this share of each other leave the piece's axes as they are: a disc or a square has no long side."""


def laid_flat(cloth: Cloth) -> Floats | None:
    """The rest shape in the XY plane, its centre of area at the origin and its length along X; None if it is curved."""
    normal = geometry.plane_normal(cloth.rest_points)
    if normal is None:
        return None
    front = geometry.area_vectors(cloth.rest_points, cloth.triangles).sum(axis=0)
    if normal.argmax() != 2 and front @ normal < 0:
        normal = -normal
    axis = np.cross(normal, (0, 0, 1))
    tilt = Rotation.from_rotvec(geometry.unit(axis) * np.arctan2(np.linalg.norm(axis), normal[2]))
    points = _centred(cloth) @ tilt.as_matrix().T
    return points @ turn_about_z(-_length_angle(points[:, :2])).T


def standing(cloth: Cloth) -> Floats:
    """The rest shape about its centre of area, turned as the piece stands in its file unless it is deformed there."""
    rest, placed = _centred(cloth), cloth.points - cloth.points.mean(axis=0)
    left, _, right = np.linalg.svd(rest.T @ placed)
    turned: Floats = rest @ left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    misfit = np.abs(turned - turned.mean(axis=0) - placed).max()
    return turned if misfit < 1e-3 * np.ptp(rest, axis=0).max() else rest


def turn_about_z(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


def placement(start: Floats, saved: Floats, *, turn: bool = False) -> Floats:
    """The 4×4 move along the floor that best takes points in a rig to where the file has them."""
    matrix = np.eye(4)
    if turn:
        here, there = ((points - points.mean(axis=0)) @ (1, 1j, 0) for points in (start, saved))
        matrix[:3, :3] = turn_about_z(float(np.angle(np.vdot(here, there))))
    matrix[:2, 3] = (saved.mean(axis=0) - matrix[:3, :3] @ start.mean(axis=0))[:2]
    return matrix


def _centred(cloth: Cloth) -> Floats:
    weights = geometry.vertex_areas(cloth.rest_points, cloth.triangles)
    return cloth.rest_points - np.average(cloth.rest_points, axis=0, weights=weights)


def _length_angle(points: Floats) -> float:
    """The direction of the long side of the smallest rectangle around points in a plane."""
    hull = points[ConvexHull(points).vertices] @ (1, 1j)
    sides = np.angle(np.roll(hull, -1) - hull)
    angles = np.append(0.0, (sides + np.pi / 4) % (np.pi / 2) - np.pi / 4)
    turned = (hull * np.exp(-1j * angle) for angle in angles)
    sizes = np.array([(np.ptp(outline.real), np.ptp(outline.imag)) for outline in turned])
    areas = sizes.prod(axis=1)
    best = 0 if areas[0] <= (1 + _SAME_SIZE) * areas.min() else areas.argmin()
    return float(angles[best] + (np.pi / 2 if sizes[best, 1] > (1 + _SAME_SIZE) * sizes[best, 0] else 0))
