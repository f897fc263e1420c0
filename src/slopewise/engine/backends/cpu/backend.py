"""The CPU back end's state, and the checks that stand between Python and native code."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from slopewise.engine.backends.base import Arrays, Backend, RowRunner
from slopewise.engine.backends.cpu import profile
from slopewise.engine.backends.cpu.arenas import Arenas, Lender
from slopewise.engine.backends.cpu.layout import aligned_zeros, weight_layout
from slopewise.engine.backends.cpu.loading import Loaded, load_program
from slopewise.engine.backends.cpu.memory import SLACK
from slopewise.engine.backends.cpu.stored import Stored
from slopewise.engine.jit.dispatch import dispatcher
from slopewise.engine.jit.target import Target, host_target
from slopewise.engine.program import Instruction, Program
from slopewise.engine.program.operations import Shape


class CpuBackend(Backend):
    name = "cpu"

    def __init__(self, threads: int = 1, target: Target | None = None) -> None:
        super().__init__()
        self.threads, self.target = threads, target or host_target()
        self._state: dict[str, Stored] = {}
        self._lender = Lender()
        dispatcher(self.target)  # fails now, while the reference can still take over, if code cannot be generated

    def _stored(self, name: str, shape: Shape) -> Stored:
        if name not in self._state:
            layout = weight_layout(shape, self.target)
            self._state[name] = Stored(layout, aligned_zeros(layout.size + SLACK))
        stored = self._state[name]
        if stored.shape != shape:
            raise ValueError(f"{name} has the shape {tuple(stored.shape)}, not {tuple(shape)}.")
        return stored

    def write(self, name: str, shape: Shape, array: np.ndarray | float) -> None:
        self._stored(name, shape).write(np.asarray(array).reshape(shape))

    def read(self, name: str) -> np.ndarray:
        return self._state[name].read()

    def is_finite(self, name: str) -> bool:
        return self._state[name].is_finite()

    def prepare_row(self, program: Program) -> RowRunner:
        runner = self.prepare(program)
        general = super().prepare_row(program)
        return _RowRunner(runner, general) if runner.schedule.threads == 1 else general

    def prepare(self, program: Program) -> _Runner:
        # Only training steps round their factors, so that a model predicts the same on every CPU.
        target = self.target if program.updates else replace(self.target, in_pairs=False)
        loaded = load_program(program, target, self.threads)
        states = [self._stored(name, shape).memory for name, shape in loaded.plan.states.items()]
        return _Runner(loaded, states, self._lender)


def _checked(name: str, array: np.ndarray, instruction: Instruction, count: int) -> np.ndarray:
    dtype = instruction.operation.dtype  # type: ignore[attr-defined]
    if array.dtype != dtype or array.size != count * instruction.shape.size or len(array) != count:
        raise ValueError(
            f"{name} must be {count} times {tuple(instruction.shape)} of {dtype}, not {array.shape} of {array.dtype}."
        )
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


class _Runner:
    def __init__(self, loaded: Loaded, states: list[np.ndarray], lender: Lender) -> None:
        self.plan, self.schedule = loaded
        self.states = states
        self.addresses = [memory.ctypes.data for memory in states]
        self.arenas = Arenas(self.plan.arena_size)
        self.lender = lender

    def __call__(self, tables: Arrays, feeds: Arrays, steps: int) -> dict[str, np.ndarray]:
        plan = self.plan
        arrays = [_checked(name, tables[name], each, len(tables[name])) for name, each in plan.tables.items()]
        for name, each in plan.feeds.items():
            feed = feeds[name]
            arrays.append(
                _checked(name, feed.astype(np.float32, copy=False) if feed.dtype.kind == "f" else feed, each, steps)
            )
        for table, feed_name in plan.lookups:
            if feeds[feed_name].view(np.uint32).max(initial=0) >= len(tables[table]):
                raise IndexError(f"{feed_name} holds a row number outside {table}.")
        outputs = {name: np.empty((steps, *shape), np.float32) for name, shape in plan.outputs.items()}
        arenas = self.lender.arenas_for(self.arenas)
        arena = arenas.take()
        given = [array.ctypes.data for array in (*arrays, *outputs.values())]
        (self._run_profiled if profile.active else self.schedule.run)([arena.address, *self.addresses, *given], steps)
        arenas.put_back(arena)
        return outputs

    def _run_profiled(self, bases: list[int], steps: int) -> None:
        timetable = self.plan.timetable
        ticks = np.zeros(1 + len(timetable.calls), np.int64)
        start = time.perf_counter()
        self.schedule.run(bases, steps, ticks)
        elapsed = time.perf_counter() - start
        kernel_ticks = np.bincount(timetable.calls[:, 0], ticks[1:])[: len(self.plan.kernels)]
        seconds = kernel_ticks * (elapsed / max(ticks[0], 1))
        for each in profile.active:
            each.add(self.plan.descriptions, seconds, max(timetable.threads * elapsed - seconds.sum(), 0), steps)


class _RowRunner:
    """A small network's row takes less time than finding its arrays' addresses, so it is copied to fixed ones."""

    def __init__(self, runner: _Runner, general: RowRunner) -> None:
        self.runner = runner
        self.general = general
        self.idle: list[RowRunner] = []  # concurrent calls each take their own

    def __call__(self, row: np.ndarray) -> np.ndarray:
        if profile.active:
            return self.general(row)
        try:
            run = self.idle.pop()
        except IndexError:
            run = self._with_own_arrays(row)
        result = run(row)
        self.idle.append(run)
        return result

    def _with_own_arrays(self, example: np.ndarray) -> RowRunner:
        plan = self.runner.plan
        inputs = _checked("inputs", example, plan.tables["inputs"], 1).copy()
        numbers = [_checked(name, np.zeros(1, np.int32), each, 1) for name, each in plan.feeds.items()]
        result = np.empty(plan.outputs["result"], np.float32)
        arena = aligned_zeros(plan.arena_size)
        arrays = [arena, *self.runner.states, inputs, *numbers, result]
        step = self.runner.schedule.one_step([array.ctypes.data for array in arrays])

        def run(row: np.ndarray, keep_alive: object = arrays) -> np.ndarray:
            if row.shape != inputs.shape:
                return self.general(row)
            inputs[...] = row
            step()
            return result.astype(np.float64)

        return run
