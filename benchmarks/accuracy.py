"""The suites that score the default recipes on real data. docs/performance.md says how the folder is laid out."""

import itertools
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from sklearn.metrics import roc_auc_score

import slopewise as sw
from benchmarks.report import duration, in_process, result_of, table, times
from slopewise.host.cores import available_cores

FAMILIES = "Network", "BoostedTrees", "Auto"
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def images(options):
    """Whole commands, each from a cold process."""
    photos = options.data / "hymenoptera"
    jobs = {
        "MNIST, `--model lenet5`": [options.data / "mnist", "--model", "lenet5"],
        "MNIST, `--model lenet5 --epochs 5`": [options.data / "mnist", "--model", "lenet5", "--epochs", 5],
        "Fashion-MNIST, defaults": [FASHION],
        "Ants and bees, pretrained ResNet-18": [
            photos / "train",
            "--test",
            photos / "val",
            "--weights",
            "timm/resnet18.a1_in1k",
        ],
    }
    rows = []
    for name, arguments in jobs.items():
        if options.only in name:
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                result = result_of(
                    in_process("slopewise", "train", *arguments, "--json", "--out", Path(folder, "model"))
                )
                score = f"{result['scores']['accuracy']:.2%} ± {result['margin']['accuracy']:.2%}"
                rows.append([name, f"{result['scored_rows']:,}", score, duration(time.perf_counter() - start)])
    return table(["Data, model", "Test images", "Accuracy", "Whole command"], rows)


def _catboost(classifies, x):
    import catboost

    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    words = list(x.select_dtypes(exclude="number"))
    model = kind(cat_features=words, verbose=0, allow_writing_files=False, thread_count=1)
    return model, x.fillna(dict.fromkeys(words, ""))


def _error(model, x, truth, measure):
    if measure in ("auc", "log_loss"):
        probabilities, is_true = model.predict_proba(x), truth[:, None] == model.classes_
        if measure == "auc":
            return 1 - roc_auc_score(is_true[:, 1], probabilities[:, 1])
        return -np.log(np.maximum((probabilities * is_true).sum(axis=1), 1e-6)).mean()
    predicted = np.ravel(model.predict(x))
    if measure == "error_rate":
        return np.mean(predicted != truth)
    return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()


def _scored(folder, entry, learner):
    """One table's error, and the CPU seconds of its fit on one thread."""
    warnings.simplefilter("ignore")
    x = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""])
    x = x.iloc[np.random.default_rng(0).permutation(len(x))[:10_000]]
    classifies, cut = entry["task"] == "classification", len(x) * 3 // 4
    y = x.pop(entry["target"]).to_numpy(None if classifies else float)
    if learner == "CatBoost":
        model, x = _catboost(classifies, x)
    else:
        model = getattr(sw, learner + ("Classifier" if classifies else "Regressor"))(random_state=0, n_threads=1)
    start = time.process_time()
    model.fit(x[:cut], y[:cut])
    seconds = time.process_time() - start
    measure = entry.get("measure", "error_rate" if classifies else "rmse")
    error = _error(model, x[cut:], y[cut:], measure)
    print(entry["name"], learner, f"{error:.4f} {seconds:.1f}", file=sys.stderr)
    return {"table": entry["name"], "learner": learner, "error": error, "seconds": seconds}


def _runs(folder, jobs):
    """A fit on each core, each in a process whose BLAS has one thread."""
    entries = pd.read_csv(folder / "index.csv").set_index("name", drop=False)
    with parallel_config("loky", inner_max_num_threads=1):
        fits = (delayed(_scored)(folder, entries.loc[name].to_dict(), learner) for name, learner in jobs)
        return pd.DataFrame(Parallel(available_cores(), batch_size=1)(fits))


def _ratios(runs, family, peers):
    """Of our error over each peer's, with the number of tables on which the peer wins."""
    errors = runs[runs["learner"] == family].groupby("table")["error"].mean()
    ratios = (peers + 0.01).rdiv(errors[peers.index] + 0.01, axis=0)
    return [f"{np.exp(np.log(each).mean()):.3f} ({(each > 1).sum()})" for _, each in ratios.items()]


def tables(options):
    """The peers' errors are read from the folder."""
    folder = options.data / "tables"
    peers = pd.read_csv(folder / "peers.csv", index_col="table")
    runs = _runs(folder, itertools.product(peers.index, FAMILIES))
    return table(["Family", *peers], [[f"`{family}`", *_ratios(runs, family, peers)] for family in FAMILIES])


def arena(options):
    """The defaults were chosen on the odd rows of the index. Times are of the tables that CatBoost finishes."""
    folder = options.data / "arena"
    names = pd.read_csv(folder / "index.csv")["name"]
    peers = pd.read_csv(folder / "peers.csv", index_col="table").loc[names]
    finished = peers["catboost"].dropna().index
    learners = [*FAMILIES, "CatBoost"]
    jobs = [*itertools.product(finished, learners)] * options.rounds
    runs = _runs(folder, [*jobs, *itertools.product(peers.index.difference(finished), FAMILIES)])
    rows = []
    for family in FAMILIES:
        for part, some in (("All", peers), ("Chosen on", peers[::2]), ("Unseen", peers[1::2])):
            rows.append([f"`{family}`", f"{part}, {len(some)}", *_ratios(runs, family, some)])
    timed = runs[: len(jobs)].assign(round=np.arange(len(jobs)) * options.rounds // len(jobs))
    seconds = timed.pivot_table("seconds", "round", "learner", "sum")
    costs = []
    for learner in learners:
        shares = seconds[learner] / seconds["CatBoost"]
        spread = f"{times(shares.median())} ({times(shares.min())} to {times(shares.max())})"
        costs.append([learner, duration(seconds[learner][0]), duration(seconds[learner].median()), spread])
    errors = table(["Family", "Tables", *peers], rows)
    return f"{errors}\n\n{table(['CPU time of all fits', 'First round', 'Median', 'Over CatBoost'], costs)}"
