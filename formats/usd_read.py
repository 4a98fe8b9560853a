"""The cloth in a USD file."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pxr import Usd, UsdGeom, UsdShade
from scipy.linalg import polar
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ..model import geometry, polygons
from ..model.arrays import Floats, Ints
from ..model.cloth import Cloth
from ..model.errors import InputError
from ..model.materials import Fabric
from ..model.validation import validate_cloth
from . import usd_material
from .usd_engine_material import deformable_body, has_surface_schema, is_switched_off
from .usd_mesh import MeshData
from .usd_pins import attachment_prims, read_attachments
from .usd_stage import FORMAT_VERSION, Units, about, all_prims, authored, lineage, number, open_stage, quietly, schemas


@dataclass(frozen=True, kw_only=True, eq=False)
class Piece:
    """One asset of a file: its cloth, or else the one-line reason why it cannot be used."""

    name: str
    """The prim's name, with as much of its path as makes it unique in the file."""
    prim_path: str
    fabric: str | None = None
    pattern: str | None = None
    """What maillage says is printed on it."""
    asset: Cloth | None = None
    error: str | None = None
    vertices: Ints | None = None
    """For each vertex of the cloth, its index in the file, which may also have vertices that no face uses."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Document:
    """What was read from a file. It holds no USD object, so it can be sent to another process."""

    path: Path
    pieces: tuple[Piece, ...]
    notes: tuple[str, ...] = ()
    """What was assumed about the file as a whole. Each cloth has its own notes."""


def read_usd(path: str | Path, *, material: Fabric | None = None) -> Document:
    """Read every cloth in a file, in metres with Z up. Pins stand still: `usd_scene.read_scene` adds their motion.

    `material` replaces each piece's own. In a file that declares no cloth, it makes cloth of the plain meshes.
    A fault in one piece is that piece's `error`; a fault in the file, or no cloth at all, raises an InputError.
    """
    path = Path(path)
    with open_stage(path) as stage:
        with about(path):
            units = Units.of(stage)
            prims, notes = all_prims(stage), _stage_notes(stage)
            unloaded = _unloaded(stage, path, notes)
            chosen = _cloth_prims(prims, units, material is not None, notes)
        if not chosen:
            raise InputError(unloaded[0].error if unloaded else f"{path}: {_no_cloth(prims, material, notes)}")
        attachments = attachment_prims(prims)
        pieces = [
            _read_piece(path, prim, name, units, material, attachments)
            for prim, name in zip(chosen, _unique_names(chosen), strict=True)
        ]
        listed = {piece.prim_path for piece in pieces}
        pieces += [piece for piece in unloaded if piece.prim_path not in listed]
        return Document(path=path, pieces=tuple(pieces), notes=tuple(notes))


def _stage_notes(stage: Usd.Stage) -> list[str]:
    defaults = {"metersPerUnit": "centimetres", "upAxis": "Y up"}
    return [
        f"the file has no {key}; USD's default, {meaning}, is used"
        for key, meaning in defaults.items()
        if not stage.HasAuthoredMetadata(key)
    ]


def _unloaded(stage: Usd.Stage, path: Path, notes: list[str]) -> list[Piece]:
    """Parts that did not compose. Any of them may have been cloth, so none is passed over in silence."""
    pieces = {}
    for fault in stage.GetCompositionErrors():
        site = fault.rootSite.path
        cause = " ".join(str(fault).split())
        prim = stage.GetPrimAtPath(site.GetPrimPath()) if site.IsPrimPath() else None
        if prim and any(link.IsA(UsdShade.NodeGraph) for link in lineage(prim)):
            notes.append(f"the look {site} is incomplete: {cause}")
        else:
            error = f"{path}: {site}: a part cannot be loaded ({cause}); restore the file or remove the reference"
            pieces[site] = Piece(name=site.name or path.name, prim_path=str(site), error=error)
    return list(pieces.values())


def _cloth_prims(prims: list[Usd.Prim], units: Units, has_material: bool, notes: list[str]) -> list[Usd.Prim]:
    meshes = [prim for prim in prims if prim.IsA(UsdGeom.Mesh)]
    declared = {prim for prim in meshes if usd_material.is_cloth(prim)}
    bodies = {body.GetPath() for prim in declared if has_surface_schema(prim) and (body := deformable_body(prim))}
    chosen = []
    for prim in meshes:
        if not has_surface_schema(prim) and any(link.GetPath() in bodies for link in lineage(prim)):
            notes.append(f"{prim.GetPath()} is a visual mesh of a deformable body; it is not simulated or moved")
        elif prim in declared and is_switched_off(prim, units):
            notes.append(f"{prim.GetPath()} is not simulated: its body is disabled or kinematic")
        elif prim in declared or (has_material and not declared and _is_plain(prim, units)):
            chosen.append(prim)
    return chosen


def _is_plain(prim: Usd.Prim, units: Units) -> bool:
    """Whether a mesh is one that shows, and has no other part to play in the physics."""
    imageable = UsdGeom.Imageable(prim)
    shown = imageable.ComputeVisibility(units.start) != "invisible"
    rigid = any(schemas(link) & {"PhysicsCollisionAPI", "PhysicsRigidBodyAPI"} for link in lineage(prim))
    return shown and imageable.ComputePurpose() in ("default", "render") and not rigid


def _no_cloth(prims: list[Usd.Prim], material: Fabric | None, notes: list[str]) -> str:
    if skipped := [note for note in notes if "disabled or kinematic" in note]:
        return f"no cloth to test: {skipped[0]}; enable it"
    if not any(prim.IsA(UsdGeom.Mesh) for prim in prims):
        return "no cloth in it, and no mesh at all; give a file with a cloth mesh"
    if material is None:
        return "no cloth in it: no mesh has a fabric; give --material NAME to treat its meshes as cloth"
    return "no cloth in it: every mesh is hidden, a collider or a rigid body; add a plain mesh"


def _unique_names(prims: list[Usd.Prim]) -> list[str]:
    parts = [str(prim.GetPath()).split("/") for prim in prims]
    tails = Counter(tuple(part[-depth:]) for part in parts for depth in range(1, len(part) + 1))
    return [
        next("/".join(part[-depth:]) for depth in range(1, len(part) + 1) if tails[tuple(part[-depth:])] == 1)
        for part in parts
    ]


def _read_piece(
    path: Path, prim: Usd.Prim, name: str, units: Units, material: Fabric | None, attachments: list[Usd.Prim]
) -> Piece:
    piece = Piece(name=name, prim_path=str(prim.GetPath()))
    try:
        with quietly(name, "its data cannot be read; copy or export the file again"), about(name):
            piece = replace(
                piece,
                fabric=material.name if material else usd_material.fabric_name(prim, units),
                pattern=usd_material.pattern_name(prim, units),
            )
            cloth, vertices = _read_cloth(prim, name, units, material, attachments)
        validate_cloth(cloth)
    except InputError as fault:
        return replace(piece, error=f"{path}: {fault}")
    return replace(piece, asset=cloth, vertices=vertices)


def _read_cloth(
    prim: Usd.Prim, name: str, units: Units, material: Fabric | None, attachments: list[Usd.Prim]
) -> tuple[Cloth, Ints]:
    version = number(prim, "drapelab:formatVersion", units.start)
    if version is not None and version > FORMAT_VERSION:
        raise InputError(f"drapelab:formatVersion is {version:g}, and this reads {FORMAT_VERSION}; update Drapelab")
    notes: list[str] = []
    mesh, matrix = MeshData.of(prim, units.start), units.world(prim)
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError("its transform has a scale of zero; give each axis a scale")
    rest = mesh.rest_points()
    corners = mesh.surface_corners(rest, notes)
    if (turned := polygons.against_winding(mesh.indices[corners])).any():
        corners[turned] = corners[turned, ::-1]
        notes.append(f"triangles wound against their neighbours are simulated turned over: {turned.sum()}")
    used, renumbered = np.unique(mesh.indices[corners], return_inverse=True)
    triangles = renumbered.reshape(-1, 3).astype(np.int64)
    if len(used) < len(mesh.points):
        notes.append(f"vertices that belong to no face are not simulated: {len(mesh.points) - len(used)}")
    notes += _connection_notes(triangles)
    rest = _rest_in_metres(rest[used], matrix)
    area = float(geometry.triangle_areas(rest, triangles).sum())
    if area == 0:
        raise InputError("it has no area; check its points")
    if material is None:
        fabric = usd_material.read_fabric(prim, units, area, notes)
    else:
        fabric = usd_material.with_grain(prim, units, material)
    pin, hem, uv = mesh.weights("pin"), mesh.weights("hem")[used], mesh.uv(notes)
    for attachment in read_attachments(mesh, attachments, units, notes):
        pin[attachment.vertices] = 1
    if authored(prim, "physics:restBendAngles", units.start):
        notes.append("physics:restBendAngles is not used; rest curvature comes from the rest shape")
    if any(link.IsA(UsdGeom.PointInstancer) for link in lineage(prim)):
        notes.append("it is a prototype of a PointInstancer, and is simulated once, where the prototype lies")
    bend = authored(prim, "physics:restBendAnglesDefault", units.start)
    whole_faces = len(triangles) == (mesh.counts - 2).sum() and len(used) == len(mesh.points) and not turned.any()
    cloth = Cloth(
        name=name,
        material=fabric,
        points=geometry.transform_points(matrix, mesh.points[used]),
        rest_points=rest,
        triangles=triangles,
        polygons=(mesh.counts, mesh.indices) if whole_faces and (mesh.counts > 3).any() else None,
        pin=pin[used] if pin[used].any() else None,
        hem=hem if hem.any() else None,
        uv=None if uv is None else uv[corners],
        flat_rest=(bend or authored(prim, "omniphysics:restBendAnglesDefault", units.start)) in ("flat", "flatDefault"),
        blender_values=usd_material.blender_values(prim, units, fabric),
        notes=tuple(notes),
    )
    return cloth, used


def _connection_notes(triangles: Ints) -> list[str]:
    """Where a mesh is not one plain sheet, and so may not move as its author expects."""
    edges, facing = geometry.edge_table(triangles)
    notes = []
    if branching := int((np.bincount(facing.ravel()) > 2).sum()):
        notes.append(f"edges that join more than two faces resist bending only between pairs of them: {branching}")
    links = coo_matrix((np.ones(len(edges)), edges.T), shape=(triangles.max() + 1,) * 2)
    if (parts := connected_components(links, directed=False)[0]) > 1:
        notes.append(f"it is in {parts} loose parts, which nothing holds together; merge vertices to join them")
    return notes


def _rest_in_metres(rest: Floats, matrix: Floats) -> Floats:
    """A flat shape takes only the scale, so that +X stays the grain's reference; a curved one also stands upright."""
    linear = matrix[:3, :3]
    scaled = rest @ polar(linear)[1].T
    return scaled if geometry.plane_normal(scaled) is not None else rest @ linear.T
