"""From a table, an array or a sparse matrix to the float32 matrix that a model reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.data.derived.columns import Derived
from slopewise.data.derived.search import derive
from slopewise.data.encoding.contract import Settings, blank_table, numbered_names
from slopewise.data.encoding.scaling import SCALINGS, Scaler, blocks_of
from slopewise.data.forms import Matrix, Table, UserData, names_of
from slopewise.data.schema.columns import NumericColumn
from slopewise.data.schema.kinds import CategoryColumn, TextColumn
from slopewise.data.schema.onnx import Categories, read_columns
from slopewise.data.schema.parts import Parts, as_table, blame, check_width, fit_parts, is_sparse, read_parts
from slopewise.data.schema.schema import Kind, Schema
from slopewise.data.views import rows_of
from slopewise.errors import check_choice
from slopewise.files.parts import Part
from slopewise.host.forks import cached_property

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

FEW_LEVELS = 9  # up to this many, a category is written out as indicators; past it, as one level number
TEXT_GAIN = 3.0  # a text's words together weigh as much as this many deviations of a number


@dataclass(frozen=True, eq=False)
class TableEncoding(Part):
    """The matrix holds scaled numbers, marks for their gaps, indicators, words, and last the level numbers."""

    schema: Schema | None  # None for an array of numbers
    scaler: Scaler
    marked: np.ndarray  # the numbers that had gaps in training
    derived: Derived | None = None
    reads_all_levels: ClassVar[bool] = False

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[Self | SparseEncoding, Matrix]:
        """`table` is a result of `as_table`. A sparse one gets an encoding that keeps it so."""
        if is_sparse(table):
            return cls._for_sparse().fit(table, settings)
        counted = settings.counted
        schema, parts = fit_parts(table, settings.kinds, counted, settings.encoders)
        derived = None if cls.reads_all_levels else derive(schema, parts, settings.goal)
        if derived:
            parts = derived.apply(parts)
        numbers = parts.numbers
        weights = settings.weights
        if weights is not None and counted is not None:
            numbers = rows_of(numbers, counted)
            weights = weights[counted]
        scaler, has_gaps = Scaler.fit(numbers, settings.scaling, weights)
        encoding = cls(schema, scaler, np.flatnonzero(has_gaps), derived)
        is_finite = counted is None and not has_gaps.any() and bool(np.isfinite(scaler.fill).all())
        return encoding, encoding.assemble(parts, is_finite)

    @classmethod
    def _for_sparse(cls) -> type[SparseEncoding]:
        return SparseEncoding

    def _columns(self, kind: type[Kind]) -> list[Kind]:
        return self.schema.of_kind(kind) if self.schema else []

    @property
    def _categories(self) -> list[CategoryColumn]:
        return self.derived.categories if self.derived else self._columns(CategoryColumn)

    @property
    def numbers(self) -> int:
        return len(self.scaler.centre)

    @property
    def _own_numbers(self) -> int:
        return self.derived.numbers if self.derived else self.numbers

    @property
    def levels(self) -> tuple[int, ...]:
        """How many levels each of the last columns of the matrix has."""
        return tuple(len(each.levels) for each in self._categories if len(each.levels) > FEW_LEVELS)

    @cached_property
    def example(self) -> tuple[int, int, int]:
        indicators = sum(len(each.levels) for each in self._categories) - sum(self.levels)
        words = sum(len(each.words) for each in self._columns(TextColumn))
        return 1, 1, self.numbers + len(self.marked) + indicators + words + len(self.levels)

    def transform(self, X: UserData, owner: str) -> Matrix:
        parts = read_parts(self.schema, self._own_numbers, X, owner)
        return self.assemble(self.derived.apply(parts) if self.derived else parts)

    def with_derived(self, derived: Derived) -> Self:
        return replace(self, derived=derived)

    def with_means(self, inputs: np.ndarray, means: np.ndarray, in_place: bool) -> np.ndarray:
        """Encoded rows, with these for the last of their numbers."""
        last = slice(self.numbers - means.shape[1], self.numbers)
        matrix = inputs if in_place else inputs.copy()
        matrix[:, last] = (means - self.scaler.centre[last]) * self.scaler.factor[last]
        return matrix

    def output_names(self) -> list[str]:
        categories = self._categories
        few = [column for column in categories if len(column.levels) <= FEW_LEVELS]
        names = self._number_names()
        for column in (*few, *self._columns(TextColumn)):
            names += column.output_names()
        return names + [column.name for column in categories if len(column.levels) > FEW_LEVELS]

    def _number_names(self) -> list[str]:
        """Of the scaled numbers, and of the marks for their gaps."""
        names = [] if self.schema else numbered_names(self.numbers)
        for column in self._columns(NumericColumn):
            names += column.output_names()
        if self.derived:
            names = [origin.name for origin in self.derived.number_origins]
        return names + [f"{names[at]} is missing" for at in self.marked]

    def blank_rows(self, count: int) -> np.ndarray | pd.DataFrame:
        return blank_table(self.schema, self._own_numbers, count)

    def to_onnx(self, graph: Graph) -> Tensor:
        return self.onnx_from(graph, *read_columns(graph, self.schema, self._own_numbers))

    def onnx_from(self, graph: Graph, numbers: list[Tensor], categories: Categories) -> Tensor:
        if self.derived:
            numbers, categories = self.derived.to_onnx(graph, numbers, categories)
        blocks = self._onnx_scaled(graph.side_by_side(numbers)) if numbers else []
        return graph.side_by_side(blocks + self._onnx_levels(categories))

    def _onnx_scaled(self, numbers: Tensor) -> list[Tensor]:
        scaler = self.scaler
        gaps = numbers.apply("IsNaN")
        scaled = gaps.choose(scaler.fill, numbers)
        if not scaler.is_identity:
            scaled = (scaled - scaler.centre) * scaler.factor
        if scaler.rotation is not None:
            scaled = scaled @ scaler.rotation
        if len(self.marked):
            return [scaled, gaps.columns(self.marked).cast(np.float64)]
        return [scaled]

    def _onnx_levels(self, categories: Categories) -> list[Tensor]:
        indicators = [
            onnx_indicators(codes, column) for codes, column in categories if 0 < len(column.levels) <= FEW_LEVELS
        ]
        numbered = [codes for codes, column in categories if len(column.levels) > FEW_LEVELS]
        return indicators + [codes.reshape(-1, 1).cast(np.float64) for codes in numbered]

    def _scale_into(self, matrix: np.ndarray, parts: Parts) -> None:
        """The first columns become the scaled numbers, and the marks for their gaps."""
        with np.errstate(all="ignore"):
            for rows in blocks_of(parts.numbers):
                block = parts.numbers[rows]
                scaled = matrix[rows, : self.numbers]
                scaled[...] = self.scaler.apply(block)
                if not np.isfinite(scaled).all():
                    raise ValueError(blame(parts, rows.start, scaled))
                if len(self.marked):
                    gaps = np.isnan(block[:, self.marked])
                    matrix[rows, self.numbers : self.numbers + len(self.marked)] = gaps

    def assemble(self, parts: Parts, is_finite: bool = False) -> Matrix:
        numbers = parts.numbers
        width = self.example[2]
        if width == self.numbers and isinstance(numbers, np.ndarray):
            is_ready = numbers.dtype == np.float32 and numbers.flags.c_contiguous
            if is_ready and self.scaler.is_identity and (is_finite or np.isfinite(np.einsum("ij->", numbers))):
                return numbers
            if len(numbers) == 1 and self.scaler.rotation is None:
                row = (numbers - self.scaler.centre) * self.scaler.factor
                if float(np.vdot(row, row)) < 1e76:  # so each number fits float32, and none is a gap
                    return row.astype(np.float32)
        matrix = np.zeros((len(numbers), width), np.float32)
        at = self.numbers + len(self.marked)
        self._scale_into(matrix, parts)
        for codes, shares in parts.categories:
            if len(shares) <= FEW_LEVELS:  # an unknown level, numbered -1, is the average of the known ones
                table = np.vstack([np.eye(len(shares)), shares], dtype=np.float32)
                matrix[:, at : at + len(shares)] = table[codes]
                at += len(shares)
        for words in (text.tocoo() for text in parts.texts):
            matrix[words.row, at + words.col] = TEXT_GAIN * words.data
            at += words.shape[1]
        for codes, shares in parts.categories:
            if len(shares) > FEW_LEVELS:
                matrix[:, at] = codes
                at += 1
        return matrix


@dataclass(frozen=True, eq=False)
class SparseEncoding(Part):
    """Sparse columns stay sparse: each is divided by its largest size, and none is centred."""

    factor: np.ndarray
    names: tuple[str, ...] | None = None
    schema: ClassVar[None] = None
    levels: ClassVar[tuple[int, ...]] = ()
    numbers: ClassVar[int] = 0
    dtype: ClassVar[type] = np.float32

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[Self, sparse.csr_array]:
        scaling = settings.scaling
        check_choice("scaling", scaling, SCALINGS)
        if scaling == "pca":
            raise ValueError("scaling='pca' would fill a sparse matrix. Pass X.toarray(), or use another scaling.")
        names = names_of(table)
        matrix = as_csr(table, names)
        largest = np.zeros(table.shape[1])
        if scaling:
            counted = matrix if settings.weights is None else matrix[settings.weights > 0]
            np.fmax.at(largest, counted.indices, np.abs(counted.data))
        encoding = cls(1 / np.where(largest > 0, largest, 1), names)
        return encoding, encoding._scaled(matrix)

    @property
    def example(self) -> tuple[int, int, int]:
        return 1, 1, len(self.factor)

    def transform(self, X: UserData, owner: str) -> sparse.csr_array:
        matrix = as_csr(as_table(X), self.names)
        check_width(matrix, len(self.factor), owner)
        return self._scaled(matrix)

    def output_names(self) -> list[str]:
        return list(self.names or numbered_names(len(self.factor)))

    def blank_rows(self, count: int) -> np.ndarray:
        return np.zeros((count, len(self.factor)))

    def to_onnx(self, graph: Graph) -> Tensor:
        return self.onnx_from(graph, *read_columns(graph, None, len(self.factor)))

    def onnx_from(self, graph: Graph, numbers: list[Tensor], categories: Categories) -> Tensor:
        return numbers[0] * self.factor

    def _scaled(self, matrix: sparse.csr_array) -> sparse.csr_array:
        with np.errstate(all="ignore"):
            values = matrix.data if (self.factor == 1).all() else matrix.data * self.factor[matrix.indices]
            values = values.astype(self.dtype, copy=False)
        if not np.isfinite(values).all():
            raise ValueError("Sparse input must hold finite numbers only, but X has NaN or infinity (inf).")
        return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def onnx_indicators(codes: Tensor, column: CategoryColumn) -> Tensor:
    """For a category of few levels. An unknown level, numbered -1, is the average of the known ones."""
    return codes.pick_from(np.vstack([np.eye(len(column.levels)), column.shares]))


def as_csr(table: Table, names: tuple[str, ...] | None) -> sparse.csr_array:
    """A sparse file leaves out its last columns where they are all zero, so a column that is absent is zero."""
    if not isinstance(table, pd.DataFrame):
        matrix = sparse.csr_array(table, dtype=np.float64)
        matrix.check_format()  # native code trusts its indices
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        own = names_of(table)
        if own is None or names in (None, own):
            return matrix
        places = pd.Index(own).get_indexer(pd.Index(names))  # -1, which is the last, where absent
        matrix = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], len(own) + 1))
        return matrix[:, places].sorted_indices()
    present = {str(name): column.array for name, column in table.items()}
    zeros = np.zeros(len(table))
    columns = [pd.arrays.SparseArray(present.get(name, zeros), fill_value=0) for name in names or present]
    starts = np.cumsum([0, *(len(column.sp_values) for column in columns)])
    rows = np.concatenate([column.sp_index.to_int_index().indices for column in columns])
    values = np.concatenate([column.sp_values for column in columns], dtype=np.float64)
    return sparse.csc_array((values, rows, starts), (len(table), len(columns))).tocsr()
