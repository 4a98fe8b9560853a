"""A piece of cloth."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from . import geometry
from .arrays import Floats, Ints
from .materials import STANDARD_GRAVITY, Fabric
from .motion import Track

_SOFT_PIN_SAG = 0.01
"""Pins of weight 0.5 carry their asset with this much sag [m]."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Cloth:
    """A triangle mesh of one fabric, in metres with Z up. Every vertex belongs to a triangle."""

    kind: ClassVar[str] = "cloth"

    name: str
    material: Fabric
    points: Floats
    """Where it is now, in the world, (vertices, 3)."""
    rest_points: Floats
    """Its shape free of stress, in its own frame, (vertices, 3). Rigs move `points` and leave these alone."""
    triangles: Ints
    polygons: tuple[Ints, Ints] | None = None
    """The faces as authored (corner counts, vertex indices), where they are not the triangles."""
    pin: Floats | None = None
    """For each vertex: 1 holds it, less pulls it softly, 0 leaves it free."""
    pin_targets: Track | None = None
    """Where the vertices of `pinned` go, (samples, pinned, 3). Without it they stay where they start."""
    hem: Floats | None = None
    """For each vertex, 0 to 1: how much of the material's hem factor applies."""
    uv: Floats | None = None
    """Texture coordinates of each triangle's corners, (triangles, 3, 2)."""
    flat_rest: bool = False
    """Whether it wants to lie flat, whatever the curvature of `rest_points`."""
    blender_values: Mapping[str, float] = field(default_factory=dict)
    """The piece's `maillage:blender:*` attributes, without the prefix."""
    notes: tuple[str, ...] = ()
    """What was assumed or repaired on reading it."""

    @property
    def pinned(self) -> Ints:
        return np.zeros(0, np.int64) if self.pin is None else np.flatnonzero(self.pin > 0)

    @property
    def edges(self) -> Ints:
        return geometry.edge_table(self.triangles)[0]

    @property
    def edge_length(self) -> float:
        """The mean rest length of the edges [m]."""
        return float(geometry.edge_lengths(self.rest_points, self.edges).mean())

    @property
    def area(self) -> float:
        """Rest area [m²]."""
        return float(geometry.triangle_areas(self.rest_points, self.triangles).sum())

    @property
    def mass(self) -> float:
        return self.area * self.material.areal_density

    def soft_pin_stiffness(self) -> Floats:
        """The spring that pulls each vertex to its target [N/m]; zero where it is free or held fast."""
        if self.pin is None or not len(self.pinned):
            return np.zeros(len(self.points))
        weight = np.where(self.pin < 1, self.pin.clip(0), 0.0)
        return self.mass * STANDARD_GRAVITY / (_SOFT_PIN_SAG * len(self.pinned)) * weight / (1 - weight)

    def yarn_directions(self) -> tuple[Floats, Floats]:
        """Unit vectors along the warp and the weft in each triangle of the rest shape, (triangles, 3) each.

        The grain angle starts from +X on a flat rest shape and from the UV map's u on a curved one.
        """
        normals = geometry.unit(geometry.area_vectors(self.rest_points, self.triangles))
        plane = geometry.plane_normal(self.rest_points)
        candidates = list(np.eye(3)[:2])
        if plane is not None:
            normals *= np.sign(normals @ plane)[:, None]
        elif self.uv is not None:
            sides = self.rest_points[self.triangles[:, 1:]] - self.rest_points[self.triangles[:, :1]]
            steps = self.uv[:, 1:] - self.uv[:, :1]
            handedness = np.sign(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])[:, None]
            along_u = sides[:, 0] * steps[:, 1, 1:] - sides[:, 1] * steps[:, 0, 1:]
            candidates.insert(0, geometry.unit(along_u) * handedness)
            normals *= np.where(handedness < 0, -1.0, 1.0)
        reference = np.zeros_like(normals)
        for candidate in reversed(candidates):
            tangent = candidate - normals * (normals * candidate).sum(axis=1, keepdims=True)
            usable = np.linalg.norm(tangent, axis=1) > 0.05
            reference[usable] = geometry.unit(tangent[usable])
        angle = np.radians(self.material.grain_angle)
        warp = np.cos(angle) * reference + np.sin(angle) * np.cross(normals, reference)
        return warp, np.cross(normals, warp)
