"""Where each world's Cholesky factor is not zero. A kernel finds that, so a new contact does not stop the frame."""

import warp as wp

from ..contact.pairs import Contacts, entries
from ..options import MODULE_OPTIONS
from ..state import ZERO, Nodes, real
from .ordering import SCRATCH_ROWS, find_order
from .panels import WIDEST, Factor
from .schedule import cost_of, plan
from .supernodal import Matrix

wp.set_module_options({**MODULE_OPTIONS, "max_unroll": 0})

STALE, OUTGROWN, IN_USE = range(3)
"""A structure is stale when other nodes are held, and outgrown when a contact does not fit."""
ALL_SCRATCH_ROWS = SCRATCH_ROWS + 3
MOST_QUADS = wp.constant(2**29 - 64)
_WORN = wp.constant(real(1.25))
"""An order is kept for new contacts, until they make a factorisation this many times as dear."""


@wp.struct
class Structure:
    state: int
    columns: int
    supernodes: int
    first_row: int  # where the rows begin in `Store.indices`
    first_update: int  # and the updates
    quads: int
    tasks: int
    cost: real  # the multiplications of a factorisation
    first_cost: real  # of the present order
    single: int  # whether the factor is in single precision


@wp.struct
class Store:
    """What a world needs more of as its contacts grow. Only the host can give it."""

    indices: wp.array[int]
    values: wp.array[real]


@wp.struct
class Systems:
    """Those of all worlds. They are analysed in turn, so they share the last two arrays."""

    threads: int
    structures: wp.array[Structure]
    stores: wp.array[Store]
    first_node: wp.array[int]
    matrix: Matrix
    order: wp.array[int]  # from a world's first node on: the node of each column
    supernode: wp.array[int]  # and the supernode of each
    tables: wp.array2d[int]  # from first node + world on: the first five arrays of its `Factor`
    tasks: wp.array[wp.vec2i]  # likewise
    scratch: wp.array2d[int]
    costs: wp.array2d[real]


@wp.func
def factor_of(systems: Systems, world: int):
    structure = systems.structures[world]
    store = systems.stores[world]
    node = systems.first_node[world]
    first = node + world
    last = first + structure.supernodes + 1
    factor = Factor()
    factor.first_column = systems.tables[0, first:last]
    factor.first_row = systems.tables[1, first:last]
    factor.first_quad = systems.tables[2, first:last]
    factor.first_update = systems.tables[3, first:last]
    factor.progress = systems.tables[4, first:last]
    factor.rows = store.indices[structure.first_row :]
    factor.updates = store.indices[structure.first_update :]
    factor.supernode = systems.supernode[node : node + structure.columns]
    factor.node = systems.order[node : node + structure.columns]
    factor.values = store.values
    factor.single = structure.single
    return factor


@wp.func
def is_due(nodes: Nodes, world: int, only: int):
    """Whether a world needs a factor: if it is the `only` one, or if that is -1 and it has a fresh Hessian."""
    return wp.where(only >= 0, world == only, nodes.on[world] != 0 and nodes.step[world].fresh != 0)


@wp.func
def _has_room(factor: Factor, row: int, column: int):
    s = factor.supernode[column]
    return factor.rows[wp.lower_bound(factor.rows, factor.first_row[s], factor.first_row[s + 1], row)] == row


@wp.func
def _fits(systems: Systems, contacts: Contacts, world: int):
    """Whether the structure has room for every contact that is pressed."""
    factor = factor_of(systems, world)
    for c in entries(contacts.shelves, world, 0):
        if wp.trace(contacts.hessian[c]) != ZERO:
            for i in range(4):
                for j in range(4):
                    row = systems.matrix.place[contacts.nodes[c][i]]
                    column = systems.matrix.place[contacts.nodes[c][j]]
                    weight = contacts.weights[c][i] * contacts.weights[c][j]
                    if column >= 0 and row > column and weight != ZERO and not _has_room(factor, row, column):
                        return False
    return True


@wp.func
def _link(v: int, other: int, seen: wp.array[int], lists: wp.array[int], end: int):
    if other < 0 or seen[other] == v:
        return end
    seen[other] = v
    lists[end] = other
    return end + 1


@wp.func
def _neighbours(systems: Systems, contacts: Contacts, world: int, starts: wp.array[int], lists: wp.array[int]):
    """List those of each column, by elements or by contacts. Returns False if there is too little room."""
    matrix = systems.matrix
    count = systems.structures[world].columns
    seen = systems.scratch[0]
    for v in range(count):
        seen[v] = -1
    end = int(0)
    for v in range(count):
        if end + count > lists.shape[0]:
            return False
        node = systems.order[systems.first_node[world] + v]
        starts[v] = end
        seen[v] = v
        for k in range(matrix.first_link[node], matrix.first_link[node + 1]):
            end = _link(v, matrix.place[matrix.links[k][0]], seen, lists, end)
        entry = contacts.head[node]
        while entry >= 0:
            for k in range(4):
                end = _link(v, matrix.place[contacts.nodes[entry // 4][k]], seen, lists, end)
            entry = contacts.following[entry]
    starts[count] = end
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
def _measure(systems: Systems, world: int, tree: _Tree):
    """Find the supernodes of the tree's order, and their sizes."""
    first = systems.first_node[world]
    below = systems.scratch[2]
    _postorder(tree, systems.scratch)
    _count_below(tree, below, systems.scratch[3])
    structure = systems.structures[world]
    structure.supernodes = _group(tree, below, systems.supernode[first:], systems.tables[0, first + world :])
    structure.first_row = tree.starts[structure.columns]
    structure.cost = ZERO
    systems.structures[world] = structure
    factor = factor_of(systems, world)
    factor.first_row[0] = 0
    factor.first_quad[0] = 0
    for s in range(structure.supernodes):
        width = factor.first_column[s + 1] - factor.first_column[s]
        height = width + below[factor.first_column[s + 1] - 1]
        factor.first_row[s + 1] = factor.first_row[s] + height
        factor.first_quad[s + 1] = wp.min(factor.first_quad[s] + 3 * width * height, MOST_QUADS)
        structure.cost += cost_of(factor, s)
    structure.first_update = structure.first_row + factor.first_row[structure.supernodes]
    structure.quads = (
        factor.first_quad[structure.supernodes] + factor.first_row[structure.supernodes] + structure.columns
    )
    systems.structures[world] = structure
    return structure


@wp.func
def _list_rows(tree: _Tree, factor: Factor, cursor: wp.array[int], seen: wp.array[int]):
    """Those of each supernode, its own columns first, and its updates. Returns False if there is too little room."""
    updates = int(0)
    for i in range(tree.order.shape[0]):
        if updates + 2 * factor.first_column.shape[0] > factor.updates.shape[0]:
            return False
        own = factor.supernode[i]
        if i == factor.first_column[own]:
            cursor[own] = factor.first_row[own]
            factor.first_update[own] = updates
        factor.rows[cursor[own]] = i
        cursor[own] += 1
        seen[own] = i
        for k in range(tree.starts[tree.order[i]], tree.starts[tree.order[i] + 1]):
            j = int(tree.place[tree.neighbours[k]])
            while j < i and seen[factor.supernode[j]] != i:
                s = factor.supernode[j]
                if seen[s] < factor.first_column[own]:
                    # By age, so that a thread first takes the updates that are the likeliest to be ready.
                    at = int(updates)
                    while at > factor.first_update[own] and factor.updates[wp.max(at - 2, 0)] > s:
                        factor.updates[at] = factor.updates[at - 2]
                        factor.updates[at + 1] = factor.updates[at - 1]
                        at -= 2
                    factor.updates[at] = s
                    factor.updates[at + 1] = cursor[s] - factor.first_row[s]
                    updates += 2
                seen[s] = i
                factor.rows[cursor[s]] = i
                cursor[s] += 1
                j = tree.parent[factor.first_column[s + 1] - 1]
    factor.first_update[factor.first_column.shape[0] - 1] = updates
    return True


@wp.func
def _number_free_nodes(nodes: Nodes, systems: Systems, world: int):
    count = int(0)
    for i in range(systems.first_node[world], systems.first_node[world + 1]):
        systems.matrix.place[i] = -1
        if nodes.held[i] == 0:
            systems.matrix.place[i] = count
            systems.order[systems.first_node[world] + count] = i
            count += 1
    structure = Structure()
    structure.state = OUTGROWN
    structure.columns = count
    systems.structures[world] = structure


@wp.kernel
def analyse(nodes: Nodes, systems: Systems, contacts: Contacts, only: int):
    """Renew the structures that are due and will not do. One stays outgrown if room is short."""
    world = wp.tid()
    if not is_due(nodes, world, only):
        return
    if systems.structures[world].state == STALE:
        _number_free_nodes(nodes, systems, world)
    structure = systems.structures[world]
    if structure.state == IN_USE and _fits(systems, contacts, world):
        return
    structure.state = OUTGROWN
    systems.structures[world] = structure
    first, count, scratch = systems.first_node[world], structure.columns, systems.scratch
    tree = _Tree()
    tree.starts = scratch[SCRATCH_ROWS]
    tree.neighbours = systems.stores[world].indices
    tree.order = scratch[SCRATCH_ROWS + 1, :count]
    tree.place = scratch[0]
    tree.parent = scratch[1]
    if not _neighbours(systems, contacts, world, tree.starts, tree.neighbours):
        return
    before = scratch[SCRATCH_ROWS + 2]
    for k in range(count):
        tree.order[k] = k
        before[k] = systems.order[first + k]
    first_cost = structure.first_cost
    if first_cost > ZERO:
        structure = _measure(systems, world, tree)
    if first_cost == ZERO or structure.cost > _WORN * first_cost:
        if not find_order(tree.starts, tree.neighbours, tree.order, scratch):
            return
        structure = _measure(systems, world, tree)
        first_cost = structure.cost
    if structure.first_update >= tree.neighbours.shape[0]:
        return
    factor = factor_of(systems, world)
    if not _list_rows(tree, factor, scratch[2], scratch[3]):
        return
    for k in range(count):
        systems.order[first + k] = before[tree.order[k]]
        systems.matrix.place[before[tree.order[k]]] = k
    structure.tasks = plan(factor, systems.threads, systems.tasks[first + world :], scratch[0], systems.costs)
    structure.first_cost = first_cost
    structure.state = IN_USE
    systems.structures[world] = structure
