"""Shapley values, against every order of a small table's columns."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import slopewise as sw
from slopewise import zoo

TREES = {"n_trees": 12, "n_members": 2, "derive": False, "random_state": 0}
NETWORK = {"network": zoo.mlp(8), "epochs": 20, "learning_rate": 0.01, "random_state": 0}


def table(rows, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.normal(size=(rows, 2)).round(2), columns=["a", "b"])
    X.insert(0, "constant", 1)
    X["plan"] = generator.choice(["basic", "plus", "gold"], rows)
    X["shop"] = generator.choice([f"s{number}" for number in range(14)], rows)
    y = X.a * X.b * (X.plan == "gold") + X.a + (X.plan == "plus") + X.shop.isin(["s1", "s5", "s8"])
    return X.assign(b=X.b.mask(generator.random(rows) < 0.1)).set_axis(1000 - np.arange(rows)), y.to_numpy()


def by_every_order(score, row, background):
    names = [name for name in background if name != "constant"]
    worth = {}
    for size in range(len(names) + 1):
        for some in itertools.combinations(names, size):
            worth[frozenset(some)] = score(background.assign(**row[list(some)])).mean()
    orders = list(itertools.permutations(names))
    values = pd.Series(0.0, names)
    for order in orders:
        for at, name in enumerate(order):
            values[name] += (worth[frozenset(order[: at + 1])] - worth[frozenset(order[:at])]) / len(orders)
    return values


@pytest.mark.parametrize(
    ("model", "target", "is_exact"),
    [
        (sw.LinearRegressor(), "number", True),
        (sw.LinearRegressor(log_target=True), "amount", True),
        (sw.LinearClassifier(), "three", True),
        (sw.BoostedTreesRegressor(**TREES), "number", True),
        (sw.BoostedTreesRegressor(loss="gamma", **TREES), "amount", True),
        (sw.BoostedTreesRegressor(log_target=True, **TREES), "amount", True),
        (sw.BoostedTreesClassifier(positive="high", **TREES), "two", True),
        (sw.BoostedTreesClassifier(**TREES), "three", True),
        (sw.AutoRegressor(families=["linear", "trees"], folds=2, log_target=True, random_state=0), "amount", True),
        (sw.AutoClassifier(families=["linear", "kernel"], folds=2, random_state=0), "two", None),
        (sw.KernelRegressor(n_centers=40, random_state=0), "number", False),
        (sw.NetworkClassifier(**NETWORK), "three", False),
    ],
)
def test_contributions_are_shapley_values_and_add_up(model, target, is_exact):
    X, y = table(400)
    labels = {"two": np.where(y > 0.5, "high", "low"), "three": np.digitize(y, [0, 1])}
    model = clone(model).fit(X, {"number": 50 * y + 7, "amount": np.exp(y), **labels}[target])
    rows = table(4, seed=1)[0]
    background = table(25, seed=2)[0]
    why = sw.explain(model, rows, background=background)
    assert is_exact in (None, why.is_exact)
    assert why.contributions.index.equals(rows.index)
    for label, row in rows.iterrows():

        def score(frame, label=label):
            if target == "three":
                return model.decision_function(frame)[:, model.predict(rows.loc[[label]])[0]]
            if target == "two":
                return model.decision_function(frame) * (1 if why.label == "low" else -1)
            return np.log(model.predict(frame)) if target == "amount" else model.predict(frame)

        expected = by_every_order(score, row, background)
        found = why.contributions.loc[label]
        assert np.abs(found - expected).max() < (1e-6 if is_exact else 0.03) * expected.abs().sum()
        assert found.sum() + why.base[label] == pytest.approx(score(rows.loc[[label]])[0], rel=1e-5, abs=1e-5)
        assert why.base[label] == pytest.approx(score(background).mean(), rel=1e-5, abs=1e-5)


def test_few_walks_are_exact_for_a_sum_and_do_not_depend_on_other_rows():
    X = np.random.default_rng(0).normal(size=(100, 40))
    model = Ridge().fit(X, X[:, :20].sum(axis=1))
    model.coef_[20:] = 0
    found = sw.explain(model, X).contributions.to_numpy()
    assert np.allclose(found, model.coef_ * (X - X.mean(axis=0)))
    assert np.abs(found[:, 20:]).max() < 1e-12
    curved = sw.KernelRegressor(n_centers=20, random_state=0).fit(X, X[:, 0] * X[:, 1])
    alone = sw.explain(curved, X[5:6], background=X).contributions
    assert np.allclose(alone, sw.explain(curved, X[:9], background=X).contributions.iloc[5:6])


def test_trees_with_a_ratio_of_two_columns_are_sampled():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"assets": generator.lognormal(0, 2, 1500), "noise": generator.normal(size=1500)})
    X["debt"] = X.assets * generator.uniform(0.5, 1.5, 1500)
    model = sw.BoostedTreesRegressor(n_trees=20, derive=True).fit(X, X.debt / X.assets)
    why = sw.explain(model, X[:30])
    assert not why.is_exact
    assert np.allclose(why.contributions.sum(axis=1) + why.base, model.predict(X[:30]))
    assert np.allclose(why.contributions.iloc[0], by_every_order(model.predict, X.iloc[0], X[:30]), atol=5e-3)


def test_training_rows_are_explained_by_copies_and_written_with_their_old_columns(churn):
    model = sw.train("churn.csv", target="churn", model="linear", ignore="house").model
    why = sw.explain(model, "churn.csv", out="why.csv", label="No")
    sheet = pd.read_csv("why.csv")
    assert list(sheet)[:9] == [*why.reasons.columns]
    assert np.allclose(sheet.filter(like="contribution_").sum(axis=1) + sheet.base, sheet.score)
    assert np.allclose(1 / (1 + np.exp(-sheet.score)), sheet.probability_No)
    assert why.base.nunique() == 5
    assert why.coefficients.loc[("a", ""), "No"] == -model.coefficients().loc[("a", ""), "Yes"] < 0
    first = why.to_dict()["reasons"][0]
    assert first["base"] + sum(first["contributions"].values()) == pytest.approx(first["score"])


def test_new_rows_need_no_target_and_a_few_get_a_notice(churn):
    model = sw.train("churn.csv", target="churn", model="linear").model
    churn[:5].assign(churn=None).to_csv("new.csv", index=False)
    assert [notice for notice in sw.explain(model, "new.csv").notices if "--background" in notice]
    why = sw.explain(model, "new.csv", background="churn.csv")
    assert not [notice for notice in why.notices if "--background" in notice]
    assert np.allclose(why.contributions.sum(axis=1) + why.base, model.decision_function(churn[:5]))
    with pytest.raises(ValueError, match="'plan'"):
        sw.explain(model, "new.csv", background=churn.drop(columns="plan"))


def test_coefficients_are_in_the_units_of_the_data():
    X, _ = table(500)
    X["a"] *= 1000
    y = 0.004 * X.a + 3 * (X.plan == "plus") + 5 * X.b.isna() + 2
    found = sw.inspect(sw.LinearRegressor(alpha=1e-9).fit(X, y.rename("y"))).coefficients.y
    assert found["a", ""] == pytest.approx(0.004, rel=1e-4)
    assert found["plan", "plus"] - found["plan", "gold"] == pytest.approx(3, rel=1e-4)
    assert found["b", "(missing)"] == pytest.approx(5, rel=1e-4)


def test_the_waterfall_leads_from_the_base_to_the_score():
    plt.switch_backend("agg")
    X, y = table(200)
    model = sw.BoostedTreesRegressor(**TREES).fit(X, y)
    why = sw.explain(model, X)
    bars = sw.plot.waterfall(why, 990, count=2).patches
    assert len(bars) == 3
    assert bars[0].get_x() == pytest.approx(why.base[990])
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(model.predict(X.loc[[990]])[0])
    names = [label.get_text() for label in sw.plot.summary(why).get_yticklabels()]
    assert names == why.contributions.abs().mean().sort_values(ascending=False).index.tolist()
    with pytest.raises(ValueError, match="label 3"):
        sw.plot.waterfall(why, 3)
    plt.close("all")
