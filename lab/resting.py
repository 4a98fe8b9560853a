"""The measures of an asset that lies on its support."""

import numpy as np

from ..model import geometry, surfaces
from ..model.arrays import Floats
from ..model.cable import Cable
from ..model.cloth import Cloth
from ..model.engine import Diagnostics
from ..model.scene import Asset
from . import measures
from .measures import Measures
from .rigs import Rig

_SPRUNG = 1.5
"""A folded cloth that covers this many times what its layers would has come open."""


def figures(rig: Rig, asset: Asset, points: Floats) -> Measures:
    floor = rig.scene.colliders[-1].pose[2, 3]
    found = measures.landed(asset, points - (0, 0, floor))
    if isinstance(asset, Cloth):
        found["footprint_share"] = (found["footprint_m2"] or 0) / asset.area
    centre = np.average(geometry.transform_points(rig.placement, points), axis=0, weights=asset.vertex_masses)
    found |= {f"centre_{axis}_m": float(value) for axis, value in zip("xyz", centre, strict=True)}
    if rig.hollow is not None:
        found["inside_share"] = float(rig.hollow.holds(points).mean())
    elif rig.scenario == "onto":
        found["carried_share"] = _carried(rig, asset, points, floor)
    return found


def _carried(rig: Rig, asset: Asset, points: Floats, floor: float) -> float:
    """The share of the vertices that are off the floor; none if the asset only leans on its support or lies by it."""
    gaps = np.min([surfaces.signed_distance(each, points) for each in rig.scene.colliders[:-1]], axis=0)
    # A coarse mesh rests on a rail or a corner between its vertices.
    near = points[gaps < asset.clearance + asset.edge_length]
    plugs = [plug.radius for plug in asset.plugs] if isinstance(asset, Cable) else []
    lying = floor + 2 * max([asset.clearance, *plugs])
    if not (near[:, 2] > lying).any():
        return 0.0
    return float((points[:, 2] > lying).mean())


def warnings(rig: Rig, found: Measures, diagnostics: Diagnostics) -> list[str]:
    said = []
    if rig.scene.self_collision and not diagnostics.self_contact and rig.scenario != "onto":
        said.append("this engine does not keep it from passing through itself, so its layers may cross")
    if rig.layers > 1 and (share := found["footprint_share"] or 0) > _SPRUNG / rig.layers:
        said.append(
            f"it did not stay folded: it covers {share:.0%} of its flat area, not {1 / rig.layers:.0%};"
            " it may be too stiff for so many folds"
        )
    return said
