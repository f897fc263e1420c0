"""Counts, amounts and rates, against scikit-learn's generalised linear models and LightGBM."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, PoissonRegressor, TweedieRegressor

import slopewise as sw
from slopewise import losses, zoo

INPUTS = ["a", "b"]
FAMILIES = {
    "linear": sw.LinearRegressor(),
    "kernel": sw.KernelRegressor(n_centers=30),
    "trees": sw.BoostedTreesRegressor(n_members=2),
    "network": sw.NetworkRegressor(network=zoo.mlp(8), epochs=20, learning_rate=0.01, validation_fraction=0.2),
    "blend": sw.AutoRegressor(families=["linear", "kernel"], folds=2),
}


def policies(rows, seed=0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(generator.normal(size=(rows, 2)).round(3), columns=INPUTS)
    frame["years"] = generator.uniform(0.1, 3, rows).round(2)
    frame["claims"] = generator.poisson(rate_of(frame) * frame.years)
    frame["paid"] = generator.gamma(2 * frame.claims + 1e-9, 500) * (frame.claims > 0)
    frame["price"] = 1e5 * rate_of(frame) * generator.lognormal(0, 0.3, rows)
    return frame


def rate_of(frame):
    return np.exp(0.6 * frame.a - 0.3 * frame.b)


def from_onnx(model, frame, names):
    model.to_onnx("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    return session.run(["prediction"], {name: frame[[name]].to_numpy() for name in names})[0].ravel()


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        (losses.Poisson(), "claims"),
        (losses.Tweedie(1.3), "paid"),
        (losses.Tweedie(1.9), "paid"),
        (losses.Gamma(), "price"),
    ],
)
@pytest.mark.parametrize("has_exposure", [False, True])
def test_a_linear_fit_is_the_glm(loss, target, has_exposure):
    frame = policies(1500)
    years = frame.years if has_exposure else np.ones(1500)
    model = sw.LinearRegressor(loss=loss, penalty=None)
    model.fit(frame[INPUTS], frame[target], exposure=years if has_exposure else None)
    peer = TweedieRegressor(power=loss.power, link="log", alpha=0, solver="newton-cholesky", tol=1e-10)
    peer.fit(frame[INPUTS], frame[target] / years, sample_weight=years ** (2 - loss.power))
    assert np.allclose(model.coefficients()[target], [*peer.coef_, peer.intercept_], atol=1e-3)
    # An offset: the totals' own gradient vanishes, whatever weights stood in for it.
    means = model.predict(frame[INPUTS]) * years
    slopes = means ** (2 - loss.power) - frame[target] * means ** (1 - loss.power)
    assert abs(slopes @ frame.a) < 1e-3 * np.abs(slopes).sum()
    scores = sw.evaluate(model, frame, exposure="years" if has_exposure else None).scores.value
    assert scores.deviance == pytest.approx(metrics.mean_tweedie_deviance(frame[target], means, power=loss.power))
    assert scores.total_ratio == pytest.approx(means.sum() / frame[target].sum())
    if not has_exposure:
        assert scores.deviance_explained == pytest.approx(
            metrics.d2_tweedie_score(frame[target], means, power=loss.power)
        )


@pytest.mark.parametrize(
    ("loss", "power", "target"), [("poisson", 1, "claims"), ("tweedie", 1.5, "paid"), ("gamma", 2, "price")]
)
def test_trees_are_as_good_as_lightgbm(loss, power, target):
    lightgbm = pytest.importorskip("lightgbm", reason="LightGBM is not installed")
    frame = policies(4000)
    new = policies(20_000, seed=1)
    shape = {"learning_rate": 0.1, "random_state": 0}
    ours = sw.BoostedTreesRegressor(loss=loss, n_trees=60, max_leaves=8, **shape)
    peer = lightgbm.LGBMRegressor(objective=loss, n_estimators=60, num_leaves=8, verbose=-1, n_jobs=1, **shape)
    found, expected = (
        metrics.mean_tweedie_deviance(
            new[target], model.fit(frame[INPUTS], frame[target]).predict(new[INPUTS]), power=power
        )
        for model in (ours, peer)
    )
    assert found < 1.03 * expected


@pytest.mark.parametrize("family", FAMILIES)
def test_predictions_scale_with_the_exposure_through_files_and_onnx(family):
    policies(2500).to_csv("policies.csv", index=False)
    new = policies(3000, seed=1)
    options = {"exposure": "years", "ignore": ["claims", "price"], "folds": 1, "interval": 0.8, "out": "model"}
    result = sw.train("policies.csv", target="paid", model=FAMILIES[family], loss="tweedie", **options)
    assert result.to_dict()["scoring"] == "deviance"
    assert result.columns["years"] == "ignored"
    with pytest.warns(sw.Notice, match="predictions are rates"):
        rates = sw.predict("model", new[INPUTS]).prediction
    assert np.median(np.abs(np.log(rates / (1000 * rate_of(new))))) < 0.15
    totals = sw.predict("model", new, interval=0.8)
    assert (totals.prediction == rates * new.years).all()
    assert new.paid.between(totals.low, totals.high).mean() > 0.75
    assert np.allclose(from_onnx(sw.load("model"), new, INPUTS), rates, rtol=1e-4)
    assert np.allclose(from_onnx(sw.load("model"), new, [*INPUTS, "years"]), totals.prediction, rtol=1e-4)
    held = policies(2500).loc[result.predictions.index]
    assert result.scores.value.total_ratio == pytest.approx(result.predictions.prediction.sum() / held.paid.sum())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_of_logarithms_predicts_medians_in_the_units_of_y(family):
    new = policies(3000, seed=1)
    options = {"log_target": True, "folds": 1, "interval": 0.8, "out": "model"}
    result = sw.train(policies(2500)[[*INPUTS, "price"]], model=FAMILIES[family], target="price", **options)
    assert result.to_dict()["scoring"] == "rmsle"
    found = sw.predict("model", new, interval=0.8)
    assert abs((found.prediction > new.price).mean() - 0.5) < 0.06
    assert abs(new.price.between(found.low, found.high).mean() - 0.8) < 0.07
    assert (found.low > 0).all()
    rmsle = sw.evaluate("model", new).scores.value.rmsle
    assert rmsle == pytest.approx(metrics.root_mean_squared_log_error(new.price, found.prediction))
    assert rmsle < 0.33
    assert np.allclose(from_onnx(sw.load("model"), new, INPUTS), found.prediction, rtol=1e-4)


def test_a_long_tail_gets_a_notice_until_it_is_heeded():
    frame = policies(500)[[*INPUTS, "price"]]
    assert [notice for notice in sw.train(frame, target="price", model="linear").notices if "--log-target" in notice]
    assert not sw.train(frame, target="price", model="linear", log_target=True).notices


def test_rivals_are_measured_as_the_families_are():
    frame = policies(600)[[*INPUTS, "years", "claims"]]
    rivals = {"glm": PoissonRegressor(alpha=0), "ours": sw.LinearRegressor(loss="tweedie:1.2")}
    table = sw.compare(frame, target="claims", exposure="years", families="linear", rivals=rivals).comparison
    assert np.allclose(table.score[["glm", "ours"]], table.score["linear"], rtol=0.01)
    assert table.score["baseline"] > 1.4 * table.score["linear"]
    plain = sw.train(frame, target="claims", exposure="years", model=LinearRegression())
    assert np.isfinite(plain.scores.value.deviance)


def test_weights_and_exposure_are_read_from_a_file_that_stays_on_disk():
    policies(3000).assign(weight=2).to_csv("policies.csv", index=False)
    options = {"exposure": "years", "sample_weight": "weight", "by": "a", "ignore": ["paid", "price"]}
    result = sw.train("policies.csv", target="claims", model=FAMILIES["network"], out_of_core=True, **options)
    assert result.scores.value.deviance_explained > 0.3
    assert result.segments.groupby("segment").rows.first().sum() == result.scored_rows


@pytest.mark.parametrize(
    ("column", "cell", "options", "message"),
    [
        (
            "paid",
            -2,
            {"loss": "tweedie"},
            "Tweedie loss is for counts or amounts from 0 up, but the target is -2 in row 9",
        ),
        ("paid", 0, {"loss": "gamma"}, "above 0, but the target is 0 in row 9.*tweedie"),
        ("paid", 0, {"log_target": True}, "log_target is for amounts above 0.* row 9"),
        ("years", 0, {"exposure": "years"}, "above 0, but 'years' has 0 in row 9"),
        ("years", None, {"exposure": "years"}, "a gap in row 9"),
        ("years", "two", {"exposure": "years"}, "row 9 has 'two'"),
        ("years", 1, {"exposure": "years", "loss": "huber"}, "needs a log link"),
        ("years", 1, {"log_target": True, "loss": "gamma"}, "log link of its own"),
    ],
)
def test_what_is_out_of_range_is_refused_by_its_row_in_the_file(column, cell, options, message):
    frame = policies(60)[[*INPUTS, "years", "paid"]].assign(paid=np.arange(60) + 1.5).astype(object)
    frame.loc[2, "paid"] = None
    frame.loc[7, column] = cell
    frame.to_csv("policies.csv", index=False)
    with pytest.raises(ValueError, match=message):
        sw.train("policies.csv", target="paid", model="linear", **options)


def test_an_exposure_at_prediction():
    frame = policies(300)
    model = sw.train(frame[[*INPUTS, "claims", "years"]], model="linear", exposure="years").model
    rates = model.predict(frame)
    new = frame[:3].assign(years=[0, None, 2], months=6)
    assert np.allclose(sw.predict(model, new).prediction, rates[:3] * [0, np.nan, 2], equal_nan=True)
    assert np.allclose(sw.predict(model, new, exposure="months").prediction, 6 * rates[:3])
    assert np.allclose(sw.predict(model, new, exposure=[1, 2, 3]).prediction, rates[:3] * [1, 2, 3])
    with pytest.raises(ValueError, match="without the exposure"):
        sw.evaluate(model, frame.drop(columns="years"))
    with pytest.raises(ValueError, match="fitted without an exposure"):
        sw.predict(sw.LinearRegressor().fit(frame[INPUTS], frame.claims), frame, exposure="years")
