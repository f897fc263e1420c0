"""The range test."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import nn, optim, zoo

X, y = load_digits(return_X_y=True)


def test_descent_on_a_quadratic_diverges_beyond_two_over_the_curvature():
    rows = np.random.default_rng(0).normal(size=(200, 3)) * 30
    model = sw.NetworkRegressor(network=nn.Sequential(), optimizer="gd", scaling=None, random_state=0)
    found = sw.find_learning_rate(model, rows, rows.sum(axis=1))
    limit = 2 / np.linalg.eigvalsh(rows.T @ rows / 200).max()
    assert limit / 100 < found.suggestion < limit / 2 < found.rates[-1] < 30 * limit
    assert found.rates[0] == pytest.approx(1e-7)
    assert len(found.rates) == len(found.losses)
    assert not hasattr(model, "recipe_")


@pytest.mark.parametrize("optimizer", ["adam", optim.SGD(momentum=0.9)], ids=["adam", "sgd"])
def test_the_rate_that_is_found_trains_well(optimizer, tmp_path):
    model = sw.NetworkClassifier(
        network=zoo.mlp(32), optimizer=optimizer, learning_rate="find", epochs=5, random_state=0
    )
    assert model.fit(X, y).score(X, y) > 0.95
    assert model.recipe_.learning_rate == model.range_test_.suggestion
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(sw.load(tmp_path / "m").range_test_.losses, model.range_test_.losses)
    assert sw.plot.range_test(model.range_test_).get_xscale() == "log"


def test_a_fitted_model_is_left_untouched():
    model = sw.NetworkClassifier(network=zoo.mlp(32), epochs=3, warm_start=True, random_state=0).fit(X, y)
    before = model.decision_function(X)
    assert sw.find_learning_rate(model, X, y).losses[0] < model.history_["loss"][0] / 2
    np.testing.assert_array_equal(model.decision_function(X), before)


def test_what_has_no_rate_is_refused():
    with pytest.raises(ValueError, match="no learning rate"):
        sw.find_learning_rate(sw.NetworkClassifier(optimizer="lbfgs"), X, y)
    with pytest.raises(TypeError, match="NetworkClassifier"):
        sw.find_learning_rate(sw.LinearClassifier(), X, y)


def test_the_report_draws_it(tmp_path):
    sw.train((X, y), task="classification", learning_rate="find", epochs=2, n_members=1, report=tmp_path / "r.html")
    assert "Choice of the learning rate" in (tmp_path / "r.html").read_text("utf-8")
