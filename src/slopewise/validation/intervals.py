"""Conformal prediction intervals: a quantile of held-out errors, each measured against its row's usual error."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from slopewise.data.forms import Encoded
from slopewise.errors import check_number
from slopewise.files.parts import Part

MOST_ROWS = 4_000
MOST_COLUMNS = 200
KEPT_ERRORS = 1_000
BINS = 6
MOST_FACTORS = 4
PRIOR_ROWS = 12  # each bin also holds this many imaginary rows with the usual error


def plain_columns(inputs: Encoded, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The encoded columns that an error's size may depend on. Images and sparse rows have none."""
    parts = getattr(inputs, "parts", None)  # trees keep their cells unencoded until they are binned
    if parts:
        columns = np.column_stack([parts.numbers[rows], *(codes[rows] for codes, _ in parts.categories)])
    elif not sparse.issparse(inputs) and inputs.ndim == 2:
        columns = inputs[rows]
    else:
        columns = np.empty((inputs.shape[0], 0))[rows]
    return np.nan_to_num(columns[:, :MOST_COLUMNS].astype(np.float64))


def _places(columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Each cell's bin, numbered on through all the columns; and how many bins that makes."""
    rows, width = columns.shape
    sample = np.sort(columns[:: math.ceil(rows / 256)], axis=0)
    count = int(np.clip(rows // 40, 2, BINS))
    bins = np.tile(np.arange(width) * 2 * count, (rows, 1))
    # A column with few values may have the same one at most edges, so a tie is a bin of its own.
    for edge in sample[np.arange(1, count) * len(sample) // count]:
        bins += columns > edge
        bins += columns >= edge
    return bins.ravel(), 2 * count * width


@dataclass(frozen=True, eq=False)
class Spread(Part):
    """A row's usual error: `scale` times a few factors, each piecewise linear in one column."""

    scale: float
    factors: tuple[tuple[int, np.ndarray, np.ndarray], ...]  # the column, the knots, and the factors there

    @staticmethod
    def fit(columns: np.ndarray, errors: np.ndarray) -> Spread:
        """Column 0 is always used. The others are added greedily, while they raise a Laplace likelihood enough."""
        scale = float(errors.mean()) or 1.0
        width = columns.shape[1]
        places, size = _places(columns)
        counts = np.bincount(places, minlength=size).reshape(width, -1)
        totals = np.bincount(places, columns.ravel(), size).reshape(width, -1)
        factors = []
        left = errors / scale
        for step in range(MOST_FACTORS if width > 1 else 1):
            sums = np.bincount(places, np.repeat(left, width), size).reshape(width, -1)
            ratios = (sums + PRIOR_ROWS) / (counts + PRIOR_ROWS)
            gains = (sums - sums / ratios - counts * np.log(ratios)).sum(axis=1) - np.count_nonzero(counts, axis=1) / 2
            at = int(gains.argmax()) if step else 0
            if step and gains[at] < 2 + math.log(width):
                break
            used = counts[at] > 0
            factors.append((at, totals[at, used] / counts[at, used], ratios[at, used]))
            left = left / np.interp(columns[:, at], *factors[-1][1:])
        return Spread(scale, tuple(factors))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return self.scale * np.prod([np.interp(columns[:, at], x, y) for at, x, y in self.factors], axis=0)


@dataclass(frozen=True, eq=False)
class Intervals(Part):
    """Two spreads for each target, each fitted on half of the held-out rows and measured on the other half."""

    spreads: tuple[tuple[Spread, Spread], ...]
    errors: np.ndarray  # (some, targets): relative errors, in order, evenly chosen among all
    rows: int
    floors: np.ndarray  # 0 for a target that was never negative
    of_logarithms: bool = False

    @staticmethod
    def fit(
        columns: np.ndarray, predicted: np.ndarray, truth: np.ndarray, groups: np.ndarray | None, of_logarithms: bool
    ) -> Intervals | None:
        if len(truth) < 4:
            return None
        if of_logarithms:
            found = Intervals.fit(columns, np.log(predicted), np.log(truth), groups, of_logarithms=False)
            assert found
            return replace(found, floors=np.full(truth.shape[1], -np.inf), of_logarithms=True)
        units = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
        is_odd = (units if units.any() else np.arange(len(truth))) % 2 == 1
        spreads = []
        relative = np.abs(predicted - truth)
        for target in range(truth.shape[1]):
            table = np.hstack([predicted[:, [target]], columns])
            errors = relative[:, target]
            odd, even = (Spread.fit(table[half], errors[half]) for half in (is_odd, ~is_odd))
            errors /= np.where(is_odd, even(table), odd(table))
            spreads.append((odd, even))
        kept = min(len(truth), KEPT_ERRORS)
        ranks = -(-np.arange(1, kept + 1) * len(truth) // kept) - 1
        floors = np.where((truth >= 0).all(axis=0), 0, -np.inf)
        return Intervals(tuple(spreads), np.sort(relative, axis=0)[ranks], len(truth), floors)

    def around(self, predicted: np.ndarray, columns: np.ndarray, level: float) -> np.ndarray:
        """(rows, targets, 2)."""
        if self.of_logarithms:
            with np.errstate(divide="ignore"):
                logarithms = np.log(predicted)
            ends: np.ndarray = np.exp(replace(self, of_logarithms=False).around(logarithms, columns, level))
            return ends
        check_number("level", level, 0, 1, "()")
        rank = math.ceil((self.rows + 1) * level - 1e-9)
        if rank > self.rows:
            raise ValueError(
                f"A {100 * level:g}% interval needs {math.ceil(level / (1 - level) - 1e-9):,} held-out rows, and this "
                f"model had {self.rows:,}. Ask for a lower level, or fit with intervals=True or on more rows."
            )
        widths = np.empty_like(predicted)
        for target, (odd, even) in enumerate(self.spreads):
            table = np.hstack([predicted[:, [target]], columns])
            widths[:, target] = (odd(table) + even(table)) / 2
        widths *= self.errors[-(-rank * len(self.errors) // self.rows) - 1]
        low = np.maximum(predicted - widths, np.where(predicted >= self.floors, self.floors, -np.inf))
        return np.stack([low, predicted + widths], axis=-1)
