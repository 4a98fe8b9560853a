"""Where each world's Cholesky factor is not zero. A kernel finds that, so a new contact does not stop the frame."""

import warp as wp

from ..contact.pairs import Contacts, entries
from ..state import MODULE_OPTIONS, ZERO, Nodes, real
from .ordering import SCRATCH_ROWS, find_order
from .supernodal import Factor, corner_of

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 0})

STALE, NEW, IN_USE = range(3)
ALL_SCRATCH_ROWS = SCRATCH_ROWS + 3
MOST_VALUES = wp.constant(2**31 - 64)
WIDEST = wp.constant(32)
"""Block columns in a supernode, so that its panel stays in the processor's cache."""


@wp.struct
class Structure:
    """Supernodes are runs of columns that share their rows, each stored as one dense panel."""

    state: int
    serial: int  # how many structures this world has had
    columns: int
    supernodes: int
    first_row: int  # where the rows begin in `Store.indices`
    highest: int  # the most block rows of a panel
    values: int
    cost: real  # the multiplications of a factorisation


@wp.struct
class Store:
    """What a world needs more of as its contacts grow. Only the host can give it."""

    indices: wp.array[int]
    values: wp.array[real]


@wp.struct
class Systems:
    """Those of all worlds. They are worked on in turn, so they share the last four arrays."""

    structures: wp.array[Structure]
    stores: wp.array[Store]
    first_node: wp.array[int]
    first_pair: wp.array[int]
    pairs: wp.array[wp.vec2i]
    place: wp.array[int]  # the column of each node, or -1
    order: wp.array[int]  # from a world's first node on: the node of each column
    supernode: wp.array[int]  # and the supernode of each
    firsts: wp.array2d[int]  # from first node + world on: each supernode's first column, row and value
    corners: wp.array[wp.vec3i]  # of each block
    scratch: wp.array2d[int]
    work: wp.array[real]
    relative: wp.array[int]
    numbers: wp.array[real]


@wp.func
def factor_of(systems: Systems, world: int):
    structure = systems.structures[world]
    store = systems.stores[world]
    node = systems.first_node[world]
    first = node + world
    last = first + structure.supernodes + 1
    factor = Factor()
    factor.first_column = systems.firsts[0, first:last]
    factor.first_row = systems.firsts[1, first:last]
    factor.first_value = systems.firsts[2, first:last]
    factor.rows = store.indices[structure.first_row :]
    factor.supernode = systems.supernode[node : node + structure.columns]
    factor.values = store.values[: structure.values]
    factor.work = systems.work
    factor.relative = systems.relative[: structure.highest]
    return factor


@wp.func
def is_due(nodes: Nodes, world: int, only: int):
    return only >= 0 or (nodes.on[world] != 0 and nodes.step[world].fresh != 0)


@wp.func
def _link(systems: Systems, a: int, b: int, ends: wp.array[int], lists: wp.array[int], listing: int):
    i = systems.place[a]
    j = systems.place[b]
    if i >= 0 and j >= 0 and i != j:
        if listing != 0:
            lists[ends[i]] = j
            lists[ends[j]] = i
        ends[i] += 1
        ends[j] += 1


@wp.func
def _neighbours(
    systems: Systems, contacts: Contacts, world: int, count: int, starts: wp.array[int], lists: wp.array[int]
):
    """List those of each column, by elements or by contacts. Returns False if there is too little room."""
    ends = systems.scratch[0]
    seen = systems.scratch[1]
    for v in range(count + 1):
        ends[v] = 0
        seen[v] = -1
    for listing in range(2):
        for k in range(systems.first_pair[world], systems.first_pair[world + 1]):
            _link(systems, systems.pairs[k][0], systems.pairs[k][1], ends, lists, listing)
        for c in entries(contacts.shelves, world, 0):
            for i in range(4):
                for j in range(i):
                    _link(systems, contacts.nodes[c][i], contacts.nodes[c][j], ends, lists, listing)
        if listing == 0:
            starts[0] = 0
            for v in range(count):
                starts[v + 1] = starts[v] + ends[v]
                ends[v] = starts[v]
            if starts[count] > lists.shape[0]:
                return False
    kept = int(0)
    for v in range(count):
        first = starts[v]
        starts[v] = kept
        for k in range(first, ends[v]):
            if seen[lists[k]] != v:
                seen[lists[k]] = v
                lists[kept] = lists[k]
                kept += 1
    starts[count] = kept
    return True


@wp.struct
class _Tree:
    """The elimination tree, with the graph that it comes from."""

    starts: wp.array[int]
    neighbours: wp.array[int]
    order: wp.array[int]
    place: wp.array[int]
    parent: wp.array[int]


@wp.func
def _postorder(tree: _Tree, scratch: wp.array2d[int]):
    """Find the tree (Liu 1990), and renumber so that each subtree's columns are consecutive."""
    n = tree.order.shape[0]
    above = scratch[2]
    ancestor = scratch[3]
    size = scratch[4]
    renumbered = scratch[5]
    for i in range(n):
        tree.place[tree.order[i]] = i
    for i in range(n):
        above[i] = n
        ancestor[i] = n
        size[i] = 1
        for k in range(tree.starts[tree.order[i]], tree.starts[tree.order[i] + 1]):
            j = int(tree.place[tree.neighbours[k]])
            while j < i:
                following = ancestor[j]
                ancestor[j] = i
                if following == n:
                    above[j] = i
                j = following
    size[n] = 0
    for i in range(n):
        size[above[i]] += size[i]
    last_free = ancestor
    last_free[n] = n - 1
    renumbered[n] = n
    for i in range(n - 1, -1, -1):
        renumbered[i] = last_free[above[i]]
        last_free[above[i]] -= size[i]
        last_free[i] = renumbered[i] - 1
        tree.parent[renumbered[i]] = renumbered[above[i]]
        tree.place[tree.order[i]] = renumbered[i]
    for vertex in range(n):
        tree.order[tree.place[vertex]] = vertex


@wp.func
def _count_below(tree: _Tree, below: wp.array[int], seen: wp.array[int]):
    """How many rows each column has under the diagonal, by a walk through each row's subtree."""
    for i in range(tree.order.shape[0]):
        seen[i] = i
        below[i] = 0
        for k in range(tree.starts[tree.order[i]], tree.starts[tree.order[i] + 1]):
            j = int(tree.place[tree.neighbours[k]])
            while j < i and seen[j] != i:
                seen[j] = i
                below[j] += 1
                j = tree.parent[j]


@wp.func
def _group(tree: _Tree, below: wp.array[int], supernode: wp.array[int], first_column: wp.array[int]):
    """Join a column to its child's supernode when that stores few zeros. Returns the number of supernodes."""
    count = int(0)
    width = int(0)
    zeros = int(0)
    for j in range(tree.order.shape[0]):
        if j > 0 and tree.parent[j - 1] == j and width < WIDEST:
            zeros += width * (below[j] + 1 - below[j - 1])
            if 6 * zeros > (width + 1) * below[j]:
                width = 0
        else:
            width = 0
        if width == 0:
            first_column[count] = j
            count += 1
            zeros = 0
        width += 1
        supernode[j] = count - 1
    first_column[count] = tree.order.shape[0]
    return count


@wp.func
def _measure(structure: Structure, factor: Factor, below: wp.array[int]):
    structure.highest = 0
    structure.cost = ZERO
    factor.first_row[0] = 0
    factor.first_value[0] = 0
    for s in range(structure.supernodes):
        width = factor.first_column[s + 1] - factor.first_column[s]
        height = width + below[factor.first_column[s + 1] - 1]
        factor.first_row[s + 1] = factor.first_row[s] + height
        factor.first_value[s + 1] = wp.min(factor.first_value[s], MOST_VALUES - 9 * width * height) + 9 * width * height
        structure.highest = wp.max(structure.highest, height)
        structure.cost += real(4.5) * real(width) * (real(3 * height) * real(height - width) + real(width * width))
    structure.values = factor.first_value[structure.supernodes]
    return structure


@wp.func
def _list_rows(tree: _Tree, factor: Factor, cursor: wp.array[int], seen: wp.array[int]):
    """Those of each supernode, its own columns first."""
    for i in range(tree.order.shape[0]):
        own = factor.supernode[i]
        if i == factor.first_column[own]:
            cursor[own] = factor.first_row[own]
        factor.rows[cursor[own]] = i
        cursor[own] += 1
        seen[own] = i
        for k in range(tree.starts[tree.order[i]], tree.starts[tree.order[i] + 1]):
            j = int(tree.place[tree.neighbours[k]])
            while j < i and seen[factor.supernode[j]] != i:
                s = factor.supernode[j]
                seen[s] = i
                factor.rows[cursor[s]] = i
                cursor[s] += 1
                j = tree.parent[factor.first_column[s + 1] - 1]


@wp.kernel
def analyse(nodes: Nodes, systems: Systems, contacts: Contacts, only: int):
    """Renew the stale structures, of the worlds that are on or of `only` one. They stay stale if room is short."""
    world = wp.where(only < 0, wp.tid(), only)
    structure = systems.structures[world]
    if structure.state != STALE or not is_due(nodes, world, only):
        return
    first = systems.first_node[world]
    scratch = systems.scratch
    free = scratch[SCRATCH_ROWS]
    count = int(0)
    for i in range(first, systems.first_node[world + 1]):
        systems.place[i] = -1
        if nodes.held[i] == 0:
            systems.place[i] = count
            free[count] = i
            count += 1
    lists = systems.stores[world].indices
    tree = _Tree()
    tree.starts = scratch[SCRATCH_ROWS + 1]
    tree.neighbours = lists
    tree.order = scratch[SCRATCH_ROWS + 2, :count]
    tree.place = scratch[0]
    tree.parent = scratch[1]
    if not _neighbours(systems, contacts, world, count, tree.starts, lists):
        return
    if not find_order(tree.starts, lists, tree.order, scratch):
        return
    _postorder(tree, scratch)
    below = scratch[2]
    _count_below(tree, below, scratch[3])
    structure.columns = count
    structure.first_row = tree.starts[count]
    structure.supernodes = _group(tree, below, systems.supernode[first:], systems.firsts[0, first + world :])
    systems.structures[world] = structure
    factor = factor_of(systems, world)
    structure = _measure(structure, factor, below)
    if factor.first_row[structure.supernodes] > factor.rows.shape[0]:
        return
    _list_rows(tree, factor, scratch[2], scratch[3])
    for k in range(count):
        i = free[tree.order[k]]
        systems.order[first + k] = i
        systems.place[i] = k
        systems.corners[i] = corner_of(factor, k, k)
    for k in range(systems.first_pair[world], systems.first_pair[world + 1]):
        pair = systems.pairs[k]
        systems.corners[nodes.x.shape[0] + k] = corner_of(factor, systems.place[pair[0]], systems.place[pair[1]])
    structure.state = NEW
    structure.serial += 1
    systems.structures[world] = structure
