"""Level numbers that no single category gives: of a whole number, of several columns at once, or of fewer levels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from slopewise.data.schema.kinds import CategoryColumn
from slopewise.files.parts import Part

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

LARGEST_CODE = 2.0**53


def places_in(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position among sorted ones, or -1."""
    places = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[places] == values, places, -1).astype(np.int32)


def _onnx_places(known: np.ndarray, values: Tensor) -> Tensor:
    keys = known.astype(np.int64).tolist()
    places = list(range(len(keys)))
    return values.apply("LabelEncoder", domain="ai.onnx.ml", keys_int64s=keys, values_int64s=places, default_int64=-1)


@dataclass(frozen=True, eq=False)
class Code(Part):
    """A whole number that is also read as a level, as a store's or a pupil's is."""

    number: int
    values: np.ndarray  # sorted
    shares: np.ndarray  # 0 for a value that was seen only once

    @staticmethod
    def fit(number: int, values: np.ndarray) -> Code:
        distinct, counts = np.unique(values[are_whole(values)], return_counts=True)
        return Code(number, distinct, np.where(counts > 1, counts / len(values), 0))

    def as_category(self, name: str) -> CategoryColumn:
        levels = tuple(f"{value:.0f}" for value in self.values)
        return CategoryColumn(f"{name} as a code", levels=levels, shares=tuple(self.shares.tolist()))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return places_in(self.values, values)

    def to_onnx(self, values: Tensor) -> Tensor:
        values = values.reshape(-1)
        is_whole = values.apply("Equal", values.apply("Round")).apply("And", values.apply("Abs") < LARGEST_CODE)
        return _onnx_places(self.values, is_whole.choose(values, LARGEST_CODE).cast(np.int64))


def are_whole(values: np.ndarray) -> np.ndarray:
    whole: np.ndarray = (values == np.round(values)) & (np.abs(values) < LARGEST_CODE)
    return whole


def joined(factors: Sequence[np.ndarray], sizes: Sequence[int]) -> np.ndarray:
    """One number for each row's levels together. An unknown level counts as one more."""
    total = np.zeros(len(factors[0]), np.int64)
    for codes, size in zip(factors, sizes, strict=True):
        total = total * (size + 1) + codes + 1
    return total


@dataclass(frozen=True, eq=False)
class Cross(Part):
    """The levels of one factor, or of several together. The factors are the categories, and then the codes."""

    factors: tuple[int, ...]
    sizes: tuple[int, ...]
    known: np.ndarray  # the results of `joined` that training had, sorted

    def apply(self, factors: Sequence[np.ndarray]) -> np.ndarray:
        return places_in(self.known, joined([factors[at] for at in self.factors], self.sizes))

    def to_onnx(self, factors: Sequence[Tensor]) -> Tensor:
        total = factors[self.factors[0]] + 1
        for at, size in zip(self.factors[1:], self.sizes[1:], strict=True):
            total = total * (size + 1) + factors[at] + 1
        return _onnx_places(self.known, total)


@dataclass(frozen=True, eq=False)
class Commonest(Part):
    """The levels of a factor that a family reads one by one. To it the others are unknown."""

    factor: int
    numbers: np.ndarray  # each level's new number, or -1; and last that of an unknown level

    @staticmethod
    def fit(factor: int, shares: Sequence[float], most: int) -> Commonest:
        kept = np.sort(np.argsort(-np.array(shares), kind="stable")[: min(most, np.count_nonzero(shares))])
        numbers = np.full(len(shares) + 1, -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        return Commonest(factor, numbers)

    def of(self, column: CategoryColumn) -> CategoryColumn:
        kept = np.flatnonzero(self.numbers >= 0)
        levels = tuple(column.levels[at] for at in kept)
        return replace(column, levels=levels, shares=tuple(column.shares[at] for at in kept))
