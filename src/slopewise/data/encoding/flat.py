"""Tables for convex models: float64, with an indicator for every level, so that each column has a weight and a name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from slopewise.data.encoding.features import FEW_LEVELS, TEXT_GAIN, SparseEncoding, TableEncoding, onnx_indicators
from slopewise.data.forms import Matrix
from slopewise.data.schema.columns import NumericColumn
from slopewise.data.schema.kinds import CategoryColumn, TextColumn
from slopewise.data.schema.onnx import Categories
from slopewise.data.schema.parts import Parts

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

LEAST_SPARSE = 200  # indicators and words; fewer are faster dense


@dataclass(frozen=True, eq=False)
class FlatEncoding(TableEncoding):
    """The columns are scaled numbers, marks for their gaps, indicators and words. Many of the last two stay sparse."""

    reads_all_levels = True

    @classmethod
    def _for_sparse(cls) -> type[SparseEncoding]:
        return FlatSparseEncoding

    def assemble(self, parts: Parts, is_finite: bool = False) -> Matrix:
        numbers = parts.numbers
        is_ready = self.scaler.is_identity and not len(self.marked)
        if is_ready and isinstance(numbers, np.ndarray) and (is_finite or np.isfinite(np.einsum("ij->", numbers))):
            matrix = np.ascontiguousarray(numbers, np.float64)
        else:
            matrix = np.empty((len(numbers), self.numbers + len(self.marked)))
            self._scale_into(matrix, parts)
        blocks = [_indicators(*each) for each in parts.categories] + [TEXT_GAIN * words for words in parts.texts]
        if sum(block.shape[1] for block in blocks) < max(LEAST_SPARSE, 4 * matrix.shape[1]):
            return np.hstack([matrix, *(block.toarray() for block in blocks)]) if blocks else matrix
        return sparse.hstack([sparse.csr_array(matrix), *blocks], "csr", np.float64).sorted_indices()

    def _onnx_levels(self, categories: Categories) -> list[Tensor]:
        blocks = []
        for codes, column in categories:
            count = len(column.levels)
            if count > FEW_LEVELS:
                blocks.append(codes.reshape(-1, 1).apply("Equal", np.arange(count)).cast(np.float64))
            elif count:
                blocks.append(onnx_indicators(codes, column))
        return blocks

    def output_names(self) -> list[str]:
        names = self._number_names()
        for column in (*self._columns(CategoryColumn), *self._columns(TextColumn)):
            names += column.output_names()
        return names

    def by_input_column(self, weights: np.ndarray) -> np.ndarray:
        """The length of each input column's weights, along the last axis. Marks for gaps do not count."""
        if self.schema is None:
            return weights[..., : self.numbers]
        weights = np.delete(weights, self.numbers + np.arange(len(self.marked)), axis=-1)
        places = {column.name: at for at, column in enumerate(self.schema.columns)}
        used = [*self._columns(NumericColumn), *self._columns(CategoryColumn), *self._columns(TextColumn)]
        sources = [places[column.name] for column in used for _ in column.output_names()]
        squares = np.zeros((len(places), *weights.shape[:-1]))
        np.add.at(squares, sources, weights.T**2)
        return np.sqrt(squares.T)

    def unscaled(self, weights: np.ndarray) -> np.ndarray:
        """The weights, with the biases last, that give the same scores from unscaled columns."""
        scaler = self.scaler
        weights = weights.copy()
        words = sum(len(column.words) for column in self._columns(TextColumn))
        numbers = weights[: self.numbers]
        numbers[...] = scaler.factor[:, None] * (numbers if scaler.rotation is None else scaler.rotation @ numbers)
        weights[-1] -= scaler.centre @ numbers
        # A gap is filled in before it is marked, so its mark also stands for the filling.
        weights[self.numbers : self.numbers + len(self.marked)] += (scaler.fill[:, None] * numbers)[self.marked]
        weights[len(weights) - 1 - words : -1] *= TEXT_GAIN
        return weights


def _indicators(codes: np.ndarray, shares: tuple[float, ...]) -> sparse.csr_array:
    """An unknown level, numbered -1, is the average of a few known ones; among many, it is none of them."""
    unknown = np.array([shares]) if len(shares) <= FEW_LEVELS else np.zeros((1, len(shares)))
    return sparse.vstack([sparse.eye_array(len(shares)), sparse.csr_array(unknown)], "csr")[codes]


@dataclass(frozen=True, eq=False)
class FlatSparseEncoding(SparseEncoding):
    dtype = np.float64

    def unscaled(self, weights: np.ndarray) -> np.ndarray:
        return weights * np.append(self.factor, 1)[:, None]
