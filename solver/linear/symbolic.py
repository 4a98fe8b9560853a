"""Where the Cholesky factor of a block matrix is not zero."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import warp as wp

from ...model.arrays import Floats, Ints
from ..state import MODULE_OPTIONS, upload

wp.set_module_options(MODULE_OPTIONS)

_WIDEST = wp.constant(32)
"""Block columns in a supernode, so that its panel stays in the processor's cache."""


@dataclass(frozen=True)
class Structure:
    """Supernodes: runs of columns that share their rows, each stored as one dense panel."""

    order: Ints
    """The vertex of each column."""
    first_column: Ints
    first_row: Ints
    rows: Ints
    """Those of supernode s, its own columns first, are rows[first_row[s] : first_row[s + 1]]."""

    @property
    def costs(self) -> Floats:
        """The multiplications that each supernode takes."""
        widths, heights = np.diff(self.first_column), np.diff(self.first_row)
        return np.asarray(4.5 * (heights**3.0 - (heights - widths) ** 3.0))

    @property
    def parents(self) -> Ints:
        """The first supernode that each one updates; for a root, the number of supernodes."""
        below = self.first_row[:-1] + np.diff(self.first_column)
        rows = np.where(below < self.first_row[1:], self.rows[below.clip(max=len(self.rows) - 1)], len(self.order))
        return np.searchsorted(self.first_column, rows, side="right") - 1


@wp.kernel
def _postorder(
    starts: wp.array[int],
    neighbours: wp.array[int],
    order: wp.array[int],
    place: wp.array[int],
    parent: wp.array[int],
    scratch: wp.array2d[int],
):
    """Find the elimination tree (Liu 1990), and renumber so that each subtree's columns are consecutive."""
    n = order.shape[0]
    above = scratch[0]
    ancestor = scratch[1]
    size = scratch[2]
    renumbered = scratch[3]
    for i in range(n):
        above[i] = n
        ancestor[i] = n
        size[i] = 1
        for k in range(starts[order[i]], starts[order[i] + 1]):
            j = int(place[neighbours[k]])
            while j < i:
                following = ancestor[j]
                ancestor[j] = i
                if following == n:
                    above[j] = i
                j = following
    for i in range(n):
        size[above[i]] += size[i]
    last_free = ancestor
    last_free[n] = n - 1
    renumbered[n] = n
    for i in range(n - 1, -1, -1):
        renumbered[i] = last_free[above[i]]
        last_free[above[i]] -= size[i]
        last_free[i] = renumbered[i] - 1
        parent[renumbered[i]] = renumbered[above[i]]
        place[order[i]] = renumbered[i]
    for vertex in range(n):
        order[place[vertex]] = vertex


@wp.kernel
def _fill(
    starts: wp.array[int],
    neighbours: wp.array[int],
    order: wp.array[int],
    place: wp.array[int],
    parent: wp.array[int],
    seen: wp.array[int],
    cursor: wp.array[int],
    rows: wp.array[int],
):
    """Walk each row's subtree. Count the rows of every column whose cursor is not negative, or list them."""
    for i in range(order.shape[0]):
        seen[i] = i
        for k in range(starts[order[i]], starts[order[i] + 1]):
            j = int(place[neighbours[k]])
            while j < i and seen[j] != i:
                seen[j] = i
                if cursor[j] >= 0:
                    if rows.shape[0] > 0:
                        rows[cursor[j]] = i
                    cursor[j] += 1
                j = parent[j]


@wp.kernel
def _group(parent: wp.array[int], below: wp.array[int], opens: wp.array[int]):
    """Join a column to its child's supernode when that stores few zeros."""
    width = int(0)
    zeros = int(0)
    for j in range(parent.shape[0]):
        if j > 0 and parent[j - 1] == j and width < _WIDEST:
            zeros += width * (below[j] + 1 - below[j - 1])
            if 6 * zeros > (width + 1) * below[j]:
                width = 0
        else:
            width = 0
        if width == 0:
            opens[j] = 1
            zeros = 0
        width += 1


def _minimum_degree(graph: scipy.sparse.csc_matrix) -> Ints:
    """Each vertex's place in SuperLU's minimum-degree order. A factorisation that drops everything is cheap."""
    dominant = graph + scipy.sparse.identity(graph.shape[0], format="csc") * 1e9
    factor = scipy.sparse.linalg.spilu(
        dominant, drop_tol=0.5, fill_factor=1, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}
    )
    return np.asarray(factor.perm_c, np.int64)


def analyse(count: int, pairs: Ints) -> Structure:
    """The structure for a matrix with a block at each of `pairs`."""
    if not count:
        return Structure(*(np.zeros(length, np.int64) for length in (0, 1, 1, 0)))
    both = np.concatenate([pairs, pairs[:, ::-1]])
    graph = scipy.sparse.csc_matrix((np.ones(len(both)), (both[:, 0], both[:, 1])), shape=(count, count))
    place = _minimum_degree(graph)
    tree = [upload(a, int, "cpu") for a in (graph.indptr, graph.indices, np.argsort(place), place, np.zeros(count))]
    wp.launch(_postorder, 1, [*tree, wp.zeros((4, count + 1), dtype=int, device="cpu")], device="cpu")
    seen, below, opens = (wp.zeros(count, dtype=int, device="cpu") for _ in range(3))
    wp.launch(_fill, 1, [*tree, seen, below, wp.zeros(0, dtype=int, device="cpu")], device="cpu")
    wp.launch(_group, 1, [tree[4], below, opens], device="cpu")

    first_column = np.append(np.flatnonzero(opens.numpy()), count)
    widths, last = np.diff(first_column), first_column[1:] - 1
    first_row = np.append(0, np.cumsum(widths + below.numpy()[last]))
    own = np.zeros(first_row[-1], np.int32)
    own[np.arange(count) + np.repeat(first_row[:-1] - first_column[:-1], widths)] = np.arange(count)
    cursor = np.full(count, -1)
    cursor[last] = first_row[:-1] + widths
    rows = upload(own, int, "cpu")
    wp.launch(_fill, 1, [*tree, seen, upload(cursor, int, "cpu"), rows], device="cpu")
    return Structure(tree[2].numpy().astype(np.int64), first_column, first_row, rows.numpy().astype(np.int64))
