"""Paths for the pins that carry an asset, with a row for each frame."""

import math

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from ...model import geometry
from ...model.arrays import Floats, Ints
from ...model.materials import STANDARD_GRAVITY
from ...model.scene import Asset, Scene
from .base import Grasp, Move

_LOWERING = 0.5
"""The mean speed on the way down, over √(g · distance): slow enough that what hangs from the hand stays taut."""


def planned(grasp: Grasp) -> Move:
    """A move that is known before the run."""
    return Move(len(grasp.path), lambda _: grasp)


def pause(frames: int) -> Move:
    """Nothing is held. It ends early once the asset is at rest."""
    return Move(frames, None)


def eased(frames: int) -> Floats:
    """Shares of a way that starts and ends at rest, up to 1."""
    return np.asarray(np.sin(np.arange(1, frames + 1) / frames * np.pi / 2) ** 2)


def frames_to_carry(distance: float) -> int:
    return max(math.ceil(Scene.fps * math.sqrt(distance / STANDARD_GRAVITY) / _LOWERING), 4)


def frames_to_hang(length: float) -> int:
    """Half the period of a pendulum."""
    return math.ceil(Scene.fps * math.pi * math.sqrt(length / STANDARD_GRAVITY))


def distances(asset: Asset, held: int | Ints) -> Floats:
    """From the nearest held vertex to each vertex, along the edges [m]. Infinite in a loose part."""
    edges, count = asset.edges, len(asset.points)
    graph = coo_array((geometry.edge_lengths(asset.rest_points, edges), edges.T), shape=(count, count))
    return np.asarray(dijkstra(graph.tocsr(), directed=False, indices=held, min_only=True))


def reach(asset: Asset, held: int | Ints) -> float:
    """The furthest that it can hang below the vertices that hold it [m]."""
    along = distances(asset, held)
    plugs = max((plug.length for plug in getattr(asset, "plugs", ())), default=0.0)
    return float(along[np.isfinite(along)].max()) + plugs


def lowering(start: Floats, height: float, radius: float, random: np.random.Generator) -> Floats:
    """Down to a height. With a radius, slowly and in circles about the line below the start, to lay coils."""
    drop = float(start[2] - height)
    shares = eased(frames_to_carry(drop) * (3 if radius else 1))
    path = start - np.outer(shares, (0, 0, drop))
    if radius:
        turns = random.choice((-1, 1)) * min(drop / (4 * np.pi * radius), len(shares) / 16)
        circle = radius * np.sin(np.pi * shares) * np.exp(2j * np.pi * (random.random() + turns * shares))
        path[:, :2] += np.column_stack([circle.real, circle.imag])
    return np.asarray(path)
