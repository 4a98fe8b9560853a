"""The terms that the assets of some worlds call for. Only their kernels are ever compiled."""

from typing import Any

import numpy as np

from ..model.arrays import Floats
from ..model.cloth import Cloth
from ..model.volume import Volume
from .colouring import Colouring
from .contact.term import Contact
from .linear.blocks import Blocks
from .roster import Roster
from .slabs import Slabs
from .terms.base import Term
from .terms.bending import Bending, PatchTable
from .terms.drag import Drag
from .terms.inertia import Inertia
from .terms.joints import Joints, JointTable
from .terms.membrane import Membrane, shape_slopes
from .terms.segments import Segments
from .terms.springs import Springs
from .terms.tetrahedra import Tetrahedra


class Energies:
    def __init__(self, nodes: Any, roster: Roster, levers: Floats, threads: int | None) -> None:
        """`levers` are each world's `Step.lever` in its longest second-order step.

        `threads` is None if the frame will be Warp's graph.
        """
        placed = [(member.asset, member.start) for member in roster.members]
        cloths = [asset for asset, _ in placed if isinstance(asset, Cloth)]
        volumes = [asset for asset, _ in placed if isinstance(asset, Volume)]
        stencils = [ties := roster.renumbered(lambda layout: layout.ties.nodes)]
        divided = []
        if cloths:
            triangles = np.concatenate([a.triangles + start for a, start in placed if isinstance(a, Cloth)])
            worlds = roster.world[[start for asset, start in placed if isinstance(asset, Cloth)]]
            slopes = list(map(shape_slopes, cloths))
            patches = PatchTable(cloths, slopes, triangles, nodes.mass.numpy(), levers[worlds])
            stencils += [triangles, patches.coupled]
            divided.append(patches.stencil)
        if volumes:
            stencils.append(corners := np.concatenate([a.tetrahedra + at for a, at in placed if isinstance(a, Volume)]))
            divided.append(corners)
        if len(roster.segments):
            joints = JointTable(roster)
            stencils += [roster.segments, joints.stencil]
        self.blocks = Blocks(len(roster.points), stencils, nodes.x.device)
        self.colouring = Colouring(roster, self.blocks)
        shared = self.blocks, self.colouring
        slabs = Slabs(roster, divided if threads else [], nodes.x.device)

        self.terms: list[Term] = [Inertia(nodes, *shared)]
        if cloths:
            self.terms += [
                Membrane(nodes, cloths, np.concatenate(slopes), triangles, *shared, slabs),
                Bending(nodes, patches, *shared, slabs),
            ]
        if volumes:
            self.terms.append(Tetrahedra(nodes, volumes, corners, *shared, slabs))
        if len(roster.segments):
            self.segments = Segments(nodes, roster, *shared)
            self.terms += [self.segments, Joints(nodes, self.segments.rods, joints, *shared)]
        if len(ties):
            self.terms.append(Springs(nodes, roster, ties, *shared))
        self.contact = Contact(nodes, roster, self.colouring, threads or 1)
        self.terms.append(self.contact)
        if any(layout.scene.air_density > 0 for layout in roster.layouts):
            self.terms.append(Drag(nodes, roster, *shared, slabs))
