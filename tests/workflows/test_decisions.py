"""Thresholds, costs, weights and segments, against scikit-learn's measures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import slopewise as sw
from slopewise import zoo
from slopewise.data.encoding.targets import Labels
from slopewise.validation.answers import Answers
from slopewise.validation.cuts import best_cut
from slopewise.validation.predictions import Predictions

COSTS = {"false_positive": 1, "false_negative": 9}
FAMILIES = {
    "linear": sw.LinearClassifier(),
    "kernel": sw.KernelClassifier(n_centers=30, loss="logistic"),
    "trees": sw.BoostedTreesClassifier(n_members=2),
    "network": sw.NetworkClassifier(network=zoo.mlp(8), epochs=15, learning_rate=0.01),
    "blend": sw.AutoClassifier(families=["linear", "kernel"], folds=2),
    "foreign": LogisticRegression(),
}


def claims(rows, seed=0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 2)).round(3), columns=["a", "b"])
    return frame.assign(fraud=(generator.logistic(size=rows) < frame.a + frame.b / 2 - 2.8).astype(int))


def cost_of(truth, flagged, weights=None):
    return np.average(9 * (truth > flagged) + (truth < flagged), weights=weights)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 19), st.booleans(), st.integers(1, 4)), min_size=4, max_size=30))
def test_no_cut_beats_the_best(rows):
    shares, truth, weights = np.array([*rows, (10, True, 1), (10, False, 1)], float).T
    shares = shares / 20
    truth = truth.astype(int)
    answers = Answers(shares[:, None], truth, np.column_stack([1 - shares, shares]))
    goals = {
        "f1": lambda flagged: metrics.f1_score(truth, flagged, sample_weight=weights),
        "cost": lambda flagged: -cost_of(truth, flagged, weights),
    }
    for name, merit in goals.items():
        labels = Labels(np.arange(2), costs=(1, 9) if name == "cost" else None)
        cut = best_cut(Predictions.of(labels, answers, truth, weights), name)
        assert merit(shares >= cut) == pytest.approx(max(merit(shares >= each) for each in [*set(shares), 1]))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_threshold_for_costs_is_near_bayes_and_is_kept(family):
    new = claims(20_000, seed=1)
    options = {"target": "fraud", "threshold": "auto", "costs": COSTS, "folds": 2, "quick_rivals": False}
    result = sw.train(claims(3000), model=FAMILIES[family], **options)
    threshold = result.to_dict()["threshold"]
    found = sw.predict(result.model, new)
    assert (found.prediction == (found.probability_1 >= threshold)).all()
    bayes = cost_of(new.fraud, new.a + new.b / 2 - 2.8 > np.log(1 / 9))
    assert cost_of(new.fraud, found.prediction) < 1.2 * bayes < 0.85 * cost_of(new.fraud, 0)
    assert result.to_dict()["scoring"] == "cost"
    assert result.scores.value.cost == pytest.approx(cost_of(claims(3000).fraud, result.predictions.prediction))
    if family != "foreign":
        result.model.save("model")
        assert sw.load("model").threshold_ == threshold
        assert sw.evaluate("model", new).scores.value.cost == pytest.approx(cost_of(new.fraud, found.prediction))


def test_the_rows_that_are_scored_do_not_choose_their_cut():
    """On noise, the cut that is best for the scored rows themselves would always beat chance."""
    model = sw.LinearClassifier().fit(claims(200)[["a", "b"]], claims(200).fraud)
    found = []
    for seed in range(30):
        noise = claims(60, seed).assign(fraud=np.arange(60) % 2)
        result = sw.evaluate(model, noise, threshold="auto", scoring="balanced_accuracy")
        found.append(result.scores.value.balanced_accuracy)
    assert abs(np.mean(found) - 0.5) < 0.035
    assert model.threshold_ == 0.5 != result.model.threshold_


def test_the_default_stays_and_a_notice_names_the_option():
    result = sw.train(claims(3000), target="fraud", model="linear", scoring="f1")
    assert result.model.threshold_ == 0.5
    assert [notice for notice in result.notices if "--threshold auto" in notice]
    # The default score ignores the cut, so it is spoken of only where next to no row is flagged.
    (notice,) = sw.train(claims(3000), target="fraud", model="linear").notices
    assert "flags only 2% of the positive ones" in notice
    plainer = claims(3000)
    plainer.loc[plainer.a > 2, "fraud"] = 1
    assert sw.train(plainer, target="fraud", model="linear", scoring="f1").notices
    assert not sw.train(plainer, target="fraud", model="linear").notices


def test_the_table_of_cuts_and_the_top_rows():
    frame = claims(2000)
    result = sw.train(frame, target="fraud", model="linear", costs=COSTS, report="page.html")
    risks = result.predictions.probability_1
    row = result.cuts.loc[0.2]
    assert row.precision == pytest.approx(metrics.precision_score(frame.fraud, risks >= 0.2))
    assert row.recall == pytest.approx(metrics.recall_score(frame.fraud, risks >= 0.2))
    assert row.cost == pytest.approx(cost_of(frame.fraud, risks >= 0.2))
    for share, caught in result.caught.items():
        top = risks.nlargest(round(2000 * share)).index
        assert caught == pytest.approx(frame.fraud[top].sum() / frame.fraud.sum())
    assert "Cost by threshold" in result.to_html()
    assert [each["top"] for each in result.to_dict()["caught"]] == [0.01, 0.05, 0.1, 0.2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": "auto", "scoring": "recall"}, "recall alone.*f1.*--cost"),
        ({"threshold": "auto", "scoring": "precision"}, "precision alone"),
        ({"scoring": "cost"}, "needs the costs"),
        ({"costs": {"false_negatve": 3}}, "false_negative"),
        ({"costs": {"false_negative": -3}}, "false_negative"),
        ({"sample_weight": "fraud"}, "names the target"),
        ({"sample_weight": "a"}, r"from 0 up, but 'a' has -0.536 in row 3"),
        ({"sample_weight": [1, 2]}, "each of the 300 rows"),
        ({"by": "c"}, "'c'"),
        ({"exposure": "a", "task": "classification"}, "is for regression"),
        ({"model": KNeighborsClassifier(), "sample_weight": np.ones(300)}, "takes no weights"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        sw.train(claims(300), **{"target": "fraud", "model": "linear", **options})


@pytest.mark.parametrize(
    "model", [sw.LinearClassifier(penalty=None), make_pipeline(StandardScaler(), LogisticRegression(C=1e9))]
)
def test_weights_reach_the_fit_and_the_scores_and_are_no_input(model):
    frame = claims(600)
    frame["count"] = np.where(frame.a > 0, 1, 7)
    frame.to_csv("claims.csv", index=False)
    result = sw.train("claims.csv", target="fraud", model=model, sample_weight="count")
    repeated = frame.loc[frame.index.repeat(frame["count"])]
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(repeated[["a", "b"]], repeated.fraud)
    risks = sw.predict(result.model, frame[["a", "b"]]).probability_1
    assert np.allclose(risks, peer.predict_proba(frame[["a", "b"]])[:, 1], atol=2e-3)
    held = result.predictions
    assert result.scores.value.log_loss == pytest.approx(
        metrics.log_loss(frame.fraud, held.probability_1, sample_weight=frame["count"])
    )
    assert "weighted by count" in repr(result)
    again = sw.evaluate(result.model, "claims.csv").scores.value
    assert again.auc == pytest.approx(metrics.roc_auc_score(frame.fraud, risks, sample_weight=frame["count"]))
    assert "lacks the weights" in sw.evaluate(result.model, claims(200, 3)).notices[0]


def test_uneven_weights_widen_the_intervals():
    frame = claims(2000)
    model = sw.LinearClassifier().fit(frame[["a", "b"]], frame.fraud)
    even = sw.evaluate(model, frame).scores
    uneven = sw.evaluate(model, frame, sample_weight=np.where(np.arange(2000) % 20, 1e-3, 1.0)).scores
    assert ((uneven.high - uneven.low) > 2 * (even.high - even.low))[["accuracy", "log_loss"]].all()


def test_segments_are_levels_or_ranges_and_small_ones_are_pooled():
    frame = claims(800)
    frame["region"] = ["north"] * 400 + ["south"] * 340 + [None] * 40 + [f"isle {n % 4}" for n in range(20)]
    frame["day"] = pd.date_range("2021-01-01", periods=800).strftime("%d/%m/%Y")
    frame.to_csv("claims.csv", index=False)
    options = {"target": "fraud", "model": "linear", "ignore": ["region", "day"]}
    result = sw.train("claims.csv", by=["region", "a", "day"], **options)
    table = result.segments.query("score == 'log_loss'").set_index("segment")
    counts = table.query("column == 'region'").rows.to_dict()
    assert counts == {"north": 400, "south": 340, "missing": 40, "(4 others)": 20}
    assert table.query("column == 'a'").rows.tolist() == pd.qcut(frame.a, 4).value_counts(sort=False).tolist()
    first = table.loc["2021-01-01 to 2021-07-19"]
    assert first.value == pytest.approx(metrics.log_loss(frame.fraud[:200], result.predictions.probability_1[:200]))
    assert first.low < first.value < first.high
    assert "(4 others)" in repr(result)
    assert "(4 others)" in result.to_html()
    assert sw.evaluate(result.model, frame, by="region").to_dict()["segments"][0]["rows"] == 400
    assert sw.train("claims.csv", test=frame[:500], by="region", **options).segments.rows.unique().tolist() == [
        400,
        100,
    ]


@pytest.mark.parametrize(
    ("signal", "options", "is_said"), [(1, {}, True), (0, {}, False), (1, {"threshold": "auto"}, False)]
)
def test_a_model_that_ranks_well_and_flags_nothing_says_so(signal, options, is_said):
    generator = np.random.default_rng(0)
    x = generator.uniform(-1, 1, (4000, 2))
    y = 2 * signal * x[:, 0] - 3.5 > generator.logistic(size=4000)
    result = sw.train((x, y), model="linear", quick_rivals=False, **options)
    assert any("flags only 0%" in str(notice) for notice in result.notices) == is_said
