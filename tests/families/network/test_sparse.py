"""A first dense layer that reads sparse rows by their entries, against the same rows made dense."""

import numpy as np
import pytest
from scipy import sparse

import slopewise as sw
from slopewise import nn, zoo
from slopewise.families.network.sparse import count_entries
from slopewise.nn.tabular import TableEmbedding

X = sparse.random_array((90, 400), density=0.01, rng=0, dtype=np.float32).tocsr()
y = np.arange(90) % 3


@pytest.mark.parametrize("arguments", [{}, {"alpha": 0.01, "optimizer": "sgd"}, {"optimizer": "lbfgs", "epochs": 3}])
def test_entries_give_the_model_of_the_dense_rows(arguments):
    phi = zoo.mlp(7, activation="tanh", batch_norm="optimizer" not in arguments)
    assert count_entries(phi, X)
    assert not np.diff(X.indptr).all()  # some rows are empty
    settings = {"network": phi, "epochs": 4, "scaling": None, "validation_fraction": None, "random_state": 0}
    by_entries, dense = (sw.NetworkClassifier(**settings | arguments).fit(rows, y) for rows in (X, X.toarray()))
    np.testing.assert_allclose(by_entries.predict_proba(X), dense.predict_proba(X.toarray()), atol=2e-4)


@pytest.mark.parametrize("batch_size", [1, 32, "full"])
@pytest.mark.parametrize("columns", [90, 401])  # as many as the rows, and no whole number of vectors
def test_learned_scales_reach_the_entries(batch_size, columns):
    rows = sparse.random_array((90, columns), density=0.02, rng=0, dtype=np.float32).tocsr()
    phi = nn.Sequential(TableEmbedding(0), nn.Dense(7), nn.Tanh())
    assert count_entries(phi, rows)
    settings = {"network": phi, "epochs": 4, "scaling": None, "validation_fraction": None, "random_state": 0}
    settings |= {"batch_size": batch_size, "optimizer": "sgd", "learning_rate": 0.05}
    by_entries = sw.NetworkClassifier(**settings).fit(rows, y).get_weights()
    dense = sw.NetworkClassifier(**settings).fit(rows.toarray(), y).get_weights()
    assert np.abs(dense["network.0.scale"]).max() > 1e-3
    for name, expected in dense.items():
        np.testing.assert_allclose(by_entries[name], expected, atol=2e-5)


def test_the_default_network_reads_entries():
    assert count_entries(sw.NetworkClassifier(epochs=1, n_members=1).fit(X, y).recipe_.network, X)


def test_rows_longer_than_any_in_training_and_single_rows_are_read_whole():
    model = sw.NetworkRegressor(network=zoo.mlp(5), epochs=1, scaling=None).fit(X, y)
    weights = model.get_weights()
    for density in (0, 0.01, 0.06, 0.9):
        new = sparse.random_array((5, 400), density=density, rng=1).tocsr()
        hidden = np.maximum(new @ weights["network.0.weight"] + weights["network.0.bias"], 0)
        expected = (hidden @ weights["output.weight"] + weights["output.bias"]).ravel()
        np.testing.assert_allclose(model.predict(new), expected, atol=1e-4)
        np.testing.assert_allclose(model.predict(new[[2]]), expected[2:3], atol=1e-4)


def test_only_a_dense_layer_reads_entries():
    assert not count_entries(nn.Sequential(nn.Dropout(0.1), nn.Dense(3)), X)
