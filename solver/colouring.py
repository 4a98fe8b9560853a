"""Groups of nodes of which no two are coupled in the Hessian, so that a group can move at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from ..model.arrays import Ints
from .launching import launch, repeat
from .linear.blocks import Blocks
from .options import MODULE_OPTIONS
from .roster import Roster
from .state import upload

wp.set_module_options(MODULE_OPTIONS)


@wp.struct
class Palette:
    """Some items, sorted by the colours of their nodes."""

    items: wp.array[int]
    first: wp.array[int]  # of each colour
    left: wp.array[int]  # how many colours the sweep has yet to finish
    longest: int  # the most items of one colour, which a launch has to cover


@wp.func
def item_of(palette: Palette, thread: int):
    """Among those of the colour whose turn it is, or -1 if there are not so many."""
    colour = palette.first.shape[0] - 1 - palette.left[0]
    place = palette.first[colour] + thread
    if place >= palette.first[colour + 1]:
        return -1
    return palette.items[place]


@wp.kernel
def _count_down(left: wp.array[int], restart: int):
    left[0] = wp.where(restart > 0, restart, left[0] - 1)


class Colouring:
    """Each world is coloured alone, so that its company cannot change its result. Colliders' nodes have no colour."""

    def __init__(self, roster: Roster, blocks: Blocks) -> None:
        self._colours = np.full(blocks.count, -1)
        worlds = np.split(blocks.pairs, np.searchsorted(blocks.pairs[:, 0], roster.first_node[1:-1]))
        for layout, first, pairs in zip(roster.layouts, roster.first_node, worlds, strict=False):
            colours = wp.zeros(layout.soft_nodes, dtype=int, device="cpu")
            wp.utils.graph_coloring_assign(upload(pairs - first, int, "cpu"), colours)
            self._colours[first : first + layout.soft_nodes] = colours.numpy()
        self._count, self._device = int(self._colours.max()) + 1, blocks.values.device
        self._left = wp.zeros(1, dtype=int, device=self._device)
        self.nodes = self.palette(np.arange(blocks.count))

    def palette(self, nodes: Ints) -> Any:
        """Of the places in an array of nodes, in which -1 stands for none."""
        colours = np.where(nodes >= 0, self._colours[nodes], -1).ravel()
        order = np.argsort(colours, kind="stable")
        first = np.searchsorted(colours[order], np.arange(self._count + 1))
        palette = Palette()
        palette.items, palette.first = upload(order, int, self._device), upload(first, int, self._device)
        palette.left, palette.longest = self._left, int(np.diff(first).max())
        return palette

    def each_colour(self, work: Callable[[], None]) -> None:
        """The device does the looping, which keeps a frame's graph small."""

        def turn() -> None:
            work()
            launch(_count_down, 1, [self._left, 0], self._device)

        launch(_count_down, 1, [self._left, self._count], self._device)
        repeat(self._left, turn)
