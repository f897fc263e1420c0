"""Whole jobs on real data, at the defaults, reach their scores."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import real_data
from pretrained import real_model

import slopewise as sw

EXAMPLES = Path(__file__).parents[2] / "examples"
CLAIMS = {
    "fraud": lambda costs, **_: costs["blend"] < 1.03 * costs["scikit-learn's trees"] < 0.85 * costs["baseline"],
    "premium": lambda deviances, balance, **_: (
        deviances["blend"] < 1.005 * deviances["scikit-learn's GLM"] and abs(balance - 1) < 0.03
    ),
    "houses": lambda errors, prices, result, for_sale, **_: (
        errors["Slopewise"] < errors["scikit-learn"] and np.allclose(prices, result.model.predict(for_sale))
    ),
}  # fmt: skip
FILES = {"fraud": "jobs/fraud_oracle.csv.gz", "premium": "jobs/dataCar.csv.gz", "houses": "jobs/house_train.csv.gz"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", CLAIMS)
def test_an_example_shows_its_claim(name, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr("sys.argv", [f"{name}.py", str(real_data(FILES[name]))])
    assert CLAIMS[name](**runpy.run_path(str(EXAMPLES / f"{name}.py")))
    assert Path(f"{name}.png").exists() or Path(f"{name}.html").exists()


@pytest.mark.parametrize(
    ("name", "options", "score", "least"),
    [
        ("tables/adult.csv.gz", "--target income", "accuracy", 0.85),
        ("asfound/AirQualityUCI.csv", "--target C6H6(GT) --missing -200", "r2", 0.98),
        ("sparse/sms_spam.tsv.gz", "", "accuracy", 0.97),
        ("sparse/a9a.gz", "", "accuracy", 0.83),
    ],
)
def test_the_default_network_learns_a_large_file(name, options, score, least):
    command = [sys.executable, "-m", "slopewise", "train", real_data(name), *options.split(), "--no-refit", "--json"]
    assert json.loads(subprocess.check_output(command))["scores"][score] >= least


def test_real_waste_is_sorted_from_thirty_photos_each():
    result = sw.train(real_data("jobs/trashnet"), weights=real_model("facebook/dinov2-small"))
    assert result.scores.value.accuracy > 0.83
