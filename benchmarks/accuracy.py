"""The suites that score the default recipes on real data. docs/performance.md says how the folder is laid out."""

import os
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import slopewise as sw
from benchmarks.report import duration, in_process, result_of, table, times

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def images(options):
    """Whole commands, each from a cold process."""
    photos = options.data / "hymenoptera"
    jobs = {
        "MNIST, `--model lenet5`": [options.data / "mnist", "--model", "lenet5"],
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
                score = f"{result['scores']['accuracy']:.2%} ± {1.96 * result['standard_error']['accuracy']:.2%}"
                rows.append([name, f"{result['scored_rows']:,}", score, duration(time.perf_counter() - start)])
    return table(["Data, model", "Test images", "Accuracy", "Whole command"], rows)


def _realmlp(classifies, x):
    import pytabkit

    kind = pytabkit.RealMLP_TD_Classifier if classifies else pytabkit.RealMLP_TD_Regressor
    medians, words = x.median(numeric_only=True), dict.fromkeys(x.select_dtypes(exclude="number"), object)
    return kind(device="cpu", random_state=0, n_threads=1), x.fillna(medians).astype(words)


def tables(options):
    """One thread each. The peers' errors are read from the folder; RealMLP is timed here, on every third table."""
    warnings.simplefilter("ignore")
    folder = options.data / "tables"
    peers, errors, seconds = pd.read_csv(folder / "peers.csv", index_col="table"), {}, []
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        x = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
        x = x.iloc[np.random.default_rng(0).permutation(len(x))[:10_000]]
        classifies, cut = entry.task == "classification", len(x) * 3 // 4
        y = x.pop(entry.target).to_numpy(None if classifies else float)
        model = (sw.NetworkClassifier if classifies else sw.NetworkRegressor)(random_state=0, n_threads=1)
        seconds.append([np.nan, np.nan])
        for side, (learner, inputs) in enumerate(
            [(model, x), *([_realmlp(classifies, x)] if entry.Index % 3 == 0 else [])]
        ):
            start = time.perf_counter()
            learner.fit(inputs[:cut], y[:cut])
            seconds[-1][side] = time.perf_counter() - start
        predicted, truth = model.predict(x[cut:]), y[cut:]
        errors[entry.name] = (
            np.mean(predicted != truth) if classifies else np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std()
        )
    ratios = (pd.Series(errors) + 0.01).to_numpy()[:, None] / (peers.loc[list(errors)] + 0.01)
    rows = [
        [peer, f"{np.exp(np.log(each).mean()):.3f}", f"{(each > 1).sum()} of {len(each)}"]
        for peer, each in ratios.items()
    ]
    ours, theirs = np.mean(seconds[::3], axis=0)
    speed = f"A mean fit takes {duration(ours)}; RealMLP-TD takes {duration(theirs)}, {times(theirs / ours)} as long."
    return f"{table(['Peer', 'Our error over theirs', 'Tables where the peer wins'], rows)}\n\n{speed}"
