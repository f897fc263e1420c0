"""Impossible intervals, twin leaks, divergence, and labels that match nothing."""

import contextlib
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning

import slopewise as sw
from slopewise.text import figure_within
from slopewise.training.loop import Run

TINY = pd.DataFrame({"x": np.random.default_rng(0).normal(size=12), "y": ["a", "b"] * 6})


@pytest.mark.parametrize(
    ("value", "margin", "bounds", "shown"),
    [
        (0.8, 0.05, (0, 1), "0.800 ± 0.050"),
        (0.95, 0.05, (0, 1), "0.950 ± 0.050"),
        (0.99, 0.05, (0, 1), "0.990 (0.940 to 1.000)"),
        (0.5, 6.4, (0, 1), "0.5 (0.0 to 1.0)"),
        (2.0, 3.0, (0, np.inf), "2.0 (0.0 to 5.0)"),
        (-2.0, 2.5, (-np.inf, 1), "-2.0 ± 2.5"),
        (0.5, np.nan, (0, 1), "0.5000"),
    ],
)
def test_a_margin_is_shown_only_if_both_its_ends_are_possible(value, margin, bounds, shown):
    assert figure_within(value, margin, bounds) == shown


def test_two_rows_give_an_accuracy_from_0_to_1():
    result = sw.train(TINY, model="linear", folds=1)
    assert result.scores.loc["accuracy", ["low", "high"]].tolist() == [0, 1]
    found = json.loads(json.dumps(result.to_dict()))
    assert (found["low"]["accuracy"], found["high"]["accuracy"]) == (0, 1)
    assert found["margin"]["accuracy"] <= 1
    for text in (repr(result), result.to_html()):
        assert "(0.0 to 1.0)" in text
        assert "Each ± or range" in text


def test_a_comparison_stays_within_what_its_score_can_be():
    result = sw.compare(TINY.assign(y=TINY.x**3), families="linear", folds=3, scoring="r2")
    table = result.comparison
    assert table.score["linear"] + table.margin["linear"] > 1
    assert table.high["linear"] == 1
    assert table.low["linear"] == table.score["linear"] - table.margin["linear"]
    assert " to 1.0" in next(line for line in repr(result).splitlines() if line.startswith("  linear"))


def leaks_in(data, **options):
    notices = sw.train(data, model="linear", **options).notices
    return [notice for notice in notices if "give the target away" in notice]


@pytest.mark.parametrize("task", ["two classes", "four classes", "numbers"])
def test_columns_that_each_give_the_target_away_are_named(task):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.normal(size=(400, 3)), columns=["a", "b", "c"])
    y = frame.a + generator.normal(size=400)
    frame["cents"] = 100 * y + generator.normal(size=400)
    if task == "numbers":
        frame["later copy"] = np.exp(y / 4)
    else:
        y = pd.qcut(y, 2 if task == "two classes" else 4, labels=False)
        frame["later copy"] = np.array(["w", "x", "y", "z"])[y]
    (notice,) = leaks_in(frame.assign(y=y))
    assert notice.startswith("The columns 'cents' and 'later copy' each")
    assert notice.endswith('--ignore cents --ignore "later copy"')


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer])
@pytest.mark.parametrize("copies", [1, 5])
def test_sound_data_has_no_giveaways(load, copies):
    assert not leaks_in(pd.concat([load(as_frame=True).frame] * copies, ignore_index=True))


@pytest.mark.parametrize("options", [{"early_stopping": True}, {"max_iter": 1}, {"max_iter": 2}])
def test_the_drop_in_says_that_it_diverged(options):
    X = np.random.default_rng(0).normal(size=(200, 10)) * 100
    model = sw.MLPRegressor(solver="sgd", learning_rate_init=1e3, random_state=0, **options)
    if options.get("max_iter") == 2:
        model.set_params(learning_rate_init=1e-3)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, 10 * X[:, 0])
    assert model.score(X, 10 * X[:, 0]) < -100
    assert any("Training diverged" in str(each.message) for each in caught)


def test_the_drop_in_is_silent_while_it_learns():
    X = np.random.default_rng(0).normal(size=(200, 10)) * 100
    model = sw.MLPRegressor(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for scale in (1, 1, 1000):
            model.partial_fit(X, scale * X[:, 0])


@pytest.mark.parametrize("shape", [(5,), (6, 6, 2)])
def test_a_last_step_that_blows_up_is_found_though_most_rows_stay_right(shape):
    X = 1 + np.random.default_rng(0).normal(size=(200, *shape)) / 10
    y = np.arange(200) % 25 == 3
    model = sw.NetworkClassifier(network=sw.nn.Dense(4), optimizer="sgd", learning_rate=1e4, epochs=1, scaling=None)
    model.set_params(batch_size="full", validation_fraction=None, schedule=None, random_state=0)
    with pytest.raises(sw.DivergenceError, match="epoch 1: the loss rose"):
        model.fit(X, y)


@pytest.mark.parametrize("steps", [1, 3, 4, 8])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_no_rate_lets_a_short_fit_blow_up_in_silence(steps, optimizer):
    X = np.random.default_rng(steps).standard_t(3, size=(16 * steps, 6))
    y = X[:, 0]
    model = sw.NetworkRegressor(network=sw.zoo.mlp(16, 16), optimizer=optimizer, epochs=1, batch_size=16)
    model.set_params(loss="squared", validation_fraction=None, schedule=None, random_state=0)
    errors = []
    rates = np.logspace(-3, 2, 21)
    for rate in rates:
        with contextlib.suppress(sw.DivergenceError):
            errors.append(np.mean((model.set_params(learning_rate=rate).fit(X, y).predict(X) - y) ** 2))
    assert 0 < len(errors) < len(rates)
    assert max(errors) < 100 * y.var()


def test_a_last_step_that_blows_up_is_found_by_measuring_again():
    class Solver:
        first_loss = 1.0
        rate = 1.0
        advice = "Lower the learning rate."

        def advance(self, epoch, losses, report):
            return 1.0

        def is_finite(self):
            return True

    run = Run(Solver(), 1.0, measure=lambda: 1e20)
    run.advance(None)
    with pytest.raises(sw.DivergenceError, match="epoch 1: the loss rose to 1e"):
        run.check()


@pytest.mark.parametrize(("labels", "has_full_stops"), [(["a.", "b."], True), (["yes", "no"], False)])
def test_labels_that_match_nothing_are_refused(labels, has_full_stops, tmp_path):
    test = TINY.assign(y=labels * 6)
    with pytest.raises(ValueError, match=r"training had 'a' and 'b'.*The model is saved in") as caught:
        sw.train(TINY, model="linear", test=test, out=tmp_path / "model")
    assert repr(labels[0]) in str(caught.value)
    assert ("only in a full stop" in str(caught.value)) == has_full_stops
    with pytest.raises(ValueError, match="No label"):
        sw.evaluate(tmp_path / "model", test)
    assert sw.evaluate(tmp_path / "model", TINY.assign(y=["A", labels[1]] * 6)).scored_rows == 12


def test_a_crf_refuses_them_too(tmp_path):
    words = [["a", "cat"]] * 5
    with pytest.raises(ValueError, match=r"only in a full stop.*The model is saved in"):
        sw.train((words, [["B", "I"]] * 5), model="crf", test=(words, [["B.", "I."]] * 5), out=tmp_path / "model")
    assert sw.load(tmp_path / "model").predict(words[:1]) == [["B", "I"]]
