"""The global correction on the CPU: a sparse Cholesky factorisation for each world, contacts included.

The structure is kept for as long as it has room for every contact that is pressed. The host only provides memory.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp

from ...model.errors import InputError
from ..contact.pairs import Contacts
from ..launching import evenly, launch, launch_beside, when
from ..options import MODULE_OPTIONS
from ..roster import Roster
from ..state import ONE, PADDING, TWO, UNSOLVED, ZERO, Nodes, item, real, upload, vec3
from ..team import give_way
from . import precision, supernodal, symbolic
from .blocks import Blocks
from .matrix import matrix_of
from .schedule import Turn, advance
from .substitution import substitute
from .systems import IN_USE, MOST_QUADS, STALE, Store, Structure, Systems, factor_of, is_due

wp.set_module_options(MODULE_OPTIONS)

_INDICES_PER_BLOCK = 16
_QUADS_PER_BLOCK = 24
"""At first, which does for a plain mesh of a few thousand vertices."""
_OVERRUN = wp.constant(4)
"""Quads that the vector loops may read past the end."""


@wp.struct
class Desks:
    """What the threads work with."""

    is_open: wp.array[int]  # whether a world has tasks for them
    work: wp.array2d[real]
    places: wp.array2d[int]
    give_way: wp.uint64
    records: wp.array[precision.Record]
    any_single: wp.array[int]


@wp.func
def _open(systems: Systems, desks: Desks, world: int):
    desks.is_open[world] = 1
    claims = systems.claims[:, systems.first_node[world] + world :]
    claims[2, 0] = 0
    for task in range(systems.structures[world].subtrees):
        claims[0, task] = 0
        claims[1, task] = 0
    progress = factor_of(systems, world).progress
    for s in range(progress.shape[0]):
        progress[s] = 0


@wp.func
def _open_factor(nodes: Nodes, systems: Systems, desks: Desks, world: int, single: int):
    structure = systems.structures[world]
    structure.single = single
    systems.structures[world] = structure
    nodes.figures[world, UNSOLVED] = ZERO
    _open(systems, desks, world)


@wp.kernel
def _open_first(nodes: Nodes, systems: Systems, desks: Desks, contacts: Contacts, only: int, large: real):
    world = wp.tid()
    desks.is_open[world] = 0
    if world == 0:
        desks.any_single[0] = 0
    structure = systems.structures[world]
    if not is_due(nodes, world, only):
        return
    if structure.state != IN_USE or structure.quads + _OVERRUN > systems.stores[world].values.shape[0] // 4:
        nodes.figures[world, UNSOLVED] = ONE
        return
    single = int(0)
    if structure.cost > large:
        single = precision.choose(desks.records, world, nodes.step[world].lever, contacts)
    wp.atomic_max(desks.any_single, 0, single)
    _open_factor(nodes, systems, desks, world, single)


@wp.kernel
def _open_again(nodes: Nodes, systems: Systems, desks: Desks, only: int):
    """For the factors that failed in single precision."""
    world = wp.tid()
    desks.is_open[world] = 0
    if is_due(nodes, world, only) and systems.structures[world].single != 0 and nodes.figures[world, UNSOLVED] == TWO:
        if nodes.step[world].daring > ZERO:
            # The matrix is the likelier cause, and the frame will come back with a safe one.
            precision.doubt(desks.records, world)
        else:
            precision.ban(desks.records, world)
            _open_factor(nodes, systems, desks, world, 0)


@wp.func
def _first_turn(systems: Systems, desks: Desks, world: int, desk: int, passes: int):
    turn = Turn()
    turn.task = -1
    if desks.is_open[world] == 0:
        return turn
    turn.desk = desk
    turn.desks = systems.threads
    turn.subtrees = systems.structures[world].subtrees
    turn.tasks = systems.structures[world].tasks
    turn.passes = passes
    turn.claims = systems.claims[:, systems.first_node[world] + world :]
    return advance(turn)


@wp.kernel
def _factorise(nodes: Nodes, systems: Systems, desks: Desks, contacts: Contacts):
    desk = item(nodes, wp.tid())
    work, places, matrix = desks.work[desk], desks.places[desk], systems.matrix
    for world in range(nodes.on.shape[0]):
        turn = _first_turn(systems, desks, world, desk, 1)
        while turn.task >= 0:
            span, factor = systems.tasks[systems.first_node[world] + world + turn.task], factor_of(systems, world)
            if not supernodal.factorise(factor, matrix, contacts, span[0], span[1], work, places, desks.give_way):
                nodes.figures[world, UNSOLVED] = TWO
            turn = advance(turn)


@wp.kernel
def _open_solve(nodes: Nodes, systems: Systems, desks: Desks, trial: bool, solution: wp.array[vec3]):
    world = wp.tid()
    desks.is_open[world] = 0
    if wp.where(trial, desks.records[world].on_trial, nodes.on[world]) != 0:
        _open(systems, desks, world)
        for i in range(systems.first_node[world], systems.first_node[world + 1]):
            if systems.matrix.place[i] < 0:
                solution[i] = vec3()


@wp.kernel
def _solve(nodes: Nodes, systems: Systems, desks: Desks, gradient: wp.array[vec3], solution: wp.array[vec3]):
    for world in range(nodes.on.shape[0]):
        turn = _first_turn(systems, desks, world, item(nodes, wp.tid()), 2)
        while turn.task >= 0:
            span, backward = systems.tasks[systems.first_node[world] + world + turn.task], turn.backward != 0
            vector = wp.where(backward, solution, gradient)
            substitute(factor_of(systems, world), span[0], span[1], backward, vector, desks.give_way)
            turn = advance(turn)


class DirectSolver:
    def __init__(self, nodes: Any, roster: Roster, blocks: Blocks, threads: int) -> None:
        self._nodes, self._worlds, self._threads = nodes, len(roster.layouts), threads
        first_pair = np.searchsorted(blocks.pairs[:, 0], roster.first_node)
        sizes = np.diff(roster.first_node) + np.diff(first_pair)
        most = int(np.diff(roster.first_node).max())
        systems = self._systems = Systems()
        systems.threads = threads
        systems.structures = wp.zeros(self._worlds, dtype=Structure, device="cpu")
        self._stores = [Store() for _ in sizes]
        for store, size in zip(self._stores, map(int, sizes), strict=True):
            store.indices, store.values = _empty(_INDICES_PER_BLOCK * size, int), _values(_QUADS_PER_BLOCK * size)
        systems.stores = wp.array(self._stores, dtype=Store, device="cpu")
        systems.first_node = upload(roster.first_node, int, "cpu")
        matrix = matrix_of(blocks)
        matrix.place = _empty(blocks.count, int)
        systems.matrix = matrix
        systems.order, systems.supernode = (_empty(blocks.count, int) for _ in range(2))
        systems.tables = _empty((5, blocks.count + self._worlds), int)
        systems.tasks = _empty(blocks.count + self._worlds, wp.vec2i)
        systems.claims = _empty((3, blocks.count + self._worlds), int)
        systems.scratch = wp.zeros((symbolic.ALL_SCRATCH_ROWS, most + 1), dtype=int, device="cpu")
        systems.costs = _empty((3, most + 1), real)
        desks = self._desks = Desks()
        desks.is_open, desks.give_way = _empty(self._worlds, int), give_way()
        desks.work, desks.places = _empty((threads, supernodal.WORK), real), _empty((threads, most + PADDING), int)
        desks.records = wp.zeros(self._worlds, dtype=precision.Record, device="cpu")
        desks.any_single = _empty(1, int)
        self._structures = systems.structures.numpy()

    def prepare(self, contacts: Any, assemble: Callable[[], None]) -> None:
        launch_beside(symbolic.analyse, self._worlds, [self._nodes, self._systems, contacts, -1], assemble)
        self._factorise(contacts, -1)

    def _factorise(self, contacts: Any, only: int) -> None:
        self._each_world(_open_first, self._desks, contacts, only, precision.WORTHWHILE)
        self._each_thread(_factorise, contacts)
        when(self._desks.any_single, lambda: self._try_single(contacts, only))

    def _try_single(self, contacts: Any, only: int) -> None:
        """The line search of a world that is being linearised is over, so its two directions serve as scratch."""
        nodes, systems, records = self._nodes, self._systems, self._desks.records
        move, error = nodes.direction, nodes.bend
        self._substitute(nodes.gradient, move, trial=True)
        arguments = [nodes, records, systems.matrix, contacts, move, error]
        launch(precision.find_remainder, len(move), arguments, "cpu", evenly(len(move), self._threads))
        self._substitute(error, error, trial=True)
        launch(precision.judge, self._worlds, [nodes, records, systems.first_node, move, error], "cpu")
        self._each_world(_open_again, self._desks, only)
        self._each_thread(_factorise, contacts)

    def solve(self, contacts: Any, solution: Any) -> None:
        self._substitute(self._nodes.gradient, solution, trial=False)

    def _substitute(self, gradient: Any, solution: Any, *, trial: bool) -> None:
        self._each_world(_open_solve, self._desks, trial, solution)
        self._each_thread(_solve, gradient, solution)

    def _each_world(self, kernel: Any, *more: Any) -> None:
        launch(kernel, self._worlds, [self._nodes, self._systems, *more], "cpu")

    def _each_thread(self, kernel: Any, *more: Any) -> None:
        arguments = [self._nodes, self._systems, self._desks, *more]
        launch(kernel, self._threads, arguments, "cpu", evenly(self._threads, self._threads))

    def serve(self, world: int, contacts: Any) -> None:
        structure = self._structures[world]
        while structure["state"] != IN_USE:
            self._provide(world, "indices", _empty(2 * len(self._stores[world].indices), int))
            self._each_world(symbolic.analyse, contacts, world)
        if (quads := int(structure["quads"])) >= MOST_QUADS:
            raise InputError("its system of equations would take over 16 GB; use a coarser mesh, or a GPU")
        if quads + _OVERRUN > len(self._stores[world].values) // 4:
            self._provide(world, "values", _values(2 * quads))
        self._factorise(contacts, world)

    def _provide(self, world: int, name: str, array: Any) -> None:
        store = self._stores[world]
        setattr(store, name, array)
        wp.copy(self._systems.stores, wp.array([store], dtype=Store, device="cpu"), dest_offset=world)

    def forget(self, world: int) -> None:
        self._structures["state"][world] = STALE
        self._desks.records.numpy()[world] = 0


def _values(quads: int) -> Any:
    """What is never written never becomes resident. numpy asks for large pages, but does not start at a cache line."""
    values = np.empty(4 * (min(quads, MOST_QUADS) + _OVERRUN) + 8)
    return wp.array(values[-values.ctypes.data % 64 // 8 :], dtype=real, device="cpu", copy=False)


def _empty(shape: Any, dtype: Any) -> Any:
    return wp.empty(shape, dtype=dtype, device="cpu")
