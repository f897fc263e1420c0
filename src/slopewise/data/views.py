"""Parts of a long table that are not copied, so that training holds its numbers only once beside their encoding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

LONG_ROWS = 2**17  # a shorter table is copied, which is quicker


@dataclass(frozen=True, eq=False)
class FramePart:
    """Some of a frame's rows. A schema can be fitted on them, and can read them, where they lie."""

    frame: pd.DataFrame
    rows: np.ndarray
    ndim = 2

    @staticmethod
    def of(frame: pd.DataFrame, rows: np.ndarray) -> FramePart | pd.DataFrame:
        """A few rows, or a small share, are copied."""
        if len(rows) < max(LONG_ROWS, len(frame) / 4):
            return frame.iloc[rows]
        return FramePart(frame, rows)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.frame.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray) -> pd.DataFrame:
        return self.frame.iloc[self.rows[rows]]

    def whole(self) -> pd.DataFrame:
        return self.frame.iloc[self.rows]


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Columns that stand for one matrix. Any rows that are asked for come as an array of float64."""

    columns: Sequence[np.ndarray]
    rows: np.ndarray | None = None  # of the columns; None for all
    dtype = np.dtype(np.float64)

    @staticmethod
    def of(blocks: Sequence[np.ndarray], rows: np.ndarray | None = None) -> Numbers:
        """The blocks have two axes. Short ones are joined at once."""
        if len(blocks[0]) >= LONG_ROWS and any(block.shape[1] for block in blocks):
            return SideBySide([column for block in blocks for column in block.T], rows)
        joined = np.hstack(blocks)
        return joined if rows is None else joined[rows]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0] if self.rows is None else self.rows)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        chosen = rows if self.rows is None else self.rows[rows].astype(np.intp)
        return np.array([column[chosen] for column in self.columns], np.float64).T.copy()


Numbers: TypeAlias = np.ndarray | SideBySide


def rows_of(numbers: Numbers, rows: np.ndarray) -> Numbers:
    if isinstance(numbers, np.ndarray):
        return SideBySide.of([numbers], rows)
    return SideBySide(numbers.columns, rows if numbers.rows is None else numbers.rows[rows])


def first_columns(numbers: Numbers, count: int) -> Numbers:
    if isinstance(numbers, np.ndarray):
        return numbers[:, :count]
    if not count:
        return np.empty((len(numbers), 0))
    return SideBySide(numbers.columns[:count], numbers.rows)


def with_columns(numbers: Numbers, added: Sequence[np.ndarray]) -> Numbers:
    if not added:
        return numbers
    if isinstance(numbers, np.ndarray):
        return SideBySide.of([numbers, np.array(added).T])
    if numbers.rows is None:
        return SideBySide([*numbers.columns, *added])
    spread = np.zeros((len(added), len(numbers.columns[0])))
    spread[:, numbers.rows] = added
    return SideBySide([*numbers.columns, *spread], numbers.rows)


def column_of(numbers: Numbers, at: int) -> np.ndarray:
    if isinstance(numbers, np.ndarray):
        return numbers[:, at]
    column = numbers.columns[at]
    return column if numbers.rows is None else column[numbers.rows]
