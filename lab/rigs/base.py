"""What rigs are made of."""

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from ...model.arrays import Bools, Floats, Ints
from ...model.cable import Cable
from ...model.colliders import Collider, Plane
from ...model.errors import InputError
from ...model.scene import Asset, Scene
from .. import layout

TABLE_HEIGHT = 0.75
HANG_HEIGHT = 2.4
DROP_HEIGHT = 0.25
FLOOR = Collider(name="floor", shape=Plane())

IN_ROW = 0.25
"""In edge lengths: how far a vertex of a piece's end may be from its very end."""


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
    squash: float = 0.3
    """The share of its height by which `squash` presses a volume."""


@dataclass(frozen=True, eq=False)
class Overhang:
    """The free part of a cantilever."""

    root: Floats
    """The middle of the clamp's edge."""
    tip: Ints
    """The vertices of the free end."""
    length: float
    is_strip: bool
    """Whether it is straight and of one section, as the elastica assumes."""
    weight: float
    """Per length [N/m], or per area for cloth [N/m²]."""
    tip_weight: float = 0.0
    """Of a plug on the free end [N]."""
    tip_arm: float = 0.0
    """From the free end to that plug's centre of mass [m]."""


@dataclass(frozen=True, eq=False)
class Press:
    """The scene's first collider is a plate that comes down in stages."""

    frames: tuple[int, ...]
    """The last of each stage, when the plate has stood still for a while."""
    travel: Floats
    """The plate's at each stage [m]."""
    arrival: int
    """The frame in which the plate makes its last move."""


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
    press: Press | None = None


def alone(asset: Asset, points: Floats, pin: Floats | None, conditions: Conditions, *supports: Collider) -> Scene:
    """The asset at `points`, held by `pin`, with nothing of its own that drives it."""
    stiffness = asset.pin_stiffness if pin is asset.pin else None
    asset = dataclasses.replace(asset, points=points, pin=pin, pin_targets=None, pin_stiffness=stiffness)
    if isinstance(asset, Cable):
        asset = dataclasses.replace(asset, twist=None, torques=None)
    return Scene(
        assets=(asset,),
        colliders=(*supports, FLOOR),
        wind=(conditions.wind, 0.0, 0.0),
        air_density=conditions.air_density,
        self_collision=conditions.self_collision,
        settle=not (conditions.wind and conditions.air_density),
    )


def dropped(asset: Asset, points: Floats, conditions: Conditions) -> Rig:
    """Let go above the floor, turned as `points` are."""
    points = points + np.array([0, 0, DROP_HEIGHT - points[:, 2].min()])
    return Rig(
        scenario="drop",
        scene=alone(asset, points, None, conditions),
        placement=layout.placement(points, asset.points, turn=True),
        notes=released(asset),
    )


def raised_to_hang(points: Floats, pin: Floats, longest: float = 0.0) -> Floats:
    """With its top at the hanging height, or higher if it could reach the floor, were it `longest` long [m]."""
    pins = points[pin > 0]
    highest = pins[pins[:, 2].argmax()]
    reach = np.linalg.norm(points - highest, axis=1).max()
    top = max(HANG_HEIGHT, _clear_of_floor(float(max(reach, longest) + points[:, 2].max() - highest[2])))
    return points + np.array([0, 0, top - points[:, 2].max()])


def cantilever_height(reach: float) -> float:
    return max(TABLE_HEIGHT, _clear_of_floor(reach))


def require_free(asset: Asset, held: Bools) -> None:
    if held.all():
        raise RigError(f"{asset.name}: the rig leaves nothing of it free; use fewer pins or a finer mesh")


def released(asset: Asset) -> tuple[str, ...]:
    return ("its own pins are let go in this scenario",) if len(asset.pinned) else ()


def stilled(asset: Asset) -> tuple[str, ...]:
    return () if asset.pin_targets is None else ("its pins are held still; the scenario scene plays their animation",)


def _clear_of_floor(reach: float) -> float:
    """A height from which a piece clears the floor, even stretched as far as the checks allow on average."""
    return 1.1 * reach + 0.1
