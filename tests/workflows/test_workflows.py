"""The functions give what the commands print, from a file, a frame or arrays."""

import inspect
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from helpers import picture_folder
from scipy import sparse
from sklearn.metrics import mean_absolute_error, roc_auc_score

import slopewise as sw
from slopewise.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
WORKFLOWS = "train", "compare", "evaluate", "predict", "explain", "inspect"
SPELLED = {
    "seed": "random_state", "threads": "n_threads", "members": "n_members", "trees": "n_trees",
    "centers": "n_centers", "kind": "kinds", "cost": "costs", "family": "families", "path": "data_or_model",
}  # fmt: skip
LINEAR = {"target": "churn", "model": "linear"}


def without(found, *keys):
    return {key: value for key, value in found.items() if key not in keys}


@pytest.mark.parametrize("name", WORKFLOWS)
def test_every_option_of_a_command_is_a_keyword(name):
    options = {SPELLED.get(x.name, x.name): x.default for x in typer.main.get_command(app).commands[name].params}
    keywords = inspect.signature(getattr(sw, name)).parameters
    assert options.keys() - keywords.keys() <= {"json"}
    for option, default in options.items():
        if option in keywords and default is not None and keywords[option].kind is inspect.Parameter.KEYWORD_ONLY:
            assert keywords[option].default == default, option


def test_train_finds_what_its_command_prints_and_writes_nothing(run, churn, capsys):
    result = sw.train("churn.csv", group="house", **LINEAR)
    assert capsys.readouterr() == ("", "")
    assert [path.name for path in Path().iterdir()] == ["churn.csv"]
    command = "train", "churn.csv", "--target", "churn", "--model", "linear", "--group", "house"
    printed = run(*command, "--json").json
    assert without(result.to_dict(), "seconds", "model") == without(printed, "seconds", "model")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()
    assert repr(result).splitlines()[2:] == run(*command).out.splitlines()[2:-1]
    value, low, high, baseline = result.scores.loc["auc"]
    assert (value, baseline) == (printed["scores"]["auc"], 0.5)
    assert high - value == pytest.approx(value - low) == pytest.approx(printed["margin"]["auc"])


def test_a_file_a_frame_and_a_pair_give_one_result(churn):
    before = churn.copy()
    from_file, from_frame = sw.train("churn.csv", **LINEAR), sw.train(churn, **LINEAR)
    from_pair = sw.train((churn.drop(columns="churn"), churn.churn), model="linear")
    pd.testing.assert_frame_equal(from_frame.scores, from_file.scores)
    pd.testing.assert_frame_equal(from_pair.scores, from_file.scores)
    pd.testing.assert_frame_equal(churn, before)
    assert not churn.attrs
    polars = pytest.importorskip("polars")
    pd.testing.assert_frame_equal(sw.train(polars.read_csv("churn.csv"), **LINEAR).scores, from_file.scores)


@pytest.mark.parametrize("repeats", [False, True])
def test_held_out_predictions_keep_the_index_and_give_the_scores(churn, repeats):
    frame = churn.set_axis([7] * 400) if repeats else churn
    result, known = sw.train(frame, keep="plan", folds=3, **LINEAR), frame[frame.churn.notna()]
    found = result.predictions
    assert list(found) == list(sw.predict(result.model, frame, keep="plan"))
    assert found.index.equals(known.index)
    assert found.customer.tolist() == known.customer.tolist()
    assert (found.prediction.to_numpy() == known.churn.to_numpy()).mean() == result.scores.value["accuracy"]
    assert roc_auc_score(known.churn, found.probability_Yes) == pytest.approx(result.scores.value["auc"], abs=0.01)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist, lambda x: x.reshape(-1, 2, 2)])
def test_arrays_are_trained_on_scored_and_predicted(form):
    X = np.random.default_rng(0).normal(size=(200, 4))
    y = X @ [1, 2, 0, 0] + np.random.default_rng(1).normal(size=200)
    y[5] = np.nan
    result = sw.train((form(X), y), model="ridge", folds=2, interval=0.8)
    assert result.predictions.index.tolist() == [at for at in range(200) if at != 5]
    assert result.scores.value["mae"] == pytest.approx(
        mean_absolute_error(np.delete(y, 5), result.predictions.prediction)
    )
    found = sw.predict(result.model, form(X), interval=0.8)
    assert np.allclose(found.prediction, result.model.predict(form(X)))
    assert (found.low < found.high).all()
    assert "trained on these rows" in " ".join(sw.evaluate(result.model, (form(X), y)).notices)
    assert "<img" in result.to_html()


def test_labels_come_back_as_they_were_given(churn):
    frame = churn.dropna().assign(churn=lambda rows: rows.churn == "Yes")
    result = sw.train(frame, **LINEAR)
    assert result.model.classes_.tolist() == [False, True]
    assert result.predictions.prediction.dtype == bool
    assert sw.evaluate(result.model, frame).scores.value["accuracy"] > 0.75


def test_an_estimator_of_ours_is_copied_and_keeps_its_arguments(churn):
    given = sw.BoostedTreesClassifier(n_trees=5, random_state=7, kinds={"noise": "ignored"})
    arguments = given.get_params()
    model = sw.train(churn, target="churn", model=given, max_depth=2, ignore="house", folds=2).model
    assert given.get_params() == arguments
    assert not hasattr(given, "classes_")
    assert (model.n_trees_, model.random_state, model.max_depth) == (5, 7, 2)
    assert [model.schema_.kinds[name] for name in ("noise", "house")] == ["ignored"] * 2


def test_none_turns_an_argument_off(churn):
    assert sw.train(churn, penalty=None, folds=1, **LINEAR).model.recipe_.alpha == 0


def test_a_frame_takes_the_options_of_reading(churn):
    typed = churn.assign(a=[f"{number:.3f}".replace(".", ",") for number in churn.a], b=churn.b.where(churn.b < 1, -99))
    clean = churn.assign(b=churn.b.where(churn.b < 1))
    found = sw.train(typed, decimal={"a": ","}, missing=-99, folds=2, **LINEAR).scores
    pd.testing.assert_frame_equal(found, sw.train(clean, folds=2, **LINEAR).scores)


def test_the_other_workflows_find_what_their_commands_print(run, churn):
    model = sw.train("churn.csv", out="churn.slopewise", **LINEAR).model
    assert sw.evaluate(model, "churn.csv").to_dict() == run("evaluate", "churn.slopewise", "churn.csv", "--json").json
    assert sw.explain(model, "churn.csv").to_dict() == run("explain", "churn.slopewise", "churn.csv", "--json").json
    assert sw.inspect(model).to_dict() == run("inspect", "churn.slopewise", "--json").json
    assert sw.inspect("churn.csv").to_dict() == run("inspect", "churn.csv", "--json").json
    found = sw.predict("churn.slopewise", "churn.csv", threshold=0.2, out="ours.csv")
    assert Path("ours.csv").read_text() == run("predict", "churn.slopewise", "churn.csv", "--threshold", 0.2).out
    pd.testing.assert_frame_equal(found, pd.read_csv("ours.csv"), check_dtype=False, rtol=1e-6)
    sw.predict(model, churn, threshold=0.2)
    assert model.threshold is None
    assert (model.predict(churn) == "Yes").sum() < (found.prediction == "Yes").sum()


def test_an_explanation_holds_frames(churn):
    model = sw.train(churn, **LINEAR).model
    why = sw.explain(model, churn, row=["r5", "r1"])
    assert "never saw it" in " ".join(why.notices)
    assert (why.label, list(why.importances.index[:2])) == ("Yes", ["a", "b"])
    assert why.effects.query("column == 'a'")["mean"].is_monotonic_increasing
    assert why.reasons.customer.to_dict() == churn.customer[["r5", "r1"]].to_dict()
    other = sw.explain(model, churn, label="no")
    assert np.allclose(other.effects["mean"], 1 - why.effects["mean"])
    assert sw.explain(model, churn.drop(columns="churn")).result is None
    with pytest.raises(ValueError, match="Did you mean 'Yes'"):
        sw.explain(model, churn, label="Yess")


def test_findings_show_themselves_in_a_notebook_and_keep_text_as_text(churn):
    frame = churn.rename(columns={"a": "<script>a</script>"})
    result = sw.train(frame, **LINEAR)
    unlabelled = sw.explain(result.model, frame.drop(columns="churn"))
    for found in (result, sw.explain(result.model, frame), unlabelled, sw.inspect(frame), sw.inspect(result.model)):
        html = found._repr_html_()
        assert '<img alt="' in html
        assert "&lt;script&gt;a" in html
        assert not re.search("<script|<html|<body", html)
        rules = re.search("<style>(.*)</style>", html, re.DOTALL)[1].strip().splitlines()
        assert all(each.strip().startswith(".slopewise") for rule in rules for each in rule.split("{")[0].split(","))
    assert result.to_html("report.html") == Path("report.html").read_text("utf-8")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).scores, result.scores)


def test_pictures_are_given_as_a_folder_or_as_a_list():
    paths = picture_folder(Path("photos"))
    from_list = sw.train((paths, [path.parent.name for path in paths]), model="linear", folds=2)
    assert from_list.predictions.path.tolist() == list(map(str, paths))
    assert sw.predict(from_list.model, paths).prediction.tolist() == [path.parent.name for path in paths]
    assert sw.evaluate(from_list.model, "photos").scores.value["accuracy"] == 1
    assert "Saliency" in sw.explain(from_list.model, paths)._repr_html_()
    assert sw.inspect("photos").table["train"].sum() == len(paths)


def test_sequences_are_given_as_lists():
    X, y = [["the", "cat", "sat"], ["a", "dog"]] * 10, [["B-NP", "I-NP", "O"], ["B-NP", "I-NP"]] * 10
    result = sw.train((X, y), model="crf", folds=2)
    assert result.predictions.prediction.tolist() == [label for labels in y for label in labels]
    assert sw.evaluate(result.model, (X, y)).scores.value.tolist() == [1, 1]
    assert sw.predict(result.model, [["a", "cat"]]).prediction.tolist() == ["B-NP", "I-NP"]
    assert "chunk F1" in result._repr_html_()


def test_ctrl_c_hands_over_the_best_model_so_far(churn, monkeypatch):
    def interrupt(self, epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("slopewise.training.loop.Observer.begin_epoch", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        sw.train(churn, target="churn", layers=[4], out="kept.slopewise")
    assert np.array_equal(caught.value.model.predict_proba(churn), sw.load("kept.slopewise").predict_proba(churn))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "chrun"}, "Did you mean 'churn'"),
        ({"folds": 0}, "folds must be"),
        ({"interval": 0.9}, "is for regression"),
        ({"n_trees": 3}, "takes no --trees"),
        ({"model": sw.LinearClassifier}, "a name or an estimator"),
        ({"model": sw.LinearRegressor(), "task": "classification"}, "is for regression"),
        ({"keep": "plna", "out_of_fold": "rows.csv"}, "Did you mean 'plan'"),
        ({"out": "churn.csv"}, "is an input"),
    ],
)
def test_a_mistake_is_refused_before_any_training(churn, monkeypatch, options, message):
    monkeypatch.delattr("slopewise.estimator.model.Model.fit_rows")
    with pytest.raises(ValueError, match=message):
        sw.train("churn.csv", **LINEAR | options)


def test_help_sorts_the_options_of_train_under_headings(run):
    sections = dict(re.findall(r"^(\S[^\n]*):\n((?: .*\n)+)", run("train", "--help").out, re.MULTILINE))
    assert "--max-leaves" in sections["Trees"]
    assert "--group" in sections["Held-out rows"]
    assert max(text.count("\n  --") for text in sections.values()) < 15
