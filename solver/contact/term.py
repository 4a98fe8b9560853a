"""Contact as a term of the energy, with the detection that keeps its list current."""

from typing import Any

import numpy as np
import warp as wp

from ...model.arrays import Floats, Ints
from ..layout import Layout
from ..state import real, vec3
from ..sweeps import Colouring
from ..terms.base import Term
from . import narrow, pairs, response
from .broad import BroadPhase
from .surface import surface_of


class Contact(Term):
    def __init__(self, nodes: Any, layout: Layout, colouring: Colouring) -> None:
        self._nodes, self._colouring, self._device = nodes, colouring, nodes.x.device
        self._surface = surface_of(layout, self._device)
        soft_on_soft = layout.scene.self_collision or len(layout.scene.assets) > 1
        self._broad = BroadPhase(nodes, self._surface, layout.soft_triangles, soft_on_soft)
        self.contacts, self._spare, self._saved = (self._allocate(4 * layout.soft_nodes) for _ in range(3))
        self._soft_nodes = layout.soft_nodes
        self.count = self._saved_count = 0
        self._number = wp.zeros(1, dtype=real, device=self._device)
        self._forces = wp.zeros(len(layout.starts) - 1, dtype=vec3, device=self._device)
        self._saved_bearing = wp.clone(self._surface.bearing)
        self._impacts = narrow.Impacts()
        self._impacts.of_node = wp.ones_like(nodes.mass)
        self._impacts.of_vertex = wp.empty_like(nodes.mass)
        self._impacts.first = wp.empty_like(self._number)

    def _allocate(self, capacity: int) -> Any:
        return pairs.allocate(capacity, len(self._nodes.x), self._device)

    def _launch(self, kernel: Any, *more: Any, count: int | None = None) -> None:
        arguments = [self._nodes, self._surface, self.contacts, *more]
        wp.launch(kernel, self.count if count is None else count, arguments, device=self._device)

    def mark(self, tangled: Ints) -> None:
        """Take the marks of `Layout.tangled`."""
        self._surface.tangled.assign(tangled.astype(np.int32))

    def forget(self) -> None:
        self._broad.forget()
        self._surface.bearing.assign(self._surface.least_bearing)
        self._surface.cushion.zero_()
        self.contacts.head.fill_(-1)
        self.count = 0

    def relist(self) -> None:
        """Note that other nodes are held now: pairs that were all held have not been searched for."""
        self._broad.forget()

    def detect(self, *, keep: bool = False) -> float:
        """List the contacts anew. Returns the share of the way from `safe` to `x` that is free of collisions.

        With `keep`, the present list stays if the whole way is free.
        """
        candidates, impacts = self._broad.search(), self._impacts
        if impacts.of_pair is None or len(impacts.of_pair) < candidates:
            impacts.of_pair = wp.empty(len(self._broad.pairs), dtype=real, device=self._device)
        for times in (impacts.of_node, impacts.of_vertex, impacts.first):
            times.fill_(1.0)
        arguments = [self._nodes, self._surface, self._broad.pairs, impacts]
        wp.launch(narrow.find_impacts, candidates, arguments, device=self._device)
        clear = float(impacts.first.numpy()[0])
        while not (keep and clear == 1):
            found = self._spare
            found.count.zero_()
            found.head.fill_(-1)
            wp.launch(narrow.list_contacts, candidates, [*arguments, self.contacts, found], device=self._device)
            count = int(found.count.numpy()[0])
            if count <= len(found.nodes):
                self.contacts, self._spare, self.count = found, self.contacts, count
                break
            self._spare = self._allocate(2 * count)
        return clear

    def begin_step(self) -> None:
        if len(self._saved.nodes) < self.count:
            self._saved = self._allocate(len(self.contacts.nodes))
        pairs.copy_history(self.contacts, self._saved, self.count)
        self._saved_count = self.count
        wp.copy(self._saved_bearing, self._surface.bearing)

    def abandon_step(self) -> None:
        """Go back to the contacts that the step began with."""
        self.contacts, self._saved, self.count = self._saved, self.contacts, self._saved_count
        wp.copy(self._surface.bearing, self._saved_bearing)

    def add_energy(self) -> None:
        self._launch(response.energy)

    def linearise(self) -> None:
        self._launch(response.linearise)

    def add_local(self, colour: int) -> None:
        members = self._colouring.members[colour]
        self._launch(response.local, members, count=len(members) if self.count else 0)

    def press(self, gain: float, *, stiffen: bool) -> bool:
        """Update the loads and the stiffness. False if some contact had closed too far."""
        self._number.zero_()
        self._launch(response.press, gain, int(stiffen), self._number)
        wp.launch(response.brace, self._soft_nodes, [self._surface], device=self._device)
        return not self._number.numpy()[0]

    def finish_step(self) -> None:
        self._forces.zero_()
        self._launch(response.finish, self._forces)
        self._launch(response.finish_nodes, count=len(self._nodes.x))

    def forces(self) -> Floats:
        """On each body [N]."""
        return np.array(self._forces.numpy())

    def trapped(self) -> Ints:
        """The nodes that still collide or whose contacts had to stiffen a thousandfold, the worst first."""
        ratio = self._surface.bearing.numpy() / np.maximum(self._surface.least_bearing.numpy(), 1e-300)
        order = np.argsort(-ratio, kind="stable")
        return order[((ratio > 1e3) | (self._impacts.of_node.numpy() < 1))[order]]
