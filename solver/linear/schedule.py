"""The tasks into which threads divide a factorisation or a solve: whole subtrees, and single supernodes above them.

They are claimed in order, the furthest from the root first. So a task waits only for ones that some thread is at, and
the chains of supernodes near the root are worked on side by side.
"""

import warp as wp

from ..state import ZERO, real
from .panels import Factor

_SUBTREES_PER_THREAD = 6
_LEAST_COST = wp.constant(real(1e5))
"""Multiplications in a subtree that is worth cutting up."""


@wp.func
def cost_of(factor: Factor, s: int):
    """The multiplications that a supernode causes."""
    width = real(factor.first_column[s + 1] - factor.first_column[s])
    height = real(factor.first_row[s + 1] - factor.first_row[s])
    return real(4.5) * width * (real(3.0) * height * (height - width) + width * width)


@wp.func
def _parent(factor: Factor, s: int):
    """Or the number of supernodes, for a root."""
    below = factor.first_row[s] + factor.first_column[s + 1] - factor.first_column[s]
    if below == factor.first_row[s + 1]:
        return factor.first_column.shape[0] - 1
    return factor.supernode[factor.rows[below]]


@wp.func
def plan(factor: Factor, threads: int, tasks: wp.array[wp.vec2i], lowest: wp.array[int], costs: wp.array2d[real]):
    """Write each task's range of supernodes, and return how many there are. The last two are scratch."""
    count = factor.first_column.shape[0] - 1
    under, way, keys = costs[0], costs[1], costs[2]
    for s in range(count + 1):
        under[s] = ZERO
        lowest[s] = s
    for s in range(count):
        under[s] += cost_of(factor, s)
        under[_parent(factor, s)] += under[s]
        lowest[_parent(factor, s)] = wp.min(lowest[_parent(factor, s)], lowest[s])
    most = wp.max(under[count] / real(_SUBTREES_PER_THREAD * threads), _LEAST_COST)
    if threads == 1 or under[count] <= most:
        tasks[0] = wp.vec2i(0, count)
        return 1
    way[count] = ZERO
    found = int(0)
    for s in range(count - 1, -1, -1):
        parent = _parent(factor, s)
        if under[parent] > most:
            way[s] = way[parent] + wp.where(under[s] > most, cost_of(factor, s), under[s])
            at = int(found)
            while at > 0 and keys[wp.max(at - 1, 0)] < way[s]:
                keys[at] = keys[at - 1]
                tasks[at] = tasks[at - 1]
                at -= 1
            keys[at] = way[s]
            tasks[at] = wp.vec2i(wp.where(under[s] > most, s, lowest[s]), s + 1)
            found += 1
    return found
