"""The global correction for the GPU: conjugate gradients, preconditioned by a symmetric coloured sweep.

Every number stays on the device, and a round of iterations is one captured graph.
"""

from typing import Any

import numpy as np
import warp as wp

from ..contact.distance import gather
from ..contact.pairs import Contacts
from ..state import MODULE_OPTIONS, TINY, Nodes, mat33, real, upload, vec3
from ..sweeps import Colouring
from .blocks import Blocks

wp.set_module_options(MODULE_OPTIONS)

_ROUND = 8
_MOST_ROUNDS = 500
_REDUCTION = 1e-5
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
    dots: wp.array[real]  # residual · smoothed, the same before, and search · image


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
    system.inverse[i] = mat33()
    if nodes.held[i] == 0:
        block = system.blocks[i]
        entry = contacts.head[i]
        while entry >= 0:
            block += wp.abs(contacts.weights[entry // 4][entry % 4]) * contacts.hessian[entry // 4]
            entry = contacts.following[entry]
        system.inverse[i] = wp.inverse(block)


@wp.kernel
def _start(nodes: Nodes, system: System):
    i = wp.tid()
    system.residual[i] = -nodes.gradient[i]
    system.solution[i] = vec3()
    system.search[i] = vec3()


@wp.kernel
def _forward(system: System, members: wp.array[int]):
    i = members[wp.tid()]
    system.smoothed[i] = system.inverse[i] * (system.residual[i] - _neighbours(system, i, system.smoothed, -1))


@wp.kernel
def _backward(system: System, members: wp.array[int]):
    i = members[wp.tid()]
    system.smoothed[i] = system.smoothed[i] - system.inverse[i] * _neighbours(system, i, system.smoothed, 1)
    wp.atomic_add(system.dots, 0, wp.dot(system.residual[i], system.smoothed[i]))


@wp.kernel
def _conjugate(system: System):
    i = wp.tid()
    system.search[i] = system.smoothed[i] + system.search[i] * (system.dots[0] / (system.dots[1] + TINY))


@wp.kernel
def _multiply(system: System, contacts: Contacts):
    i = wp.tid()
    image = system.blocks[i] * system.search[i] + _neighbours(system, i, system.search, 0)
    entry = contacts.head[i]
    while entry >= 0:
        c = entry // 4
        moved = contacts.weights[c] * gather(system.search, contacts.nodes[c])
        image += contacts.weights[c][entry % 4] * (contacts.hessian[c] * moved)
        entry = contacts.following[entry]
    system.image[i] = image
    wp.atomic_add(system.dots, 2, wp.dot(system.search[i], image))


@wp.kernel
def _advance(system: System):
    i = wp.tid()
    length = system.dots[0] / (system.dots[2] + TINY)
    system.solution[i] = system.solution[i] + length * system.search[i]
    system.residual[i] = system.residual[i] - length * system.image[i]


@wp.kernel
def _shift(system: System):
    system.dots[1] = system.dots[0]
    system.dots[0] = real(0.0)
    system.dots[2] = real(0.0)


class IterativeSolver:
    def __init__(self, nodes: Any, blocks: Blocks, colouring: Colouring) -> None:
        self._nodes, self._colouring, self._count = nodes, colouring, blocks.count
        self._device = device = nodes.x.device
        both = np.concatenate([blocks.pairs, blocks.pairs[:, ::-1]])
        order = np.lexsort((both[:, 1], both[:, 0]))
        system = self._system = System()
        system.row_start = upload(np.searchsorted(both[order, 0], np.arange(blocks.count + 1)), int, device)
        system.column = upload(both[order, 1], int, device)
        system.slot = upload(blocks.count + order % len(blocks.pairs), int, device)
        system.blocks = blocks.values
        system.colour = upload(colouring.colours, int, device)
        system.inverse = wp.zeros(blocks.count, dtype=mat33, device=device)
        for name in ("solution", "residual", "smoothed", "search", "image"):
            setattr(system, name, wp.zeros(len(nodes.x), dtype=vec3, device=device))
        system.dots = wp.zeros(3, dtype=real, device=device)
        self._graphs: list[tuple[Any, Any]] = []

    def _launch(self, kernel: Any, *arguments: Any, count: int | None = None) -> None:
        wp.launch(kernel, self._count if count is None else count, list(arguments), device=self._device)

    def _precondition(self) -> None:
        self._launch(_shift, self._system, count=1)
        for members in self._colouring.members:
            self._launch(_forward, self._system, members, count=len(members))
        for members in reversed(self._colouring.members):
            self._launch(_backward, self._system, members, count=len(members))

    def prepare(self, contacts: Any, count: int) -> bool:
        self._launch(_invert, self._nodes, self._system, contacts)
        # A graph holds the addresses of one list of contacts, and three lists take turns.
        known = [entry for entry in self._graphs if entry[0] is contacts] or [(contacts, self._capture(contacts))]
        self._graphs = [*[entry for entry in self._graphs if entry[0] is not contacts][-2:], *known]
        return True

    def forget(self) -> None:
        """It keeps nothing of the kind."""

    def _capture(self, contacts: Any) -> Any:
        with wp.ScopedCapture(device=self._device, force_module_load=False) as capture:
            for _ in range(_ROUND):
                self._launch(_conjugate, self._system)
                self._launch(_multiply, self._system, contacts)
                self._launch(_advance, self._system)
                self._precondition()
        return capture.graph

    def solve(self, solution: Any) -> bool:
        """Write -Hessian⁻¹ · gradient."""
        self._system.dots.zero_()
        self._launch(_start, self._nodes, self._system)
        self._precondition()
        goal = _REDUCTION**2 * self._system.dots.numpy()[0]
        for _ in range(_MOST_ROUNDS):
            if not self._system.dots.numpy()[0] > goal:
                break
            wp.capture_launch(self._graphs[-1][1])
        wp.copy(solution, self._system.solution)
        return bool(self._system.dots.numpy()[0] <= goal)
