"""Find the crosses and combinations that explain a pilot's residuals better than chance would, one at a time.

A merit is in standard deviations of chance, measured from the residuals themselves, whatever their spread.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopewise.data.derived.arithmetic import LARGEST, OPERATIONS, Combination
from slopewise.data.derived.levels import joined
from slopewise.data.derived.means import sums_by

LEAST_CROSS_MERIT = 8.0
MANY_LEVELS = 30
LEAST_REPEATED = 0.15  # of the rows
MOST_CROSSES_TRIED = 500
CHANCES = 400  # that one combination gets, among its runs of stretches, times the odds against a false find
LENIENCE = 0.7  # in merit, once one find has shown that there is something to find
MOST_CELLS = 4e7  # rows times combinations tried
BLOCK_CELLS = 2**16
STRETCHES = 16
SHORTLIST = 100
ROW_BITS = 2**16 - 1  # so at most so many rows are screened
TAKEN = 0.7  # of what a choice explains; the rest leaves room for others that are like it


def level_merit(codes: np.ndarray, residuals: np.ndarray) -> float:
    """How much alike the residuals of two rows of one level are."""
    count = int(codes.max()) + 1
    squares = (residuals**2).sum(axis=1)
    products = (sums_by(codes, residuals, count) ** 2).sum() - squares.sum()
    chance = 2 * ((np.bincount(codes, squares) ** 2).sum() - squares @ squares)
    return float(products / math.sqrt(chance)) if chance > 0 else 0.0


def code_merit(codes: np.ndarray, residuals: np.ndarray) -> float:
    """The same for an amount's values, less the likeness of neighbouring ones, which an amount explains."""
    known = codes >= 0
    own = residuals[known]
    sums = sums_by(codes[known], own, int(codes.max()) + 1)
    counts = np.bincount(codes[known])
    neighbours = (sums[1:] * sums[:-1]).sum() / (counts[1:] @ counts[:-1])
    alike = ((sums**2).sum() - (own**2).sum()) / (counts @ (counts - 1))
    return level_merit(codes[known], own) if neighbours < alike / 4 else 0.0


def _take_off(residuals: np.ndarray, codes: np.ndarray, caution: float) -> None:
    counts = np.bincount(codes)
    residuals -= TAKEN * (sums_by(codes, residuals, len(counts)) / (counts + caution)[:, None])[codes]


def find_crosses(
    factors: dict[int, np.ndarray], sizes: Sequence[int], residuals: np.ndarray, most: int
) -> list[tuple[int, ...]]:
    """Pairs of these factors, of which the likeliest come first.

    Two of many levels are taken on trust, since each level of their cross has too few rows to show its worth.
    """
    levels = {at: len(pd.unique(codes)) for at, codes in factors.items()}
    order = list(factors)
    pairs = ((order[first], order[last]) for last in range(len(order)) for first in range(last))
    merits = {}
    for pair in itertools.islice(pairs, MOST_CROSSES_TRIED):
        codes = pd.factorize(joined([factors[at] for at in pair], [sizes[at] for at in pair]))[0]
        counts = np.bincount(codes)
        is_new = len(counts) > 1.1 * max(levels[at] for at in pair)  # or else one settles the other
        if is_new and counts[counts > 1].sum() >= LEAST_REPEATED * len(codes):
            merit = level_merit(codes, residuals)
            if merit > LEAST_CROSS_MERIT or min(sizes[at] for at in pair) >= MANY_LEVELS:
                merits[tuple(sorted(pair))] = merit if merit > LEAST_CROSS_MERIT else 0.0
    return sorted(merits, key=lambda pair: -merits[pair])[: max(most, 0)]


def _in_order(values: np.ndarray) -> np.ndarray:
    """For each line of values, its rows from the lowest, with gaps last and ties in the order of the rows.

    Each row's number replaces its value's last bits, since sorting values is several times quicker than argsort.
    """
    keys = np.fmin(values + 0.0, 2 * LARGEST)
    bits = keys.view(np.int64)
    bits &= ~ROW_BITS
    bits |= np.arange(values.shape[1])
    bits ^= (bits >> 63) & (2**63 - 1 - ROW_BITS)  # or negative numbers would run backwards
    bits.sort(axis=1)
    bits &= ROW_BITS
    return bits


def order_merits(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each line of values, how far the residuals stray in its best run of stretches."""
    order = _in_order(values)
    starts = np.arange(STRETCHES) * values.shape[1] // STRETCHES
    first, last = np.triu_indices(STRETCHES + 1, 1)
    total = np.zeros((len(values), len(first)))
    for column in residuals.T:
        ordered = column.astype(np.float32).take(order)
        running = np.zeros((2, len(values), STRETCHES + 1))
        running[0, :, 1:] = np.add.reduceat(ordered, starts, axis=1).cumsum(axis=1)
        running[1, :, 1:] = np.add.reduceat(ordered * ordered, starts, axis=1).cumsum(axis=1)
        sums, squares = running[..., last] - running[..., first]
        whole = running[1, :, -1:] + 1e-30
        shares = (last - first) / STRETCHES
        chance = squares * (1 - shares) ** 2 + (whole - squares) * shares**2
        total += (sums - shares * running[0, :, -1:]) ** 2 / (chance + 1e-3 * whole)
    # Each further column of residuals adds about so much by chance.
    merits: np.ndarray = np.sqrt(np.maximum(total.max(axis=1) - 3 * (residuals.shape[1] - 1), 0))
    return merits


class PairSearch:
    """`operands` holds the numbers that may take part, by their places, the likeliest first. It gains those found."""

    def __init__(self, operands: dict[int, np.ndarray], numbers: int, residuals: np.ndarray) -> None:
        self.operands = operands
        self.numbers = numbers
        self.residuals = residuals
        self.chosen: list[Combination] = []

    def _values(self, pairs: Sequence[Combination]) -> np.ndarray:
        return np.array([pair.apply(self.operands[pair.left], self.operands[pair.right]) for pair in pairs])

    def _merits(self, pairs: Sequence[Combination]) -> np.ndarray:
        step = max(BLOCK_CELLS // len(self.residuals), 1)
        blocks = (self._values(pairs[at : at + step]) for at in range(0, len(pairs), step))
        return np.concatenate([np.empty(0), *(order_merits(block, self.residuals) for block in blocks)])

    def best(self, most: int) -> list[Combination]:
        """Pairs of the table's own numbers, and then the best of those with one more."""
        order = list(self.operands)
        affordable = int(MOST_CELLS / len(self.residuals))
        pairs = (
            Combination(order[first], sign, order[last])
            for last in range(len(order))
            for first in range(last)
            for sign in OPERATIONS
        )
        self._choose(list(itertools.islice(pairs, affordable)), most - most // 4)
        leaders = range(self.numbers, self.numbers + min(len(self.chosen), 4))
        triples = (Combination(leader, sign, at) for at in order for leader in leaders for sign in OPERATIONS)
        self._choose(list(itertools.islice(triples, affordable // 4)), most)
        return self.chosen

    def _choose(self, pairs: list[Combination], most: int) -> None:
        least = math.sqrt(2 * math.log(CHANCES * max(len(pairs), 1)))
        while len(self.chosen) < most:
            merits = self._merits(pairs).round(3)
            if not self.chosen and merits.max(initial=0) < least:
                return
            ranked = np.argsort(-merits, kind="stable")[:SHORTLIST]
            pairs = [pairs[at] for at in ranked if merits[at] > least - LENIENCE]
            if not pairs:
                return
            values = self._values(pairs[:1])
            self.operands[self.numbers + len(self.chosen)] = values[0]
            self.chosen.append(pairs.pop(0))
            stretches = np.empty(values.shape[1], int)
            stretches[_in_order(values)[0]] = np.arange(len(stretches)) * STRETCHES // len(stretches)
            _take_off(self.residuals, stretches, 1.0)
