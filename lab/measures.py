"""Figures that describe a piece at the end of a run. Their names are those of the report."""

import math

import numpy as np
from scipy.spatial import KDTree

from ..model import geometry, surfaces
from ..model.arrays import Bools, Floats
from ..model.cloth import Cloth
from ..model.colliders import Collider, TriangleMesh
from ..model.crossings import crossing_pairs
from ..model.materials import STANDARD_GRAVITY
from . import elastica, shadow
from .rigs import Overhang, Rig

Measures = dict[str, float | None]

COARSE_MESH = 1.0
"""Edge length over bending length. Folds have a radius near the bending length, so longer edges cannot follow them."""
_TELLING_ANGLES = (2.0, 80.0)
"""Chord angles [°] beyond which half a degree changes the implied rigidity by a tenth or more."""
_ON_SURFACE = 1e-6
"""A vertex less deep than this [m] is on a collider, not in it."""


def of_cloth(cloth: Cloth) -> Measures:
    """What is known before any run."""
    return {
        "vertices": len(cloth.points),
        "mass_kg": cloth.mass,
        "bending_length_m": cloth.material.bending_length,
        "edge_over_bending_length": cloth.edge_length / cloth.material.bending_length,
    }


def of_state(cloth: Cloth, points: Floats, velocities: Floats, colliders: list[Collider]) -> Measures:
    """What every scenario measures."""
    edges = cloth.edges
    ratios = geometry.edge_lengths(points, edges) / geometry.edge_lengths(cloth.rest_points, edges)
    inside = np.zeros(len(points), bool)
    for collider in colliders:
        inside |= penetrating(cloth, points, collider)
    return {
        "stretch_p99": float(np.percentile(ratios, 99)),
        "stretch_max": float(ratios.max()),
        "compression_p01": float(np.percentile(ratios, 1)),
        "area_ratio": float(geometry.triangle_areas(points, cloth.triangles).sum() / cloth.area),
        "penetration": float(inside.mean()),
        "max_speed_m_s": float(np.linalg.norm(velocities, axis=1).max()),
        "lowest_point_m": float(points[:, 2].min()),
    }


def of_scenario(rig: Rig, cloth: Cloth, points: Floats) -> Measures:
    """What a rig was built to measure. `cloth` is the asset as it starts in the rig."""
    if rig.pedestal_radius is not None:
        return drape(cloth, points, rig.pedestal_radius)
    if rig.overhang is not None:
        return cantilever(cloth, points, rig.overhang)
    if rig.scenario == "hang":
        return elongation(cloth, points)
    if rig.scenario == "drop":
        return {"height_m": float(points[:, 2].max()), "footprint_m2": shadow.area(points, cloth.triangles)}
    return {}


def drape(cloth: Cloth, points: Floats, radius: float) -> Measures:
    """Cusick's coefficient: the shadow outside the pedestal, over that of the piece lying flat."""
    draped, flat = (shadow.area(shape, cloth.triangles, outside_radius=radius) for shape in (points, cloth.points))
    outlines = shadow.outline(points, cloth.triangles), shadow.outline(cloth.points, cloth.triangles)
    return {
        "drape_coefficient": draped / flat,
        "drape_coefficient_hull": (shadow.hull_area(points) - math.pi * radius**2) / flat,
        "folds": shadow.fold_count(*outlines, radius),
        "pedestal_diameter_m": 2 * radius,
    }


def cantilever(cloth: Cloth, points: Floats, overhang: Overhang) -> Measures:
    reach, _, rise = points[overhang.tip].mean(axis=0) - overhang.root
    angle = math.degrees(math.atan2(-rise, reach))
    load = elastica.load_for(angle) if overhang.is_strip else None
    moment = cloth.material.areal_density * STANDARD_GRAVITY * overhang.length**3
    return {
        "overhang_m": overhang.length,
        "chord_angle_deg": angle,
        "sag_m": float(-rise),
        "implied_bending_rigidity_N_m": moment / load if load else None,
    }


def elongation(cloth: Cloth, points: Floats) -> Measures:
    """How much further from the nearest pin the furthest part of the piece has come."""
    before, after = (KDTree(shape[cloth.pinned]).query(shape)[0] for shape in (cloth.rest_points, points))
    if not before.any():
        return {"elongation": None, "elongation_m": None}
    end = before >= before.max() - cloth.edge_length / 4
    gain = float((after - before)[end].mean())
    return {"elongation": gain / float(before[end].mean()), "elongation_m": gain}


def penetrating(cloth: Cloth, points: Floats, collider: Collider) -> Bools:
    """The vertices inside a collider. An open surface has no inside: there, those of the faces that cut through it."""
    inside = surfaces.signed_distance(collider, points) < -_ON_SURFACE
    if isinstance(collider.shape, TriangleMesh) and not (closed := surfaces.closed_triangles(collider.shape)).all():
        corners, faces = surfaces.surface(collider)
        both = np.concatenate([cloth.triangles, faces[~closed] + len(points)])
        pairs = crossing_pairs(np.concatenate([points, corners]), both)
        count = len(cloth.triangles)
        inside[cloth.triangles[pairs[(pairs[:, 0] < count) & (pairs[:, 1] >= count), 0]]] = True
    return inside


def warnings(rig: Rig, measures: Measures) -> list[str]:
    """Where the figures should not be taken at face value."""
    found = []
    if (ratio := measures["edge_over_bending_length"] or 0) > COARSE_MESH:
        needed = float(f"{(measures['vertices'] or 0) * (ratio / COARSE_MESH) ** 2:.2g}")
        found.append(
            f"the mesh is too coarse to show its folds: edges are {ratio:.1f} bending lengths long;"
            f" about {needed:,.0f} vertices would show them"
        )
    if rig.overhang is not None and (angle := measures.get("chord_angle_deg")) is not None:
        if not rig.overhang.is_strip:
            found.append("its width is not constant, so its droop implies no rigidity; test a straight strip")
        elif not _TELLING_ANGLES[0] < angle < _TELLING_ANGLES[1]:
            found.append(
                f"a droop of {angle:.0f}° says little about rigidity; test a strip about two bending lengths long"
            )
    return found
