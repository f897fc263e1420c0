"""Dual coordinate descent, for losses with a kink under an l2 penalty. Each row has one variable: its slope."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from slopewise.solvers.linear import loops
from slopewise.solvers.linear.problem import Iterate, Problem

PASSES = 8  # over all the rows, or their worth, between two measurements of the gap


def dual_descent(problem: Problem, weights: np.ndarray, slopes: np.ndarray) -> Iterator[Iterate]:
    """`slopes` is (outputs, rows). It is updated in place, and so warms the start of the next problem on a path."""
    design, kink, shares = problem.design, problem.loss.kink(problem.targets), problem.shares[:, 0]
    positions, lows, highs = (np.broadcast_to(each, problem.targets.shape).T.copy() for each in kink[:3])
    # The bias is the multiplier of sum(shares slopes) = 0, and moves like the weight of a column of this square.
    bias_square = design.has_bias * 0.05 * (float(design.row_squares.mean()) or 1)
    biases, weights = weights[-1], design.transposed_times(problem.shares * slopes.T) / -problem.l2
    weights[-1] = biases
    planes, generator, gap = weights.T.copy(), np.random.default_rng(0), np.inf
    while True:
        for k in range(problem.outputs):
            loops.sweep_rows(
                *design.arrays, design.row_squares, shares / problem.l2, positions[k], lows[k], highs[k], kink.softness,
                bias_square, slopes[k], planes[k], PASSES * design.rows, int(generator.integers(1, 2**62)),
            )  # fmt: skip
        weights = planes.T.copy()
        scores, feasible = design.times(weights), _balanced(slopes.T, problem.shares) if design.has_bias else slopes.T
        value = problem.value(weights, scores)
        slack = value - problem.penalty_of(weights) - problem.mean(kink.line(feasible, scores))
        gap = problem.gap(weights, value, design.transposed_times(problem.shares * feasible), slack) or 0.0
        yield Iterate(weights, value, gap, gap)


def _balanced(slopes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """With the heavier sign shrunk, so that they add up to zero as an unpenalised bias demands."""
    rising, falling = np.maximum(slopes, 0), np.minimum(slopes, 0)
    up, down = (shares * rising).sum(axis=0) + 1e-300, 1e-300 - (shares * falling).sum(axis=0)
    return rising * np.minimum(down / up, 1) + falling * np.minimum(up / down, 1)
