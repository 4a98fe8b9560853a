"""The global correction on the CPU: a sparse Cholesky factorisation, contacts included.

The structure is kept for as long as it has room for every contact that is pressed.
"""

from typing import Any

import numpy as np
import warp as wp

from ..contact.pairs import Contacts
from ..state import MODULE_OPTIONS, ZERO, Nodes, mat33, real, upload, vec3
from . import supernodal, symbolic
from .blocks import Blocks
from .supernodal import Factor

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 3})


@wp.func
def _row_in_panel(factor: Factor, row: int, column: int):
    """Where a block on or below the diagonal lies among its panel's rows, or -1 if the structure lacks it."""
    s = factor.supernode[column]
    found = wp.lower_bound(factor.rows, factor.first_row[s], factor.first_row[s + 1], row)
    return wp.where(factor.rows[found] == row, found - factor.first_row[s], -1)


@wp.func
def _add(factor: Factor, row_in_panel: int, column: int, block: mat33):
    s = factor.supernode[column]
    stride = 3 * (factor.first_row[s + 1] - factor.first_row[s])
    corner = int(factor.first_value[s]) + 3 * (column - factor.first_column[s]) * stride + 3 * row_in_panel
    for c in range(3):
        for r in range(3):
            factor.values[corner + c * stride + r] += block[r, c]


@wp.kernel
def _locate(factor: Factor, ends: wp.array[wp.vec2i], rows: wp.array[int]):
    b = wp.tid()
    rows[b] = -1
    if wp.min(ends[b]) >= 0:
        rows[b] = _row_in_panel(factor, wp.max(ends[b]), wp.min(ends[b]))


@wp.kernel
def _load_blocks(factor: Factor, ends: wp.array[wp.vec2i], rows: wp.array[int], blocks: wp.array[mat33]):
    b = wp.tid()
    if rows[b] >= 0:
        _add(factor, rows[b], wp.min(ends[b]), wp.where(ends[b][0] >= ends[b][1], blocks[b], wp.transpose(blocks[b])))


@wp.kernel
def _load_contacts(factor: Factor, contacts: Contacts, place: wp.array[int], fits: wp.array[int]):
    c = wp.tid()
    if wp.trace(contacts.hessian[c]) == ZERO:
        return
    for i in range(4):
        for j in range(4):
            row = place[contacts.nodes[c][i]]
            column = place[contacts.nodes[c][j]]
            weight = contacts.weights[c][i] * contacts.weights[c][j]
            if column >= 0 and row >= column and weight != ZERO:
                found = _row_in_panel(factor, row, column)
                if found >= 0:
                    _add(factor, found, column, weight * contacts.hessian[c])
                else:
                    fits[0] = 0


@wp.kernel
def _gather(nodes: Nodes, order: wp.array[int], values: wp.array[vec3]):
    values[wp.tid()] = -nodes.gradient[order[wp.tid()]]


@wp.kernel
def _scatter(order: wp.array[int], values: wp.array[vec3], solution: wp.array[vec3]):
    solution[order[wp.tid()]] = values[wp.tid()]


class DirectSolver:
    def __init__(self, nodes: Any, blocks: Blocks) -> None:
        self._nodes, self._blocks = nodes, blocks
        self._flag = wp.zeros(1, dtype=int, device="cpu")
        self._factor: Any = None

    def prepare(self, contacts: Any, count: int) -> bool:
        """Factorise the present Hessian. False if it is not positive definite."""
        if self._nodes.held.numpy().all():
            return True
        if self._factor is None or not self._load(contacts, count):
            self._analyse(contacts.nodes.numpy()[:count])
            self._load(contacts, count)
        wp.launch(supernodal.factorise, 1, [self._factor, self._flag], device="cpu")
        return bool(self._flag.numpy()[0])

    def forget(self) -> None:
        self._factor = None

    def solve(self, solution: Any) -> bool:
        """Write -Hessian⁻¹ · gradient."""
        solution.zero_()
        if self._factor is None:
            return True
        size = len(self._order)
        wp.launch(_gather, size, [self._nodes, self._order, self._values], device="cpu")
        wp.launch(supernodal.solve, 1, [self._factor, self._numbers], device="cpu")
        wp.launch(_scatter, size, [self._order, self._values, solution], device="cpu")
        return True

    def _load(self, contacts: Any, count: int) -> bool:
        self._factor.values.zero_()
        self._flag.fill_(1)
        wp.launch(_load_contacts, count, [self._factor, contacts, self._place, self._flag], device="cpu")
        if not self._flag.numpy()[0]:
            return False
        arguments = [self._factor, self._ends, self._rows, self._blocks.values]
        wp.launch(_load_blocks, len(self._rows), arguments, device="cpu")
        return True

    def _analyse(self, contact_nodes: Any) -> None:
        free = np.flatnonzero(self._nodes.held.numpy() == 0)
        place = np.full(len(self._nodes.held), -1)
        place[free] = np.arange(len(free))
        touching = contact_nodes[:, np.stack(np.triu_indices(4, 1), axis=1)].reshape(-1, 2)
        pairs = place[np.concatenate([self._blocks.pairs, touching])]
        structure = symbolic.analyse(len(free), pairs[(pairs[:, 0] >= 0) & (pairs[:, 1] >= 0)])
        place[free[structure.order]] = np.arange(len(free))
        diagonal = np.arange(self._blocks.count).repeat(2).reshape(-1, 2)
        self._factor = supernodal.allocate(structure)
        self._order = upload(free[structure.order], int, "cpu")
        self._place = upload(place, int, "cpu")
        self._ends = upload(place[np.concatenate([diagonal, self._blocks.pairs])], wp.vec2i, "cpu")
        self._rows = wp.empty(len(self._ends), dtype=int, device="cpu")
        self._values = wp.empty(len(free), dtype=vec3, device="cpu")
        self._numbers = self._values.view(real).flatten()
        wp.launch(_locate, len(self._rows), [self._factor, self._ends, self._rows], device="cpu")
