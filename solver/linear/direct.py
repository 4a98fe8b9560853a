"""The global correction on the CPU: a sparse Cholesky factorisation for each world, contacts included.

The structure is kept for as long as it has room for every contact that is pressed. The host only provides memory.
"""

from typing import Any

import numpy as np
import warp as wp

from ...model.errors import InputError
from ..contact.pairs import Contacts
from ..crew import give_way
from ..launching import evenly, launch
from ..roster import Roster
from ..state import MODULE_OPTIONS, ONE, PADDING, TWO, UNSOLVED, ZERO, Nodes, item, real, upload, vec3
from . import supernodal, symbolic
from .blocks import Blocks
from .schedule import claim
from .symbolic import IN_USE, STALE, Store, Structure, Systems, factor_of, is_due

wp.set_module_options(MODULE_OPTIONS)

_INDICES_PER_BLOCK = 16
"""At first. A plain mesh needs under half of that."""
_OVERRUN = wp.constant(4)
"""Quads that the vector loops may read past the end."""
import os
_LARGE = wp.constant(real(float(os.environ.get("LARGE", 1e8))))


@wp.struct
class Desks:
    """What the threads work with."""

    claimed: wp.array[int]  # how many of each world's tasks are taken, or -1 if there is nothing to do
    work: wp.array2d[real]
    places: wp.array2d[int]
    give_way: wp.uint64


@wp.func
def _open(systems: Systems, desks: Desks, world: int):
    desks.claimed[world] = 0
    progress = factor_of(systems, world).progress
    for s in range(progress.shape[0]):
        progress[s] = 0


@wp.kernel
def _open_factor(nodes: Nodes, systems: Systems, desks: Desks, only: int, again: int):
    """`again` is for a factorisation that has failed in single precision."""
    world = wp.tid()
    desks.claimed[world] = -1
    structure = systems.structures[world]
    if not is_due(nodes, world, only):
        return
    if again != 0 and (structure.single == 0 or nodes.figures[world, UNSOLVED] != TWO):
        return
    nodes.figures[world, UNSOLVED] = ONE
    if structure.state == IN_USE and structure.quads + _OVERRUN <= systems.stores[world].values.shape[0] // 4:
        structure.single = wp.where(again == 0 and structure.cost > _LARGE, 1, 0)
        systems.structures[world] = structure
        nodes.figures[world, UNSOLVED] = ZERO
        _open(systems, desks, world)


@wp.kernel
def _factorise(nodes: Nodes, systems: Systems, desks: Desks, contacts: Contacts):
    desk = item(nodes, wp.tid())
    for world in range(nodes.on.shape[0]):
        while desks.claimed[world] >= 0:
            task = claim(desks.claimed, world)
            if task >= systems.structures[world].tasks:
                break
            span = systems.tasks[systems.first_node[world] + world + task]
            factor, work, places = factor_of(systems, world), desks.work[desk], desks.places[desk]
            if not supernodal.factorise(factor, systems.matrix, contacts, span[0], span[1], work, places, desks.give_way):
                nodes.figures[world, UNSOLVED] = TWO


@wp.kernel
def _open_solve(nodes: Nodes, systems: Systems, desks: Desks, solution: wp.array[vec3]):
    world = wp.tid()
    desks.claimed[world] = -1
    if nodes.on[world] != 0:
        _open(systems, desks, world)
        for i in range(systems.first_node[world], systems.first_node[world + 1]):
            if systems.matrix.place[i] < 0:
                solution[i] = vec3()


@wp.kernel
def _solve(nodes: Nodes, systems: Systems, desks: Desks, solution: wp.array[vec3]):
    """Each task is done twice: forward in their order, and then backward against it."""
    for world in range(nodes.on.shape[0]):
        tasks = systems.structures[world].tasks
        while desks.claimed[world] >= 0:
            task = claim(desks.claimed, world)
            if task >= 2 * tasks:
                break
            span = systems.tasks[systems.first_node[world] + world + wp.min(task, 2 * tasks - 1 - task)]
            vector = wp.where(task < tasks, nodes.gradient, solution)
            supernodal.substitute(factor_of(systems, world), span[0], span[1], task >= tasks, vector, desks.give_way)


class DirectSolver:
    def __init__(self, nodes: Any, roster: Roster, blocks: Blocks, threads: int) -> None:
        self._nodes, self._worlds, self._threads = nodes, len(roster.layouts), threads
        first_pair = np.searchsorted(blocks.pairs[:, 0], roster.first_node)
        self._indices_next = _INDICES_PER_BLOCK * (np.diff(roster.first_node) + np.diff(first_pair))
        most = int(np.diff(roster.first_node).max())
        systems = self._systems = Systems()
        systems.threads = threads
        systems.structures = wp.zeros(self._worlds, dtype=Structure, device="cpu")
        systems.stores = wp.zeros(self._worlds, dtype=Store, device="cpu")
        systems.first_node = upload(roster.first_node, int, "cpu")
        systems.matrix = _matrix_of(blocks)
        systems.order, systems.supernode = (_empty(blocks.count, int) for _ in range(2))
        systems.tables = _empty((5, blocks.count + self._worlds), int)
        systems.tasks = _empty(blocks.count + self._worlds, wp.vec2i)
        systems.scratch = wp.zeros((symbolic.ALL_SCRATCH_ROWS, most + 1), dtype=int, device="cpu")
        systems.costs = _empty((3, most + 1), real)
        desks = self._desks = Desks()
        desks.claimed, desks.give_way = _empty(self._worlds, int), give_way()
        desks.work, desks.places = _empty((threads, supernodal.WORK), real), _empty((threads, most + PADDING), int)
        self._structures = systems.structures.numpy()
        self._stores: dict[int, Any] = {}

    def prepare(self, contacts: Any, only: int = -1) -> None:
        self._each_world(symbolic.analyse, contacts, only)
        for again in range(2):
            self._each_world(_open_factor, self._desks, only, again)
            self._each_thread(_factorise, contacts)

    def solve(self, contacts: Any, solution: Any) -> None:
        self._each_world(_open_solve, self._desks, solution)
        self._each_thread(_solve, solution)

    def _each_world(self, kernel: Any, *more: Any) -> None:
        launch(kernel, self._worlds, [self._nodes, self._systems, *more], "cpu")

    def _each_thread(self, kernel: Any, *more: Any) -> None:
        arguments = [self._nodes, self._systems, self._desks, *more]
        launch(kernel, self._threads, arguments, "cpu", evenly(self._threads, self._threads))

    def serve(self, world: int, contacts: Any) -> None:
        structure = self._structures[world]
        while structure["state"] != IN_USE:
            self._provide(world, "indices", _empty(int(self._indices_next[world]), int))
            self._indices_next[world] *= 2
            self._each_world(symbolic.analyse, contacts, world)
        if (quads := int(structure["quads"])) >= symbolic.MOST_QUADS:
            raise InputError("its system of equations would take over 16 GB; use a coarser mesh, or a GPU")
        # Memory that is never written costs nothing, and numpy asks for large pages.
        values = np.empty(4 * (min(2 * quads, symbolic.MOST_QUADS) + _OVERRUN) + 8)
        values = values[-values.ctypes.data % 64 // 8 :]
        self._provide(world, "values", wp.array(values, dtype=real, device="cpu", copy=False))
        self.prepare(contacts, world)

    def _provide(self, world: int, name: str, array: Any) -> None:
        store = self._stores.setdefault(world, Store())
        setattr(store, name, array)
        wp.copy(self._systems.stores, wp.array([store], dtype=Store, device="cpu"), dest_offset=world)

    def forget(self, world: int) -> None:
        self._structures["state"][world] = STALE


def _matrix_of(blocks: Blocks) -> Any:
    ends = np.concatenate([blocks.pairs, blocks.pairs[:, ::-1]])
    order = np.argsort(ends[:, 0], kind="stable")
    matrix = supernodal.Matrix()
    matrix.blocks, matrix.place = blocks.values, _empty(blocks.count, int)
    matrix.first_link = upload(np.searchsorted(ends[order, 0], np.arange(blocks.count + 1)), int, "cpu")
    matrix.links = upload(np.column_stack([ends[order, 1], blocks.count + order % len(blocks.pairs)]), wp.vec2i, "cpu")
    return matrix


def _empty(shape: Any, dtype: Any) -> Any:
    return wp.empty(shape, dtype=dtype, device="cpu")
