import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets, ensemble
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw
from slopewise import losses
from slopewise.families.trees.forest import Forest

PLAIN = {"n_trees": 1, "learning_rate": 1.0, "alpha": 0, "min_leaf_rows": 1}


def squared_error(y, parts):
    return sum(((y[part] - y[part].mean()) ** 2).sum() for part in parts)


def exhaustive_leaves(x, y, leaves):
    """Best-first growth that tries every threshold, with the gaps on either side."""
    parts = [np.ones(len(y), bool)]
    for _ in range(leaves - 1):
        trials = [
            [*parts[:at], *parts[at + 1 :], part & side, part & ~side]
            for at, part in enumerate(parts)
            for column in x.T
            for cut in np.unique(column[part])
            for side in (column <= cut, (column <= cut) | np.isnan(column))
            if (part & side).any() and (part & ~side).any()
        ]
        parts = min(trials, key=lambda trial: squared_error(y, trial), default=parts)
    return parts


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(8, 70), st.integers(1, 10), st.integers(2, 5), st.sampled_from([0, 0.2]))
def test_splits_match_an_exhaustive_search(seed, rows, width, leaves, gaps):
    generator = np.random.default_rng(seed)
    x, y = generator.standard_normal((rows, width)).round(1), generator.standard_normal(rows)
    x[generator.random(x.shape) < gaps] = np.nan
    found = sw.BoostedTreesRegressor(max_leaves=leaves, **PLAIN).fit(x, y).predict(x)
    assert ((found - y) ** 2).sum() == pytest.approx(squared_error(y, exhaustive_leaves(x, y, leaves)), rel=1e-4)


def test_a_category_is_split_into_its_best_two_sets():
    generator = np.random.default_rng(0)
    level = generator.integers(0, 7, 7000)
    y = generator.standard_normal(7)[level] + generator.standard_normal(7000)
    frame = pd.DataFrame({"level": np.array(list("abcdefg"))[level]})
    found = sw.BoostedTreesRegressor(max_leaves=2, **PLAIN).fit(frame, y).predict(frame)
    sides = [np.isin(level, chosen) for size in (1, 2, 3) for chosen in itertools.combinations(range(7), size)]
    assert ((found - y) ** 2).sum() == pytest.approx(min(squared_error(y, (x, ~x)) for x in sides), rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_newton_boosting_matches_scikit_learn(classes):
    x, y = datasets.make_classification(600, 6, n_informative=4, n_classes=classes, random_state=0)
    ours = sw.BoostedTreesClassifier(n_trees=5, max_leaves=4, min_leaf_rows=1, alpha=2 / 600).fit(x.round(1), y)
    peer = ensemble.HistGradientBoostingClassifier(
        max_iter=5, max_leaf_nodes=4, min_samples_leaf=1, l2_regularization=2
    )
    assert np.allclose(ours.predict_proba(x.round(1)), peer.fit(x.round(1), y).predict_proba(x.round(1)), atol=1e-4)


@pytest.mark.parametrize("arguments", [{"n_trees": 8, "subsample": 0.7, "column_subsample": 0.5}, {"learning_rate": 1}])
def test_the_trees_do_not_depend_on_the_threads(arguments):
    x, y = datasets.make_classification(30_000, 12, random_state=0)
    models = (sw.BoostedTreesClassifier(n_threads=count, random_state=1, **arguments) for count in (1, 2, 3))
    first, *others = (model.fit(x, y).decision_function(x) for model in models)
    assert all(np.array_equal(first, other) for other in others)


def test_a_column_of_many_meaningless_levels_does_little_harm():
    x, y = datasets.make_friedman1(3000, noise=1, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x")
    noisy = frame.assign(code=[f"c{n}" for n in np.random.default_rng(0).integers(0, 400, 3000)])
    models = [sw.BoostedTreesRegressor(random_state=0).fit(each[:2000], y[:2000]) for each in (frame, noisy)]
    assert models[1].score(noisy[2000:], y[2000:]) > models[0].score(frame[2000:], y[2000:]) - 0.01
    assert models[1].feature_importances_[:5].sum() > 0.9
    assert np.isfinite(models[1].predict(noisy[:2].assign(code=["new", None], x0=np.nan))).all()


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_monotonic_columns_never_turn(loss):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.uniform(-2, 2, (800, 3)), columns=["up", "down", "free"])
    y = frame.up - frame.down + np.sin(4 * frame.up) * frame.free + generator.standard_normal(800)
    model = sw.BoostedTreesRegressor(n_trees=60, loss=loss, monotonic={"up": 1, "Down": -1}).fit(frame, y)
    for name, sign in (("up", 1), ("down", -1)):
        curves = [model.predict(frame[:50].assign(**{name: value})) for value in np.linspace(-2, 2, 40)]
        assert (sign * np.diff(curves, axis=0)).min() > -1e-9
    assert model.score(frame, y) > 0.6


def test_a_loss_without_curvature_gets_its_leaves_by_line_search():
    generator = np.random.default_rng(0)
    x = generator.integers(0, 2, (1001, 1))
    y = 10 * x[:, 0] + generator.exponential(1, 1001)
    model = sw.BoostedTreesRegressor(loss=losses.Quantile(0.3), max_leaves=2, **PLAIN).fit(x, y)
    assert np.allclose(model.predict([[0], [1]]), [np.quantile(y[x[:, 0] == k], 0.3) for k in (0, 1)], atol=0.01)


def test_a_users_own_loss_finds_its_minimiser():
    class Lopsided(losses.Loss):
        def value(self, xp, f, y):
            return xp.exp(f - y) - (f - y)

        def gradient(self, xp, f, y):
            return xp.exp(f - y) - 1

    x, y = np.repeat([[0], [1]], 200, axis=0), np.random.default_rng(0).random(400) + np.repeat([0, 2], 200)
    model = sw.BoostedTreesRegressor(loss=Lopsided(), **PLAIN | {"n_trees": 3}).fit(x, y)
    assert np.allclose(model.predict([[0], [1]]), -np.log(np.exp(-y).reshape(2, -1).mean(axis=1)), atol=1e-3)


def test_the_exponential_loss_gives_half_the_log_odds():
    x, y = np.repeat([[0], [1]], 100, axis=0), np.r_[np.arange(100) < 20, np.arange(100) < 90]
    model = sw.BoostedTreesClassifier(loss="exponential", **PLAIN | {"n_trees": 10}).fit(x, y)
    assert np.allclose(model.decision_function([[0], [1]]), 0.5 * np.log([1 / 4, 9]), atol=1e-4)
    assert np.allclose(model.predict_proba([[0], [1]])[:, 1], [0.2, 0.9], atol=1e-4)


def test_stages_are_the_shorter_models_and_stopping_keeps_the_best():
    x, y = datasets.make_classification(600, 8, flip_y=0.3, random_state=0)
    model = sw.BoostedTreesClassifier(n_trees=300, patience=5).fit(x[:400], y[:400], X_val=x[400:], y_val=y[400:])
    stages = list(model.staged_predict_proba(x[400:]))
    assert len(stages) == model.n_trees_ == np.argmin(model.history_["validation_loss"]) + 1 == model.n_iter_ - 5
    assert np.allclose(stages[-1], model.predict_proba(x[400:]))
    assert np.allclose(stages[1], sw.BoostedTreesClassifier(n_trees=2).fit(x[:400], y[:400]).predict_proba(x[400:]))


def test_sparse_input_and_depth_limits():
    x = sparse.random(500, 20, 0.3, "csr", random_state=0).ceil()
    y = x[:, 0].toarray().ravel() * x[:, 1].toarray().ravel()
    stumps, deep = (sw.BoostedTreesRegressor(n_trees=80, max_depth=depth).fit(x, y) for depth in (1, 2))
    assert stumps.score(x, y) < 0.8 < 0.99 < deep.score(x, y)
    assert np.allclose(deep.predict(x), deep.predict(x.toarray()))


@pytest.mark.parametrize(("column", "value"), [(0, 5), (0, -1), (1, 99), (2, -1), (3, -1)])
def test_a_tree_that_points_outside_its_arrays_is_refused(column, value):
    forest = sw.BoostedTreesRegressor(n_trees=2).fit(*datasets.make_friedman1(200, random_state=0))._forests[0]
    forest.splits[0, 3], forest.splits[0, column] = 7, value
    with pytest.raises(ValueError, match="do not fit"):
        Forest.from_fields(forest.fields())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [sw.BoostedTreesClassifier, sw.BoostedTreesRegressor])
def test_scikit_learns_checks(kind):
    excused = {f"check_sample_weight_equivalence_on_{x}_data": "rows are drawn at random" for x in ("dense", "sparse")}
    check_estimator(kind(n_members=2), expected_failed_checks=excused)
