"""How much work this machine can take at once, and what its processes have to share."""

import ctypes
import hashlib
import importlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from .locks import FileLock
from .machine import cpu_count

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""Workers fill the cores between them, and the rounding of a threaded sum would depend on the machine."""

_CGROUPS = Path("/sys/fs/cgroup")
_COMPILE_SECONDS = 900


def cores() -> int:
    """Those that this process may use, within its container's quota."""
    quotas = [*_cgroup_numbers("cpu.max"), _numbers(*(_CGROUPS / f"cpu/cpu.cfs_{n}_us" for n in ("quota", "period")))]
    return min([cpu_count(), *(max(1, round(each[0] / each[1])) for each in quotas if len(each) == 2 and each[0] > 0)])


def free_memory() -> int:
    """[bytes], within the limit of this process's container or Slurm job."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, whose third word is ullAvailPhys
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[2])
    free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    with suppress(OSError):
        if found := re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text()):
            free = int(found[1]) * 1024
    limits = [*_cgroup_numbers("memory.max"), _numbers(_CGROUPS / "memory/memory.limit_in_bytes")]
    return min([free, *(limit[0] for limit in limits if limit)])


@cache
def gpus() -> tuple[str, ...]:
    """The NVIDIA GPUs that this process may use, each as a value for CUDA_VISIBLE_DEVICES."""
    try:
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        present = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return ()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return tuple(present)
    return tuple(itertools.takewhile(lambda name: name and name[0] != "-", map(str.strip, visible.split(","))))


def claim_gpu() -> tuple[dict[str, str], FileLock | None]:
    """The environment that gives a worker one of several GPUs, and the lock that keeps its turn.

    Workers take the lowest free turn, so that none share a GPU while another is idle, whoever started them.
    """
    names = gpus()
    if len(names) < 2:
        return {}, None
    owner = hashlib.sha256(repr((names, os.path.expanduser("~"))).encode()).hexdigest()[:12]
    turn = 0
    while not (lock := FileLock(Path(tempfile.gettempdir(), f"drapelab-gpu-{owner}-{turn}.lock"))).acquire():
        turn += 1
    return {"CUDA_VISIBLE_DEVICES": names[turn % len(names)]}, lock


@contextmanager
def compiling() -> Iterator[None]:
    """Around loading Warp's kernels: the first process compiles, and those that come meanwhile wait and then load.

    This only saves time and memory. Warp builds in a folder of the process's own and renames it into the cache.
    """
    wp = importlib.import_module("warp")
    wp.init()
    with FileLock(Path(wp.config.kernel_cache_dir, "drapelab.lock")) as lock:
        with suppress(OSError):
            if not lock.acquire():
                lock.acquire(_COMPILE_SECONDS)
                lock.release()
        yield


def _cgroup_numbers(name: str) -> list[list[int]]:
    """From this process's control group and those above it."""
    try:
        found = re.search(r"^0::/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    except OSError:
        return []
    group = Path(found[1] if found else "")
    return [_numbers(_CGROUPS / folder / name) for folder in (group, *group.parents)]


def _numbers(*files: Path) -> list[int]:
    """Empty where a file is missing or says `max`."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
