"""Fits that could be wrong without a word: by odd rows, odd units, time, rare classes or the clock."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import r2_score

import slopewise as sw
from slopewise import zoo
from slopewise.training import loop

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
GENERATOR = np.random.default_rng(0)
X, NEW = GENERATOR.normal(size=(2, 400, 3))
NOISE = GENERATOR.normal(size=400)
QUICK = {"Linear": {}, "Kernel": {"n_centers": 100}, "BoostedTrees": {"n_members": 1}, "Network": {"n_members": 1}}


def truth(rows):
    return 2 * rows[:, 0] + np.sin(2 * rows[:, 1])


def made(family, kind="Regressor", **arguments):
    return getattr(sw, family + kind)(random_state=0, **QUICK.get(family, {}) | arguments)


@pytest.mark.parametrize("family", QUICK)
def test_rows_without_weight_do_not_matter(family):
    weights = np.arange(400) >= 20
    spoiled, y = np.where(weights[:, None], X, -9999), np.where(weights, truth(X), 1e9)
    expected = made(family).fit(X, truth(X), weights).score(NEW, truth(NEW))
    assert made(family).fit(spoiled, y, weights).score(NEW, truth(NEW)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("family", QUICK)
@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_one_wild_target_does_not_ruin_a_robust_loss(family, loss):
    y = truth(X) + 0.1 * NOISE
    expected = made(family, loss=loss).fit(X, y).score(NEW, truth(NEW))
    y[5] = 999_999_999
    assert made(family, loss=loss).fit(X, y).score(NEW, truth(NEW)) > expected - 0.03 > 0.8


@pytest.mark.parametrize(("family", "arguments"), [("Linear", {"penalty": "l1"}), ("Linear", {}), ("Kernel", {})])
def test_one_targets_unit_does_not_spoil_another(family, arguments):
    def second_score(unit):
        targets = np.column_stack([unit * (X[:, 2] + NOISE), truth(X)])
        return r2_score(truth(NEW), made(family, **arguments).fit(X, targets).predict(NEW)[:, 1])

    assert second_score(10_000) == pytest.approx(second_score(1), abs=0.02)


def test_times_may_be_dates_as_text():
    days = pd.Series(GENERATOR.permutation(pd.date_range("2022-01-01", periods=400)))
    expected = made("BoostedTrees").fit(X, truth(X) + NOISE, times=days).history_["validation_loss"]
    for spelling in ("%m/%d/%Y", "%d %b %Y"):
        model = made("BoostedTrees").fit(X, truth(X) + NOISE, times=days.dt.strftime(spelling))
        assert model.history_["validation_loss"] == expected


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        ("BoostedTrees", {}),
        ("Network", {}),
        ("Linear", {"solver": "sgd", "validation_fraction": 0.2}),
        ("Auto", {"families": ["linear", "trees"]}),
    ],
)
def test_the_newest_rows_are_learned_from(family, arguments):
    is_new = np.arange(400) >= 370
    rows = np.column_stack([X, is_new])
    model = made(family, **arguments).fit(rows, truth(X) + 5 * is_new, times=np.arange(400))
    later, earlier = (model.predict(np.column_stack([NEW, np.full(400, flag)])) for flag in (1, 0))
    assert np.mean(later - earlier) > 3


@pytest.mark.parametrize("family", [*QUICK, "Auto"])
@pytest.mark.parametrize("by", ["rows", "groups", "times"])
def test_a_class_of_one_or_two_rows_keeps_its_column(family, by):
    y = np.where(X[:120, 0] > 0, "high", "low").astype(object)
    y[[7, -2, -1]] = "alone", "late", "late"
    split = {"rows": {}, "groups": {"groups": np.arange(120) // 6}, "times": {"times": np.arange(120)}}[by]
    arguments = {"Kernel": {"loss": "logistic"}, "Auto": {"families": ["linear", "trees"]}}.get(family, {})
    model = made(family, "Classifier", **arguments).fit(X[:120], y, **split)
    assert model.classes_.tolist() == ["alone", "high", "late", "low"]
    assert np.allclose(model.predict_proba(NEW) @ np.ones(4), 1)
    assert model.score(NEW, np.where(NEW[:, 0] > 0, "high", "low")) > 0.85


def test_a_model_that_is_trained_further_is_judged_on_rows_that_it_has_not_seen():
    rows = GENERATOR.normal(size=(2330, 20))
    y = rows[:, 0] + GENERATOR.normal(size=len(rows))
    model = made("Network", network=zoo.mlp(64), epochs=60, validation_fraction=0.3, warm_start=True)
    for count in (300, 310, 320, 330):
        model.fit(rows[:count], y[:count])
    low, high = model.predict_interval(rows[330:], 0.9).T
    assert np.mean((low <= y[330:]) & (y[330:] <= high)) > 0.84


@pytest.mark.parametrize("first", [1.0, np.arange(400), np.where(np.arange(400) % 30, NOISE, np.nan)])
def test_feature_selection_keeps_the_columns_that_matter(first):
    frame = pd.DataFrame({"first": first, "noise": X[:, 2], "one": X[:, 0], "other": X[:, 1]})
    for model in (sw.LinearRegressor(), sw.BoostedTreesRegressor(n_trees=30)):
        for selector in (SelectFromModel(model, max_features=2, threshold=-np.inf), RFE(model, n_features_to_select=2)):
            assert selector.fit(frame, 3 * X[:, 0] - 2 * X[:, 1]).get_feature_names_out().tolist() == ["one", "other"]


@pytest.mark.parametrize("family", QUICK)
def test_a_table_with_nothing_to_learn_from_names_its_column(family):
    frame = pd.DataFrame({"remark": [f"w{number} v{number} z{number}" for number in range(120)]})
    with pytest.raises(ValueError, match=r"'remark'.*--kind"):
        made(family, "Classifier").fit(frame, np.arange(120) % 2)


@pytest.mark.parametrize("family", ["BoostedTrees", "Network"])
def test_a_budget_that_leaves_a_model_barely_trained_is_told(family, monkeypatch):
    monkeypatch.setattr(loop.Budget, "used", lambda budget: 2.0)
    with pytest.warns(sw.Notice, match="ran out after 1 .*barely trained"):
        made(family, seconds=30).fit(X, truth(X))


def test_a_budget_that_cannot_be_kept_is_told(monkeypatch):
    monkeypatch.setattr("slopewise.estimator.model.time", type("Clock", (), {"perf_counter": iter([0, 9]).__next__}))
    with pytest.warns(sw.Notice, match=r"took 9\.0 s, where 5 were allowed"):
        made("Linear", seconds=5, intervals=False).fit(X, truth(X))


def test_a_kernel_machine_takes_fewer_centres_for_fewer_seconds():
    rows = GENERATOR.normal(size=(20_000, 3))
    assert sw.KernelRegressor(seconds=0.3, n_threads=1).fit(rows, truth(rows)).recipe_.n_centers < 200
