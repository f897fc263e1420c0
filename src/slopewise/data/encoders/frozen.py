"""`Encoder`: layers with weights that never change, and the means to run them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from slopewise import nn
from slopewise.data.encoders.memo import KEPT_NETWORKS, digest_of_arrays, memo_of
from slopewise.engine.backends import Backend, create_backend
from slopewise.engine.backends.base import Arrays, Runner
from slopewise.engine.program import Program, Value, record
from slopewise.engine.program.operations import matrix
from slopewise.files.parts import Part
from slopewise.host.cores import available_cores
from slopewise.host.writing import PathLike
from slopewise.nn.scope import Scope, Tape
from slopewise.zoo import hub


@dataclass
class _Placed:
    backend: Backend
    runners: dict[Hashable, Runner] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)


@functools.lru_cache(KEPT_NETWORKS)
def _placed(digest: str, threads: int) -> _Placed:
    return _Placed(create_backend("cpu", threads))


@dataclass(frozen=True, eq=False, repr=False)
class Encoder(Part):
    """A saved model holds all of it, and so needs no other file."""

    name: str
    layers: nn.Sequential
    arrays: dict[str, np.ndarray]
    width: int  # of its features

    def __post_init__(self) -> None:
        for array in self.arrays.values():
            array.flags.writeable = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @functools.cached_property
    def digest(self) -> str:
        """Of all that its features depend on. It is never read from a file: encoders with one digest share features."""
        settings = [value for name, value in self.fields().items() if name not in ("name", "arrays")]
        layouts = [(name, array.shape, array.dtype) for name, array in self.arrays.items()]
        return digest_of_arrays(self.arrays.values(), (settings, layouts))

    @classmethod
    def named(cls, name: PathLike) -> Self:
        """From a folder or the hub. The last few that were read are at hand."""
        name = os.fspath(name)
        local = hub.find(name, hub.WEIGHTS) if os.path.exists(os.path.expanduser(name)) else None  # noqa: PTH110, PTH111
        encoder = _read_once(cls._read, name, local and (local.resolve(), local.stat().st_mtime_ns))
        assert isinstance(encoder, cls)
        return encoder

    @classmethod
    def _read(cls, name: str) -> Self:
        raise NotImplementedError

    def _remembered(self, keys: Sequence[Hashable], compute: Callable[[list[int]], np.ndarray]) -> np.ndarray:
        if not len(keys):
            return np.empty((0, self.width), np.float32)
        return memo_of(self.digest).features(keys, compute)

    def _prepared(self, tape: Tape, tables: dict[str, Value]) -> Value:
        """The first layer's input, from a batch of each table."""
        raise NotImplementedError

    def _run(self, tables: Arrays, size: int) -> np.ndarray:
        """The last layer's output, with four axes. Each of the tables has four, and is taken `size` rows at a time."""
        placed = _placed(self.digest, available_cores())
        key = size, *((table.shape[1:], table.dtype) for table in tables.values())
        if key not in placed.runners:
            placed.runners[key] = self._runner(placed, tables, size)
        count = len(tables["inputs"])
        batches = np.minimum(np.arange(count + -count % size, dtype=np.int32), count - 1).reshape(-1, size)
        parts = [placed.runners[key](tables, {"rows": batch[None]}, 1)["result"][0] for batch in batches]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[:count]

    def _runner(self, placed: _Placed, tables: Arrays, size: int) -> Runner:
        tape = Tape(size)
        rows = record.feed("rows", matrix(size, 1), "int32")
        batch = {
            name: record.gather(record.table(name, table.shape[1:], str(table.dtype)), rows)
            for name, table in tables.items()
        }
        result, _ = self.layers.forward(Scope(tape, "network"), self._prepared(tape, batch))
        for name in tape.parameters.keys() - placed.written:
            if name not in self.arrays:
                raise ValueError(f"The model's copy of {self.name} is damaged: it lacks the weights {name!r}.")
            placed.backend.write(name, tape.parameters[name].value.shape, self.arrays[name])
            placed.written.add(name)
        return placed.backend.prepare(Program({"result": result}))


@functools.lru_cache(2)
def _read_once(read: Callable[[str], Encoder], name: str, version: Hashable) -> Encoder:
    return read(name)
