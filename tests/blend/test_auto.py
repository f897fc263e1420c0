import joblib
import numpy as np
import pytest
from helpers import staff_table
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw


def noisier_to_the_right(rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.uniform(0, 1, (rows, 3))
    return X, 3 * X[:, 0] + generator.normal(size=rows) * (0.1 + X[:, 1])


@pytest.mark.parametrize("family", ["Linear", "Kernel", "BoostedTrees", "Network", "Auto"])
def test_intervals_hold_new_rows_as_often_as_asked_and_follow_the_noise(family):
    options = {"families": ["linear", "trees"]} if family == "Auto" else {}
    model = getattr(sw, f"{family}Regressor")(random_state=0, **options).fit(*noisier_to_the_right(1200, 0))
    X, y = noisier_to_the_right(5000, 1)
    for level in (0.5, 0.9):
        low, high = model.predict_interval(X, level).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(level, abs=0.05)
    assert (high - low)[X[:, 1] > 0.8].mean() > 1.7 * (high - low)[X[:, 1] < 0.2].mean()
    with pytest.raises(ValueError, match="held-out rows"):
        model.predict_interval(X, 0.99999)


def test_a_blend_leans_on_the_family_that_suits_the_data():
    generator = np.random.default_rng(0)
    X = generator.uniform(-1, 1, (900, 4))
    y = np.floor(2 * X[:, 0]) * np.sign(X[:, 1]) + generator.normal(0, 0.1, 900)
    model = sw.AutoRegressor(families=["linear", "trees"], random_state=0).fit(X[:600], y[:600])
    assert model.weights_["trees"] > 0.9
    assert model.comparison().tied.to_dict() == {"trees": True, "blend": True, "linear": False, "baseline": False}
    error = np.sqrt(np.mean((model.predict(X[600:]) - y[600:]) ** 2))
    assert error == pytest.approx(model.comparison().score["blend"], rel=0.4)


@pytest.mark.parametrize("derive", ["auto", None])
def test_a_blend_derives_columns_unless_told_not_to(derive):
    frame, parts = staff_table(600)
    model = sw.AutoRegressor(families=["linear", "trees"], folds=1, derive=derive, random_state=0)
    trees = model.fit(frame, parts.ratio).models_["trees"]
    assert (trees._bins.derived is None) == (derive is None)


def test_folds_run_on_a_dask_cluster_to_the_same_result():
    distributed = pytest.importorskip("distributed")
    X, y = noisier_to_the_right(200, 0)
    model = sw.AutoRegressor(families=["linear", "network"], folds=2, random_state=0)
    expected = model.fit(X, y).predict(X)
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**local) as client, joblib.parallel_config("dask"):
        assert model.fit(X, y).predict(X) == pytest.approx(expected)
        assert any(client.run(lambda: "slopewise.families.network.estimator" in __import__("sys").modules).values())


def test_folds_run_on_a_back_end_that_gives_all_its_results_at_once():
    class AllAtOnce(joblib.parallel.ThreadingBackend):
        supports_retrieve_callback = False

    X, y = noisier_to_the_right(200, 0)
    model = sw.AutoRegressor(families=["linear"], folds=2, n_threads=2, random_state=0)
    expected = model.fit(X, y).predict(X)
    with joblib.parallel_config(AllAtOnce()):
        assert model.fit(X, y).predict(X) == pytest.approx(expected)


def test_folds_run_on_ray_to_the_same_result(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    ray = pytest.importorskip("ray", reason="Ray is large, so it is not among the test extras")
    from ray.util.joblib import register_ray

    X, y = noisier_to_the_right(200, 0)
    model = sw.AutoRegressor(folds=2, n_threads=2, random_state=0)
    expected = model.fit(X, y).predict(X)
    register_ray()
    with ray.init("local", num_cpus=2, include_dashboard=False), joblib.parallel_config("ray"):
        assert model.fit(X, y).predict(X) == pytest.approx(expected)
    assert [row["remark"] for row in model.comparison_] == [""] * 6


@pytest.mark.parametrize("kind", [sw.AutoClassifier, sw.AutoRegressor])
def test_scikit_learns_conventions(kind):
    reason = "folds are drawn by row"
    expected = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    check_estimator(kind(families=["linear"], folds=2), expected_failed_checks=expected)
