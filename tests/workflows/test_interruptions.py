"""Wherever Ctrl-C comes, the work that has finished is kept."""

import inspect
import itertools
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import slopewise as sw
from slopewise.training.loop import Observer
from slopewise.validation.rows import Rows, make_folds
from slopewise.validation.trials import cross_validate

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
DATA = X.assign(y=3 * X.a + 2 * (X.b > 0))
BLEND = {"families": ["linear", "trees"], "folds": 4, "n_threads": 1, "out": "kept.slopewise"}
SENTENCES = [["a", "cat", "sits"], ["the", "dog"]] * 10, [["B-NP", "I-NP", "O"], ["B-NP", "I-NP"]] * 10


@pytest.fixture
def interrupt(monkeypatch, tmp_path):
    """Makes one call of a method, counted from 1, raise as Ctrl-C does."""
    monkeypatch.chdir(tmp_path)

    def interrupt(owner, name, call=1):
        original = getattr(owner, name)
        calls = itertools.count(1)

        def method(*arguments, **options):
            if next(calls) == call:
                raise KeyboardInterrupt
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, method)

    return interrupt


def kept_by(workflow, **options):
    with pytest.raises(KeyboardInterrupt) as caught:
        workflow(DATA, **options)
    saved = sw.load("kept.slopewise")
    assert np.array_equal(saved.predict(X), caught.value.model.predict(X))
    assert saved.score(X, DATA.y) > 0.8
    assert [column.name for column in saved.target_columns_] == ["y"]
    return caught.value


def test_a_blend_keeps_the_families_whose_folds_are_done(interrupt):
    interrupt(sw.BoostedTreesRegressor, "fit_rows")
    kept = kept_by(sw.compare, interval=0.9, **BLEND)
    assert kept.model.weights_ == {"linear": 1}
    assert kept.result.comparison.remark["trees"] == "interrupted"
    assert kept.result.scored_rows == 200
    assert kept.result.training.rows == 150
    assert "interrupted before trees had finished" in repr(kept.result)
    assert "--seconds" not in repr(kept.result)


def test_a_blend_keeps_the_first_folds_of_its_first_family(interrupt):
    interrupt(sw.LinearRegressor, "fit_rows", 3)
    assert kept_by(sw.compare, **BLEND).result.scored_rows == 100


def test_a_blend_keeps_the_best_stage_of_its_only_fit(interrupt):
    interrupt(Observer, "begin_epoch", 4)
    with pytest.raises(KeyboardInterrupt) as caught:
        sw.compare(DATA, **BLEND | {"families": "trees", "folds": 1})
    assert caught.value.result.scored_rows == 40
    assert len(sw.load("kept.slopewise").models_["trees"].history_["loss"]) == 3


def test_a_fold_stands_in_for_a_member_that_is_not_refitted(interrupt):
    whole = sw.compare(DATA, **BLEND).model
    interrupt(sw.LinearRegressor, "fit_rows", 5)
    with pytest.warns(sw.Notice, match="keeps linear as fitted on one fold's 150 rows"):
        kept = kept_by(sw.compare, **BLEND)
    assert kept.model.weights_ == whole.weights_
    assert np.array_equal(kept.model.models_["trees"].predict(X), whole.models_["trees"].predict(X))


@pytest.mark.parametrize("family", ["trees", "network"])
def test_a_blend_keeps_the_best_stage_of_its_first_familys_members(family, interrupt):
    interrupt(Observer, "begin_epoch", 12)
    assert kept_by(sw.compare, **BLEND | {"families": family}).result.scored_rows == 200


def test_a_blend_with_nothing_finished_leaves_no_model(interrupt, tmp_path):
    interrupt(sw.LinearRegressor, "fit_rows")
    with pytest.raises(KeyboardInterrupt) as caught:
        sw.compare(DATA, **BLEND)
    assert not hasattr(caught.value, "model")
    assert not list(tmp_path.iterdir())


def test_the_rivals_that_have_finished_keep_their_rows(interrupt):
    interrupt(DummyRegressor, "fit", 5)
    rivals = {"first": DummyRegressor(), "second": DummyRegressor()}
    table = kept_by(sw.compare, rivals=rivals, **BLEND | {"families": "linear"}).result.comparison
    assert table.remark[["first", "second"]].tolist() == ["", "interrupted"]


def test_the_scoring_folds_hand_over_the_trained_model(interrupt):
    interrupt(sw.LinearRegressor, "answer")
    assert kept_by(sw.train, model="linear", n_threads=1, out="kept.slopewise").result is None


def test_a_model_whose_intervals_were_never_measured_is_kept(interrupt):
    interrupt(Observer, "begin_epoch", 15)
    options = {"n_trees": 50, "learning_rate": 0.3, "interval": 0.9, "refit": False}
    assert kept_by(sw.train, model="trees", out="kept.slopewise", **options).result is None


@pytest.mark.parametrize("method", ["remember", "save"])
def test_a_save_that_is_cut_short_is_made_again(interrupt, method):
    interrupt(sw.LinearRegressor, method)
    kept_by(sw.train, model="linear", out="kept.slopewise")


@pytest.mark.parametrize("refit", [True, False])
def test_a_crf_keeps_its_best_stage(interrupt, refit):
    interrupt(Observer, "begin_epoch", 6)
    with pytest.raises(KeyboardInterrupt) as caught:
        sw.train(SENTENCES, model="crf", out="kept.slopewise", refit=refit)
    saved = sw.load("kept.slopewise")
    assert len(saved.history_["loss"]) == 5
    assert saved.predict(SENTENCES[0]) == SENTENCES[1]
    assert (caught.value.result is None) == refit


def test_folds_on_other_threads_stop_too(monkeypatch):
    started = threading.Event()
    ended = threading.Event()
    fit_rows = sw.BoostedTreesRegressor.fit_rows
    calls = itertools.count()

    def first_interrupts(model, rows):
        if next(calls) == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        try:
            fit_rows(model, rows)
        finally:
            ended.set()

    monkeypatch.setattr(sw.BoostedTreesRegressor, "fit_rows", first_interrupts)
    endless = sw.BoostedTreesRegressor(n_trees=10**7, max_leaves=2, n_threads=2, n_members=1)
    with pytest.raises(KeyboardInterrupt):
        cross_validate(endless, make_folds(Rows.of(X, DATA.y), 2, 0, is_classification=False))
    assert ended.wait(120)


class Interrupter:
    """Ctrl-C at the start of one of our functions, as a signal may come at any of them."""

    def __init__(self, after):
        self.calls = 0
        self.after = after

    def __call__(self, frame, event, _):
        # A generator may only be being closed, where Python would print the interruption and go on.
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if frame.f_globals.get("__name__", "").startswith("slopewise") and not is_generator:
            self.calls += 1
            if self.calls == self.after:
                raise KeyboardInterrupt


@pytest.mark.parametrize("options", [{"model": "linear", "alpha": 0.1}, {"model": "trees", "n_trees": 3}])
def test_ctrl_c_at_any_moment_leaves_a_whole_model_and_nothing_else(options, tmp_path):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(60, 3))
    out = tmp_path / "model.slopewise"

    def train(after):
        sw.LinearRegressor(alpha=0.1).fit(X, -X[:, 0]).save(out)
        interrupter = Interrupter(after)
        earlier = sys.gettrace()
        sys.settrace(interrupter)
        try:
            sw.train((X, X[:, 0]), out=out, folds=1, n_threads=1, **options)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(earlier)
        assert list(tmp_path.iterdir()) == [out]
        is_new = np.corrcoef(sw.load(out).predict(X), X[:, 0])[0, 1] > 0
        return interrupter.calls, bool(is_new)

    train(None)  # what is done once in a process would count too
    calls, _ = train(None)
    kept = [train(int(moment))[1] for moment in np.sort(generator.integers(1, calls, 30))]
    assert not kept[0]
    assert kept[-1]
    assert kept[kept.index(True) + 3 :] == [True] * len(kept[kept.index(True) + 3 :])
