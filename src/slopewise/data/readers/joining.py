"""Join chunks of rows into one table."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.forms import Table

GROWTH = 1.125  # of a column's room, when it is full


def join_chunks(chunks: Iterable[Table]) -> Table:
    """One frame or array from several. A frame keeps its conventions, and its numbers are never held twice."""
    chunks = iter(chunks)
    first = next(chunks)
    second = next(chunks, None)
    if second is None:
        return first
    if not isinstance(first, pd.DataFrame):
        return np.concatenate([first, second, *chunks])
    columns: dict[object, _Column] = {}
    indexes = []
    rows = 0
    for frame in chain([first, second], chunks):
        for name, cells in frame.items():
            columns.setdefault(name, _Column()).put(rows, cells)
        indexes.append(frame.index)
        rows += len(frame)
    index = indexes[0].append(indexes[1:])
    joined = {name: column.whole(rows).set_axis(index) for name, column in columns.items()}
    return Conventions.of(first).attach(pd.DataFrame(joined, copy=False))


class _Column:
    """Its numbers grow in place. Thousands of small pieces, once freed, would not go back to the system."""

    def __init__(self) -> None:
        self._numbers = np.empty(0, np.int64)
        self._count = 0  # of the numbers
        self._pieces: list[pd.Series] = []  # those that follow them, from the first that holds anything else
        self._rows = 0

    def put(self, start: int, cells: pd.Series) -> None:
        """JSON's records need not all have a key, so a column may be absent from some chunks."""
        if start > self._rows:
            self._append(pd.Series(np.full(start - self._rows, np.nan)))
        self._append(cells)

    def _append(self, cells: pd.Series) -> None:
        self._rows += len(cells)
        if self._pieces or cells.dtype not in (np.int64, np.float64):
            self._pieces.append(cells.copy())  # or it would keep all of its chunk in being
            return
        if cells.dtype == np.float64:
            self._numbers = self._numbers.astype(np.float64, copy=False)
        if self._rows > len(self._numbers):
            self._numbers.resize(int(GROWTH * self._rows), refcheck=False)
        self._numbers[self._count : self._rows] = cells.to_numpy()
        self._count = self._rows

    def whole(self, rows: int) -> pd.Series:
        """It can be asked for only once."""
        if rows > self._rows:
            self._append(pd.Series(np.full(rows - self._rows, np.nan)))
        self._numbers.resize(self._count, refcheck=False)
        numbers = pd.Series(self._numbers, copy=False)
        if not self._pieces:
            return numbers
        pieces = [numbers, *self._pieces] if self._count else self._pieces
        self._pieces = []
        return pd.concat(pieces, ignore_index=True)
