"""The matrix of a linear problem, dense or sparse, with a column of ones for the bias that is never stored.

Weights are (columns + 1, outputs), with the biases last.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from slopewise.data.forms import Table
from slopewise.host.forks import cached_property, import_late
from slopewise.solvers.linear import tiled
from slopewise.solvers.parallel import spans

MOST_GRAM_COLUMNS = 3_000
MOST_GRAM_NUMBERS = 3e7
BLOCK_NUMBERS = 2**19


class Design:
    def __init__(self, matrix: Table, has_bias: bool = True) -> None:
        self.matrix = matrix
        self.has_bias = has_bias
        self.rows, self.columns = matrix.shape
        self.is_sparse = sparse.issparse(matrix)
        self.size = matrix.size  # the numbers stored

    def centred(self) -> tuple[Design, np.ndarray]:
        """The design with its columns' means taken off, and those means; unless no offset is large enough to matter."""
        if self.has_bias and not self.is_sparse:
            sample = self.matrix[:: max(1, self.rows // 200)]
            if (np.abs(centre := sample.mean(axis=0)) > 2 * sample.std(axis=0)).any():
                return Design(self.matrix - centre), centre
        return self, np.zeros(self.columns)

    def if_biased(self, values: np.ndarray) -> np.ndarray:
        """The values, or zeros for a problem with no bias."""
        return values if self.has_bias else np.zeros_like(values)

    def times(self, weights: np.ndarray) -> np.ndarray:
        if not weights[:-1].any():
            return np.tile(weights[-1], (self.rows, 1))
        scores = self.matrix @ weights[:-1]
        scores += weights[-1]
        return scores

    def transposed_times(self, slopes: np.ndarray) -> np.ndarray:
        product = self._transposed @ slopes if self.is_sparse else (slopes.T @ self.matrix).T
        return np.vstack([product, self.if_biased(slopes.sum(axis=0))])

    @cached_property
    def _transposed(self) -> Table:
        return self.matrix.T

    @cached_property
    def by_column(self) -> Table:
        return self.matrix.tocsc() if self.is_sparse else self.matrix

    @cached_property
    def _squared(self) -> Table:
        return sparse.csc_array((self.matrix.data**2, self.matrix.indices, self.matrix.indptr), self.matrix.shape[::-1])

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The rows for native loops: values, where each row starts, and column numbers unless they are dense."""
        if self.is_sparse:
            return native(self.matrix)
        return np.ascontiguousarray(self.matrix).ravel(), np.arange(self.rows + 1, dtype=np.uint64) * self.columns, None

    @cached_property
    def row_squares(self) -> np.ndarray:
        if not self.is_sparse:
            return np.einsum("ij,ij->i", self.matrix, self.matrix)
        import_late("slopewise.solvers.linear.loops")
        from slopewise.solvers.linear.loops import row_squares

        return row_squares(*self.arrays[:2])

    @cached_property
    def mean_squares(self) -> np.ndarray:
        """Of each column, and of the ones; from a sample if they are dense."""
        if self.is_sparse:
            return self.diagonal(np.full((self.rows, 1), 1 / self.rows))[:, 0]
        return np.append((self.matrix[:: max(1, self.rows // 500)] ** 2).mean(axis=0), 1)

    def diagonal(self, curvatures: np.ndarray) -> np.ndarray:
        """The diagonal of `gram`, for each column of curvatures."""
        if self.is_sparse:
            sums = self._squared @ curvatures
        else:
            sums = sum((self.matrix[rows] ** 2).T @ curvatures[rows] for rows in self._blocks(self.rows))
        return np.vstack([sums, curvatures.sum(axis=0)])

    def is_narrow(self, outputs: int = 1) -> bool:
        """Whether Gram matrices are cheap enough to make and to factorise."""
        if self.columns > min(MOST_GRAM_COLUMNS, 2 * self.rows + 200) or outputs * self.columns**2 > MOST_GRAM_NUMBERS:
            return False
        return not self.is_sparse or self.columns**3 / 30 + self.size**2 / self.rows <= 100 * self.size + 1e7

    def _blocks(self, rows: int) -> list[slice]:
        return spans(rows, max(1024, BLOCK_NUMBERS // self.columns))

    def gram(self, curvatures: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The sum over rows of curvature x x', where x ends in a one."""
        gram = np.zeros((self.columns + 1,) * 2)
        if self.is_sparse:
            import_late("slopewise.solvers.linear.loops")
            from slopewise.solvers.linear.loops import add_sparse_gram

            add_sparse_gram(*self.arrays, np.arange(self.rows) if rows is None else rows, curvatures, gram)
            return gram + np.triu(gram, 1).T
        if rows is None and (curvatures == curvatures[0]).all():
            if tiled.suits(self.matrix):
                return tiled.gram_of(self.matrix) * float(curvatures[0])
            gram[:-1, :-1] = (self.matrix.T @ self.matrix) * curvatures[0]
            gram[-1, :-1] = curvatures @ self.matrix
        else:
            for part in self._blocks(len(curvatures)):
                roots = np.sqrt(curvatures[part])
                block = self.matrix[part].copy() if rows is None else self.matrix.take(rows[part], axis=0)
                block *= roots[:, None]
                gram[:-1, :-1] += block.T @ block
                gram[-1, :-1] += roots @ block
        gram[:-1, -1] = gram[-1, :-1]
        gram[-1, -1] = curvatures.sum()
        return gram


def native(matrix: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A compressed matrix's arrays. Indices are unsigned, which spares Numba a test for negative ones."""
    return matrix.data, matrix.indptr.astype(np.uint64), matrix.indices.astype(np.int32, copy=False).view(np.uint32)


def cholesky(gram: np.ndarray) -> tuple[np.ndarray, bool]:
    """As SciPy's `cho_solve` takes it. SciPy's own BLAS would wait on NumPy's threads, which still spin."""
    return np.linalg.cholesky(gram, upper=True), False
