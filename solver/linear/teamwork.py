"""One large factorisation on several threads, with the very result that one thread gives.

Subtrees of the elimination tree are factorised side by side. Above them each panel is done in turn, and the threads
divide the columns that it updates.
"""

import functools
import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import warp as wp

from ...model.arrays import Ints
from ..state import MODULE_OPTIONS, real
from . import supernodal
from .symbolic import WIDEST, Systems, factor_of

wp.set_module_options(MODULE_OPTIONS)

_WORTHWHILE = 3e8
"""Multiplications in a factorisation, below which handing out the work costs more than it saves."""
_MOST_THREADS = 8
_SUBTREES_PER_THREAD = 2


@wp.kernel
def _work(systems: Systems, world: int, tasks: wp.array2d[int], work: wp.array[real], relative: wp.array[int]):
    """The last column of a task says whether it succeeded."""
    t = tasks[wp.tid()]
    t[7] = supernodal.factorise(factor_of(systems, world), work, relative, t[0], t[1], t[2], t[3], t[4], t[5], t[6])


def thread_count() -> int:
    """`DRAPELAB_THREADS`, or else the cores that this process may use."""
    if (given := os.environ.get("DRAPELAB_THREADS", "")).isdecimal():
        return max(int(given), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def least_cost() -> float:
    """Of a factorisation that is shared."""
    return _WORTHWHILE if thread_count() > 1 else math.inf


class Team:
    """For the present structure of one world."""

    def __init__(self, systems: Any, world: int, indices: Any) -> None:
        structure, threads = systems.structures.numpy()[world], thread_count()
        self.serial, highest = int(structure["serial"]), int(structure["highest"])
        first = systems.first_node.numpy()[world] + world
        columns, first_row = systems.firsts.numpy()[:2, first : first + structure["supernodes"] + 1]
        sizes = (supernodal.work_needed(WIDEST, highest), real), (highest, int)
        scratch = [[wp.empty(size, dtype=dtype, device="cpu") for size, dtype in sizes] for _ in range(threads)]
        self._tasks: list[Ints] = []
        self._rounds = [
            [self._command(systems, world, tasks, own) for tasks, own in zip(shares, scratch, strict=False) if tasks]
            for shares in _plan(columns, first_row, indices.numpy()[structure["first_row"] :], threads)
        ]
        self._pool = _pool(threads)

    def _command(self, systems: Any, world: int, tasks: list[tuple[Any, ...]], scratch: list[Any]) -> Any:
        table = wp.array([(*task, 0) for task in tasks], dtype=int, device="cpu")
        self._tasks.append(table.numpy())
        return wp.launch(_work, len(tasks), [systems, world, table, *scratch], device="cpu", record_cmd=True)

    def factorise(self) -> bool:
        for first, *others in self._rounds:
            futures = [self._pool.submit(other.launch) for other in others]
            first.launch()
            for future in futures:
                future.result()
        return all(table[:, -1].all() for table in self._tasks)


def _plan(columns: Ints, first_row: Ints, rows: Ints, threads: int) -> list[list[list[tuple[Any, ...]]]]:
    """Rounds of each thread's tasks, which are the arguments of `supernodal.factorise`."""
    widths, heights, count = np.diff(columns), np.diff(first_row), len(columns) - 1
    updated = np.where(heights > widths, rows[np.minimum(first_row[:-1] + widths, first_row[1:] - 1)], columns[-1])
    parents = np.searchsorted(columns, updated, side="right") - 1
    before = np.append(0, np.cumsum(heights**3.0 - (heights - widths) ** 3.0))
    lowest = np.arange(count + 1)
    for child, parent in enumerate(parents):
        lowest[parent] = min(lowest[parent], lowest[child])
    weight = before[1:] - before[lowest[:-1]]
    is_top = np.append(weight > before[-1] / (_SUBTREES_PER_THREAD * threads), True)
    roots = np.flatnonzero(~is_top[:-1] & is_top[parents])
    shares: list[list[tuple[Any, ...]]] = [[] for _ in range(threads)]
    loads = np.zeros(threads)
    for root in roots[np.argsort(-weight[roots], kind="stable")]:
        shares[loads.argmin()].append((lowest[root], root + 1, 1, 0, columns[root + 1], 0, 1))
        loads[loads.argmin()] += weight[root]
    rounds, end = [shares], columns[-1]
    updates: list[list[tuple[Any, ...]]] = [[] for _ in range(threads)]
    for node in np.union1d(roots, np.flatnonzero(is_top[:-1])):
        if is_top[node]:
            rounds += [updates, [[(node, node + 1, 1, 0, 0, 0, 1)]]]
            updates = [[] for _ in range(threads)]
        for thread, tasks in enumerate(updates):
            tasks.append((node if is_top[node] else lowest[node], node + 1, 0, columns[node + 1], end, thread, threads))
    return [shares for shares in rounds if any(shares)]
