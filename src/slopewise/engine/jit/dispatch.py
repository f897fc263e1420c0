"""The native loop that runs many steps of kernel calls on several threads.

A step is a list of stages, a stage a set of independent tasks, and a task a list of calls. Each thread first
takes the tasks of its own share, so that data stays in its cache, and then those that others have not begun.
A stage ends when its tasks are done, not when every thread has arrived: a thread that is late, slow or asleep
holds nobody up unless it is inside a task.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from slopewise.engine.jit.compiler import compile_functions
from slopewise.engine.jit.staging import Index, Integer, current, larger, less, loop, repeat_while, stage, when
from slopewise.engine.jit.target import Target
from slopewise.engine.jit.threads import pool
from slopewise.engine.jit.vectors import Memory
from slopewise.host.system import waiting_functions

LINE = 16  # 64-bit words between counters, so that each has its own pair of cache lines
SPINS_BEFORE_STEALING, SPINS_BEFORE_YIELDING, SPINS_BEFORE_SLEEPING = 64, 512, 2048


class Pointer(NamedTuple):
    """A kernel's argument: `bases[base] + offset`, moved by so many bytes per step, thread and first row."""

    base: int
    offset: int = 0
    per_step: int = 0
    per_thread: int = 0
    per_row: int = 0


class Call(NamedTuple):
    """`kernel(pointers, first row, row limit, first panel, panel limit)`."""

    kernel: int
    rows: range
    panels: range


Task = Sequence[Call]
Stage = Sequence[Sequence[Task]]  # one list of tasks per thread


class Timetable(NamedTuple):
    """The stages of one step, laid out as tables for the native loop."""

    shares: np.ndarray  # the first task of each stage and thread
    tasks: np.ndarray  # the first call of each task
    calls: np.ndarray  # the kernel's number, and the ranges of its pointers, rows and panels
    pointers: np.ndarray
    threads: int
    most_pointers: int  # of any one kernel

    @staticmethod
    def of(pointers: Sequence[Sequence[Pointer]], stages: Sequence[Stage]) -> Timetable:
        starts = np.cumsum([0, *map(len, pointers)]).tolist()
        tasks = [task for shares in stages for share in shares for task in share]
        calls = [
            (kernel, starts[kernel], starts[kernel + 1], rows.start, rows.stop, panels.start, panels.stop)
            for task in tasks
            for kernel, rows, panels in task
        ]
        return Timetable(
            shares=np.cumsum([0, *(len(share) for shares in stages for share in shares)], dtype=np.int64),
            tasks=np.cumsum([0, *map(len, tasks)], dtype=np.int64),
            calls=np.array(calls, np.int64),
            pointers=np.array([pointer for group in pointers for pointer in group], np.int64),
            threads=len(stages[0]),
            most_pointers=max(map(len, pointers)),
        )


class Schedule:
    """A timetable with its kernels' addresses in this process. It holds no state, so fits can share it."""

    def __init__(self, target: Target, timetable: Timetable, addresses: Sequence[int]) -> None:
        self.threads = timetable.threads
        self._function = dispatcher(target)
        self._widest = timetable.most_pointers
        calls = timetable.calls.copy()
        calls[:, 0] = np.array(addresses, np.int64)[calls[:, 0]]
        self._tables = timetable.shares, timetable.tasks, calls, timetable.pointers
        stages = (len(timetable.shares) - 1) // self.threads
        header = [*(table.ctypes.data for table in self._tables), stages, self.threads, len(timetable.tasks) - 1]
        self._header = np.array([*header, *waiting_functions()], np.int64)
        self._header_address = self._header.ctypes.data

    def run(self, bases: Sequence[int], steps: int, ticks: np.ndarray | None = None) -> None:
        """Run `steps` steps. No thread touches the memory behind `bases` after this returns.

        `ticks`, if given, receives the clock ticks of the whole run and then those of each call, as int64.
        """
        stride = -(-self._widest // LINE) * LINE + LINE
        counters = (self.threads + 1) * LINE
        # Counters, each thread's room for pointers, and the bases. They are fresh, as a late helper may still look.
        memory = (ctypes.c_int64 * (counters + self.threads * stride + len(bases)))()
        memory[len(memory) - len(bases) :] = list(bases)
        memory[2] = 0 if ticks is None else ticks.ctypes.data
        start = ctypes.addressof(memory)
        bases_at = start + 8 * (len(memory) - len(bases))

        def work(thread: int, keep_alive: object = memory) -> None:
            self._function(
                self._header_address, start, start + 8 * (counters + thread * stride), bases_at, steps, thread
            )

        if self.threads > 1:
            # Helpers wait for thread 0 to enter native code, so if Ctrl-C lands before that they never begin.
            pool.offer([functools.partial(work, thread) for thread in range(1, self.threads)])
        work(0)

    def one_step(self, bases: Sequence[int]) -> Callable[[], None]:
        """For a schedule of one thread: a step on these bases, ready to be run again and again, by one at a time."""
        assert self.threads == 1
        counters = (ctypes.c_int64 * (2 * LINE))()
        room = (ctypes.c_int64 * self._widest)()
        given = (ctypes.c_int64 * len(bases))(*bases)
        addresses = [self._header_address, *map(ctypes.addressof, (counters, room, given))]
        arguments = [ctypes.c_int64(each) for each in (*addresses, 1, 0)]

        def run(keep_alive: object = (self, room, given)) -> None:
            counters[0] = counters[1] = counters[LINE] = 0  # tasks done, whether it has begun, and the ticket
            self._function(*arguments)

        return run


@functools.cache
def dispatcher(target: Target) -> Callable[..., None]:
    (address,) = compile_functions(target, [stage(target, write_dispatcher, 6)])
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(address)


def _atomic_load(counter: Memory) -> Index:
    return Index(current().emit(f"load atomic i64, ptr {counter} acquire, align 8"))


def _atomic_add(counter: Memory, amount: Integer) -> None:
    current().emit(f"atomicrmw add ptr {counter}, i64 {amount} acq_rel")


def _exchange(counter: Memory, old: Index, new: Integer) -> str:
    pair = current().emit(f"cmpxchg ptr {counter}, i64 {old}, i64 {new} acq_rel acquire")
    return current().emit(f"extractvalue {{i64, i1}} {pair}, 1")


def _call(address: Index, *arguments: str) -> None:
    current().lines.append(f"call void {Memory.at(address)}({', '.join(arguments)})")


def _read_register(name: str) -> str:
    """One of Arm's system registers."""
    return current().call("llvm.read_volatile_register.i64", "i64", ("metadata", f'!{{!"{name}"}}'))


def _write_register(name: str, value: str) -> None:
    current().call("llvm.write_register.i64", "void", ("metadata", f'!{{!"{name}"}}'), ("i64", value))


def _clock_ticks() -> Index:
    if current().target.is_x86:
        return Index(current().call("llvm.readcyclecounter", "i64"))
    # An older LLVM would read Arm's cycle counter, and a program that does is killed.
    return Index(_read_register("cntvct_el0"))


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Optimisers' moments decay into denormals, which are many times slower on some CPUs."""
    function = current()
    if function.target.is_x86:
        saved, changed = Memory.on_stack(1, "i32"), Memory.on_stack(1, "i32")
        function.call("llvm.x86.sse.stmxcsr", "void", ("ptr", str(saved)))
        flags = function.emit(f"or i32 {function.emit(f'load i32, ptr {saved}')}, {0x8040}")
        function.lines.append(f"store i32 {flags}, ptr {changed}")
        function.call("llvm.x86.sse.ldmxcsr", "void", ("ptr", str(changed)))
        yield
        function.call("llvm.x86.sse.ldmxcsr", "void", ("ptr", str(saved)))
    else:
        before = _read_register("fpcr")
        _write_register("fpcr", function.emit(f"or i64 {before}, {1 << 24}"))
        yield
        _write_register("fpcr", before)


def write_dispatcher(
    header_at: Index, counters_at: Index, room_at: Index, bases_at: Index, steps: Index, thread: Index
) -> None:
    header, counters, room, bases = (Memory.at(at, "i64") for at in (header_at, counters_at, room_at, bases_at))
    shares, tasks, calls, pointers = (Memory.at((header + k).integer(), "i64") for k in range(4))
    stages, threads, tasks_per_step, yield_at, sleep_at, nap = ((header + k).integer() for k in range(4, 10))
    done, begun, spins = counters, counters + 1, Memory.on_stack(1, "i64")
    ticks_at = (counters + 2).integer()

    def count_ticks(slot: Integer, sign: int) -> None:
        with when(less(0, ticks_at)):
            total = Memory.at(ticks_at, "i64") + slot
            total.set_integer(total.integer() + _clock_ticks() * sign)

    def run_task(task: Integer, step: Integer) -> None:
        with loop((tasks + task).integer(), (tasks + task + 1).integer()) as number:
            address, first, limit, *ranges = ((calls + number * 7 + k).integer() for k in range(7))
            with loop(first, limit) as slot:
                base, offset, per_step, per_thread, per_row = ((pointers + slot * 5 + k).integer() for k in range(5))
                moved = offset + per_step * step + per_thread * thread + per_row * ranges[0]
                (room + (slot - first)).set_integer((bases + base).integer() + moved)
            count_ticks(number + 1, -1)
            _call(address, *(f"i64 {argument}" for argument in (room_at, *ranges)))
            count_ticks(number + 1, 1)

    def drain(owner: Integer, row: Memory, step: Integer) -> None:
        """Claim and run tasks of one share. Tickets only grow, so a late thread finds old stages empty."""
        ticket, past = counters + (owner + 1) * LINE, tasks_per_step * step
        first, limit = (row + owner).integer() + past, (row + owner + 1).integer() + past
        with repeat_while(lambda: less(larger(_atomic_load(ticket), first), limit)):
            seen = _atomic_load(ticket)
            wanted = larger(seen, first)
            with when(less(wanted, limit)), when(_exchange(ticket, seen, wanted + 1)):
                run_task(wanted - past, step)
                _atomic_add(done, 1)

    def pause() -> Index:
        count = spins.integer() + 1
        spins.set_integer(count)
        if current().target.is_x86:
            current().call("llvm.x86.sse2.pause", "void")
        with when(less(SPINS_BEFORE_YIELDING, count)):
            _call(yield_at)
        with when(less(SPINS_BEFORE_SLEEPING, count)):
            _call(sleep_at, f"i32 {current().pure(f'trunc i64 {nap} to i32')}")
        return count

    with when(less(thread, 1)):
        _atomic_add(begun, 1)
        count_ticks(0, -1)
    spins.set_integer(0)
    with repeat_while(
        lambda: less(_atomic_load(begun) * SPINS_BEFORE_SLEEPING + spins.integer(), SPINS_BEFORE_SLEEPING)
    ):
        pause()
    with when(less(0, _atomic_load(begun))), _denormals_flushed(), loop(0, steps) as step, loop(0, stages) as number:
        row = shares + threads * number
        goal = (row + threads).integer() + tasks_per_step * step
        drain(thread, row, step)
        spins.set_integer(0)
        with repeat_while(lambda: less(_atomic_load(done), goal)):
            turn = current().pure(f"icmp eq i64 {pause()}, {SPINS_BEFORE_STEALING}")
            with when(turn), loop(1, threads) as distance:
                drain(Index(current().pure(f"urem i64 {thread + distance}, {threads}")), row, step)
    with when(less(thread, 1)):
        count_ticks(0, 1)
