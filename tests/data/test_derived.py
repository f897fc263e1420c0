"""Derived columns find what a table hides, and no target leaks into its own row."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import staff_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import slopewise as sw
from slopewise.data.derived.arithmetic import Ranking
from slopewise.data.derived.means import Evidence, from_other_rows
from slopewise.data.derived.screening import order_merits
from slopewise.splits.split import Split

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
FAMILIES = {
    "trees": lambda **more: sw.BoostedTreesRegressor(n_members=2, random_state=0, **more),
    "network": lambda **more: sw.NetworkRegressor(n_members=2, epochs=20, random_state=0, **more),
}
X, PARTS = staff_table(2500)
NEW, NEW_PARTS = staff_table(500, seed=1)
Y, NEW_Y = PARTS.sum(axis=1), NEW_PARTS.sum(axis=1)


@pytest.fixture(scope="module", params=FAMILIES)
def model(request):
    return FAMILIES[request.param]().fit(X, Y)


@settings(max_examples=30)
@given(seed=st.integers(0, 10**6), by=st.sampled_from(["rows", "groups", "times", "both"]))
def test_a_rows_mean_is_that_of_the_rows_which_its_split_allows(seed, by):
    generator = np.random.default_rng(seed)
    codes, groups, times = (generator.integers(0, most, 60) for most in (6, 15, 9))
    y, weights = generator.normal(size=60), generator.uniform(0.2, 2, 60)
    split = Split(groups if by in ("groups", "both") else None, times if by in ("times", "both") else None)
    found = from_other_rows(codes, Evidence.of(y[:, None], weights, split), 3.0, 60, seed)
    if by == "both":
        times = pd.Series(times).groupby(groups).transform("min").to_numpy()
    folds = split.dealt(60, 10, seed)
    assert by != "groups" or (pd.Series(folds).groupby(groups).nunique() == 1).all()
    weights = weights / weights.mean()
    for row in range(60):
        is_allowed = (folds != folds[row]) if split.times is None else (times < times[row])
        others = is_allowed & (codes == codes[row])
        total = weights[others] @ (y[others] - np.average(y, weights=weights))
        assert found[row, 0] == pytest.approx(total / (weights[others].sum() + 3), abs=1e-9)


def test_the_merit_of_an_order_is_in_deviations_of_chance():
    generator = np.random.default_rng(0)
    values = generator.normal(size=(300, 1600))
    residuals = generator.standard_t(3, (1600, 1))
    assert 2 < np.median(order_merits(values, residuals)) < 3  # the best of some hundred
    is_low = stats.rankdata(values[0]) <= 800
    stepped = generator.normal(size=1600) + 0.5 * is_low
    expected = stats.ttest_ind(stepped[is_low], stepped[~is_low]).statistic
    assert order_merits(values[:1], stepped[:, None] - stepped.mean())[0] == pytest.approx(expected, rel=0.1)


def test_a_ranking_gives_normal_scores():
    values = np.random.default_rng(0).lognormal(0, 3, 4000)
    found = Ranking.fit(0, values).apply(np.append(values, np.nan))
    expected = stats.norm.ppf(stats.rankdata(values) / 4001).clip(-2.6, 2.6)
    assert np.abs(found[:-1] - expected).max() < 0.1
    assert np.isnan(found[-1])


def test_a_ratio_a_code_a_cross_and_pieces_are_found(model):
    names = " | ".join(model.encoding_.output_names())
    assert "(debt / assets)" in names or "(assets / debt)" in names
    for name in ("mean by site as a code", "mean by team and shift", "pieces 1 of title"):
        assert name in names
    plain = type(model)(**model.get_params(deep=False) | {"derive": None}).fit(X, Y)
    assert plain.encoding_.derived is None
    assert 1 - model.score(NEW, NEW_Y) < 0.7 * (1 - plain.score(NEW, NEW_Y))


def test_a_title_that_is_new_is_like_those_that_it_resembles(model):
    mistyped = NEW.assign(title=NEW["title"] + "s")
    without = NEW.assign(title="zzz")
    assert model.score(mistyped, NEW_Y) > model.score(without, NEW_Y) + 0.05


def test_a_row_gets_the_same_alone_and_after_saving(model, tmp_path):
    model.save(tmp_path / "model.slopewise")
    expected = model.predict(NEW[:20])
    for other in (sw.load(tmp_path / "model.slopewise"), pickle.loads(pickle.dumps(model))):
        assert np.allclose([other.predict(NEW[at : at + 1])[0] for at in range(20)], expected, atol=1e-4)


def test_explanations_are_by_input_column(model):
    importances = sw.explain(model, NEW.assign(y=NEW_Y), target="y").importances["importance"]
    assert sorted(importances.index) == sorted(X)
    assert importances.idxmin() == "noise"
    if hasattr(model, "feature_importances_"):
        assert (len(model.feature_importances_), model.feature_importances_.argmin()) == (7, 6)


@pytest.mark.parametrize("family", ["trees", "network"])
def test_noise_with_ten_thousand_levels_teaches_nothing(family):
    generator = np.random.default_rng(0)
    codes = generator.integers(0, 10_000, 26_000)
    frame = pd.DataFrame({"level": [f"L{code}" for code in codes], "y": generator.normal(size=len(codes))})
    quick = {"epochs": 4} if family == "network" else {}
    result = sw.train(frame[:22_000], target="y", model=family, quick_rivals=False, **quick)
    assert len(result.model.schema_.columns[0].levels) > 6000
    assert "mean by level" in result.model.encoding_.output_names()
    assert abs(result.scores.loc["r2", "value"]) < 0.02
    assert abs(result.model.score(frame[22_000:], frame["y"][22_000:])) < 0.02


def test_nothing_is_derived_from_noise_or_from_a_column_with_a_direction():
    noise = np.random.default_rng(0).normal(size=(400, 31))
    assert FAMILIES["trees"]().fit(noise[:, 1:], noise[:, 0]).encoding_.derived is None
    model = FAMILIES["trees"](monotonic={"debt": 1}).fit(X, Y)
    rising = pd.concat([NEW[:1]] * 50).assign(debt=np.geomspace(0.01, 100, 50))
    assert (np.diff(model.predict(rising)) >= 0).all()


@pytest.mark.parametrize("family", [sw.LinearRegressor, sw.BoostedTreesRegressor])
def test_levels_past_the_thousandth_are_learned(family):
    generator = np.random.default_rng(0)
    codes, effects = generator.integers(0, 3000, 24_000), generator.normal(size=3000)
    frame = pd.DataFrame({"level": [f"L{code}" for code in codes]})
    model = family(random_state=0).fit(frame, effects[codes] + 0.3 * generator.normal(size=len(codes)))
    assert model.score(pd.DataFrame({"level": [f"L{code}" for code in range(3000)]}), effects) > 0.9


def test_a_resumed_fit_has_the_same_means(tmp_path):
    whole = FAMILIES["trees"](n_trees=12, derive=True).fit(X, Y)
    options = {"derive": True, "checkpoint": tmp_path / "state"}
    FAMILIES["trees"](n_trees=5, **options).fit(X, Y)
    resumed = FAMILIES["trees"](n_trees=12, resume=True, **options).fit(X, Y)
    assert np.array_equal(resumed.predict(NEW), whole.predict(NEW))


def by_level(effects, rows, seed):
    generator = np.random.default_rng(seed)
    codes, x, noise = generator.integers(0, len(effects), rows), *generator.normal(size=(2, rows))
    return pd.DataFrame({"level": [f"L{code}" for code in codes], "x": x}), effects[codes] + x + 0.5 * noise


@pytest.mark.parametrize("keeps_old_rows", [False, True])
def test_a_network_that_is_trained_further_predicts_with_the_means_that_it_learns_from(keeps_old_rows):
    before, after = np.random.default_rng(0).normal(size=(2, 100))
    first, later = by_level(before, 1000, 1), by_level(after, 4000, 2)
    model = FAMILIES["network"]().fit(*first)
    if keeps_old_rows:
        later = pd.concat([first[0], later[0]]), np.append(first[1], later[1])
    assert model.set_params(warm_start=True).fit(*later).score(*by_level(after, 1000, 3)) > 0.78


def test_the_same_rows_in_chunks_leak_no_target():
    frame, y = by_level(np.zeros(2000), 2000, 0)
    model = FAMILIES["network"]().fit(frame, y)
    with pytest.warns(sw.Notice, match="goes on without them"):
        model.partial_fit(frame[:500], y[:500])
    for start in [0, 500, 1000, 1500] * 5:
        model.partial_fit(frame[start : start + 500], y[start : start + 500])
    assert model.score(*by_level(np.zeros(2000), 1000, 1)) > 0.7


def test_a_category_that_is_also_the_group_keeps_its_levels():
    effects = np.random.default_rng(0).normal(size=200)
    frame, y = by_level(effects, 3000, 1)
    model = FAMILIES["trees"]().fit(frame, y, groups=frame["level"])
    assert not any("mean" in name for name in model.encoding_.output_names())
    assert model.score(*by_level(effects, 1000, 2)) > 0.7
