"""Vertex block descent (Chen et al. 2024): each node takes a Newton step of its own, one colour at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from .linear.blocks import Blocks
from .state import MODULE_OPTIONS, Nodes, mat33, upload, vec3

wp.set_module_options(MODULE_OPTIONS)


class Colouring:
    """Groups of nodes of which no two share an element."""

    def __init__(self, blocks: Blocks) -> None:
        colours = wp.zeros(blocks.count, dtype=int, device="cpu")
        self.count: int = wp.utils.graph_coloring_assign(upload(blocks.pairs, int, "cpu"), colours)
        self.colours = colours.numpy().astype(np.int64)
        device = blocks.values.device
        self.members = [upload(np.flatnonzero(self.colours == c), int, device) for c in range(self.count)]


@wp.kernel
def _descend(nodes: Nodes, members: wp.array[int]):
    i = members[wp.tid()]
    if nodes.held[i] == 0:
        nodes.x[i] = nodes.x[i] - wp.inverse(nodes.local[i]) * nodes.gradient[i]
    nodes.gradient[i] = vec3()
    nodes.local[i] = mat33()


def sweep(nodes: Any, colouring: Colouring, add_local: Callable[[int], None]) -> None:
    """Move every free node of `nodes.x` once."""
    nodes.gradient.zero_()
    for colour, members in enumerate(colouring.members):
        add_local(colour)
        wp.launch(_descend, len(members), [nodes, members], device=members.device)
