"""Inputs and situations that have broken other tools."""

import multiprocessing
import os
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss

import slopewise as sw
from slopewise import nn, zoo

X, Y = make_moons(400, noise=0.2, random_state=0)


def small(kind=sw.NetworkClassifier, **arguments):
    return kind(**{"network": zoo.mlp(16), "epochs": 5, "random_state": 0} | arguments)


def test_text_classes_with_early_stopping_come_back_as_given():
    y = np.array(["b", "None", " a "], object)[Y + (X[:, 0] > 1.5)]
    assert set(small(patience=2, epochs=30, validation_fraction=0.2).fit(X, y).predict(X)) == set(y)


def test_too_few_rows_to_hold_out_give_a_notice():
    with pytest.warns(sw.Notice, match="No rows are held out"):
        assert small(validation_fraction=0.2, epochs=50).fit([[0], [1]], ["a", "b"]).predict([[1]]) == ["b"]
    with pytest.warns(sw.Notice, match="The class 2 has one row"):
        small(validation_fraction=0.2).fit(X, np.append(Y[1:], 2))


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, lambda x: pd.DataFrame(x, columns=["n"])])
def test_a_straight_line_fits_at_the_defaults(wrap):
    x = np.arange(200)[:, None]
    assert sw.NetworkRegressor(random_state=0).fit(wrap(x), 2 * x[:, 0]).score(wrap(x), 2 * x[:, 0]) > 0.999


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-12), (0, 1e200)])
def test_large_offsets_and_odd_scales_keep_their_information(wrap, offset, scale):
    x = wrap(offset + scale * X)
    assert np.allclose(small().fit(x, Y).predict_proba(x), small().fit(X, Y).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("kind", [sw.NetworkClassifier, sw.NetworkRegressor])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_huge_learning_rate_is_named_as_the_cause(kind, optimizer):
    model = small(kind, network=zoo.mlp(16, 16), optimizer=optimizer, learning_rate=1e6)
    with pytest.raises(
        sw.DivergenceError, match=r"Training diverged in epoch \d.*Lower the learning rate \(now 1e\+06"
    ):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_fit_that_fails_leaves_the_earlier_model(warm_start):
    model = small(sw.NetworkRegressor, optimizer="sgd", warm_start=warm_start).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(sw.DivergenceError):
        model.set_params(learning_rate=1e9).fit(X, Y)
    assert np.array_equal(model.predict(X), before)
    assert len(model.history_["loss"]) == 5


def test_batch_norm_takes_a_last_batch_of_one_row_and_predicts_one_row():
    model = small(network=zoo.mlp(16, batch_norm=True), batch_size=64, epochs=60, validation_fraction=None).fit(
        X[:65], Y[:65]
    )
    assert model.score(X, Y) > 0.8
    assert np.allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-6)


def test_batch_norm_statistics_are_fresh_after_few_updates():
    network = nn.Sequential(nn.Dense(8), nn.BatchNorm())
    model = small(network=network, scaling=None, epochs=1, batch_size=200, learning_rate=0.1, validation_fraction=None)
    features, weights = model.fit(50 + 20 * X, Y).embed(50 + 20 * X), model.get_weights()
    assert np.allclose(features.mean(axis=0), weights["network.1.shift"], atol=0.02)
    assert np.allclose(features.std(axis=0), weights["network.1.scale"], rtol=0.02)


TABLE = pd.DataFrame(
    {"a": X[:, 0], "b": X[:, 1], "few": np.where(Y, "u", "v"), "many": [f"k{n % 20}" for n in range(400)]}
)


@pytest.mark.parametrize("network", ["auto", zoo.mlp(16)], ids=["auto", "given"])
def test_new_categories_and_gaps_give_sensible_predictions(network):
    model = small(network=network, epochs=30).fit(TABLE, Y)
    assert model.score(TABLE.assign(many="new", b=np.nan), Y) > 0.95
    assert model.score(TABLE.assign(few=None, many=None), Y) > 0.7


def test_columns_are_matched_by_name():
    model = small().fit(TABLE, Y)
    other = TABLE.iloc[:, ::-1].rename(columns={"a": " A "}).assign(extra=1)
    assert np.array_equal(model.predict_proba(other), model.predict_proba(TABLE))
    with pytest.raises(ValueError, match="missing the column 'few'"):
        model.predict(TABLE.drop(columns="few"))


def test_a_class_weight_for_no_label_lists_the_labels():
    with pytest.raises(ValueError, match=r"'yes', but the labels are \[0, 1\]"):
        small(class_weight={"yes": 2}).fit(X, Y)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[:0], Y[:0], "shape"),
        (X[:, :0], Y, "0 feature"),
        (X[:, 0], Y, "2D array"),
        (X, Y[1:], "400 rows, but y has 399"),
        (np.where(X > 2, np.inf, X), Y, "Column 0 of X has an infinite"),
        (TABLE.assign(b=-np.inf), Y, "'b' has an infinite"),
        (X, np.zeros(400), "only one class"),
        (X, X[:, 0], "use a regressor"),
        (X, np.arange(400), "different value in each row"),
        (np.full((400, 4, 4), np.nan), Y, "NaN"),
        (np.zeros((400, 3, 8, 8)), Y, "channels first"),
        (TABLE[:0], Y, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("scaling", ["auto", None, "robust", "minmax"])
def test_bad_input_is_refused_with_its_cause(x, y, message, scaling):
    with pytest.raises(ValueError, match=message):
        small(scaling=scaling).fit(x, y)


@pytest.mark.parametrize(
    "arguments",
    [
        {"epochs": 0},
        {"batch_size": 1.5},
        {"learning_rate": -1},
        {"alpha": np.nan},
        {"scaling": "zscore"},
        {"device": "tpu"},
        {"n_threads": 0},
        {"validation_fraction": 1},
        {"network": "lenet"},
        {"scoring": "acuracy"},
        {"augment": "flip"},
        {"freeze": 9},
        {"random_state": -1},
        {"seconds": 0},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        small(**arguments).fit(X, Y)


def test_read_only_strided_and_swapped_arrays_give_the_same_model():
    x = X.astype(np.float32)
    expected = small(scaling=None).fit(x, Y).predict_proba(x)
    for other in (
        np.repeat(x, 2, axis=1)[:, ::2],
        np.asfortranarray(x),
        x.astype(">f4"),
        np.frombuffer(x.tobytes(), "f4").reshape(-1, 2),
    ):
        assert np.array_equal(small(scaling=None).fit(other, Y).predict_proba(other), expected)


def wide_fit():
    return small(network=zoo.mlp(256, 256), batch_size=200, n_threads=2).fit(X, Y).predict_proba(X)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    expected = wide_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(wide_fit).get(120), expected)


def test_fits_and_predictions_at_once_do_not_disturb_each_other():
    model = small().fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        fits = [pool.submit(wide_fit) for _ in range(4)]
        predictions = list(pool.map(model.predict_proba, [X] * 50))
    assert all(np.array_equal(each.result(), fits[0].result()) for each in fits)
    assert all(np.array_equal(each, predictions[0]) for each in predictions)


@pytest.mark.parametrize("members", [1, 3])
def test_ctrl_c_keeps_the_best_weights(members):
    model = small(epochs=10**7, n_members=members, learning_rate=0.05)

    def interrupt():
        while len(getattr(model, "history_", {}).get("loss", ())) < 50 and not finished.wait(0.01):
            pass
        if not finished.is_set():
            signal.raise_signal(signal.SIGINT)

    finished = threading.Event()
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:50], Y[:50], X_val=X[50:], y_val=Y[50:])
    finally:
        finished.set()
    assert log_loss(Y[50:], model.predict_proba(X[50:])) <= min(model.history_["validation_loss"]) + 1e-5


def test_the_model_file_holds_no_training_rows(tmp_path):
    sizes = []
    for rows in (1_000, 100_000):
        small(epochs=1).fit(*make_moons(rows, noise=0.2, random_state=0)).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] < sizes[0] + 100


@pytest.mark.parametrize("scaling", ["standard", "robust", "minmax", "pca", None])
def test_a_fit_holds_at_most_one_float32_copy_of_its_input(scaling):
    x, y = np.random.default_rng(0).standard_normal((40_000, 200)), np.arange(40_000) % 2
    model = small(scaling=scaling, epochs=1).fit(x[:20_000], y[:20_000])
    tracemalloc.start()
    model.fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * x.size * 4


def test_single_rows_from_many_threads_are_scored_as_in_a_batch_and_follow_further_training():
    X = np.random.default_rng(0).normal(size=(200, 5))
    model = sw.NetworkRegressor(network=sw.zoo.mlp(16), epochs=1, random_state=0)
    for _ in range(2):
        model.partial_fit(X, X[:, 0])
        with ThreadPoolExecutor(4) as pool:
            singles = list(pool.map(model.predict, X[:, None]))
        assert np.allclose(np.concatenate(singles), model.predict(X), atol=1e-5)
