"""The files in tests/files/ are never changed: every later release must open them.

`python tests/released.py` writes those of the current format that do not exist yet.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import slopewise as sw
from slopewise import nn, storage, zoo
from slopewise.estimators.provenance import Provenance
from slopewise.nn.tabular import TableEmbedding

FOLDER = Path(__file__).with_name("files")


def data_for(name):
    """By arithmetic alone, since a generator's stream may change with NumPy."""
    count = np.arange(60)
    array = np.sin(np.outer(count + 1, np.arange(1, 37)) ** 1.5).round(3)
    X = {
        "array": array[:, :4],
        "sparse": sparse.csr_array(np.maximum(array[:, :8], 0)),
        "images": (127 * (array + 1)).astype(np.uint8).reshape(-1, 6, 6),
        "sentences": [[f"w{(number * step) % 7}" for step in (1, 2, 3)] for number in count],
        "table": pd.DataFrame(
            {
                "size": np.where(count % 9, array[:, 0], np.nan),
                "colour": np.array(["red", "green", None], object)[count % 3],
                "shop": [f"s{number % 11}" for number in count],
                "day": pd.date_range("2020-01-01", periods=60, freq="31h"),
                "review": [f"a {('good', 'poor')[number % 2]} buy, number {number % 5}" for number in count],
            }
        ),
    }[name.split("-")[1]]
    if "sentences" in name:
        return X, [["AB"[word < "w3"] for word in sentence] for sentence in X]
    return X, array[:, 0] + count % 3 if "numbers" in name else np.array(["a", "b", "c"])[count % 3]


def models():
    small = nn.Sequential(nn.Conv2d(3, 3), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(2), nn.Flatten())
    embedded, text = nn.Sequential(TableEmbedding(11, (11,), waves=2), zoo.mlp(4)), {"kinds": {"review": "text"}}
    return {
        "network-table-numbers": sw.NetworkRegressor(network=embedded, epochs=3, **text),
        "network-images": sw.NetworkClassifier(network=small, epochs=3),
        "network-array.checkpoint": sw.NetworkClassifier(network=zoo.mlp(4), epochs=3, random_state=0),
        "mlp-array": sw.MLPClassifier((4,), tol=1),
        "linear-table": sw.LinearClassifier(**text),
        "linear-sparse-numbers": sw.LinearRegressor(solver="sgd", penalty="l1"),
        "kernel-images-numbers": sw.KernelRegressor(n_centers=5),
        "trees-table": sw.BoostedTreesClassifier(n_trees=3, **text),
        "trees-array.checkpoint": sw.BoostedTreesClassifier(n_trees=3, random_state=0),
        "crf-sentences": sw.ChainCRF(template="words"),
        "auto-array-numbers": sw.AutoRegressor(families=["linear", "kernel"]),
    }


def answers(model, X):
    numbers = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    ends = [] if getattr(model, "_intervals", None) is None else model.predict_interval(X, 0.5)[:3]
    return np.append(numbers[:6], ends).round(7).tolist()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := FOLDER / f"format{storage.FORMAT_VERSION}").mkdir(parents=True, exist_ok=True)
    for name, model in models().items():
        path = folder / (name if "." in name else f"{name}.slopewise")
        if not path.exists():
            X, y = data_for(path.stem)
            if "." in name:
                model.set_params(checkpoint=path).fit(X, y)
            else:
                model.fit(X, y)._provenance = Provenance.of(np.arange(3, dtype=np.uint64), {"seed": 0})
                model.save(path)
            path.with_suffix(".json").write_text(json.dumps(answers(sw.load(path), X)) + "\n")
