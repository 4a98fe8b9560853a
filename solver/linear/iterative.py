"""The global correction for the GPU: conjugate gradients, preconditioned by a symmetric coloured sweep.

Every number stays on the device, and each world stops at its own tolerance.
"""

from typing import Any

import numpy as np
import warp as wp

from ..colouring import Colouring
from ..contact.distance import gather
from ..contact.pairs import Contacts
from ..roster import Roster
from ..state import MODULE_OPTIONS, TINY, TWO, UNSOLVED, ZERO, Nodes, is_off, mat33, real, upload, vec3, zeroed
from .blocks import Blocks

wp.set_module_options(MODULE_OPTIONS)

_MOST_ITERATIONS = 4000
_REDUCTION = wp.constant(real(1e-5))
"""Of the residual's norm."""


@wp.struct
class System:
    row_start: wp.array[int]
    column: wp.array[int]
    slot: wp.array[int]
    blocks: wp.array[mat33]
    colour: wp.array[int]
    inverse: wp.array[mat33]  # of the diagonal, contacts included; zero for a held node
    solution: wp.array[vec3]
    residual: wp.array[vec3]
    smoothed: wp.array[vec3]
    search: wp.array[vec3]
    image: wp.array[vec3]
    world: wp.array[int]
    dots: wp.array2d[real]  # of each world: residual · smoothed, the same before, search · image, and the goal
    left: wp.array[int]  # the iterations that each world may still take; 0 once it is done
    taken: wp.array[int]  # by each world, in all
    any: wp.array[int]


@wp.func
def _neighbours(system: System, i: int, v: wp.array[vec3], side: int):
    """The off-diagonal part of row i times v: over earlier colours (-1), later colours (1), or all (0)."""
    total = vec3()
    for k in range(system.row_start[i], system.row_start[i + 1]):
        j = system.column[k]
        if (system.colour[j] - system.colour[i]) * side >= 0:
            if j < i:
                total += system.blocks[system.slot[k]] * v[j]
            else:
                total += v[j] * system.blocks[system.slot[k]]
    return total


@wp.kernel
def _invert(nodes: Nodes, system: System, contacts: Contacts):
    i = wp.tid()
    if is_off(nodes, i):
        return
    system.inverse[i] = mat33()
    if nodes.held[i] == 0:
        block = system.blocks[i]
        entry = contacts.head[i]
        while entry >= 0:
            block += wp.abs(contacts.weights[entry // 4][entry % 4]) * contacts.hessian[entry // 4]
            entry = contacts.following[entry]
        system.inverse[i] = wp.inverse(block)


@wp.kernel
def _open(nodes: Nodes, system: System):
    world = wp.tid()
    system.left[world] = nodes.on[world] * _MOST_ITERATIONS
    for k in range(4):
        system.dots[world, k] = ZERO


@wp.kernel
def _start(nodes: Nodes, system: System):
    i = wp.tid()
    system.residual[i] = -nodes.gradient[i]
    system.solution[i] = vec3()
    system.search[i] = vec3()


@wp.func
def _is_done(system: System, i: int):
    return system.left[system.world[i]] == 0 or system.colour[i] < 0


@wp.kernel
def _forward(system: System, members: wp.array[int]):
    i = members[wp.tid()]
    if not _is_done(system, i):
        system.smoothed[i] = system.inverse[i] * (system.residual[i] - _neighbours(system, i, system.smoothed, -1))


@wp.kernel
def _backward(system: System, members: wp.array[int]):
    i = members[wp.tid()]
    if not _is_done(system, i):
        system.smoothed[i] = system.smoothed[i] - system.inverse[i] * _neighbours(system, i, system.smoothed, 1)
        wp.atomic_add(system.dots, system.world[i], 0, wp.dot(system.residual[i], system.smoothed[i]))


@wp.kernel
def _conjugate(system: System):
    i = wp.tid()
    if not _is_done(system, i):
        dots = system.dots[system.world[i]]
        system.search[i] = system.smoothed[i] + system.search[i] * (dots[0] / (dots[1] + TINY))


@wp.kernel
def _multiply(system: System, contacts: Contacts):
    i = wp.tid()
    if _is_done(system, i):
        return
    image = system.blocks[i] * system.search[i] + _neighbours(system, i, system.search, 0)
    entry = contacts.head[i]
    while entry >= 0:
        c = entry // 4
        moved = contacts.weights[c] * gather(system.search, contacts.nodes[c])
        image += contacts.weights[c][entry % 4] * (contacts.hessian[c] * moved)
        entry = contacts.following[entry]
    system.image[i] = image
    wp.atomic_add(system.dots, system.world[i], 2, wp.dot(system.search[i], image))


@wp.kernel
def _advance(system: System):
    i = wp.tid()
    if not _is_done(system, i):
        length = system.dots[system.world[i], 0] / (system.dots[system.world[i], 2] + TINY)
        system.solution[i] = system.solution[i] + length * system.search[i]
        system.residual[i] = system.residual[i] - length * system.image[i]


@wp.kernel
def _shift(system: System):
    dots = system.dots[wp.tid()]
    dots[1] = dots[0]
    dots[0] = ZERO
    dots[2] = ZERO


@wp.kernel
def _judge(nodes: Nodes, system: System):
    world = wp.tid()
    if system.left[world] == 0:
        return
    dots = system.dots[world]
    if system.left[world] == _MOST_ITERATIONS:
        dots[3] = _REDUCTION * _REDUCTION * dots[0]
    system.left[world] -= 1
    if dots[0] <= dots[3]:
        system.left[world] = 0
    elif system.left[world] == 0 or not wp.isfinite(dots[0]):
        system.left[world] = 0
        nodes.figures[world, UNSOLVED] = TWO
    else:
        system.taken[world] += 1
        system.any[0] = 1


@wp.kernel
def _deliver(nodes: Nodes, system: System, solution: wp.array[vec3]):
    if not is_off(nodes, wp.tid()):
        solution[wp.tid()] = system.solution[wp.tid()]


class IterativeSolver:
    def __init__(self, nodes: Any, roster: Roster, blocks: Blocks, colouring: Colouring) -> None:
        self._nodes, self._colouring, self._count = nodes, colouring, blocks.count
        self._device = device = nodes.x.device
        self._worlds = worlds = len(roster.layouts)
        both = np.concatenate([blocks.pairs, blocks.pairs[:, ::-1]])
        order = np.lexsort((both[:, 1], both[:, 0]))
        system = self.system = zeroed(System, blocks.count, device, dots=(worlds, 4), left=worlds, taken=worlds, any=1)
        system.row_start = upload(np.searchsorted(both[order, 0], np.arange(blocks.count + 1)), int, device)
        system.column = upload(both[order, 1], int, device)
        system.slot = upload(blocks.count + order % len(blocks.pairs), int, device)
        system.blocks, system.world = blocks.values, nodes.world
        system.colour = upload(colouring.colours, int, device)

    def _launch(self, kernel: Any, *arguments: Any, count: int | None = None) -> None:
        wp.launch(kernel, self._count if count is None else count, list(arguments), device=self._device)

    def _precondition(self) -> None:
        self._launch(_shift, self.system, count=self._worlds)
        for members in self._colouring.members:
            self._launch(_forward, self.system, members, count=len(members))
        for members in reversed(self._colouring.members):
            self._launch(_backward, self.system, members, count=len(members))
        self.system.any.zero_()
        self._launch(_judge, self._nodes, self.system, count=self._worlds)

    def prepare(self, contacts: Any) -> None:
        self._launch(_invert, self._nodes, self.system, contacts)

    def solve(self, contacts: Any, solution: Any) -> None:
        def iterate() -> None:
            self._launch(_conjugate, self.system)
            self._launch(_multiply, self.system, contacts)
            self._launch(_advance, self.system)
            self._precondition()

        self._launch(_open, self._nodes, self.system, count=self._worlds)
        self._launch(_start, self._nodes, self.system)
        self._precondition()
        wp.capture_while(self.system.any, iterate)
        self._launch(_deliver, self._nodes, self.system, solution)

    def serve(self, world: int, contacts: Any) -> None:
        """It never asks for the host."""

    def forget(self, world: int) -> None:
        """It keeps nothing of the kind."""
