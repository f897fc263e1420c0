"""From a table, an array or a sparse matrix to the float32 matrix that a model reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from slopewise.data.columns import CategoryColumn, TextColumn
from slopewise.data.scaling import SCALINGS, Scaler, blocks_of
from slopewise.data.schema import Schema, as_frame
from slopewise.errors import check_choice
from slopewise.formulas.parts import Part

FEW_LEVELS = 9  # up to this many, a category is written out as indicators; past it, as one level number
TEXT_GAIN = 3.0  # a text's words together weigh as much as this many deviations of a number


class Parts(NamedTuple):
    numbers: np.ndarray  # with NaN for gaps
    names: list[str] | None = None  # of the column that each number came from
    categories: tuple[tuple[np.ndarray, tuple[float, ...]], ...] = ()  # level numbers, and each level's share
    texts: tuple[sparse.csr_array, ...] = ()


def as_table(X: Any) -> Any:
    """A pandas frame, a CSR matrix or a two-dimensional array of numbers, with at least one row and column."""
    frame = as_frame(X)
    if frame is None and not sparse.issparse(X):
        array = np.asarray(X)
        if array.dtype.kind in "OUS" and array.ndim == 2:
            frame = pd.DataFrame(np.array(X, object)).infer_objects()
    if frame is None:
        return check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if frame.empty:
        raise ValueError(f"The table is empty: it has {len(frame)} rows and {frame.shape[1]} columns.")
    return frame


def _is_sparse(table: Any) -> bool:
    if isinstance(table, pd.DataFrame):
        return all(isinstance(dtype, pd.SparseDtype) for dtype in table.dtypes)
    return bool(sparse.issparse(table))


@dataclass(frozen=True, eq=False)
class TableEncoding(Part):
    """The matrix holds scaled numbers, marks for their gaps, indicators, words, and last the level numbers."""

    schema: Schema | None  # None for an array of numbers
    scaler: Scaler
    marked: np.ndarray  # the numbers that had gaps in training

    @staticmethod
    def fit(
        table: Any, scaling: str | None, kinds: Mapping[Any, str] | None = None
    ) -> tuple[TableEncoding, np.ndarray]:
        """The encoding, and the encoded table."""
        if kinds and not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(table)
        schema = Schema.fit(table, kinds) if isinstance(table, pd.DataFrame) else None
        parts = _parts(schema, table)
        scaler, has_gaps = Scaler.fit(parts.numbers, scaling)
        encoding = TableEncoding(schema, scaler, np.flatnonzero(has_gaps))
        is_finite = not has_gaps.any() and bool(np.isfinite(scaler.fill).all())
        return encoding, encoding._assemble(parts, is_finite)

    def _columns(self, kind: type) -> list[Any]:
        return [column for column in self.schema.columns if isinstance(column, kind)] if self.schema else []

    @property
    def numbers(self) -> int:
        return len(self.scaler.centre)

    @property
    def levels(self) -> tuple[int, ...]:
        """How many levels each of the last columns of the matrix has."""
        return tuple(len(each.levels) for each in self._columns(CategoryColumn) if len(each.levels) > FEW_LEVELS)

    @property
    def example(self) -> tuple[int, int, int]:
        indicators = sum(len(each.levels) for each in self._columns(CategoryColumn)) - sum(self.levels)
        words = sum(len(each.words) for each in self._columns(TextColumn))
        return 1, 1, self.numbers + len(self.marked) + indicators + words + len(self.levels)

    def transform(self, X: Any, owner: str) -> np.ndarray:
        table = as_table(X)
        by_position = not isinstance(table, pd.DataFrame) or isinstance(table.columns, pd.RangeIndex)
        if by_position or self.schema is None:
            _check_width(table, len(self.schema.columns) if self.schema else self.numbers, owner)
            table = table.toarray() if sparse.issparse(table) else table
            if self.schema:
                table = pd.DataFrame(table).set_axis(list(self.schema.kinds), axis=1)
            elif isinstance(table, pd.DataFrame):
                table = check_array(table, ensure_all_finite=False)
        return self._assemble(_parts(self.schema, table))

    def _assemble(self, parts: Parts, is_finite: bool = False) -> np.ndarray:
        numbers, width = parts.numbers, self.example[2]
        is_ready = width == self.numbers and numbers.dtype == np.float32 and numbers.flags.c_contiguous
        if is_ready and self.scaler.is_identity and (is_finite or np.isfinite(np.einsum("ij->", numbers))):
            return numbers
        matrix, at = np.zeros((len(numbers), width), np.float32), self.numbers + len(self.marked)
        with np.errstate(all="ignore"):
            for rows in blocks_of(*numbers.shape):
                scaled = matrix[rows, : self.numbers]
                scaled[...] = self.scaler.apply(numbers[rows])
                if not np.isfinite(scaled).all():
                    raise ValueError(_blame(parts, rows.start, scaled))
                if len(self.marked):
                    matrix[rows, self.numbers : at] = np.isnan(numbers[rows][:, self.marked])
        for codes, shares in parts.categories:
            if len(shares) <= FEW_LEVELS:  # an unknown level, numbered -1, is the average of the known ones
                table = np.vstack([np.eye(len(shares)), shares], dtype=np.float32)
                matrix[:, at : at + len(shares)], at = table[codes], at + len(shares)
        for words in (text.tocoo() for text in parts.texts):
            matrix[words.row, at + words.col], at = TEXT_GAIN * words.data, at + words.shape[1]
        for codes, shares in parts.categories:
            if len(shares) > FEW_LEVELS:
                matrix[:, at], at = codes, at + 1
        return matrix


def _blame(parts: Parts, first_row: int, scaled: np.ndarray) -> str:
    infinite = np.argwhere(np.isinf(parts.numbers))
    row, column = infinite[0] if len(infinite) else np.argwhere(~np.isfinite(scaled))[0] + (first_row, 0)
    where = f"Column {parts.names[column]!r}" if parts.names else f"Column {column} of X"
    if len(infinite):
        return f"{where} has an infinite value (inf) at index {row}. Use a number, or NaN for a gap."
    return f"{where} has {parts.numbers[row, column]:g} at index {row}, which is too large for float32."


def _check_width(table: Any, width: int, owner: str) -> None:
    if table.shape[1] != width:
        raise ValueError(f"X has {table.shape[1]} features, but {owner} is expecting {width} features as input.")


def _parts(schema: Schema | None, table: Any) -> Parts:
    if schema is None:
        return Parts(table)
    numbers, names, categories, texts = [np.empty((len(table), 0))], [], [], []
    for column, cells in schema.match(table):
        values = column.read(cells)
        if isinstance(column, CategoryColumn):
            categories.append((values, column.shares))
        elif isinstance(column, TextColumn):
            texts.append(values)
        else:
            numbers.append(values)
            names += [column.name] * values.shape[1]
    return Parts(np.hstack(numbers), names, tuple(categories), tuple(texts))


@dataclass(frozen=True, eq=False)
class SparseEncoding(Part):
    """Sparse columns stay sparse: each is divided by its largest size, and none is centred."""

    factor: np.ndarray
    names: tuple[str, ...] | None = None
    schema, levels, numbers = None, (), 0

    @staticmethod
    def fit(table: Any, scaling: str | None) -> tuple[SparseEncoding, sparse.csr_array]:
        check_choice("scaling", scaling, SCALINGS)
        if scaling == "pca":
            raise ValueError("scaling='pca' would fill a sparse matrix. Pass X.toarray(), or use another scaling.")
        names = tuple(map(str, table)) if isinstance(table, pd.DataFrame) else None
        matrix = _as_csr(table, names)
        largest = abs(matrix).max(axis=0).toarray().ravel() if scaling else np.ones(matrix.shape[1])
        encoding = SparseEncoding(1 / np.where(largest > 0, largest, 1), names)
        return encoding, encoding.transform(matrix, "")

    @property
    def example(self) -> tuple[int, int, int]:
        return 1, 1, len(self.factor)

    def transform(self, X: Any, owner: str) -> sparse.csr_array:
        matrix = _as_csr(as_table(X), self.names)
        _check_width(matrix, len(self.factor), owner)
        with np.errstate(all="ignore"):
            values = (matrix.data * self.factor[matrix.indices]).astype(np.float32)
        if not np.isfinite(values).all():
            raise ValueError("Sparse input must hold finite numbers only, but X has NaN or infinity (inf).")
        return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _as_csr(table: Any, names: tuple[str, ...] | None) -> sparse.csr_array:
    """A sparse file leaves out its last columns where they are all zero, so a column that is absent is zero."""
    if not isinstance(table, pd.DataFrame):
        return sparse.csr_array(table, dtype=np.float64)
    present, zeros = {str(name): column.array for name, column in table.items()}, np.zeros(len(table))
    columns = [pd.arrays.SparseArray(present.get(name, zeros), fill_value=0) for name in names or present]
    starts = np.cumsum([0, *(len(column.sp_values) for column in columns)])
    rows = np.concatenate([column.sp_index.to_int_index().indices for column in columns])
    values = np.concatenate([column.sp_values for column in columns], dtype=np.float64)
    return sparse.csc_array((values, rows, starts), (len(table), len(columns))).tocsr()


def fit_table(table: Any, scaling: str | None, kinds: Mapping[Any, str] | None) -> tuple[Any, Any]:
    """The encoding that suits a result of `as_table`, and the encoded table."""
    return SparseEncoding.fit(table, scaling) if _is_sparse(table) else TableEncoding.fit(table, scaling, kinds)
