"""The terms that a scene's assets call for. Only their kernels are ever compiled."""

from typing import Any

import numpy as np

from ..model.cloth import Cloth
from ..model.volume import Volume
from .contact.term import Contact
from .layout import Layout
from .linear.blocks import Blocks
from .sweeps import Colouring
from .terms.base import Term
from .terms.bending import Bending, patch_stencil
from .terms.drag import Drag
from .terms.inertia import Inertia
from .terms.joints import Joints, JointTable
from .terms.membrane import Membrane
from .terms.segments import Segments
from .terms.springs import Springs
from .terms.tetrahedra import Tetrahedra


class Energies:
    def __init__(self, nodes: Any, layout: Layout) -> None:
        placed = list(zip(layout.scene.assets, layout.starts, strict=False))
        cloths = [asset for asset, _ in placed if isinstance(asset, Cloth)]
        volumes = [asset for asset, _ in placed if isinstance(asset, Volume)]
        stencils = [layout.ties.nodes]
        if cloths:
            triangles = np.concatenate([a.triangles + start for a, start in placed if isinstance(a, Cloth)])
            stencils.append(patches := patch_stencil(triangles))
        if volumes:
            stencils.append(corners := np.concatenate([a.tetrahedra + at for a, at in placed if isinstance(a, Volume)]))
        if layout.chains:
            joints = JointTable(layout)
            stencils += [layout.segments, joints.stencil]
        self.blocks = Blocks(layout.soft_nodes, stencils, nodes.x.device)
        self.colouring = Colouring(self.blocks)
        shared = self.blocks, self.colouring

        self.terms: list[Term] = [Inertia(nodes, *shared)]
        if cloths:
            self.terms += [Membrane(nodes, cloths, triangles, *shared), Bending(nodes, cloths, patches, *shared)]
        if volumes:
            self.tetrahedra = Tetrahedra(nodes, volumes, corners, *shared)
            self.terms.append(self.tetrahedra)
        if layout.chains:
            self.segments = Segments(nodes, layout, *shared)
            self.terms += [self.segments, Joints(nodes, self.segments.rods, joints, *shared)]
        if len(layout.ties.nodes):
            self.terms.append(Springs(nodes, layout.ties, *shared))
        self.contact = Contact(nodes, layout, self.colouring)
        self.terms.append(self.contact)
        if layout.scene.air_density > 0:
            self.terms.append(Drag(nodes, layout, *shared))
