"""Refuse work that cannot fit in memory, before the system kills the process for trying."""

from __future__ import annotations

import contextlib
import math
import os
import sys
from pathlib import Path

UNCHECKED_BYTES = 2**26


def memory_limit() -> float:
    """The bytes that this process may have: the machine's, its container's, or those that `ulimit` allows."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_memory(needed: float, what: str, advice: str) -> None:
    if needed > UNCHECKED_BYTES and needed > (limit := memory_limit()):
        raise ValueError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, and the limit here is {limit / 1e9:,.1f} GB. {advice}"
        )
