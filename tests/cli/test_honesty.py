"""The wrong conclusions that real files lead to, each on generated data of the same kind."""

import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import picture_folder
from sklearn.metrics import roc_auc_score

import slopewise as sw

LINEAR, TREES = ("--model", "linear"), ("--model", "trees", "--trees", 60)


def numbers(rows, columns="abcde", seed=0):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(generator.normal(size=(rows, len(columns))).round(3), columns=list(columns)), generator


def notices(result):
    return " ".join(result.json["notices"])


@pytest.fixture
def churn(run):
    frame, generator = numbers(1500)
    frame.insert(0, "customer", [f"{number:05}-X" for number in range(len(frame))])
    frame["plan"] = generator.choice(["monthly", "yearly"], len(frame))
    odds = 0.8 * frame.a + 0.7 * frame.b + 0.7 * (frame.plan == "monthly") - 2.4
    frame["churn"] = np.where(generator.logistic(size=len(frame)) < odds, "Yes", "No")
    frame.to_csv("churn.csv", index=False)
    return frame


def test_sound_data_gets_scores_beside_baselines_and_no_warning(run, churn):
    result = run("train", "churn.csv", "--target", "churn", *LINEAR, "--json").json
    assert result["baseline"]["accuracy"] == pytest.approx((churn.churn == "No").mean())
    assert (result["baseline"]["auc"], result["positive"], result["training_rows"]) == (0.5, "Yes", 1500)
    assert result["by_class"]["Yes"]["recall"] < 0.4 < 0.7 < result["scores"]["auc"]
    assert np.sum(result["confusion"]) == 1500
    assert ["identifier" in notice for notice in result["notices"]] == [True]
    lowered = run("train", "churn.csv", *LINEAR, "--threshold", 0.15, "--json").json
    assert lowered["by_class"]["Yes"]["recall"] > 0.6


def test_training_rows_are_named_and_out_of_fold_rows_are_honest(run, churn):
    result = run("train", "churn.csv", *TREES, "--out-of-fold", "honest.csv", "--json").json
    honest = pd.read_csv("honest.csv")
    assert honest.customer.tolist() == churn.customer.tolist()
    assert roc_auc_score(honest.actual, honest.probability_Yes) == pytest.approx(result["scores"]["auc"], abs=0.01)
    again = run("evaluate", "churn.slopewise", "churn.csv", "--json")
    assert again.json["scores"]["auc"] > result["scores"]["auc"] + 0.1
    assert "trained on these rows" in notices(again)
    churn.assign(a=churn.a + 0.01).to_csv("other.csv", index=False)
    assert not notices(run("evaluate", "churn.slopewise", "other.csv", "--json"))


def test_class_weights_are_said_to_move_the_probabilities(run, churn):
    assert "not risks" in notices(run("train", "churn.csv", *LINEAR, "--class-weight", "balanced", "--json"))


def test_a_column_known_only_afterwards_is_named(run, churn):
    churn.assign(duration=(churn.churn == "Yes") * 2.5 + numbers(1500, seed=1)[0].a).to_csv("leak.csv", index=False)
    arguments = "train", "leak.csv", "--target", "churn", *LINEAR, "--json"
    assert "--ignore duration" in notices(run(*arguments))
    assert "carries" not in notices(run(*arguments, "--ignore", "duration"))


def test_duplicates_that_straddle_the_split_are_named(run, churn):
    pd.concat([churn, churn[:500]]).drop(columns="customer").to_csv("twice.csv", index=False)
    assert "exact copy" in notices(run("train", "twice.csv", *LINEAR, "--json"))


def test_a_sentinel_is_named_and_can_be_declared(run):
    frame, generator = numbers(600)
    frame["y"] = 10 + frame.a + generator.normal(size=600)
    frame.loc[::20, ["b", "y"]] = -200
    frame.to_csv("air.csv", index=False)
    naive, told = (run("train", "air.csv", *LINEAR, "--json", *more) for more in ((), ("--missing", -200)))
    assert "-200" in notices(naive)
    assert told.json["scores"]["r2"] < 0.6 < 0.99 < naive.json["scores"]["r2"]


def test_dated_rows_are_scored_on_later_ones(run):
    frame, generator = numbers(800, "ab")
    frame["day"], frame["y"] = pd.date_range("2020-01-01", periods=800), generator.normal(size=800).cumsum()
    frame.sample(frac=1, random_state=0).to_csv("walk.csv", index=False)
    naive = run("train", "walk.csv", *TREES, "--json")
    assert "--time day" in notices(naive)
    later = run("train", "walk.csv", *TREES, "--time", "day", "--out-of-fold", "later.csv", "--keep", "day", "--json")
    assert "--time" not in notices(later)
    assert later.json["scores"]["rmse"] > 3 * naive.json["scores"]["rmse"]
    assert pd.read_csv("later.csv").sort_values("day").fold.is_monotonic_increasing


def test_whole_groups_are_held_out_and_coverage_is_measured(run):
    shapes, generator = numbers(15, "abc")
    frame = shapes.assign(shape=range(15), y=generator.normal(0, 5, 15)).loc[np.arange(750) % 15]
    frame["y"] += generator.normal(0, 0.3, 750)
    frame.assign(z=2 * frame.y + generator.normal(size=750)).to_csv("houses.csv", index=False)
    arguments = "train", "houses.csv", "--target", "y", "--target", "z", *TREES, "--interval", 0.9, "--json"
    naive, grouped = run(*arguments).json, run(*arguments, "--group", "shape").json
    assert naive["interval"]["coverage"] == pytest.approx(0.9, abs=0.04)
    assert grouped["by_target"]["y"]["rmse"] > 8 * naive["by_target"]["y"]["rmse"]
    widths = [result["interval"]["by_target"]["y"]["mean_width"] for result in (naive, grouped)]
    assert widths[1] > 5 * widths[0]
    row = run("predict", "houses.slopewise", "houses.csv", "--interval", 0.8).rows[0]
    assert float(row["low_z"]) < float(row["prediction_z"]) < float(row["high_z"])


def test_a_comparison_admits_ties_and_saves_its_blend(run, churn):
    result = run("compare", "churn.csv", "--target", "churn", "--folds", 3, "--out", "blend.slopewise", "--json").json
    rows = {row["model"]: row for row in result["comparison"]}
    assert rows.keys() == {"linear", "kernel", "trees", "network", "blend", "baseline"}
    assert rows["linear"]["simplest_tied"]
    assert rows["blend"]["tied"]
    assert not rows["baseline"]["tied"]
    assert len(run("predict", "blend.slopewise", "churn.csv").rows) == 1500
    assert "more --seconds" in run("compare", "churn.csv", "--seconds", 0.05).out


@pytest.mark.parametrize("split", [(), ("--group", "unit"), ("--time", "unit")])
def test_noise_scores_as_chance_under_every_split_and_model(run, split):
    frame, generator = numbers(500, "abcdefgh")
    frame.assign(unit=np.arange(500) // 10, y=generator.choice(["p", "q"], 500)).to_csv("noise.csv", index=False)
    result = run("compare", "noise.csv", *split, "--folds", 3, "--json").json
    assert [row["score"] for row in result["comparison"]] == pytest.approx([0.5] * 6, abs=0.08)


def test_explain_ranks_rows_with_their_ids_and_reasons(run, churn):
    trained = run("train", "churn.csv", *LINEAR, "--json").json
    result = run("explain", "churn.slopewise", "churn.csv", "--out", "ranked.csv", "--json")
    assert {each["column"] for each in result.json["importances"][:3]} == {"a", "b", "plan"}
    assert "never saw it" in notices(result)
    assert result.json["scores"]["auc"] == trained["scores"]["auc"]
    curve = next(each["means"] for each in result.json["effects"] if each["column"] == "a")
    assert curve == sorted(curve)
    ranked = pd.read_csv("ranked.csv")
    assert ranked.probability_Yes.is_monotonic_decreasing
    assert set(ranked.customer) == set(churn.customer)
    assert ranked.reason_1[:20].str.match("[ab] ").all()
    assert churn.customer[5] in run("explain", "churn.slopewise", "churn.csv", "--row", 7).out


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.charts = set(), "", []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for address in (value for name, value in attributes if name in ("src", "href")):
            assert address.startswith("data:image/svg+xml;base64,")
            self.charts.append(" ".join(ElementTree.fromstring(base64.b64decode(address.split(",")[1])).itertext()))

    def handle_data(self, data):
        self.text += data


def test_a_report_stands_alone_and_keeps_users_text_as_text(run, churn):
    names = {"a": "<script>x</script>", "b": r"$\oops{$"}
    frame = churn.rename(columns=names).replace({"churn": {"Yes": "<i>$5_$", "No": "{{ 7*7 }}"}})
    frame.assign(twin=churn.a * 2).to_csv("odd.csv", index=False)
    run("train", "odd.csv", "--target", "churn", *TREES, "--report", "report.html")
    page = Page("report.html")
    assert not page.tags & {"script", "i", "link"}
    assert all(text in page.text for text in (*names.values(), "{{ 7*7 }}", "slopewise train odd.csv", "move together"))
    assert any(names["b"] in chart for chart in page.charts)
    assert any("<i>$5_$" in chart for chart in page.charts)


def test_a_report_on_images_shows_mistakes_saliency_and_filters(run, tmp_path):
    paths = picture_folder(tmp_path / "photos" / "train")
    picture_folder(tmp_path / "photos" / "test", count=2)
    paths[0].rename(tmp_path / "photos" / "test" / "red" / "wrong.png")
    run("train", "photos", "--epochs", 6, "--report", "report.html")
    page = Page("report.html")
    assert re.search("worst mistakes.*Saliency.*filters", page.text, re.DOTALL)
    assert any("taken for blue" in chart for chart in page.charts)
    run("explain", "photos.slopewise", paths[-1].parent)
    assert "Saliency" in Page("photos.explained.html").text


def test_a_crf_trains_and_tags_from_the_command_line(run):
    Path("tags.txt").write_text("the B-NP\ncat I-NP\nsat O\n\na B-NP\ndog I-NP\nran O\n\n" * 10)
    assert run("train", "tags.txt", "--model", "crf", "--json").json["scores"]["accuracy"] == 1
    Path("new.txt").write_text("a\ncat\nran\n")
    assert [row["prediction"] for row in run("predict", "tags.slopewise", "new.txt").rows] == ["B-NP", "I-NP", "O"]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet"])
def test_a_long_file_is_predicted_in_chunks_to_the_same_rows(run, churn, monkeypatch, suffix):
    run("train", "churn.csv", *LINEAR)
    long, path = pd.concat([churn] * 4), f"long.{suffix}"
    if suffix == "parquet":
        pytest.importorskip("polars").DataFrame(long.to_dict("list")).write_parquet(path)
    else:
        long.to_csv(path, index=False)
    whole, sizes, scores = run("predict", "churn.slopewise", path).out, [], sw.LinearClassifier._scores
    monkeypatch.setattr("slopewise.data.readers.formats.HEAD_BYTES", 20_000)
    monkeypatch.setattr("slopewise.data.readers.formats.CHUNK_CELLS", 4_000)
    monkeypatch.setattr(sw.LinearClassifier, "_scores", lambda model, X: sizes.append(len(X)) or scores(model, X))
    assert run("predict", "churn.slopewise", path).out == whole
    assert max(sizes) <= 2048 < sum(sizes) == 6000
