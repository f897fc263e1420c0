import numpy as np
import pytest
from sklearn.linear_model import Ridge

import slopewise as sw
from slopewise.engine.jit.target import runnable_targets
from slopewise.host.blas import blas_threads
from slopewise.solvers.linear import tiled


@pytest.mark.parametrize("target", runnable_targets())
@pytest.mark.parametrize("shape", [(1, 1), (300, 5), (2100, 23), (4099, 24), (130, 77)], ids=str)
def test_the_gram_matrix_is_numpys_with_the_same_bits_on_any_threads(target, shape, monkeypatch):
    monkeypatch.setenv("SLOPEWISE_ISA", target)
    matrix = np.random.default_rng(0).normal(1, 2, shape)
    extended = np.column_stack([matrix, np.ones(len(matrix))])
    found = tiled.gram_of(matrix)
    np.testing.assert_allclose(found, extended.T @ extended, rtol=1e-12, atol=1e-9)
    with blas_threads(1):
        assert np.array_equal(tiled.gram_of(matrix), found)


def test_ridge_on_many_rows_is_scikit_learns():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(12_000, 300))
    y = X[:, :5].sum(axis=1) + generator.normal(size=len(X))
    assert tiled.suits(X)
    assert not tiled.suits(X[::-1])
    model = sw.LinearRegressor(alpha=0.01, scaling=None).fit(X, y)
    np.testing.assert_allclose(model.coef_, Ridge(alpha=0.01 * len(X)).fit(X, y).coef_, atol=1e-10)
