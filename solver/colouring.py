"""Groups of nodes of which no two share an element, so that a group can move at once."""

import numpy as np
import warp as wp

from .linear.blocks import Blocks
from .roster import Roster
from .state import upload


class Colouring:
    """Each world is coloured alone, so that its company cannot change its result. Colliders' nodes have colour -1."""

    def __init__(self, roster: Roster, blocks: Blocks) -> None:
        self.colours = np.full(blocks.count, -1)
        worlds = np.split(blocks.pairs, np.searchsorted(blocks.pairs[:, 0], roster.first_node[1:-1]))
        for layout, first, pairs in zip(roster.layouts, roster.first_node, worlds, strict=False):
            colours = wp.zeros(layout.soft_nodes, dtype=int, device="cpu")
            wp.utils.graph_coloring_assign(upload(pairs - first, int, "cpu"), colours)
            self.colours[first : first + layout.soft_nodes] = colours.numpy()
        self.count = int(self.colours.max()) + 1
        device = blocks.values.device
        self.members = [upload(np.flatnonzero(self.colours == c), int, device) for c in range(self.count)]
