"""Rigs turn an asset into a scene to simulate. All but `scene` start from the rest shape, over a floor at z = 0."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from ..model import geometry
from ..model.arrays import Bools, Floats, Ints
from ..model.cloth import Cloth
from ..model.colliders import Collider, Cylinder, Plane, translation
from ..model.errors import InputError, nearest_hint
from ..model.scene import Scene
from . import disturbance, hanging, layout

PEDESTAL_HEIGHT = 0.75
PEDESTAL_SHARE = 0.6
"""The pedestal's diameter over the piece's shorter side: 18 cm under 30 cm in Cusick's tester."""
HANG_HEIGHT = 2.4
POLE_RADIUS = 0.02
DROP_HEIGHT = 0.25
FLOOR = Collider(name="floor", shape=Plane())

_ON_RIM = 0.02
"""In edge lengths. Rounding, and a round piece's outline being a polygon, leave a vertex on the rim this far off it."""
_IN_ROW = 0.25
"""In edge lengths: how far a vertex of a strip's end may be from its very end."""


class RigError(InputError):
    """A rig cannot hold this piece."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What the user sets around a rig."""

    wind: float = 0.0
    """Along +X [m/s]."""
    air_density: float = 1.2
    self_collision: bool = True
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Overhang:
    """The free part of a cantilever."""

    root: Floats
    """The middle of the clamp line."""
    tip: Ints
    """The vertices of the free end."""
    length: float
    is_strip: bool
    """Whether its width is constant, as the elastica assumes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rig:
    scenario: str
    scene: Scene
    placement: Floats = field(default_factory=lambda: np.eye(4))
    """Takes the rig along the floor to where the piece is in its file, 4×4."""
    notes: tuple[str, ...] = ()
    pedestal_radius: float | None = None
    """The pedestal stands on the origin."""
    overhang: Overhang | None = None


def build(cloth: Cloth, scenario: str, conditions: Conditions) -> Rig:
    """The rig of a scenario that tests one asset alone."""
    rigs = {"auto": auto, "drape": drape, "hang": hang, "cantilever": cantilever, "drop": drop}
    if scenario not in rigs:
        raise InputError(f"unknown scenario {scenario!r}; {nearest_hint(scenario, rigs)}")
    return rigs[scenario](cloth, conditions)


def auto(cloth: Cloth, conditions: Conditions) -> Rig:
    try:
        return hang(cloth, conditions) if len(cloth.pinned) else drape(cloth, conditions)
    except RigError as error:
        rig = drop(cloth, conditions)
        cause = str(error).removeprefix(f"{cloth.name}: ").partition(";")[0]
        return dataclasses.replace(rig, notes=(f"dropped on the floor: {cause}", *rig.notes))


def drape(cloth: Cloth, conditions: Conditions, *, pedestal_diameter: float | None = None) -> Rig:
    """Flat on a round pedestal, with the part over it clamped."""
    points = _flat(cloth, "drape")
    width = float(np.ptp(points[:, :2], axis=0).min())
    radius = (pedestal_diameter or PEDESTAL_SHARE * width) / 2
    clamp_radius = radius + _ON_RIM * cloth.edge_length
    held = np.hypot(points[:, 0], points[:, 1]) <= clamp_radius
    if not held[cloth.triangles].all(axis=1).any():
        raise RigError(f"{cloth.name}: no whole face lies on the pedestal; use a finer mesh, or the scenario drop")
    _require_free(cloth, held)
    points[:, 2] += PEDESTAL_HEIGHT + cloth.material.thickness / 2 - points[held, 2].min()
    points[:, 2] += disturbance.lift_around_pedestal(points, clamp_radius, width / 2 - radius, conditions.seed)
    column = Cylinder(_within_clamp(cloth, points, radius), PEDESTAL_HEIGHT)
    pedestal = Collider(name="pedestal", shape=column, pose=translation(0, 0, PEDESTAL_HEIGHT / 2))
    return Rig(
        scenario="drape",
        scene=_alone(cloth, points, held.astype(np.float64), conditions, pedestal),
        placement=layout.placement(points[held], cloth.points[held], turn=True),
        notes=_released(cloth),
        pedestal_radius=radius,
    )


def hang(cloth: Cloth, conditions: Conditions) -> Rig:
    """By its pins, or else by two corners. A piece too long to clear the floor hangs higher."""
    suspension = hanging.suspend(cloth, conditions.seed)
    points, pin = suspension.points, suspension.pin
    _require_free(cloth, pin >= 1)
    pins = points[pin > 0]
    highest = pins[pins[:, 2].argmax()]
    reach = np.linalg.norm(points - highest, axis=1).max() + points[:, 2].max() - highest[2]
    top = max(HANG_HEIGHT, _clear_of_floor(float(reach)))
    points = points + np.array([0, 0, top - points[:, 2].max()])
    poles = []
    if suspension.is_flag:
        points[:, 0] += POLE_RADIUS + 0.01 + cloth.material.thickness - points[:, 0].min()
        height = top + 0.1
        poles.append(Collider(name="pole", shape=Cylinder(POLE_RADIUS, height), pose=translation(0, 0, height / 2)))
    notes = [] if len(cloth.pinned) else ["it has no pins, so it hangs by two corners"]
    if cloth.pin_targets is not None:
        notes.append("its pins are held still; the scenario scene plays their animation")
    return Rig(
        scenario="hang",
        scene=_alone(cloth, points, pin, conditions, *poles),
        placement=layout.placement(points[pin > 0], cloth.points[pin > 0]),
        notes=tuple(notes),
    )


def cantilever(cloth: Cloth, conditions: Conditions) -> Rig:
    """Level along +X, clamped by its own pins if they clamp one end, else by the first two rows of vertices."""
    points = _flat(cloth, "cantilever")
    in_row = _IN_ROW * cloth.edge_length
    notes: tuple[str, ...] = ()
    if (clamped := _turned_to_own_clamp(cloth, points, in_row)) is not None:
        points, held = clamped
    else:
        first_faces = _end_faces(cloth, points, in_row)
        held = points[:, 0] <= points[first_faces, 0].max() + _ON_RIM * cloth.edge_length
        notes = _released(cloth)
    tip = np.flatnonzero(points[:, 0] >= points[:, 0].max() - in_row)
    _require_free(cloth, held[tip])
    points[:, 2] += max(PEDESTAL_HEIGHT, _clear_of_floor(float(np.ptp(points[:, 0]))))

    held_faces = held[cloth.triangles].all(axis=1)
    edges, facing = geometry.edge_table(cloth.triangles)
    line = points[edges[np.intersect1d(facing[held_faces], facing[~held_faces])]]
    widths = np.abs(line[:, 0, 1] - line[:, 1, 1])
    if not widths.any():
        raise RigError(f"{cloth.name}: the clamped end is not joined to the rest; test each loose part alone")
    root = np.average(line.mean(axis=1), axis=0, weights=widths)
    length = float(points[tip, 0].mean() - root[0])
    free_area = geometry.triangle_areas(points, cloth.triangles[~held_faces]).sum()
    is_strip = bool(abs(free_area / (length * np.ptp(line[..., 1])) - 1) < 0.05)
    return Rig(
        scenario="cantilever",
        scene=_alone(cloth, points, held.astype(np.float64), conditions),
        placement=layout.placement(points[held], cloth.points[held], turn=True),
        notes=notes,
        overhang=Overhang(root, tip, length, is_strip),
    )


def drop(cloth: Cloth, conditions: Conditions) -> Rig:
    """Let go above the floor: level if it is flat, else as it stands."""
    flat = layout.laid_flat(cloth)
    points = layout.standing(cloth) if flat is None else flat
    points[:, 2] += DROP_HEIGHT - points[:, 2].min()
    return Rig(
        scenario="drop",
        scene=_alone(cloth, points, None, conditions),
        placement=layout.placement(points, cloth.points, turn=True),
        notes=_released(cloth),
    )


def as_authored(scene: Scene, conditions: Conditions) -> Rig:
    """The scenario `scene`: all the assets together, with their own poses, pins, gravity and colliders."""
    played = dataclasses.replace(
        scene,
        wind=(conditions.wind, 0.0, 0.0) if conditions.wind else scene.wind,
        air_density=conditions.air_density,
        self_collision=conditions.self_collision,
        settle=False,
    )
    return Rig(scenario="scene", scene=played)


def _alone(cloth: Cloth, points: Floats, pin: Floats | None, conditions: Conditions, *supports: Collider) -> Scene:
    return Scene(
        assets=(dataclasses.replace(cloth, points=points, pin=pin, pin_targets=None),),
        colliders=(*supports, FLOOR),
        wind=(conditions.wind, 0.0, 0.0),
        air_density=conditions.air_density,
        self_collision=conditions.self_collision,
        settle=not (conditions.wind and conditions.air_density),
    )


def _flat(cloth: Cloth, scenario: str) -> Floats:
    points = layout.laid_flat(cloth)
    if points is None:
        raise RigError(
            f"{cloth.name}: its rest shape is not flat, as {scenario} needs; use the scenario drop, hang or scene"
        )
    return points


def _within_clamp(cloth: Cloth, points: Floats, radius: float) -> float:
    """The pedestal's radius, less what its rim would stick out beyond a loop of edges that follows it.

    Those edges are chords. A rim outside them would prop up the first row of faces, more so the coarser the mesh.
    """
    flat = points[:, :2]
    on_rim = np.abs(np.linalg.norm(flat, axis=1) - radius) <= _ON_RIM * cloth.edge_length
    edges = cloth.edges[on_rim[cloth.edges].all(axis=1)]
    if geometry.edge_lengths(flat, edges).sum() < 0.95 * 2 * np.pi * radius:
        return radius
    return min(radius, float(np.linalg.norm(flat[edges].mean(axis=1), axis=1).min()))


def _require_free(cloth: Cloth, held: Bools) -> None:
    if held.all():
        raise RigError(f"{cloth.name}: the rig leaves nothing of it free; use fewer pins or a finer mesh")


def _released(cloth: Cloth) -> tuple[str, ...]:
    return ("its own pins are let go in this scenario",) if len(cloth.pinned) else ()


def _clear_of_floor(reach: float) -> float:
    """A height from which a piece clears the floor, even stretched as far as the checks allow on average."""
    return 1.1 * reach + 0.1


def _end_faces(cloth: Cloth, points: Floats, in_row: float) -> Ints:
    """The triangles that touch the piece's −X end."""
    at_end = points[:, 0] <= points[:, 0].min() + in_row
    return cloth.triangles[at_end[cloth.triangles].any(axis=1)]


def _turned_to_own_clamp(cloth: Cloth, points: Floats, in_row: float) -> tuple[Floats, Bools] | None:
    """The piece with the end that its pins clamp at −X, and those pins."""
    if cloth.pin is None:
        return None
    held = cloth.pin >= 1
    for quarter_turns in (0, 2, 1, 3):
        turned = points @ layout.turn_about_z(quarter_turns * np.pi / 2).T
        faces = _end_faces(cloth, turned, in_row)
        end_is_free = not held[turned[:, 0] >= turned[:, 0].max() - in_row].any()
        if end_is_free and held[faces].all():
            return turned, held
    return None
