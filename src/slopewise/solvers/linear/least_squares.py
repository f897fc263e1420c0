"""Least squares and ridge on dense columns, by factorisation.

Cholesky's is the fastest, but squares the condition number. Where that would lose digits, the matrix itself is
factorised, and the result is refined with residuals of twice the precision.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg

from slopewise.host.forks import cached_property
from slopewise.solvers.linear.design import Design, cholesky
from slopewise.solvers.linear.problem import Iterate, Problem
from slopewise.solvers.parallel import spans

LEAST_PIVOT = 1e-5  # of a Gram matrix with a unit diagonal; below it, fewer than about ten digits would be left
REFINED_NUMBERS = 2**22  # a matrix of up to so many is refined


class LeastSquares:
    """What does not depend on alpha is kept, so a whole path costs little more than one fit."""

    def __init__(self, design: Design, targets: np.ndarray, shares: np.ndarray) -> None:
        self.design = design
        self.targets = targets
        self.shares = shares
        self.mean = design.if_biased((shares * targets).sum(axis=0))

    @cached_property
    def _normal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns' means, and the normal equations about them."""
        design, offset = self.design.centred()
        gram = design.gram(self.shares[:, 0])
        centre = design.if_biased(gram[-1, :-1])
        right = design.transposed_times(self.shares * (self.targets - self.mean))[:-1]
        return offset + centre, gram[:-1, :-1] - np.outer(centre, centre), right

    def solve(self, problem: Problem) -> Iterate:
        weights = self._by_cholesky(problem.l2) if self.design.is_narrow() else None
        if weights is None:
            weights = self._by_singular_values(problem.l2)
            scores = self.design.times(weights)
            gradient = problem.gradient(scores + self.design.if_biased((self.shares * (self.targets - scores)).sum(0)))
            value = problem.value(weights, scores)
        else:
            _, gram, right = self._normal
            gradient = np.vstack([gram @ weights[:-1] - right, 0 * weights[-1]])
            total = problem.mean((self.targets - self.mean) ** 2)
            value = (total - float(np.einsum("ij,ij", weights[:-1], right))) / 2
            if value < 1e-5 * total:  # too little is left of that difference
                value = problem.value(weights, self.design.times(weights))
        return Iterate(weights, value, problem.gap(weights, value, gradient), 0.0)

    def _by_cholesky(self, l2: float) -> np.ndarray | None:
        centre, gram, right = self._normal
        scale = 1 / np.sqrt(np.maximum(np.diag(gram), 0) + l2 + 1e-300)[:, None]
        try:
            factor = cholesky((gram + l2 * np.eye(len(gram))) * scale * scale.T)
        except linalg.LinAlgError:
            return None
        # Without a penalty, few numbers are cheap to solve to the last digit.
        if not np.diag(factor[0]).min() ** 2 > LEAST_PIVOT or (not l2 and self.design.size < 2**14):
            return None
        weights = scale * linalg.cho_solve(factor, scale * right, check_finite=False)
        return np.vstack([weights, self.mean - centre @ weights])

    @cached_property
    def _reduced(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns' means; and a matrix and targets of no more rows than columns, with the same solutions."""
        matrix = self.design.matrix
        columns = self.design.columns
        centre = self.design.if_biased(self.shares[:, 0] @ (matrix - matrix[0]) + matrix[0])
        both = np.empty((0, columns + self.targets.shape[1]))
        for rows in spans(len(matrix), max(8 * columns, 2**20 // columns)):
            block = np.hstack([matrix[rows] - centre, self.targets[rows] - self.mean]) * np.sqrt(self.shares[rows])
            both = np.vstack([both, block])
            both = np.asarray(np.linalg.qr(both, mode="r")) if len(both) > both.shape[1] else both
        return centre, both[:, :columns], both[:, columns:]

    @cached_property
    def _unscaled(self) -> tuple[np.ndarray, ...]:
        return linalg.svd(self._reduced[1], full_matrices=False, check_finite=False)

    def _by_singular_values(self, l2: float) -> np.ndarray:
        """Of several solutions, this is the shortest; for columns of very unlike sizes, once they are scaled."""
        centre, matrix, targets = self._reduced
        lengths = np.linalg.norm(matrix, axis=0)
        scale = np.ones((len(centre), 1))
        cut = 1e-15 * max(matrix.shape)
        if len(matrix) >= len(centre) and lengths.max() > 1e4 * lengths[lengths > 0].min(initial=np.inf):
            scale = 1 / np.sqrt(np.where(lengths > 0, lengths**2, 1) + l2)[:, None]
            penalised = np.vstack([matrix, np.sqrt(l2) * np.eye(len(centre))]) * scale.T
            left, values, right = linalg.svd(penalised, full_matrices=False, check_finite=False)
            left = left[: len(matrix)]
            squares = values**2
        else:
            left, values, right = self._unscaled
            squares = values**2 + l2
        inverse = np.divide(1, squares, out=np.zeros_like(values), where=values > cut * values[0])[:, None]
        weights = scale * (right.T @ (values[:, None] * inverse * (left.T @ targets)))
        weights = np.vstack([weights, self.mean - centre @ weights])
        for _ in range(2 if self.design.size * targets.shape[1] <= REFINED_NUMBERS and not l2 else 0):
            gradient = self._exact_gradient(weights)
            step = scale * (right.T @ (inverse * (right @ (scale * (gradient[:-1] - np.outer(centre, gradient[-1]))))))
            weights -= np.vstack([step, gradient[-1] - centre @ step])
        return weights

    def _exact_gradient(self, weights: np.ndarray) -> np.ndarray:
        matrix = np.column_stack([self.design.matrix, np.full(self.design.rows, float(self.design.has_bias))])
        largest = self.shares.max()
        gradient = np.empty_like(weights)
        for k in range(weights.shape[1]):
            products, errors = _exact_product(matrix, weights[:, k])
            residuals, lost = _exact_sum(np.vstack([products.T, -self.targets[:, k], errors.sum(axis=1)]))
            weighted, errors = _exact_product(residuals, self.shares[:, 0] / largest)
            products, more = _exact_product(matrix, weighted[:, None])
            small = more.sum(axis=0) + (errors + lost * self.shares[:, 0] / largest) @ matrix
            gradient[:, k] = _exact_sum(np.vstack([products, small]))[0] * largest
        return gradient if np.isfinite(gradient).all() else np.zeros_like(gradient)


def _exact_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded product and its rounding error, by Dekker's splitting into halves that multiply exactly."""
    a_high, b_high = (x * 134217729.0 - (x * 134217729.0 - x) for x in (a, b))
    a_low = a - a_high
    b_low = b - b_high
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _exact_sum(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum along the first axis and what rounding it leaves out, by pairs with Knuth's error term."""
    lost = np.zeros(terms.shape[1:])
    while len(terms) > 1:
        half = len(terms) // 2
        a = terms[:half]
        b = terms[half : 2 * half]
        total = a + b
        lost += ((a - (total - (total - a))) + (b - (total - a))).sum(axis=0)
        terms = np.vstack([total, terms[2 * half :]])
    total = terms[0] + lost
    return total, lost - (total - terms[0])
