"""How many threads to use, and the pool that lends them."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


@functools.cache
def _core_of(cpu: int) -> str:
    return _read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)


@functools.cache
def _physical_cores_elsewhere() -> int:
    if sys.platform == "darwin":
        with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
            return int(subprocess.check_output(["/usr/sbin/sysctl", "-n", "hw.physicalcpu"]))
    return os.cpu_count() or 1


@functools.cache
def _container_quota() -> float:
    """Cores' worth of time that the control group allows (version 2, then version 1)."""
    old = "/sys/fs/cgroup/cpu/cpu.cfs_"
    words = _read("/sys/fs/cgroup/cpu.max").split() or (_read(old + "quota_us") + _read(old + "period_us")).split()
    return math.ceil(int(words[0]) / int(words[1])) if len(words) == 2 and words[0].isdigit() else math.inf


def available_cores() -> int:
    """The physical cores that this process may use, within its container's quota and `OMP_NUM_THREADS`."""
    if hasattr(os, "sched_getaffinity"):
        cores = len({_core_of(cpu) for cpu in os.sched_getaffinity(0)})
    else:
        cores = _physical_cores_elsewhere()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, int(min(cores, _container_quota(), int(limit) if limit.isdigit() and int(limit) else math.inf)))


class _Pool:
    """Daemon threads that run jobs nobody waits for. Concurrent fits share them."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.size = 0

    def offer(self, jobs: list[Callable[[], None]]) -> None:
        with self.lock:
            while self.size < len(jobs):
                threading.Thread(target=self._serve, name="slopewise", daemon=True).start()
                self.size += 1
        for job in jobs:
            self.jobs.put(job)

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)  # the child has none of the parent's threads
