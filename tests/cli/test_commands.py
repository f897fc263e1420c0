import re
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from helpers import picture_folder, real_data

import slopewise as sw


def test_help_imports_no_numeric_library():
    code = "import sys, slopewise.cli as c\ntry: c.main(['train', '--help'])\nexcept SystemExit: print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "--target" in words
    assert not {"numpy", "pandas", "sklearn", "scipy", "llvmlite"} & set(words)


def test_the_demo_prints_a_held_out_score(run):
    assert run("demo", "--json").json["scores"]["accuracy"] > 0.95


def test_train_predict_evaluate_and_inspect(run, table):
    trained = run("train", "data.csv", "--target", "LEFT", "--ignore", "cost", "--json")
    assert trained.json["columns"] == {"id": "ignored", "size": "number", "plan": "category", "cost": "ignored"}
    assert (trained.json["task"], trained.json["rows"]) == ("classification", 299)
    assert trained.json["scores"]["accuracy"] > 0.9 > trained.json["baseline"]["accuracy"]
    assert "1 of the 300 rows of data.csv have no target" in trained.err
    rows = run("predict", "data.slopewise", "data.csv", "--keep", "plan").rows
    assert list(rows[0]) == ["id", "plan", "prediction", "probability_No", "probability_Yes"]
    assert [(row["id"], row["plan"]) for row in rows] == list(zip(table.id, table.plan, strict=True))
    expected = sw.load("data.slopewise").predict_proba(sw.read_table("data.csv"))[:, 1]
    assert np.allclose([float(row["probability_Yes"]) for row in rows], expected, atol=1e-6)
    hits = [row["prediction"] == label for row, label in zip(rows, table.left, strict=True) if pd.notna(label)]
    assert run("evaluate", "data.slopewise", "data.csv", "--json").json["scores"]["accuracy"] == np.mean(hits)
    assert run("inspect", "data.slopewise", "--json").json["classes"] == ["No", "Yes"]
    assert run("export", "data.slopewise", "data.onnx").out == "Wrote data.onnx\n"
    assert [each.name for each in onnx.load("data.onnx").graph.input] == ["size", "plan"]
    assert "3 levels" in run("inspect", "data.csv").out


def test_regression_of_one_target_or_several(run, table):
    assert run("train", "data.csv", "--target", "cost", "--layers", 32, "--json").json["scores"]["r2"] > 0.9
    assert "R²" in run("train", "data.csv", "--target", "cost", "--target", "size", "--epochs", 2).out
    assert list(run("predict", "data.slopewise", "data.csv").rows[0]) == ["id", "prediction_cost", "prediction_size"]


def test_noise_scores_as_chance(run):
    pd.DataFrame(np.random.default_rng(0).random((1000, 20))).round({19: 0}).to_csv("noise.csv", index=False)
    assert abs(run("train", "noise.csv", "--no-refit", "--json").json["scores"]["accuracy"] - 0.5) < 0.1


def test_one_row_without_a_header_is_read_by_the_schema(run, tmp_path):
    lines = [f"{'0102'[n % 2 * 2 :][:2]};{n + 1}.{n:03},5;{n % 28 + 1:02}/03/2024" for n in range(60)]
    (tmp_path / "data.txt").write_text("\n".join(lines))
    run("train", "data.txt", "--target", 1, "--epochs", 2)
    (tmp_path / "one.txt").write_text(lines[3].partition(";")[2])
    rows = run("predict", "data.slopewise", "data.txt").rows
    assert run("predict", "data.slopewise", "one.txt").rows == [rows[3]]
    assert rows[3]["prediction"] in ("01", "02")


def test_users_text_never_becomes_a_formula_or_a_terminal_code(run):
    labels, notes = ["=1+1", "[bold]\x1b[2J"] * 20, ["@SUM(A1)", "-5.5", "+x", "plain"] * 10
    pd.DataFrame({"x": [0, 1] * 20, "=note": notes, "y": labels}).to_csv("data.csv", index=False)
    run("train", "data.csv", "--model", "linear")
    rows = run("predict", "data.slopewise", "data.csv", "--keep", "=note").rows
    assert [row["'=note"] for row in rows[:4]] == ["'@SUM(A1)", "-5.5", "'+x", "plain"]
    assert rows[0]["prediction"] == "'=1+1"
    assert "[bold]\\x1b" in run("inspect", "data.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent.csv", "no file absent.csv"),
        ("train data.csv --target lefd", "Did you mean 'left'"),
        ("train data.csv --out data.csv", "is an input"),
        ("train data.csv --out no/model", "no folder no"),
        ("train data.csv --target id --task classification", "different value in each row"),
        ("train data.csv --target plan --task regression", "row 2 has"),
        ("train data.csv --model resnet18", "is for images"),
        ("train data.csv --model resnet19", "Did you mean"),
        ("train data.csv --kind size=numbr", "Did you mean 'number'"),
        ("train data.csv --optimizer sgd --learning-rate 1e9", "diverged"),
        ("predict data.csv data.csv", "not a Slopewise model"),
        ("evaluate absent.slopewise data.csv", "absent.slopewise"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(run, table, tmp_path, arguments, message):
    result = run(*arguments.split(), status=1)
    assert message in result.err.splitlines()[-1]
    assert not result.out
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_image_folders_match_classes_by_name(run, tmp_path):
    picture_folder(tmp_path / "photos" / "train", ("blue", "green", "red"))
    paths = picture_folder(tmp_path / "photos" / "test", ("red",), 4)
    trained = run("train", "photos", "--epochs", 6, "--json")
    assert (trained.json["scored_rows"], trained.json["scores"]["accuracy"]) == (4, 1)
    assert "--weights" in trained.err
    rows = run("predict", "photos.slopewise", paths[0].parent).rows
    assert [(row["path"], row["prediction"]) for row in rows] == [(str(path), "red") for path in paths]
    (tmp_path / "list.csv").write_text(
        "file,label\n" + "".join(f"{path.relative_to(tmp_path)},Red\n" for path in paths)
    )
    assert run("evaluate", "photos.slopewise", "list.csv", "--json").json["scores"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("name", "options", "score", "least"),
    [
        ("tables/adult.csv.gz", "--target income --model trees --members 1", "accuracy", 0.85),
        ("asfound/winequality-red.csv", "--target quality", "accuracy", 0.52),
        ("asfound/adult.data", "", "accuracy", 0.82),
        ("asfound/Telco-Customer-Churn.csv", "--target Churn", "auc", 0.82),
        ("asfound/titanic.csv", "--target Survived", "auc", 0.83),
        ("asfound/AirQualityUCI.csv", "--target C6H6(GT) --missing -200 --model trees --members 1", "r2", 0.98),
        ("asfound/ENB2012_data.xlsx", "--target Y1 --target Y2", "r2", 0.96),
        ("asfound/bank-additional.csv", "--target y", "auc", 0.9),
        ("asfound/horse-colic.data", "--target 24", "auc", 0.8),
        ("sparse/sms_spam.tsv.gz", "--model linear", "accuracy", 0.97),
        ("sparse/a9a.gz", "--model linear", "accuracy", 0.83),
    ],
)
def test_real_files_train_as_they_were_found(run, name, options, score, least):
    """The large ones get a quick family here, and the default network in benchmarks/checks."""
    assert run("train", real_data(name), *options.split(), "--no-refit", "--json").json["scores"][score] >= least


def test_a_profile_accounts_for_all_of_the_time(run, table):
    lines = run("train", "data.csv", "--model", "mlp", "--no-refit", "--profile", "--json").err.splitlines()
    rows = [re.findall(r"([\d.]+)%", line) for line in lines if "%" in line and line.startswith("  ")]
    assert sum(float(row[0]) for row in rows) == pytest.approx(100, abs=1.5)
    assert any(line.startswith("  Product") and line.count("%") == 2 for line in lines)
