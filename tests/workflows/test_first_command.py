"""`train` at its defaults fits once, scores honestly, and points to a better family."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score

import slopewise as sw
from slopewise.families.network import start
from slopewise.workflows import quick_rivals

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(quick_rivals, "LEAST_SECONDS", 1000)


def table(rows, truth, width=5, noise=0.3, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, width))
    return pd.DataFrame(X).add_prefix("x").assign(y=truth(X) + noise * generator.normal(size=rows))


def bent(X):
    return np.sin(2 * X[:, 0]) + np.abs(X[:, 1])


@pytest.mark.parametrize("family", ["network", "trees"])
def test_the_members_score_every_row_as_new_rows_would(family, monkeypatch):
    created = []
    create = start.create_networks
    monkeypatch.setattr(start, "create_networks", lambda *given: created.append(1) or create(*given))
    result = sw.train(table(500, bent), target="y", model=family, quick_rivals=False)
    assert (len(result.predictions), len(created)) == (500, family == "network")
    assert "held out by a member" in str(result)
    later = sw.evaluate(result.model, table(3000, bent, seed=1)).scores.loc["rmse", "value"]
    assert 0.95 * later < result.scores.loc["rmse", "value"] < 1.2 * later
    direct = type(result.model)(random_state=0).fit(table(500, bent).drop(columns="y"), table(500, bent)["y"])
    assert np.allclose(direct.predict(table(9, bent)), result.model.predict(table(9, bent)))


def test_members_find_no_skill_in_noise():
    frames = [table(200, lambda X: 0, width=20, seed=seed) for seed in range(4)]
    results = [sw.train(frame.assign(y=frame["y"] > 0), target="y", quick_rivals=False) for frame in frames]
    assert np.mean([result.scores.loc["auc", "value"] for result in results]) < 0.55


def test_folds_that_are_asked_for_are_fitted_anew():
    result = sw.train(table(200, bent), target="y", model="trees", folds=3, quick_rivals=False)
    assert "3-fold cross-validation" in str(result)


def test_a_linear_rule_that_is_clearly_better_is_named():
    frame = table(150, lambda X: X.sum(axis=1), width=30)
    result = sw.train(frame, target="y", model="trees")
    assert any("Try --model linear" in notice for notice in result.notices)
    assert "quick linear" in str(result)
    expected = cross_val_score(RidgeCV(), frame.drop(columns="y"), frame["y"]).mean()
    assert result.to_dict()["quick_rivals"]["linear"]["r2"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"test": table(300, bent, seed=2)}, {"refit": False}])
def test_trees_that_are_clearly_better_are_named(options):
    frame = table(600, bent)
    result = sw.train(frame, target="y", model="linear", **options)
    assert any("Try --model trees" in notice for notice in result.notices)
    expected = cross_val_score(HistGradientBoostingRegressor(), frame.drop(columns="y"), frame["y"]).mean()
    assert result.to_dict()["quick_rivals"]["trees"]["r2"] == pytest.approx(expected, abs=0.06)


def test_a_rival_that_is_no_better_goes_unmentioned_and_both_can_be_turned_off():
    frame = table(300, lambda X: X[:, 0]).assign(y=lambda frame: pd.cut(frame["y"], 3, labels=list("abc")))
    result = sw.train(frame, target="y", model="linear")
    assert list(result.to_dict()["quick_rivals"]) == ["trees"]
    assert not any("--model" in notice for notice in result.notices)
    assert "quick_rivals" not in sw.train(frame, target="y", model="linear", quick_rivals=False).to_dict()


def test_a_blend_keeps_its_folds_models_as_members():
    frame = table(300, bent)
    model = sw.AutoRegressor(families=["linear", "trees"], folds=4, random_state=0)
    trees = model.fit(frame.drop(columns="y"), frame["y"]).models_["trees"]
    assert (type(trees), trees.recipe_.n_members) == (sw.BoostedTreesRegressor, 4)
    new = table(2000, bent, seed=1)
    assert model.score(new, new["y"]) > trees.score(new, new["y"]) - 0.01


def test_a_model_that_aims_at_a_quantile_is_not_told_to_aim_at_the_mean():
    result = sw.train(table(300, lambda X: X[:, 0], noise=3), target="y", model="trees", loss=sw.losses.Quantile(0.9))
    assert not any("--model" in notice for notice in result.notices)


def test_too_few_members_do_not_shrink_the_scored_rows():
    assert sw.train(table(200, bent), target="y", model="trees", n_members=2, quick_rivals=False).scored_rows == 200
