"""A USD file as one scene: its cloth together, with its own gravity, colliders and moving pins."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from pxr import Usd, UsdPhysics

from ..model import geometry
from ..model.cloth import Cloth
from ..model.errors import InputError
from ..model.materials import STANDARD_GRAVITY
from ..model.scene import Scene
from .usd_colliders import read_colliders
from .usd_engine_material import deformable_body, is_switched_off
from .usd_mesh import MeshData
from .usd_pins import attachment_prims, pin_track, read_attachments
from .usd_read import Document, Piece
from .usd_stage import Units, about, all_prims, authored, number, numbers, open_stage


def read_scene(document: Document, pieces: Sequence[Piece] | None = None) -> tuple[Scene, tuple[str, ...]]:
    """The scene, and notes on what was assumed. Its assets are those `pieces` (all) that have a cloth, in order.

    Time 0 is the stage's start time. Cloth that is not among the assets does not collide.
    """
    notes: list[str] = []
    with open_stage(document.path) as stage, about(document.path):
        units, prims = Units.of(stage), all_prims(stage)
        attachments = attachment_prims(prims)
        assets = tuple(
            _with_pin_targets(stage.GetPrimAtPath(piece.prim_path), piece, piece.asset, attachments, units)
            for piece in (document.pieces if pieces is None else pieces)
            if piece.asset is not None
        )
        soft = {piece.prim_path for piece in document.pieces}
        rigid = [prim for prim in prims if str(prim.GetPath()) not in soft and not _is_soft(prim, units)]
        colliders = tuple(read_colliders(rigid, units, notes))
        return Scene(assets=assets, colliders=colliders, gravity=_gravity(prims, units, notes)), tuple(notes)


def _is_soft(prim: Usd.Prim, units: Units) -> bool:
    """Whether a prim is part of a live deformable body, whose collision API does not make it an obstacle."""
    return deformable_body(prim) is not None and not is_switched_off(prim, units)


def _with_pin_targets(prim: Usd.Prim, piece: Piece, cloth: Cloth, attachments: list[Usd.Prim], units: Units) -> Cloth:
    if not len(cloth.pinned) or piece.vertices is None:
        return cloth
    with about(piece.name):
        mesh = MeshData.of(prim, units.start)
        track = pin_track(mesh, piece.vertices[cloth.pinned], read_attachments(mesh, attachments, units, []), units)
    return dataclasses.replace(cloth, pin_targets=track)


def _gravity(prims: list[Usd.Prim], units: Units, notes: list[str]) -> tuple[float, float, float]:
    """In UsdPhysics, no direction means down, and a negative magnitude means the Earth's."""
    scenes = [prim for prim in prims if prim.IsA(UsdPhysics.Scene)]
    if len(scenes) > 1:
        notes.append(f"the file has {len(scenes)} physics scenes; gravity is that of {scenes[0].GetPath()}")
    scene = scenes[0] if scenes else None
    direction = numbers(authored(scene, "physics:gravityDirection", units.start), "physics:gravityDirection")
    down = geometry.unit(units.to_si[:3, :3] @ direction) if direction.any() else np.array([0.0, 0.0, -1.0])
    magnitude = number(scene, "physics:gravityMagnitude", units.start)
    if magnitude is not None and not magnitude < math.inf:
        raise InputError(f"physics:gravityMagnitude is {magnitude}; set it to a finite number")
    x, y, z = down * (STANDARD_GRAVITY if magnitude is None or magnitude < 0 else magnitude * units.metres)
    return float(x), float(y), float(z)
