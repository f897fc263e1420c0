"""Choose a kernel and its bandwidth by the leave-one-out error of least squares, which one factorisation gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from slopewise.data.forms import Table
from slopewise.families.kernel.functions import Kernel, squares_of
from slopewise.host.blas import blas_threads
from slopewise.solvers.parallel import in_parallel
from slopewise.training.loop import Budget

RIDGES = 10.0 ** np.arange(3, -6.1, -0.5)  # times the kernel's spread
MOST_DOUBLINGS = 3


class Choice(NamedTuple):
    error: float
    kernel: Kernel
    ridge: float  # alpha times the rows' total weight, which hardly changes with the number of rows


def spread_of(x: Table, weights: np.ndarray) -> float:
    """The root mean square distance of the rows from their mean."""
    shares = weights / weights.sum()
    return float(np.sqrt(max(shares @ squares_of(x) - ((shares @ x) ** 2).sum(), 0))) or 1.0


def _judge(kernel: Kernel, x: Table, targets: np.ndarray, weights: np.ndarray, ridge: float | None) -> Choice:
    rows = kernel.prepare(x)
    roots = np.sqrt(weights)[:, None]
    shares = weights / weights.sum()
    matrix = kernel(rows, rows)
    means = matrix @ shares
    matrix += means @ shares - means - means[:, None]  # about the mean, which stands in for the bias
    if not np.isfinite(matrix).all():
        raise ValueError("The kernel overflows float64. Scale the inputs (scaling='standard').")
    values, vectors = linalg.eigh(roots * matrix * roots.T, driver="evd", check_finite=False)
    if ridge is None:
        ridges = RIDGES * (shares @ matrix.diagonal() or 1.0) * weights.min()
    else:
        ridges = np.array([ridge + 1e-10])
    values = np.maximum(values, 0)
    centred = roots * (targets - shares @ targets)
    turned = vectors.T @ centred
    squares = vectors**2
    errors = []
    for each in ridges:
        left = each / (values + each)
        residuals = vectors @ (left[:, None] * turned) / np.maximum(squares @ left - shares, 1e-12)[:, None]
        errors.append(float((residuals**2).sum()))
    return Choice(min(errors), kernel, float(ridges[np.argmin(errors)]))


def choose(
    kernels: Sequence[Kernel],
    search: Budget | None,
    x: Table,
    targets: np.ndarray,
    weights: np.ndarray,
    ridge: float | None,
    threads: int,
) -> Choice:
    """The best of these kernels. While a `search` has time, bandwidths are halved and doubled if that helps."""

    def judge_all(some: Sequence[Kernel]) -> list[Choice]:
        with blas_threads(1):
            return in_parallel(lambda kernel: _judge(kernel, x, targets, weights, ridge), some, threads)

    def error_of(choice: Choice) -> float:
        return choice.error

    firsts = judge_all(kernels)
    stretch = min(firsts, key=error_of).kernel.stretch
    found = [each for each in firsts if each.kernel.stretch is stretch]
    for start in [each for each in found if each.kernel.kind in ("rbf", "laplacian", "polynomial")]:
        best = start
        factors = [2.0, 0.5]
        for _ in range(MOST_DOUBLINGS):
            if search is None or search.used() >= 1:
                break
            tried = judge_all([replace(best.kernel, bandwidth=best.kernel.bandwidth * each) for each in factors])
            better = min(tried, key=error_of)
            if not better.error < 0.995 * best.error:
                break
            factors = [better.kernel.bandwidth / best.kernel.bandwidth]  # go on in the same direction
            best = better
        found.append(best)
    return min(found, key=error_of)
