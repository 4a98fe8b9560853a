"""Whether a scene that a script put together can be simulated. Files' colliders are checked as they are read."""

import math

import numpy as np

from .arrays import Floats
from .colliders import Capsule, Collider, Shape, TriangleMesh
from .errors import InputError
from .scene import Asset, Scene
from .validation import validate_scene


def check_scene(scene: Scene) -> None:
    """As `validate_scene`, but also for the colliders, and a scene may have no asset."""
    if not isinstance(scene.assets, tuple | list) or not all(isinstance(asset, Asset) for asset in scene.assets):
        raise InputError("its assets are of the wrong type; give a tuple of Cloth, Volume and Cable")
    if not isinstance(scene.colliders, tuple | list) or not all(
        isinstance(collider, Collider) and isinstance(collider.shape, Shape) for collider in scene.colliders
    ):
        raise InputError("its colliders are of the wrong type; give a tuple of Collider(name=..., shape=...)")
    if scene.assets:
        validate_scene(scene)
    for collider in scene.colliders:
        check_shape(collider.name, collider.shape)
        check_pose(collider.name, collider.pose)
        if not 0 <= collider.friction < math.inf:
            raise InputError(f"{collider.name}: friction is {collider.friction}; set it to at least 0")


def check_shape(name: str, shape: object) -> None:
    if isinstance(shape, TriangleMesh):
        points, triangles = np.asarray(shape.points), np.asarray(shape.triangles)
        tables = points.shape[1:] == triangles.shape[1:] == (3,) and triangles.dtype.kind in "iu" and triangles.size
        if not (tables and np.isfinite(points).all() and 0 <= triangles.min() <= triangles.max() < len(points)):
            raise InputError(f"{name}: its mesh is faulty; give finite points (n, 3) and triangles (m, 3) among them")
        return
    for field, value in vars(shape).items():
        flat = isinstance(shape, Capsule) and field == "height" and value == 0
        expected = (3,) if field == "size" else ()
        if not flat and not (np.shape(value) == expected and np.isfinite(value).all() and np.min(value) > 0):
            wanted = "three lengths" if expected else "a length"
            raise InputError(f"{name}: its {field} is {value}; give {wanted} above 0, in metres")


def check_pose(name: str, pose: Floats) -> None:
    if np.shape(pose) == (4, 4) and np.isfinite(pose).all():
        turn = np.asarray(pose)[:3, :3]
        if np.allclose(turn @ turn.T, np.eye(3), atol=1e-4) and np.allclose(pose[3], (0, 0, 0, 1)):
            return
    raise InputError(f"{name}: its pose is not a rigid 4×4 matrix; put any scale in the shape")
