"""The examples show what they claim, and the manual's code runs and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from manual import BLOCK, PAGES, ROOT, run_page

CLAIMS = {
    "xor": lambda accuracy, **_: accuracy["identity"] < 0.7 < 0.9 < accuracy["tanh"],
    "relu_pieces": lambda model, x, y, total, **_: (
        model.score(x, y) > 0.9 and np.allclose(total, model.predict(x), atol=1e-4)
    ),
    "depth": lambda accuracies, **_: accuracies[0] < accuracies[2] > 0.95,
    "feature_maps": lambda accuracies, **_: (
        accuracies["kernel"][0] > 0.95 and accuracies["kernel"][2] < accuracies["trees"][2] - 0.03
    ),
    "sgd_noise": lambda found, **_: found["SGD"] > found["gradient descent"] > 0,
    "tricks": lambda losses, **_: (
        max(losses["PCA"], losses["momentum"]) < losses["plain, with standard scaling"] < losses["no scaling"]
    ),
    "convolution": lambda accuracy, **_: accuracy["convolutional"] > accuracy["MLP"] + 0.2,
    "backpropagation": lambda differences, **_: max(differences.values()) < 1e-6,
    "vanishing": lambda kept, accuracy, **_: (
        kept["sigmoid"] < 1e-4 < kept["ReLU"] < 0.1 < 0.2 < min(kept["ReLU, He's start"], kept["sigmoid, batch norm"])
        and accuracy["sigmoid"] < 0.2 < 0.8 < min(accuracy["ReLU, He's start"], accuracy["sigmoid, batch norm"])
    ),
    "round_trip": lambda accuracy, **_: accuracy["here"] < accuracy["in PyTorch"] < accuracy["back here"] + 0.02,
    "churn": lambda ranked, **_: (ranked.actual[:100] == "Yes").mean() > 2 * (ranked.actual == "Yes").mean(),
    "photos": lambda accuracy, **_: accuracy > 0.9,
    "migration": lambda accuracy, **_: np.ptp(list(accuracy.values())) < 0.005,
}  # fmt: skip
ON_REAL_DATA = "fraud", "premium", "houses"  # these take long, so benchmarks/checks runs them
EXAMPLES = [path for path in sorted(ROOT.glob("examples/*.py")) if path.stem not in ON_REAL_DATA]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_shows_its_claim(path):
    if "import torch" in path.read_text("utf-8"):
        pytest.importorskip("torch", reason="PyTorch is not installed")
    assert CLAIMS[path.stem](**runpy.run_path(str(path)))
    assert Path(f"{path.stem}.png").exists() or Path(f"{path.stem}.html").exists()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda x: x.stem
)
def test_the_code_of_a_page_runs_and_prints_where_output_is_shown(page):
    text = page.read_text("utf-8")
    if "import torch" in text:
        pytest.importorskip("torch", reason="PyTorch is not installed")
    assert "```text\n```" not in text + run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
