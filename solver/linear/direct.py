"""The global correction on the CPU: a sparse Cholesky factorisation for each world, contacts included.

The structure is kept for as long as it has room for every contact that is pressed. The host finds a new one, and
shares out a large factorisation among threads.
"""

from typing import Any

import numpy as np
import warp as wp

from ..contact.pairs import Contacts, entries
from ..roster import Roster
from ..state import MODULE_OPTIONS, ONE, TWO, UNSOLVED, ZERO, Nodes, mat33, read, real, upload, vec3
from . import supernodal, symbolic
from .blocks import Blocks
from .supernodal import Factor
from .teamwork import Team

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 3})


@wp.struct
class System:
    factor: Factor
    first_node: int
    analysed: int
    shared: int  # whether threads factorise it
    order: wp.array[int]  # the node of each column
    place: wp.array[int]  # the column of each of the world's nodes, or -1
    sources: wp.array[wp.vec3i]  # a block, and the columns of its two nodes
    corners: wp.array[wp.vec2i]  # where each of those goes among the factor's values, and the stride there
    numbers: wp.array[real]


@wp.func
def _corner(factor: Factor, row: int, column: int):
    """Where a block on or below the diagonal lies and its stride, or -1 if the structure lacks it."""
    s = factor.supernode[column]
    found = wp.lower_bound(factor.rows, factor.first_row[s], factor.first_row[s + 1], row)
    stride = 3 * (factor.first_row[s + 1] - factor.first_row[s])
    corner = factor.first_value[s] + 3 * (column - factor.first_column[s]) * stride + 3 * (found - factor.first_row[s])
    return wp.vec2i(wp.where(factor.rows[found] == row, corner, -1), stride)


@wp.func
def _add(factor: Factor, corner: wp.vec2i, block: mat33):
    for c in range(3):
        for r in range(3):
            factor.values[corner[0] + c * corner[1] + r] += block[r, c]


@wp.func
def _load(system: System, contacts: Contacts, blocks: wp.array[mat33], world: int):
    """False if a pressed contact does not fit in the structure."""
    supernodal.clear(system.factor)
    for c in entries(contacts.shelves, world, 0):
        if wp.trace(contacts.hessian[c]) != ZERO:
            for i in range(4):
                for j in range(4):
                    row = system.place[contacts.nodes[c][i] - system.first_node]
                    column = system.place[contacts.nodes[c][j] - system.first_node]
                    weight = contacts.weights[c][i] * contacts.weights[c][j]
                    if column >= 0 and row >= column and weight != ZERO:
                        corner = _corner(system.factor, row, column)
                        if corner[0] < 0:
                            return False
                        _add(system.factor, corner, weight * contacts.hessian[c])
    for b in range(system.sources.shape[0]):
        source = system.sources[b]
        block = blocks[source[0]]
        _add(system.factor, system.corners[b], wp.where(source[1] >= source[2], block, wp.transpose(block)))
    return True


@wp.kernel
def _prepare(
    nodes: Nodes, systems: wp.array[System], contacts: Contacts, blocks: wp.array[mat33], fits: wp.array[int], only: int
):
    world = wp.where(only < 0, wp.tid(), only)
    if only < 0 and (nodes.on[world] == 0 or nodes.step[world].fresh == 0):
        return
    system = systems[world]
    nodes.figures[world, UNSOLVED] = ONE
    fits[world] = 0
    if system.analysed != 0:
        fits[world] = wp.where(_load(system, contacts, blocks, world), 1, 0)
    if fits[world] != 0 and system.shared == 0:
        nodes.figures[world, UNSOLVED] = wp.where(supernodal.factorise_all(system.factor) != 0, ZERO, TWO)


@wp.kernel
def _locate(system: System):
    source = system.sources[wp.tid()]
    system.corners[wp.tid()] = _corner(system.factor, wp.max(source[1], source[2]), wp.min(source[1], source[2]))


@wp.kernel
def _solve(nodes: Nodes, systems: wp.array[System], solution: wp.array[vec3]):
    world = wp.tid()
    if nodes.on[world] == 0:
        return
    system = systems[world]
    for k in range(system.order.shape[0]):
        for axis in range(3):
            system.numbers[3 * k + axis] = -nodes.gradient[system.order[k]][axis]
    supernodal.solve(system.factor, system.numbers)
    for i in range(system.place.shape[0]):
        k = 3 * system.place[i]
        if k < 0:
            solution[system.first_node + i] = vec3()
        else:
            solution[system.first_node + i] = vec3(system.numbers[k], system.numbers[k + 1], system.numbers[k + 2])


class DirectSolver:
    def __init__(self, nodes: Any, roster: Roster, blocks: Blocks) -> None:
        self._nodes, self._roster, self._blocks = nodes, roster, blocks
        self._first_pair = np.searchsorted(blocks.pairs[:, 0], roster.first_node)
        self._systems = wp.zeros(len(roster.layouts), dtype=System, device="cpu")
        self._fits = wp.zeros(len(roster.layouts), dtype=int, device="cpu")
        self._kept: dict[int, tuple[Any, Team | None]] = {}

    def prepare(self, contacts: Any, only: int = -1) -> None:
        arguments = [self._nodes, self._systems, contacts, self._blocks.values, self._fits, only]
        wp.launch(_prepare, len(self._systems) if only < 0 else 1, arguments, device="cpu")

    def solve(self, contacts: Any, solution: Any) -> None:
        wp.launch(_solve, len(self._systems), [self._nodes, self._systems, solution], device="cpu")

    def serve(self, world: int, contacts: Any) -> None:
        if not self._fits.numpy()[world]:
            first, count = (array.numpy()[world] for array in (contacts.shelves.first, contacts.shelves.count))
            self._analyse(world, contacts.nodes.numpy()[first : first + count])
            self.prepare(contacts, world)
        if (team := self._kept[world][1]) is not None:
            self._nodes.figures.numpy()[world, UNSOLVED] = 0 if team.factorise() else 2

    def forget(self, world: int) -> None:
        self._systems.numpy()["analysed"][world] = 0

    def _analyse(self, world: int, contact_nodes: Any) -> None:
        own, off_diagonal = self._roster.nodes_of(world), np.arange(*self._first_pair[world : world + 2])
        free = np.flatnonzero(read(self._nodes.held, own) == 0)
        place = np.full(own.stop - own.start, -1)
        place[free] = np.arange(len(free))
        touching = contact_nodes[:, np.stack(np.triu_indices(4, 1), axis=1)].reshape(-1, 2)
        ends = self._blocks.pairs[off_diagonal] - own.start
        pairs = place[np.concatenate([ends, touching - own.start])]
        structure = symbolic.analyse(len(free), pairs[(pairs[:, 0] >= 0) & (pairs[:, 1] >= 0)])
        place[free[structure.order]] = np.arange(len(free))
        blocks = np.concatenate([own.start + free, self._blocks.count + off_diagonal])
        sources = np.column_stack([blocks, place[np.concatenate([free.repeat(2).reshape(-1, 2), ends])]])
        self._kept.pop(world, None)
        system = System()
        system.factor = supernodal.allocate(structure)
        team = Team.if_worthwhile(structure, system.factor)
        system.first_node, system.analysed, system.shared = own.start, 1, int(team is not None)
        system.order = upload(own.start + free[structure.order], int, "cpu")
        system.place = upload(place, int, "cpu")
        system.sources = upload(sources[(sources >= 0).all(axis=1)], wp.vec3i, "cpu")
        system.corners = wp.empty(len(system.sources), dtype=wp.vec2i, device="cpu")
        system.numbers = wp.empty(3 * len(free), dtype=real, device="cpu")
        wp.launch(_locate, len(system.sources), [system], device="cpu")
        self._kept[world] = system, team
        wp.copy(self._systems, wp.array([system], dtype=System, device="cpu"), dest_offset=world)
