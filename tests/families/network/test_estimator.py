import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_moons, make_multilabel_classification
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw
from slopewise import losses, nn, optim, zoo
from slopewise.estimator.callbacks import HAS_CALLBACKS

X, Y = make_moons(600, noise=0.2, random_state=0)


def small(kind=sw.NetworkClassifier, **arguments):
    return kind(**{"network": zoo.mlp(32, 32), "epochs": 30, "random_state": 0} | arguments)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        sw.NetworkClassifier(n_members=2, epochs=30),
        sw.NetworkRegressor(n_members=2, epochs=30),
        sw.MLPClassifier(),
        sw.MLPRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks_pass(model):
    excused = {
        f"check_sample_weight_equivalence_on_{each}_data": "stochastic float32 fit" for each in ("dense", "sparse")
    }
    results = check_estimator(model, expected_failed_checks=excused)
    assert sum(each["status"] == "passed" for each in results) > 45


def test_labels_that_are_tuples_get_a_clear_error():
    with pytest.raises(ValueError, match="y holds tuples"):
        small().fit(X, pd.Series([(label, 1) for label in Y]))


def test_a_search_reaches_into_parts_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), small(optimizer="sgd", learning_rate=0.003, epochs=10))
    search = GridSearchCV(pipeline, {"networkclassifier__optimizer__momentum": [0, 0.95]}, cv=2, n_jobs=2).fit(X, Y)
    assert search.best_estimator_[-1].recipe_.optimizer == optim.SGD(0.95)


@pytest.mark.parametrize("loss", ["logistic", "softmax", "hinge", "squared_hinge", "perceptron", "squared"])
@pytest.mark.parametrize("classes", [2, 3])
def test_each_classification_loss_learns(loss, classes):
    y = np.array(["low", "high", "far"])[np.where(X[:, 0] > 1.5, classes - 1, Y)]
    model = small(loss=loss).fit(X, y)
    assert model.score(X, y) > 0.93
    assert hasattr(model, "predict_proba") == (loss in ("logistic", "softmax"))


@pytest.mark.parametrize(
    ("loss", "minimiser"),
    [
        ("squared", np.mean),
        ("poisson", np.mean),
        ("absolute", np.median),
        (losses.Huber(0.01), np.median),
        (losses.Quantile(0.9), lambda y: np.quantile(y, 0.9)),
    ],
)
def test_each_regression_loss_finds_its_minimiser(loss, minimiser):
    y = np.random.default_rng(0).exponential(50, 2000)
    model = small(sw.NetworkRegressor, loss=loss, learning_rate=0.03, schedule="cosine", validation_fraction=None)
    assert model.fit(np.zeros((2000, 1)), y).predict([[0]])[0] == pytest.approx(minimiser(y), rel=0.03)


def test_several_labels_and_several_targets():
    x, labels = make_multilabel_classification(600, n_classes=4, length=200, random_state=0)
    model = small().fit(x, labels)
    assert (model.predict(x) == labels).mean() > 0.9
    assert model.predict_proba(x).shape == labels.shape
    targets = np.column_stack([1e6 + 1e3 * X[:, 0], 1e-6 * X[:, 1]])
    assert small(sw.NetworkRegressor).fit(X, targets).score(X, targets) > 0.99


def test_an_output_activation_bounds_the_predictions():
    predicted = small(sw.NetworkRegressor, output_activation="sigmoid").fit(X, Y).predict(X * 10)
    assert 0 <= predicted.min() < 0.1 < 0.9 < predicted.max() <= 1


def test_weights_move_the_probability_as_theory_says():
    x, y = np.zeros((1000, 1)), np.arange(1000) < 200
    for arguments, weights, share in [
        ({}, None, 0.2),
        ({"class_weight": "balanced"}, None, 0.5),
        ({"class_weight": {True: 2}}, 1 + y, 0.5),
    ]:
        assert small(learning_rate=0.03, schedule="cosine", **arguments).fit(x, y, weights).predict_proba([[0]])[
            0, 1
        ] == pytest.approx(share, abs=0.02)


def test_rows_without_weight_or_target_have_no_effect():
    wrong, weights = np.where(np.arange(600) < 300, Y, 1 - Y), np.arange(600) < 300
    model = small(scaling=None).fit(X, wrong, weights)
    with pytest.warns(sw.Notice, match="300 of 600 rows have no target"):
        other = small(scaling=None).fit(X, np.where(weights, Y, np.nan))
    assert np.array_equal(model.predict_proba(X), other.predict_proba(X))
    assert model.score(X, Y) > 0.9


@pytest.mark.parametrize("patience", [3, 1000])
def test_the_best_weights_return_however_training_ends(patience):
    noise = np.random.default_rng(0).standard_normal((600, 30))
    x, model = np.hstack([X, noise]), small(patience=patience, epochs=40, learning_rate=0.01)
    history = model.fit(x[:100], Y[:100], X_val=x[100:], y_val=Y[100:]).history_
    assert model.best_epoch_ == np.argmin(history["validation_loss"]) + 1 < model.n_iter_
    assert model.n_iter_ == min(40, model.best_epoch_ + patience)
    assert log_loss(Y[100:], model.predict_proba(x[100:])) == pytest.approx(min(history["validation_loss"]), 1e-4)


def test_any_scorer_can_choose_the_epoch():
    model = small(scoring="roc_auc", epochs=5).fit(X[:400], Y[:400], X_val=X[400:], y_val=Y[400:])
    assert max(model.history_["validation_score"]) == pytest.approx(
        roc_auc_score(Y[400:], model.decision_function(X[400:]))
    )


def test_warm_start_runs_its_own_epoch_each_time():
    options = {"learning_rate": 0.01, "validation_fraction": None}
    model = small(warm_start=True, epochs=1, **options)
    for _ in range(3):
        model.fit(X, Y)
    assert model.history_["epoch"] == [1, 2, 3]
    assert np.array_equal(model.predict_proba(X), small(epochs=3, **options).fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("network", ["auto", zoo.mlp(8, batch_norm=True, dropout=0.1)], ids=["auto", "given"])
def test_saving_or_pickling_changes_nothing_not_even_further_training(network, tmp_path):
    model = small(network=network, epochs=2).fit(X, Y)
    model.save(tmp_path / "model")
    copies = sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    before, after = model.predict_proba(X), model.partial_fit(X, Y).predict_proba(X)
    assert not np.array_equal(before, after)
    for other in copies:
        assert other.get_params() == model.get_params()
        assert np.array_equal(other.predict_proba(X), before)
        assert np.array_equal(other.partial_fit(X, Y).predict_proba(X), after)


def test_partial_fit_learns_from_chunks_that_lack_a_class():
    model = small(learning_rate=0.01)
    model.partial_fit(X[Y == 0][:50], Y[Y == 0][:50], classes=[0, 1])
    for start in list(range(0, 600, 50)) * 10:
        model.partial_fit(X[start : start + 50], Y[start : start + 50])
    assert model.score(X, Y) > 0.93
    with pytest.raises(ValueError, match="7 is not one of the model's classes"):
        model.partial_fit(X[:1], [7])


def test_the_output_layer_reads_the_embedding():
    model = small(n_members=2, epochs=2).fit(X, Y)
    weights, halves = model.get_weights(), np.hsplit(model.embed(X), 2)
    scores = [
        half @ weights[f"member{k}.output.weight"] + weights[f"member{k}.output.bias"] for k, half in enumerate(halves)
    ]
    assert np.allclose(np.mean(scores, axis=0)[:, 0], model.decision_function(X), atol=1e-5)
    with pytest.raises(ValueError, match=r"of shape \(1,\)"):
        model.set_weights({"member0.output.bias": [1, 2]})


@pytest.mark.parametrize("network", ["auto", zoo.mlp(300, 200, batch_norm=True, dropout=0.1)], ids=["auto", "given"])
def test_one_seed_gives_the_same_bits_on_any_number_of_threads(network):
    one, *others = (
        small(network=network, epochs=2, batch_size=100, n_threads=n).fit(X, Y).predict_proba(X) for n in (1, 2, 5)
    )
    assert all(np.array_equal(one, other) for other in others)
    assert not np.array_equal(
        one, small(network=network, epochs=2, batch_size=100, random_state=1).fit(X, Y).predict_proba(X)
    )


@dataclass(frozen=True)
class Snake(nn.Activation):
    frequency: float = 1.0

    def value(self, xp, a):
        return a + xp.sin(self.frequency * a) ** 2

    def slope(self, xp, a, z):
        return 1 + self.frequency * xp.sin(2 * self.frequency * a)


class Cauchy(losses.Loss):
    def __init__(self, width):
        self.width = width

    def value(self, xp, f, y):
        return xp.log1p((f - y) ** 2 / self.width)

    def gradient(self, xp, f, y):
        return 2 * (f - y) / (self.width + (f - y) ** 2)


def test_a_users_own_parts_run_compiled_and_are_passed_to_load(tmp_path):
    model = small(sw.NetworkRegressor, network=zoo.mlp(16, activation=Snake(2.0)), loss=Cauchy(0.5), epochs=3)
    found, expected = (clone(model).set_params(device=device).fit(X, Y) for device in ("cpu", "reference"))
    assert found._networks[0].backend.name == "cpu"
    assert np.allclose(found.predict(X), expected.predict(X), atol=1e-4)
    found.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"parts=\[Cauchy\]"):
        sw.load(tmp_path / "model", parts=[Snake])
    loaded = sw.load(tmp_path / "model", parts=[Snake, Cauchy])
    assert np.array_equal(loaded.partial_fit(X, Y).predict(X), found.partial_fit(X, Y).predict(X))


def test_sparse_input_trains_as_dense_input_does():
    x = np.maximum(np.random.default_rng(0).standard_normal((600, 40)) - 1, 0)
    dense, other = (small(scaling=None, epochs=3).fit(each, Y) for each in (x, sparse.csc_matrix(x)))
    assert np.array_equal(dense.predict_proba(sparse.csr_array(x)), other.predict_proba(x))


def test_default_probabilities_are_calibrated():
    x, y = make_classification(8000, 8, flip_y=0.02, class_sep=2, random_state=0)
    model = sw.NetworkClassifier(random_state=0, epochs=10).fit(x[:3000], y[:3000])
    raw = clone(model).set_params(calibrate=None, loss=model.recipe_.loss).fit(x[:3000], y[:3000])
    confidence = model.predict_proba(x[3000:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(x[3000:], y[3000:]), abs=0.012)
    assert log_loss(y[3000:], model.predict_proba(x[3000:])) < log_loss(y[3000:], raw.predict_proba(x[3000:]))


def test_the_default_learns_sharp_bends_and_many_categories():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"hour": generator.integers(0, 24, 3000), "shop": generator.integers(0, 50, 3000)})
    y = 3 * table.hour.isin([7, 8, 17, 18]) + generator.standard_normal(50)[table.shop]
    table["shop"] = "shop " + table.shop.astype(str)
    assert sw.NetworkRegressor(random_state=0).fit(table[:2500], y[:2500]).score(table[2500:], y[2500:]) > 0.97


def test_a_time_budget_cuts_training_short_but_completes_the_schedule():
    model = small(epochs=10**6, seconds=2, validation_fraction=None).fit(X, Y)
    assert model.n_iter_ < 10**6
    assert model.history_["learning_rate"][-1] < 0.2 * model.recipe_.learning_rate


@pytest.mark.skipif(HAS_CALLBACKS, reason="this scikit-learn has callbacks")
def test_a_callback_says_which_scikit_learn_it_needs():
    with pytest.raises(ImportError, match=r"scikit-learn 1\.9"):
        small().set_callbacks(object())


@pytest.mark.skipif(not HAS_CALLBACKS, reason="scikit-learn has had callbacks since 1.9")
def test_a_callback_sees_each_epoch_and_can_stop():
    seen = []

    class StopAtThree:
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
            if context.task_name == "epoch":
                seen.append(fitted_estimator)
                return len(seen) == 3

    model = small(validation_fraction=None).set_callbacks(StopAtThree()).fit(X, Y)
    assert model.n_iter_ == 3
    assert [np.array_equal(each.predict_proba(X), model.predict_proba(X)) for each in seen] == [False, False, True]
