"""The rigs that leave an asset on the floor in disorder."""

import dataclasses

import numpy as np
from scipy.spatial.transform import Rotation

from ...model.arrays import Floats
from ...model.cable import Cable
from ...model.cloth import Cloth
from ...model.scene import Asset
from ...model.volume import Volume
from .. import layout
from . import base, hands
from .base import Conditions, Grasp, Move, Rig


def cloth(cloth: Cloth, conditions: Conditions) -> Rig:
    """Two hands take it at random points, lift it as they come nearer, lower it part of the way and let go."""
    random = np.random.default_rng(conditions.seed)
    start, placement = base.on_the_floor(cloth, random.uniform(0, 2 * np.pi))
    held = random.choice(len(start), 2, replace=False, p=cloth.vertex_masses / cloth.mass)
    reach, middle = hands.reach(cloth, held), start.mean(axis=0)
    apart = (start[held] - start[held].mean(axis=0)) @ layout.turn_about_z(random.uniform(-1, 1)).T
    top = middle + random.uniform(0.2, 0.5) * apart + (0, 0, random.uniform(0.7, 1.0) * reach)
    end = top * (1, 1, random.uniform(0.3, 0.5)) + 0.15 * reach * np.append(random.uniform(-1, 1, 2), 0)
    path = np.concatenate([_carried(start[held], top), _carried(top, end)])
    return _rig(cloth, start, placement, conditions, hands.planned(Grasp(held, path)))


def cable(cable: Cable, conditions: Conditions) -> Rig:
    """It is lifted by a random point near one end, and lowered in circles."""
    random = np.random.default_rng(conditions.seed)
    start, placement = base.on_the_floor(cable, random.uniform(0, 2 * np.pi))
    return _rig(cable, start, placement, conditions)


def volume(volume: Volume, conditions: Conditions) -> Rig:
    """Dropped in a pose that is as likely as any other."""
    points = layout.standing(volume)
    rig = base.dropped(volume, Rotation.random(None, np.random.default_rng(conditions.seed)).apply(points), conditions)
    return dataclasses.replace(rig, scenario="crumple", placement=layout.placement(points, volume.points))


def _carried(start: Floats, end: Floats) -> Floats:
    frames = hands.frames_to_carry(float(np.linalg.norm(end - start, axis=-1).max()))
    return np.asarray(start + np.multiply.outer(hands.eased(frames), end - start))


def _rig(asset: Asset, start: Floats, placement: Floats, conditions: Conditions, *moves: Move) -> Rig:
    asset, notes = base.freed(asset)
    scene = base.alone(asset, start, None, conditions)
    return Rig(scenario="crumple", scene=scene, placement=placement, notes=notes, moves=moves)
