"""Rows that stay in their files, and are read a chunk at a time."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from slopewise.data import surprises
from slopewise.data.forms import Table, UserData
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.spool import Spool
from slopewise.errors import quietly
from slopewise.host.memory import memory_limit

CHUNK_NUMBERS = 2**21
SAMPLE_NUMBERS = 2**21
LEAST_SAMPLE_ROWS = 500
MOST_SAMPLE_ROWS = 100_000
LEAST_MAPPED_BYTES = 2**27
ONLY_NETWORKS = "Only a network can be trained on rows that are read in chunks. Read them all, or a part."


def is_too_large(size: float) -> bool:
    """Whether data of so many bytes would leave too little memory for its copies, and for training."""
    return size > memory_limit() / 4


def sample_rows(width: int) -> int:
    return int(np.clip(SAMPLE_NUMBERS // width, LEAST_SAMPLE_ROWS, MOST_SAMPLE_ROWS))


@dataclass(frozen=True, eq=False, repr=False)
class Stream:
    """The schema and the scaling are fitted on `sample`, which is drawn from the whole source."""

    read: Callable[[np.ndarray], Iterator[Table]]  # from rising row numbers to their frames, or arrays
    rows: np.ndarray
    sample: Table
    # Encoded rows that a later fit may use again, with their numbers, by what their encoding made of the sample.
    # None keeps nothing, since a user's file may change between two fits.
    kept: dict[str, tuple[np.ndarray, Spool]] | None = None

    @staticmethod
    def of(source: np.ndarray | Spool) -> Stream:
        width = math.prod(source.shape[1:])
        step = max(16, CHUNK_NUMBERS // width)

        def read(rows: np.ndarray) -> Iterator[np.ndarray]:
            return (np.asarray(source[rows[at : at + step]]) for at in range(0, len(rows), step))

        some = np.random.default_rng(0).choice(len(source), min(len(source), sample_rows(width)), replace=False)
        return Stream(read, np.arange(len(source), dtype=np.int32), np.asarray(source[np.sort(some)]))

    @staticmethod
    def on_disk(chunks: Iterable[np.ndarray]) -> Stream:
        """The chunks are written once. An encoding that leaves them as they are trains from that same file."""
        spool = Spool(chunks)
        stream = Stream.of(spool)
        return replace(stream, kept={_key_of(stream.sample): (stream.rows, spool)})

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.rows), *self.sample.shape[1:]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} rows that are read in chunks>"

    def __getitem__(self, rows: np.ndarray | slice) -> Stream:
        chosen = self.rows[rows]
        if (np.diff(chosen) <= 0).any():
            raise ValueError("Rows that are read in chunks can be chosen only in their own order.")
        return replace(self, rows=chosen)

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(ONLY_NETWORKS)

    def chunks(self) -> Iterator[Table]:
        return self.read(self.rows)

    def whole(self) -> Table:
        return join_chunks(self.chunks())

    def keeping_encoded(self) -> Stream:
        """The same rows, for several fits that follow each other: only the first reads and encodes them."""
        return replace(self, kept=self.kept or {})

    def encoded(self, encode: Callable[[Table], np.ndarray]) -> Spool:
        """All rows, encoded, in a temporary file."""
        if self.kept is None:
            return self._spooled(encode)
        with quietly():
            key = _key_of(encode(self.sample))
        if key not in self.kept or not np.isin(self.rows, self.kept[key][0]).all():
            self.kept[key] = self.rows, self._spooled(encode)
        rows, spool = self.kept[key]
        if len(rows) == len(self.rows):
            return spool
        return spool.part(np.searchsorted(rows, self.rows).astype(np.int32))

    def _spooled(self, encode: Callable[[Table], np.ndarray]) -> Spool:
        with surprises.held_back():  # the schema saw only the sample, and these rows are the rest of the same data
            return Spool(map(encode, self.chunks()))


def _key_of(sample: np.ndarray) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(sample).data)
    return f"{sample.dtype} {sample.shape} {digest.hexdigest()}"


def as_stream(X: UserData) -> Stream | None:
    """A large memory-mapped array is read in chunks too."""
    if isinstance(X, Stream):
        return X
    if isinstance(X, np.memmap) and X.ndim > 1 and X.nbytes >= LEAST_MAPPED_BYTES:
        return Stream.of(X)
    return None
