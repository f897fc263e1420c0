import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import real_data
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw
from slopewise import losses, penalties, rules
from slopewise.solvers.linear import simplex

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


SHAPES = {"tall": (400, 12, 1.0), "wide": (60, 150, 1.0), "sparse": (500, 2000, 0.01), "large": (4000, 40, 1.0)}


def problem(shape, seed=0):
    (rows, columns, density), generator = SHAPES[shape], np.random.default_rng(seed)
    x = (generator.standard_normal((rows, columns)) + 0.5) * (generator.random((rows, columns)) < density)
    y = x @ generator.standard_normal(columns)
    y = (y - np.median(y)) / y.std() + 0.3 * generator.standard_normal(rows)
    return sparse.csr_array(x) if density < 1 else x, y + 3, np.where(y > 0.2, 1, -1)


def objective(model, fitted, x, y, weights=None):
    w, recipe = np.ravel(fitted.coef_), model.recipe_
    values = recipe.loss.value(np, np.ravel(x @ w) + np.ravel(fitted.intercept_), y)
    return np.average(values, weights=weights) + (
        recipe.penalty.value(np, w).sum() * recipe.alpha if recipe.alpha else 0
    )


def pairs(C, n):
    tight = {"tol": 1e-11, "max_iter": 100_000}
    return {
        "svm": (rules.svm(C=C), svm.SVC(kernel="linear", C=C / n, tol=1e-7)),
        "logistic": (rules.logistic(C=C), linear_model.LogisticRegression(C=C / n, **tight)),
        "ridge": (rules.ridge(C=C), linear_model.Ridge(n / (2 * C), tol=1e-12)),
        "lasso": (rules.lasso(C=C / 10), linear_model.Lasso(10 / (4 * C), **tight)),
        "elastic net": (
            sw.LinearRegressor(penalty=penalties.ElasticNet(0.7), alpha=1 / C, scaling=None),
            linear_model.ElasticNet(1 / C, l1_ratio=0.7, **tight),
        ),
        "median": (
            sw.LinearRegressor(loss=losses.Quantile(0.3), penalty="l1", alpha=1 / C, scaling=None),
            linear_model.QuantileRegressor(quantile=0.3, alpha=1 / C, solver="highs-ipm"),
        ),
        "poisson": (
            sw.LinearRegressor(loss="poisson", alpha=1 / C, scaling=None),
            linear_model.PoissonRegressor(alpha=1 / C, **tight),
        ),
    }


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rule", pairs(1, 1))
def test_the_objective_is_that_of_a_tightly_converged_peer(rule, shape, weighted):
    x, numbers, labels = problem(shape)
    weights = np.random.default_rng(1).uniform(0.2, 1.8, len(labels)) if weighted else np.ones(len(labels))
    weights, y = weights / weights.mean(), labels if rule in ("svm", "logistic") else np.abs(numbers)
    ours, peer = pairs(300, len(y))[rule]
    ours.fit(x, y, weights)
    with warnings.catch_warnings(action="ignore"):
        peer.fit(x.toarray() if sparse.issparse(x) and rule == "svm" else x, y, weights)
    found, best = (objective(ours, each, x, y, weights) for each in (ours, peer))
    assert found == pytest.approx(ours.objective_, rel=1e-8)
    assert found - best <= 1e-4 * abs(best)
    assert found - best <= ours.duality_gap_ + 1e-9


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("most_weights", [600, 3])
def test_a_hinge_with_l1_on_wide_sparse_rows_agrees_with_the_dense_solver(has_bias, most_weights, monkeypatch):
    monkeypatch.setattr(simplex, "MOST_WEIGHTS", most_weights)
    x = sparse.random_array((30, 400), density=0.05, rng=0).tocsr()
    model = sw.LinearClassifier(loss="hinge", penalty="l1", alpha=0.04, scaling=None, fit_intercept=has_bias)
    expected = model.fit(x.toarray(), np.arange(30) % 3).objective_
    assert model.fit(x, np.arange(30) % 3).objective_ == pytest.approx(expected, rel=1e-4)
    assert model.recipe_.solver == "simplex"
    assert np.count_nonzero(model.coef_, axis=1).max() > 3


@pytest.mark.parametrize("shape", ["tall", "sparse"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", "exponential"])
def test_other_classifiers_meet_the_conditions_of_an_optimum(loss, penalty, shape):
    x, numbers, _ = problem(shape)
    y = np.digitize(numbers, np.quantile(numbers, (0.3, 0.6)))
    model = sw.LinearClassifier(loss=loss, penalty=penalty, alpha=0.003, scaling=None, tolerance=1e-11, epochs=3000)
    scores, w = model.fit(x, y).decision_function(x), model.coef_.T
    slopes = model.recipe_.loss.gradient(np, scores, np.where(y[:, None] == np.arange(3), 1.0, -1.0)) / len(y)
    gradient = x.T @ slopes + 0.003 * (w if penalty == "l2" else np.sign(w))
    assert np.abs(slopes.sum(axis=0)).max() < 1e-5
    assert np.abs(gradient[w != 0]).max() < 1e-5
    assert np.abs(gradient[w == 0]).max(initial=0) <= 0.003 + 1e-5


@settings(max_examples=30)
@given(st.integers(0, 999), st.sampled_from(["absolute", "huber", "squared"]), st.floats(-4, 1), st.booleans())
def test_no_small_change_improves_a_fit(seed, loss, power, is_sparse):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal(generator.integers(2, 30, 2)) * 10.0 ** generator.integers(-1, 2)
    y, penalty = generator.standard_normal(len(x)), ["l2", "l1", "elastic_net"][seed % 3]
    model = sw.LinearRegressor(loss=loss, penalty=penalty, alpha=10**power, scaling=None)
    model.fit(sparse.csr_array(x) if is_sparse else x, y)
    for size in np.repeat([1e-1, 1e-3], 10):
        moved = linear_model.Ridge()
        moved.coef_ = model.coef_ + size * generator.standard_normal(x.shape[1]) * (generator.random(x.shape[1]) < 0.3)
        moved.intercept_ = model.intercept_ + size * generator.standard_normal()
        assert objective(model, moved, x, y) >= model.objective_ * (1 - 1e-4) - 1e-9


@pytest.mark.parametrize(
    ("name", "digits"),
    [(name, 9) for name in ("Norris", "Pontius", "Longley", "NoInt1", "NoInt2", "Wampler1", "Wampler2")]
    + [("Wampler3", 7), ("Filip", 6)],
)  # fmt: skip
def test_least_squares_matches_nists_certified_values(name, digits):
    path = real_data(f"nist/{name}.dat")
    certified = {int(k): float(v) for k, v in re.findall(r"^\s+B(\d+)\s+(\S+)\s+\S+\s*$", path.read_text(), re.M)}
    y, *columns = np.loadtxt(path, skiprows=60).T
    x = np.column_stack(columns if len(columns) > 1 else [columns[0] ** k for k in certified if k])
    model = rules.least_squares(fit_intercept=0 in certified).fit(x, y)
    found = [model.intercept_] * (0 in certified) + list(model.coef_)
    assert found == pytest.approx(list(certified.values()), rel=10.0**-digits, abs=0)


def test_of_many_least_squares_solutions_it_finds_the_shortest():
    x, y, _ = problem("wide")
    assert np.allclose(rules.least_squares().fit(x, y).coef_, linear_model.LinearRegression().fit(x, y).coef_)


@pytest.mark.parametrize("scaling", ["standard", "minmax", "pca", "robust", None])
def test_coefficients_are_in_the_inputs_own_units_and_named(scaling):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"price": generator.normal(1e6, 1e3, 300), "share": generator.normal(0, 1e-3, 300)})
    frame["colour"] = generator.choice(["red", "blue"], 300)
    y = 2 * frame.price - 5e5 * frame.share + 70 * (frame.colour == "red")
    frame.loc[:20, "share"] = np.nan
    model = sw.LinearRegressor(alpha=0, scaling=scaling).fit(frame, y)
    assert model.feature_names_.tolist() == ["price", "share", "share is missing", "colour = blue", "colour = red"]
    plain = np.column_stack(
        [frame.price, frame.share.fillna(0), frame.share.isna(), *(frame.colour == x for x in ("blue", "red"))]
    )
    assert np.allclose(plain @ model.coef_ + model.intercept_, model.predict(frame), rtol=1e-9)
    assert model.coef_[:2] == pytest.approx([2, -5e5], rel=0.02)


def test_the_lasso_has_exact_zeros_and_a_path():
    x = np.random.default_rng(0).standard_normal((200, 60))
    model = sw.LinearRegressor(penalty="l1").fit(
        x, 3 * x[:, 0] - 2 * x[:, 1] + np.random.default_rng(1).normal(size=200)
    )
    assert model.coef_[:2] == pytest.approx([3, -2], abs=0.4) and (model.coef_ == 0).sum() > 40
    assert model.recipe_.alpha == model.path_["alpha"][model.path_["validation_loss"].argmin()]


def test_a_huge_sparse_matrix_stays_sparse():
    generator = np.random.default_rng(0)
    y, columns = np.arange(20_000) % 2, generator.integers(2, 2_000_000, 20_000)
    x = sparse.csr_array((np.ones(40_000), (np.tile(np.arange(20_000), 2), np.append(y, columns))), (20_000, 2_000_000))
    assert rules.svm(C=100).fit(x, y).score(x, y) == 1


@pytest.mark.parametrize("shape", ["tall", "sparse"])
@pytest.mark.parametrize("solver", ["sgd", "gd", "lbfgs"])
@pytest.mark.parametrize("rule", ["svm", "logistic", "ridge", "lasso"])
def test_the_textbook_solvers_approach_the_optimum(rule, solver, shape):
    x, numbers, labels = problem(shape)
    y, make = labels if rule in ("svm", "logistic") else numbers, getattr(rules, rule)
    with warnings.catch_warnings(action="ignore"):
        assert make(C=30, solver=solver).fit(x, y).objective_ == pytest.approx(
            make(C=30).fit(x, y).objective_, rel=0.02
        )


def test_gradient_descent_is_the_textbook_loop():
    x, y, _ = problem("tall")
    w, b = np.zeros(x.shape[1]), 0.0
    for _ in range(7):
        misses = x @ w + b - y
        w, b = w - 0.1 * (x.T @ misses / len(y) + 0.05 * w), b - 0.1 * misses.mean()
    model = rules.ridge(C=10, solver="gd", learning_rate=0.1, epochs=7).fit(x, y)
    assert np.allclose([*model.coef_, model.intercept_], [*w, b], atol=1e-5)


@pytest.mark.parametrize("margin", [0, 1])
def test_the_perceptron_separates_what_can_be_separated(margin):
    x = np.random.default_rng(0).standard_normal((300, 4))
    x = x[np.abs(x[:, 0] + x[:, 1] - 0.5) > 0.2]
    model = rules.perceptron(margin=margin, random_state=0).fit(x, y := x[:, 0] + x[:, 1] > 0.5)
    assert model.score(x, y) == 1 and model.objective_ == 0


@dataclass(frozen=True)
class LogCosh(losses.Loss):
    def value(self, xp, f, y):
        return xp.log((xp.exp(f - y) + xp.exp(y - f)) / 2)

    def gradient(self, xp, f, y):
        return xp.tanh(f - y)


@pytest.mark.parametrize(("solver", "tolerance"), [("auto", 1e-6), ("sgd", 1e-2)])
def test_a_loss_of_ones_own(solver, tolerance):
    x, y, _ = problem("tall")
    best = optimize.minimize(
        lambda w: np.log(np.cosh(x @ w[1:] + w[0] - y)).mean() + 0.005 * w[1:] @ w[1:], np.zeros(13)
    )
    model = sw.LinearRegressor(loss=LogCosh(), alpha=0.01, scaling=None, solver=solver, random_state=0).fit(x, y)
    assert model.objective_ == pytest.approx(best.fun, rel=tolerance)


def test_stopping_short_is_a_warning_and_a_huge_rate_an_error():
    x, y, labels = problem("tall")
    with pytest.warns(ConvergenceWarning, match="Raise epochs"):
        rules.logistic(C=1e4, epochs=1).fit(x, labels)
    with pytest.raises(sw.DivergenceError, match="learning rate"):
        rules.ridge(C=1, solver="sgd", learning_rate=100).fit(x, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [sw.LinearClassifier, sw.LinearRegressor])
def test_scikit_learns_checks_pass(kind):
    assert sum(each["status"] == "passed" for each in check_estimator(kind())) > 45


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_wide_sparse_rows_are_solved_in_the_dual_to_the_same_optimum(loss, has_bias):
    generator = np.random.default_rng(0)
    X = sparse.random_array((1500, 4000), density=0.02, rng=generator, format="csr") / 5
    y, weights = np.sign(X @ generator.normal(size=4000) + 0.5), generator.uniform(0.5, 2, 1500)
    kind = sw.LinearClassifier if loss == "logistic" else sw.LinearRegressor
    model = kind(alpha=1e-3, scaling=None, fit_intercept=has_bias).fit(X, y, weights)
    assert model.recipe_.solver == "dual"
    objective, gap = model.objective_, model.duality_gap_
    optimum = model.set_params(solver="lbfgs", tolerance=1e-12).fit(X, y, weights).objective_
    assert -1e-12 <= objective - optimum <= gap + 1e-12 <= 1e-4 * optimum
