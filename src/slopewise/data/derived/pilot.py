"""A few shallow trees: their residuals show what a table's own columns do not easily say, and their score is a rival's.

They are grown with NumPy, so that a network's first fit compiles no loops of another family.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from slopewise.data.derived.means import sums_by
from slopewise.engine.formulas.losses import LogLink, Loss, Squared, per_output

BINS = 32
TREES = 40
DEPTH = 4
MOST_LOG_STEP = 2.0
RATE = 0.25
MOST_TRIED = 32  # features, for one tree
MOST_WORDS = 100  # of a text, for a rival
CAUTION = 10.0  # rows without a residual, added to each leaf


class Pilot(NamedTuple):
    residuals: np.ndarray
    gains: np.ndarray  # by feature


def binned(values: np.ndarray) -> np.ndarray:
    """Gaps are in the last bin."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.zeros(len(values), np.intp)
    edges = known[np.arange(1, BINS - 1) * len(known) // (BINS - 1)]
    edges = np.union1d(edges[1:], known[:1])
    return np.searchsorted(edges, values) + np.isnan(values)


def fly(features: list[np.ndarray], signals: np.ndarray) -> Pilot:
    bins = np.array([binned(values) for values in features])
    gains = np.zeros(len(bins))
    residuals = signals - boost(bins, signals, np.ones(len(signals)), Squared(), signals.shape[1], gains)
    return Pilot(residuals - residuals.mean(axis=0), gains)


def boost(
    bins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    outputs: int,
    gains: np.ndarray | None = None,
) -> np.ndarray:
    """The scores of all rows, of which the first have targets. It adds to each feature's `gains`.

    Each tree is shaped for one output, from some of the features, and takes a Newton step in all outputs.
    """
    generator = np.random.default_rng(0)
    rows = len(targets)
    y = per_output(np, targets, np.arange(outputs))
    shares = weights[:, None]
    scores = np.tile(np.asarray(loss.best_constant(y, shares / rows), np.float64), (bins.shape[1], 1))
    gains = np.zeros(len(bins)) if gains is None else gains
    for number in range(TREES):
        tried = generator.permutation(len(bins))[: np.clip(len(bins) // 2, 4, MOST_TRIED)]
        slopes = loss.gradient(np, scores[:rows], y) * shares
        bends = loss.curvature(np, scores[:rows], y) * shares  # type: ignore[attr-defined]
        leaves = _grow(bins, tried, slopes[:, number % outputs], gains)
        caution = CAUTION * bends.mean() + 1e-12
        steps = sums_by(leaves[:rows], slopes, 2**DEPTH) / (sums_by(leaves[:rows], bends, 2**DEPTH) + caution)
        if isinstance(loss, LogLink):  # from a mean that is far too low, Newton's step overshoots without bound
            steps = np.clip(steps, -MOST_LOG_STEP, MOST_LOG_STEP)
        scores -= RATE * steps[leaves]
    return scores


def _grow(bins: np.ndarray, tried: np.ndarray, slopes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each row's leaf."""
    rows = np.arange(bins.shape[1])
    leaves = np.zeros(len(rows), np.intp)
    width = len(tried) * BINS
    cells = bins[tried, : len(slopes)] + BINS * np.arange(len(tried))[:, None]
    repeated = np.tile(slopes, len(tried))
    for depth in range(DEPTH):
        places = (cells + leaves[: len(slopes)] * width).ravel()
        shape = 2**depth, len(tried), BINS
        sums = np.bincount(places, repeated, 2**depth * width).reshape(shape).cumsum(axis=2)
        counts = np.bincount(places, None, 2**depth * width).reshape(shape).cumsum(axis=2)
        left = sums**2 / (counts + CAUTION)
        right = (sums[..., -1:] - sums) ** 2 / (counts[..., -1:] - counts + CAUTION)
        worth = (left + right - left[..., -1:]).reshape(2**depth, width)
        features, cuts = np.divmod(worth.astype(np.float32).argmax(axis=1), BINS)  # rounding is not to break ties
        np.add.at(gains, tried[features], worth.max(axis=1))
        leaves = 2 * leaves + (bins[tried[features][leaves], rows] > cuts[leaves])
    return leaves
