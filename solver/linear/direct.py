"""The global correction on the CPU: a sparse Cholesky factorisation for each world, contacts included.

The structure is kept for as long as it has room for every contact that is pressed. The host only provides memory, and
shares out a large factorisation among threads.
"""

from typing import Any

import numpy as np
import warp as wp

from ...model.errors import InputError
from ..contact.pairs import Contacts, entries
from ..roster import Roster
from ..state import MODULE_OPTIONS, ONE, TWO, UNSOLVED, ZERO, Nodes, mat33, real, upload, vec3
from . import supernodal, symbolic, teamwork
from .blocks import Blocks
from .supernodal import OVERRUN, Factor, corner_of
from .symbolic import IN_USE, NEW, STALE, Store, Structure, Systems, factor_of, is_due

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 3})

_INDICES_PER_BLOCK = 16
"""At first. A plain mesh needs under half of that."""


@wp.func
def _add(factor: Factor, corner: wp.vec3i, block: mat33):
    for c in range(3):
        for r in range(3):
            factor.values[corner[0] + r * corner[1] + c * corner[2]] += block[r, c]


@wp.func
def _load(systems: Systems, factor: Factor, contacts: Contacts, blocks: wp.array[mat33], world: int):
    """False if a pressed contact does not fit in the structure."""
    supernodal.clear(factor)
    for c in entries(contacts.shelves, world, 0):
        if wp.trace(contacts.hessian[c]) != ZERO:
            for i in range(4):
                for j in range(4):
                    row = systems.place[contacts.nodes[c][i]]
                    column = systems.place[contacts.nodes[c][j]]
                    weight = contacts.weights[c][i] * contacts.weights[c][j]
                    if column >= 0 and row >= column and weight != ZERO:
                        corner = corner_of(factor, row, column)
                        if corner[0] < 0:
                            return False
                        _add(factor, corner, weight * contacts.hessian[c])
    for i in range(systems.first_node[world], systems.first_node[world + 1]):
        if systems.place[i] >= 0:
            _add(factor, systems.corners[i], blocks[i])
    nodes = systems.place.shape[0]
    for b in range(nodes + systems.first_pair[world], nodes + systems.first_pair[world + 1]):
        if systems.corners[b][0] >= 0:
            _add(factor, systems.corners[b], blocks[b])
    return True


@wp.kernel
def _factorise(
    nodes: Nodes, systems: Systems, contacts: Contacts, only: int, blocks: wp.array[mat33], state: int, shared: real
):
    """For the structures in one state. A matrix that costs more than `shared` is only loaded."""
    world = wp.where(only < 0, wp.tid(), only)
    if not is_due(nodes, world, only):
        return
    structure = systems.structures[world]
    if state == IN_USE:
        nodes.figures[world, UNSOLVED] = ONE
    if structure.state != state or structure.values > systems.stores[world].values.shape[0] - OVERRUN:
        return
    factor = factor_of(systems, world)
    structure.state = wp.where(_load(systems, factor, contacts, blocks, world), IN_USE, STALE)
    if structure.state == IN_USE and structure.cost <= shared:
        nodes.figures[world, UNSOLVED] = wp.where(supernodal.factorise_all(factor) != 0, ZERO, TWO)
    systems.structures[world] = structure


@wp.kernel
def _solve(nodes: Nodes, systems: Systems, solution: wp.array[vec3]):
    world = wp.tid()
    if nodes.on[world] == 0:
        return
    numbers = systems.numbers
    first = systems.first_node[world]
    for k in range(systems.structures[world].columns):
        for axis in range(3):
            numbers[3 * k + axis] = -nodes.gradient[systems.order[first + k]][axis]
    supernodal.solve(factor_of(systems, world), numbers)
    for i in range(first, systems.first_node[world + 1]):
        k = 3 * systems.place[i]
        if k < 0:
            solution[i] = vec3()
        else:
            solution[i] = vec3(numbers[k], numbers[k + 1], numbers[k + 2])


class DirectSolver:
    def __init__(self, nodes: Any, roster: Roster, blocks: Blocks) -> None:
        self._nodes, self._blocks, self._worlds = nodes, blocks, len(roster.layouts)
        first_pair = np.searchsorted(blocks.pairs[:, 0], roster.first_node)
        self._indices_next = _INDICES_PER_BLOCK * (np.diff(roster.first_node) + np.diff(first_pair))
        most = int(np.diff(roster.first_node).max())
        systems = self._systems = Systems()
        systems.structures = wp.zeros(self._worlds, dtype=Structure, device="cpu")
        systems.stores = wp.zeros(self._worlds, dtype=Store, device="cpu")
        systems.first_node = upload(roster.first_node, int, "cpu")
        systems.first_pair = upload(first_pair, int, "cpu")
        systems.pairs = upload(blocks.pairs, wp.vec2i, "cpu")
        for name in ("place", "order", "supernode"):
            setattr(systems, name, _empty(blocks.count, int))
        systems.firsts = _empty((3, blocks.count + self._worlds), int)
        systems.corners = _empty(len(blocks.values), wp.vec3i)
        systems.scratch = wp.zeros((symbolic.ALL_SCRATCH_ROWS, most + 1), dtype=int, device="cpu")
        systems.work = _empty(supernodal.work_needed(symbolic.WIDEST, most), real)
        systems.relative = _empty(most, int)
        systems.numbers = _empty(3 * most, real)
        self._structures = systems.structures.numpy()
        self._shared = teamwork.least_cost()
        self._stores: dict[int, Any] = {}
        self._teams: dict[int, teamwork.Team] = {}

    def prepare(self, contacts: Any) -> None:
        self._launch(_factorise, contacts, -1, self._blocks.values, IN_USE, self._shared)
        self._launch(symbolic.analyse, contacts, -1)
        self._launch(_factorise, contacts, -1, self._blocks.values, NEW, self._shared)

    def _launch(self, kernel: Any, contacts: Any, only: int, *more: Any) -> None:
        arguments = [self._nodes, self._systems, contacts, only, *more]
        wp.launch(kernel, self._worlds if only < 0 else 1, arguments, device="cpu")

    def solve(self, contacts: Any, solution: Any) -> None:
        wp.launch(_solve, self._worlds, [self._nodes, self._systems, solution], device="cpu")

    def serve(self, world: int, contacts: Any) -> None:
        structure = self._structures[world]
        while structure["state"] == STALE:
            self._provide(world, "indices", _empty(int(self._indices_next[world]), int))
            self._indices_next[world] *= 2
            self._launch(symbolic.analyse, contacts, world)
        if structure["state"] == NEW:
            if (count := int(structure["values"])) >= symbolic.MOST_VALUES:
                raise InputError("its system of equations would take over 16 GB; use a coarser mesh, or a GPU")
            # Memory that is never written costs nothing.
            self._provide(world, "values", _empty(min(2 * count, symbolic.MOST_VALUES) + OVERRUN, real))
            self._launch(_factorise, contacts, world, self._blocks.values, NEW, self._shared)
        if structure["cost"] > self._shared:
            if world not in self._teams or self._teams[world].serial != structure["serial"]:
                self._teams[world] = teamwork.Team(self._systems, world, self._stores[world].indices)
            self._nodes.figures.numpy()[world, UNSOLVED] = 0 if self._teams[world].factorise() else 2

    def _provide(self, world: int, name: str, array: Any) -> None:
        store = self._stores.setdefault(world, Store())
        setattr(store, name, array)
        wp.copy(self._systems.stores, wp.array([store], dtype=Store, device="cpu"), dest_offset=world)

    def forget(self, world: int) -> None:
        self._structures["state"][world] = STALE


def _empty(shape: Any, dtype: Any) -> Any:
    return wp.empty(shape, dtype=dtype, device="cpu")
