"""One large factorisation on several threads, with the very result that one thread gives.

Subtrees of the elimination tree are factorised side by side. Above them each panel is done in turn, and the threads
divide the columns that it updates.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import warp as wp

from ..state import MODULE_OPTIONS, real
from . import supernodal
from .supernodal import Factor
from .symbolic import Structure

wp.set_module_options(MODULE_OPTIONS)

_WORTHWHILE = 3e8
"""Multiplications in a factorisation, below which handing out the work costs more than it saves."""
_MOST_THREADS = 8
_SUBTREES_PER_THREAD = 2


@wp.kernel
def _work(factor: Factor, tasks: wp.array2d[int], work: wp.array[real], relative: wp.array[int], failed: wp.array[int]):
    t = tasks[wp.tid()]
    if supernodal.factorise(factor, work, relative, t[0], t[1], t[2], t[3], t[4], t[5], t[6]) == 0:
        failed[0] = 1


def thread_count() -> int:
    """`DRAPELAB_THREADS`, or else the cores that this process may use."""
    if (given := os.environ.get("DRAPELAB_THREADS", "")).isdecimal():
        return max(int(given), 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


class Team:
    @classmethod
    def if_worthwhile(cls, structure: Structure, factor: Any) -> "Team | None":
        threads = thread_count()
        return cls(structure, factor, threads) if threads > 1 and structure.costs.sum() > _WORTHWHILE else None

    def __init__(self, structure: Structure, factor: Any, threads: int) -> None:
        self._failed = wp.zeros(1, dtype=int, device="cpu")
        scratch = [(wp.empty_like(factor.work), wp.empty_like(factor.relative)) for _ in range(threads)]
        self._rounds = [
            [
                wp.launch(
                    _work,
                    len(tasks),
                    [factor, wp.array(np.array(tasks), dtype=int, device="cpu"), *own, self._failed],
                    device="cpu",
                    record_cmd=True,
                )
                for tasks, own in zip(shares, scratch, strict=False)
                if tasks
            ]
            for shares in _plan(structure, threads)
        ]
        self._pool = _pool(threads)

    def factorise(self) -> bool:
        self._failed.zero_()
        for first, *others in self._rounds:
            futures = [self._pool.submit(other.launch) for other in others]
            first.launch()
            for future in futures:
                future.result()
        return not self._failed.numpy()[0]


def _plan(structure: Structure, threads: int) -> list[list[list[tuple[Any, ...]]]]:
    """Rounds of each thread's tasks, which are the arguments of `supernodal.factorise`."""
    columns, parents, count = structure.first_column, structure.parents, len(structure.costs)
    before = np.append(0, np.cumsum(structure.costs))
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
