"""Boosted trees beside their peers, at the same settings. Each fit has a process of its own, for its peak memory."""

import json
import statistics
import sys

import numpy as np

from benchmarks.report import duration, in_process, lead, result_of, table, timed
from slopewise.host.cores import available_cores
from slopewise.host.memory import peak_memory

CONTENDERS = "Slopewise", "LightGBM", "XGBoost", "scikit-learn"


def data(rows, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((rows, 40), np.float32)
    odds = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + np.abs(x[:, 3]) + 0.3 * x[:, 4:20].sum(axis=1) - 0.8
    return x, (2 * odds > generator.logistic(size=rows)).astype(np.int8)


def model_of(name):
    if name == "Slopewise":
        from slopewise import BoostedTreesClassifier

        return BoostedTreesClassifier(n_trees=100, max_leaves=31, max_bins=255, learning_rate=0.1)
    if name == "LightGBM":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=100, num_leaves=31, max_bin=255, verbose=-1, n_jobs=available_cores())
    if name == "XGBoost":
        from xgboost import XGBClassifier

        shape = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
        return XGBClassifier(n_estimators=100, learning_rate=0.1, n_jobs=available_cores(), **shape)
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(max_iter=100, max_leaf_nodes=31, max_bins=255, early_stopping=False)


def measure(name, rows):
    (x, y), (new, truth), model = data(rows), data(300_000, seed=1), model_of(name)
    fits = [timed(model.fit, x, y)[0] for _ in range(2)]
    predictions = [timed(model.predict, new) for _ in range(3)]
    figures = {"cold": fits[0], "fit": fits[1], "predict": min(seconds for seconds, _ in predictions)}
    print(json.dumps(figures | {"peak": peak_memory(), "accuracy": np.mean(predictions[0][1] == truth)}))


def _row(name, rounds, ours):
    def median(key):
        return statistics.median(found[key] for found in rounds)

    ratio = "" if rounds is ours else lead([found["fit"] for found in rounds], [found["fit"] for found in ours])
    cold, warm, predict = (duration(median(key)) for key in ("cold", "fit", "predict"))
    return [name, f"{median('accuracy'):.2%}", cold, warm, ratio, predict, f"{median('peak') / 1e6:,.0f}"]


def trees(options):
    rows = []
    for size in (300_000, 3_000_000):
        rounds = {name: [] for name in CONTENDERS}
        for _ in range(options.rounds):
            for name in CONTENDERS:
                rounds[name].append(result_of(in_process("benchmarks.trees", name, size)))
        rows += [[f"{size:,}", *_row(name, rounds[name], rounds["Slopewise"])] for name in CONTENDERS]
    header = ["Rows", "Library", "Accuracy", "Cold fit", "Warm fit", "Over ours", "Predict", "Peak memory, MB"]
    return table(header, rows)


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]))
