"""Keep BLAS to a solver's threads, and leave it as it was found.

Most BLAS libraries have one limit for the whole process, and two threads that each set it and put it back would undo
each other. So the first thread to come has the say until it is done, and the others work under its limit.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from slopewise.host import forks


class _Say:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.undoing: list[ExitStack] = []  # one for each limit in force, the outermost first


_say = _Say()


@functools.cache
def _libraries() -> ThreadpoolController:
    with forks.setup_lock:
        import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)

        return ThreadpoolController().select(user_api="blas")


def current_blas_threads() -> int:
    """For code of ours that stands in for BLAS."""
    return min((library.num_threads or 1 for library in _libraries().lib_controllers), default=1)


@contextmanager
def blas_threads(threads: int) -> Iterator[None]:
    """At most so many, and never more than there were."""
    libraries = _libraries()
    say = _say
    if not say.lock.acquire(blocking=False):
        yield
        return
    try:
        with ExitStack() as undoing:
            say.undoing.append(undoing)
            undoing.callback(say.undoing.pop)
            found = [library.num_threads or threads for library in libraries.lib_controllers]
            if any(each > threads for each in found):
                undoing.enter_context(libraries.limit(limits=min([threads, *found])))
            yield
    finally:
        say.lock.release()


def _take_back_the_say() -> None:
    """In a forked child, from a thread that is no longer there to undo its limits."""
    global _say
    if _say.lock.acquire(blocking=False):
        _say.lock.release()
        return
    while _say.undoing:
        _say.undoing[-1].close()
    _say = _Say()


forks.in_each_child(_take_back_the_say)
