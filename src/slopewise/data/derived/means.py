"""Target and count encoding: a level stands for its rows' mean target, and for how many they are.

A row that is learned from never gets a mean that its own target is in, or that of a row which its model is judged on.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slopewise.data.derived.levels import Cross
from slopewise.data.encoding.quantities import without_far_values
from slopewise.files.parts import Part
from slopewise.splits.split import Split

MOST_SIGNALS = 8
FOLDS = 10


@dataclass(frozen=True, eq=False)
class Signal(Part):
    """What is averaged: whether a row has each of the commonest classes, or else its targets, without wild values."""

    classes: np.ndarray | None
    low: np.ndarray
    high: np.ndarray

    @staticmethod
    def fit(targets: np.ndarray, are_class_numbers: bool) -> Signal:
        if are_class_numbers:
            commonest = np.argsort(-np.bincount(targets[:, 0].astype(int)), kind="stable")[:MOST_SIGNALS]
            return Signal(np.sort(commonest), np.zeros(len(commonest)), np.ones(len(commonest)))
        tamed = without_far_values(targets[:, :MOST_SIGNALS].astype(np.float64))
        return Signal(None, tamed.min(axis=0), tamed.max(axis=0))

    def __len__(self) -> int:
        return len(self.low)

    def of(self, targets: np.ndarray) -> np.ndarray:
        if self.classes is not None:
            return np.asarray(targets == self.classes, np.float64)
        values: np.ndarray = np.clip(np.nan_to_num(targets[:, : len(self)]), self.low, self.high)
        return values


class Evidence(NamedTuple):
    """The rows that means are taken over."""

    signals: np.ndarray
    weights: np.ndarray  # with a mean of 1
    split: Split

    @staticmethod
    def of(signals: np.ndarray, weights: np.ndarray | None, split: Split) -> Evidence:
        own = np.ones(len(signals)) if weights is None else weights / weights.mean()
        return Evidence(signals - own @ signals / len(signals), own, split)

    def terms(self) -> np.ndarray:
        """What each row adds to its level's sums. The last is to the count."""
        return np.column_stack([self.signals * self.weights[:, None], self.weights])


def sums_by(codes: np.ndarray, terms: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(codes, column, count) for column in terms.T])


def _encoded(sums: np.ndarray, caution: float, gain: np.ndarray | float = 1.0) -> np.ndarray:
    """The shrunken means, and last the logarithm of the count, as it would be among `gain` times as many rows."""
    counts = np.maximum(sums[:, -1], 0)
    return np.column_stack([sums[:, :-1] / (counts + caution)[:, None], np.log1p(counts * gain)])


def caution_for(codes: np.ndarray, evidence: Evidence) -> float:
    """The variance within levels over that between them: so many rows at the overall mean are added to each level."""
    signals = evidence.signals
    counts = np.bincount(codes)
    squares = float((signals**2).sum())
    products = float((sums_by(codes, signals, len(counts)) ** 2).sum()) - squares  # of two rows of one level
    between = max(products, 0) / max(float(counts @ (counts - 1.0)), 1)
    within = squares / len(signals) - between
    return float(np.clip(within / max(between, 1e-300), 1, 30))


def from_other_rows(codes: np.ndarray, evidence: Evidence, caution: float, rows: int, seed: int) -> np.ndarray:
    """Each row's line, from the other folds, which keep groups whole; or from the rows of earlier times."""
    terms = evidence.terms()
    if evidence.split.times is not None:
        return _from_earlier_rows(codes, terms, evidence.split.starts(), caution, rows)
    folds = evidence.split.dealt(len(codes), FOLDS, seed)
    levels = int(codes.max()) + 1
    by_fold = sums_by(codes.astype(np.int64) * FOLDS + folds, terms, levels * FOLDS).reshape(levels, FOLDS, -1)
    others = len(codes) - np.bincount(folds)[folds]
    return _encoded(by_fold.sum(axis=1)[codes] - by_fold[codes, folds], caution, rows / np.maximum(others, 1))


def _from_earlier_rows(
    codes: np.ndarray, terms: np.ndarray, times: np.ndarray, caution: float, rows: int
) -> np.ndarray:
    level_starts = codes.astype(np.int64) * (int(times.max()) + 1)
    keys = level_starts + times
    order = np.argsort(keys, kind="stable")
    running = np.vstack([np.zeros(terms.shape[1]), np.cumsum(terms[order], axis=0)])
    sums = running[np.searchsorted(keys[order], keys)] - running[np.searchsorted(keys[order], level_starts)]
    earlier = np.searchsorted(np.sort(times), times)
    return _encoded(sums, caution, rows / np.maximum(earlier, 1))


def described_levels(codes: np.ndarray, evidence: Evidence, others: np.ndarray | None = None) -> list[np.ndarray]:
    """A category as a few numbers, for shallow trees: for the rows of `evidence`, and then for any others."""
    everyone = codes if others is None else np.append(codes, others)
    if everyone.max() <= 2:
        return [everyone.astype(np.float64)]
    caution = caution_for(codes, evidence)
    table = _encoded(sums_by(codes, evidence.terms(), int(everyone.max()) + 1), caution)
    described = table[everyone]
    if len(table) > FOLDS:  # the means of fewer levels hardly know any one row
        described[: len(codes)] = from_other_rows(codes, evidence, caution, len(codes), 0)
    return list(described.T[: min(3, evidence.signals.shape[1] + (len(table) > FOLDS))])


@dataclass(frozen=True, eq=False)
class Means(Part):
    cross: Cross
    caution: float
    table: np.ndarray  # a line for each level, and zeros for an unknown one

    def __post_init__(self) -> None:
        if len(self.table) != len(self.cross.known) + 1:
            raise ValueError("its means do not fit their levels")

    @staticmethod
    def fit(cross: Cross, codes: np.ndarray, evidence: Evidence, caution: float, rows: int) -> Means:
        """The counts are scaled to a table of so many rows."""
        sums = sums_by(codes + 1, evidence.terms(), len(cross.known) + 1)[1:]
        table = np.vstack([_encoded(sums, caution, rows / len(codes)), np.zeros(sums.shape[1])])
        return Means(cross, caution, table.astype(np.float32).astype(np.float64))
