"""What holds a cloth's vertices, and where it takes them."""

from dataclasses import dataclass

import numpy as np
from pxr import Sdf, Usd

from ..model import geometry
from ..model.arrays import Floats, Ints
from ..model.errors import InputError
from ..model.motion import Track
from .usd_engine_material import deformable_body
from .usd_mesh import MeshData
from .usd_stage import Units, about, authored, number, numbers, transform_attributes

# Prim type: namespace, attribute of vertex indices, attribute of their places in the target's frame.
_SCHEMAS = {
    "PhysicsAttachment": ("physics", "indices0", "coords1"),
    "OmniPhysicsVtxXformAttachment": ("omniphysics", "vtxIndicesSrc0", "localPositionsSrc1"),
}


@dataclass(frozen=True, eq=False)
class Attachment:
    vertices: Ints
    target: Usd.Prim
    """The pseudo-root stands for the world."""
    places: Floats
    """In the target's own space."""


def attachment_prims(prims: list[Usd.Prim]) -> list[Usd.Prim]:
    return [prim for prim in prims if "Physics" in prim.GetTypeName() and prim.GetTypeName().endswith("Attachment")]


def read_attachments(mesh: MeshData, candidates: list[Usd.Prim], units: Units, notes: list[str]) -> list[Attachment]:
    """Those of the attachment prims that hold this mesh, the AOUSD ones last so that they win."""
    own = {link.GetPath() for link in (mesh.prim, deformable_body(mesh.prim)) if link}
    found = []
    for prim in sorted(candidates, key=lambda prim: prim.GetTypeName() == "PhysicsAttachment"):
        prefix = "omniphysics" if prim.GetTypeName().startswith("Omni") else "physics"
        sources, targets = _targets(prim, f"{prefix}:src0"), _targets(prim, f"{prefix}:src1")
        if not own & {*sources, *targets} or authored(prim, f"{prefix}:attachmentEnabled", units.start) is False:
            continue
        kinds = [authored(prim, f"physics:type{k}", units.start) for k in (0, 1)]
        supported = prim.GetTypeName() in _SCHEMAS and kinds[0] in (None, "point") and kinds[1] in (None, "xform")
        if not supported or not own & set(sources):
            notes.append(f"attachment {prim.GetPath()} is ignored: only vertices tied to a transform are simulated")
            continue
        with about(f"attachment {prim.GetPath()}"):
            target = prim.GetStage().GetPrimAtPath(targets[0] if targets else "/")
            if not target:
                raise InputError(f"its target {targets[0]} does not exist; point src1 at a prim")
            found.append(_read(prim, mesh, target, units))
            stiffness = number(prim, "physics:stiffness", units.start)
            if stiffness is not None and np.isfinite(stiffness):
                notes.append(f"attachment {prim.GetPath()} holds rigidly; its stiffness is not used")
    return found


def _targets(prim: Usd.Prim, name: str) -> list[Sdf.Path]:
    relation = prim.GetRelationship(name)
    return list(relation.GetForwardedTargets()) if relation else []


def _read(prim: Usd.Prim, mesh: MeshData, target: Usd.Prim, units: Units) -> Attachment:
    prefix, indices, coordinates = _SCHEMAS[prim.GetTypeName()]
    vertices = numbers(authored(prim, f"{prefix}:{indices}", units.start), indices).astype(np.int64)
    if ((vertices < 0) | (vertices >= len(mesh.points))).any():
        raise InputError(f"{indices} names a vertex that is not among the {len(mesh.points)} points; correct it")
    places = numbers(authored(prim, f"{prefix}:{coordinates}", units.start), coordinates, 3)
    if not len(places):
        to_target = np.linalg.pinv(units.world(target)) @ units.world(mesh.prim)
        places = geometry.transform_points(to_target, mesh.points[vertices])
    if len(places) != len(vertices):
        raise InputError(f"{coordinates} has {len(places)} places for {len(vertices)} vertices; give one for each")
    return Attachment(vertices, target, places)


def pin_track(mesh: MeshData, pinned: Ints, attachments: list[Attachment], units: Units) -> Track | None:
    """Where pinned vertices go: with their attachment, or else with the mesh's own animation. None if they stay."""
    carriers = [mesh.prim, *(attachment.target for attachment in attachments)]
    transforms = [attribute for prim in carriers for attribute in transform_attributes(prim)]
    codes = units.sample_codes([mesh.prim.GetAttribute("points")], transforms)
    values = np.empty((len(codes), len(pinned), 3))
    for sample, code in enumerate(codes):
        points = numbers(authored(mesh.prim, "points", code), f"points at time {code:g}", 3)
        if len(points) != len(mesh.points):
            raise InputError(f"its number of points changes at time {code:g}; keep one topology")
        values[sample] = geometry.transform_points(units.world(mesh.prim, code), points[pinned])
        for attachment in attachments:
            held = np.isin(attachment.vertices, pinned)
            places = geometry.transform_points(units.world(attachment.target, code), attachment.places[held])
            values[sample, np.searchsorted(pinned, attachment.vertices[held])] = places
    start = geometry.transform_points(units.world(mesh.prim), mesh.points[pinned])
    return Track(units.seconds(codes), values) if np.abs(values - start).max(initial=0) > 1e-6 else None
