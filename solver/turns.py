"""Reading, writing and driving the turns of one cable's segments from outside the solver."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..model import frames, geometry
from ..model.arrays import Floats, Ints
from ..model.errors import InputError
from .layout import Layout
from .terms.segments import Segments


class Turns:
    def __init__(self, nodes: Any, layout: Layout, segments: Segments, asset: int) -> None:
        self._nodes, self._layout, self._segments, self._asset = nodes, layout, segments, asset
        self._chain = layout.chains[asset]
        cable = self._cable = self._chain.cable
        self._count = len(cable.edges)
        self._tails, self._heads, self._turns = layout.segments[layout.segments_of(asset)].T
        self._first = self.orientations()
        self._first_angles = np.zeros(self._count) if cable.twist is None else cable.twist.at(0.0)
        self._angles = self._first_angles
        self._rewritten = False

    def orientations(self) -> Floats:
        return self._segments.orientations(self._asset)[: self._count]

    def angular_velocities(self) -> Floats:
        x, v = self._nodes.start.numpy(), self._nodes.velocity.numpy()
        chords = x[self._heads] - x[self._tails]
        swing = np.cross(chords, v[self._heads] - v[self._tails]) / (chords**2).sum(axis=1, keepdims=True).clip(1e-60)
        spin = Rotation.from_quat(self._segments.orientations(self._asset)).apply(v[self._turns] / self._chain.arm)
        return np.asarray(swing + spin)[: self._count]

    def write(
        self,
        start: Floats,
        velocity: Floats,
        positions: Floats,
        velocities: Floats,
        orientations: Floats | None,
        angular_velocities: Floats | None,
    ) -> None:
        """Put a cable's state into the arrays of all nodes, and orient its segments."""
        cable, chain = self._cable, self._chain
        spins = np.zeros((self._count, 3)) if angular_velocities is None else angular_velocities
        self._check("angular velocities", spins, 3)
        if not geometry.edge_lengths(positions, cable.edges).all():
            raise InputError(f"{cable.name}: two neighbouring points coincide; keep them apart")
        if orientations is None:
            orientations = dataclasses.replace(cable, points=positions).frames()
        self._check("orientations", orientations, 4)
        if np.linalg.norm(orientations, axis=1).min() < 1e-6:
            raise InputError(f"{cable.name}: an orientation is all zeros; give unit quaternions (x, y, z, w)")
        points = self._layout.starts[self._asset] + np.arange(len(chain.masses))
        start[points] = chain.extended(positions) - self._layout.centre
        velocity[points] = chain.extended(positions, velocities)
        tangents = geometry.unit(start[self._heads] - start[self._tails])
        start[self._turns] = velocity[self._turns] = 0.0
        velocity[self._turns, 2] = chain.arm * (spins[chain.parents] * tangents).sum(axis=1)
        self._segments.orient(self._asset, orientations, start)
        self._angles = self._first_angles + frames.roll_between(self._first, self.orientations())
        self._rewritten = True

    def drive(self, angles: Floats) -> tuple[Ints, Floats]:
        """The turns' nodes, and how much further their targets have to move for the clamps to reach these angles."""
        self._check("angles", angles)
        change = angles - self._angles
        if self._rewritten:
            # A written state does not tell how many whole turns its clamps have made.
            change -= math.tau * np.round(change / math.tau)
        self._angles, self._rewritten = np.array(angles, float), False
        return self._turns[: self._count], np.outer(self._chain.arm * change, [0, 0, 1])

    def _check(self, what: str, values: Floats, *width: int) -> None:
        shape = (self._count, *width)
        if np.shape(values) != shape or not np.isfinite(values).all():
            raise InputError(f"{self._cable.name}: got {what} of shape {np.shape(values)}; give finite ones of {shape}")
