"""The files in tests/files/ are never changed: every later release must open them.

`python tests/released.py` writes those of the current format that do not exist yet: model files and checkpoints in
formatN, pickles in picklesN, and in commandsN a table with the models that the command line trained on it.
"""

import contextlib
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from pretrained import tiny_bert, tiny_vit
from scipy import sparse

import slopewise as sw
from slopewise import losses, nn, optim, penalties, schedules, zoo
from slopewise.files.migrations import FORMAT_VERSION
from slopewise.nn.imported import Imported
from slopewise.nn.tabular import TableEmbedding
from slopewise.validation.provenance import Provenance

FOLDER = Path(__file__).resolve().with_name("files")
RESUMED_EPOCHS = 5
COMMANDS = {
    "network": ["--target", "Outcome", "--layers", "6", "--epochs", "5", "--members", "1"],
    "trees": ["--target", "Outcome", "--model", "trees", "--trees", "8"],
    "linear-numbers": ["--target", "Amount", "--model", "linear", "--ignore", "Outcome"],
    "linear-numbers-rates": [
        "--target",
        "Amount",
        "--model",
        "linear",
        "--exposure",
        "Price",
        "--sample-weight",
        "Weight",
    ],
}


def data_for(name):
    """By arithmetic alone, since a generator's stream may change with NumPy."""
    if "staff" in name:
        return staff()
    count = np.arange(60)
    array = np.sin(np.outer(count + 1, np.arange(1, 37)) ** 1.5).round(3)
    pictures = [Image.fromarray((127 * (row + 1)).astype(np.uint8).reshape(6, 6)) for row in array]
    reviews = [f"a {('good', 'poor')[number % 2]} {'buy ' * (number % 5)}" for number in count]
    X = {
        "array": array[:, :4],
        "sparse": sparse.csr_array(np.maximum(array[:, :8], 0)),
        "images": (127 * (array + 1)).astype(np.uint8).reshape(-1, 6, 6),
        "tokens": np.outer(count, [1, 2, 3, 5]) % 7,
        "album": pd.DataFrame({"photo": pictures, "size": array[:, 0], "review": [f"a good buy {n}" for n in count]}),
        "reviewed": pd.DataFrame({"photo": pictures, "size": array[:, 0], "review": reviews}),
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
    if "-log" in name:
        return X, np.exp(array[:, 0] + count % 3)
    if "-two" in name:
        return X, array[:, 0] + count % 3 > 1.5
    return X, array[:, 0] + count % 3 if "numbers" in name else np.array(["a", "b", "c"])[count % 3]


def staff():
    """Enough rows for every kind of derived column."""
    count = np.arange(500)
    trades = [
        "mechanic",
        "nurse",
        "clerk",
        "planner",
        "driver",
        "analyst",
        "cook",
        "guard",
        "teacher",
        "auditor",
        "welder",
    ]
    grades = ["junior", "senior", "chief", "deputy"]
    titles = [f"{grades[number % 4]} {trades[number % 11]}" for number in count]
    assets = np.exp(4 * np.sin(count**1.5)).round(4)
    ratios = 1 + 0.3 * np.sin(count**1.7)
    sites = count * 7 % 37
    X = pd.DataFrame({"title": ["porter", *titles[1:]], "site": sites, "assets": assets, "debt": assets * ratios})
    return X, 9 * ratios + 2 * np.sin(sites**2.0) + count % 4


def models():
    small = nn.Sequential(nn.Conv2d(3, 3), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(2), nn.Flatten())
    embedded, text = nn.Sequential(TableEmbedding(11, (11,), waves=2), zoo.mlp(4)), {"kinds": {"review": "text"}}
    series = nn.Sequential(
        nn.Masking(), nn.Conv1d(4, 2), nn.ClassToken(), nn.SelfAttention(2), nn.Scale(), nn.FirstToken()
    )
    starts = [nn.Dense(3, init=kind()) for kind in nn.init.Scheme.built_in_kinds()]
    imported = Imported(nn.Dense(2, bias=False), arrays={"0.weight": np.eye(4, 2, dtype=np.float32)})
    begun = nn.Sequential(imported, *(nn.Residual(layer, nn.Dense(2)) for layer in starts))
    whitened = nn.Sequential(nn.Whitening(2), nn.Conv2d(4, 3, init="dirac"), nn.ReLU(), nn.Flatten())
    alternating = sw.Augmentation(flip=True, alternates=True)
    return {
        "network-array-begun": sw.NetworkClassifier(network=begun, learning_rate="find", epochs=3),
        "network-table-numbers": sw.NetworkRegressor(network=embedded, epochs=3, **text),
        "network-images": sw.NetworkClassifier(network=small, epochs=3),
        "network-array.checkpoint": sw.NetworkClassifier(network=zoo.mlp(4), epochs=3, random_state=0),
        "mlp-array": sw.MLPClassifier((4,), tol=1),
        "linear-table": sw.LinearClassifier(**text),
        "linear-sparse-numbers": sw.LinearRegressor(solver="sgd", penalty="l1"),
        "kernel-images-numbers": sw.KernelRegressor(n_centers=5),
        "trees-table": sw.BoostedTreesClassifier(n_trees=3, **text),
        "trees-array.checkpoint": sw.BoostedTreesClassifier(n_trees=3, random_state=0),
        "trees-staff": sw.BoostedTreesRegressor(n_trees=5, derive=True),
        "network-staff.checkpoint": sw.NetworkRegressor(network=zoo.mlp(4), epochs=3, derive=True, random_state=0),
        "trees-array-numbers-log": sw.BoostedTreesRegressor(n_trees=3, log_target=True, intervals=True),
        "linear-array-numbers-log-gamma": sw.LinearRegressor(loss=losses.Gamma()),
        "kernel-array-numbers-log-tweedie": sw.KernelRegressor(n_centers=5, loss=losses.Tweedie(1.3)),
        "linear-array-two": sw.LinearClassifier(threshold="auto", costs={"false_negative": 4}),
        "network-images-vit": sw.NetworkClassifier(network=zoo.vit(depth=1, width=6, patch=3), epochs=3),
        "network-array-series": sw.NetworkClassifier(network=series, epochs=3),
        "network-tokens": sw.NetworkClassifier(network=zoo.transformer(tokens=7, depth=1, width=4), epochs=3),
        "network-images-whitened.checkpoint": sw.NetworkClassifier(
            network=whitened, optimizer=optim.Muon(), augment=alternating, epochs=3, batch_size=16, random_state=0
        ),
        "network-images-mirrored": sw.NetworkClassifier(augment="flip", epochs=2, seconds=0.001),
        "crf-sentences": sw.ChainCRF(template="words"),
        "auto-array-numbers": sw.AutoRegressor(families=["linear", "kernel"]),
        "auto-table": sw.AutoClassifier(families=["linear", "kernel"], folds=2, random_state=0, **text),
        "network-images-augmented.checkpoint": sw.NetworkClassifier(
            network=small, augment="shift,flip", epochs=3, batch_size=16, n_members=1, random_state=0
        ),
    }


def pickled_models():
    """Every estimator, and among their arguments every kind of part."""
    blocks = nn.Sequential(
        nn.Dense(4), nn.Residual(nn.Dense(4), nn.Tanh()), nn.Concatenate(nn.Dense(2)), nn.Dropout(0.1)
    )
    parts = {
        "loss": losses.Huber(),
        "penalty": penalties.ElasticNet(),
        "optimizer": optim.AdamW(),
        "schedule": schedules.Cosine(),
    }
    saved = {name.partition(".")[0]: model for name, model in models().items()}
    return saved | {
        "network-array-numbers-parts": sw.NetworkRegressor(network=blocks, epochs=3, alpha=1e-3, **parts),
        "network-sparse": sw.NetworkClassifier(network=zoo.mlp(4), epochs=3),
        "mlp-array-numbers": sw.MLPRegressor(hidden_layer_sizes=(4,), solver="sgd", tol=1),
        "kernel-table": sw.KernelClassifier(n_centers=5, loss="logistic"),
        "trees-table-numbers": sw.BoostedTreesRegressor(n_trees=3, intervals=True),
    }


def typed_table(first, rows):
    """Every kind of column, spelled as people type it."""
    count = np.arange(first, first + rows)
    wave = np.sin(count**1.5)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(count * 53, "h")
    praise = np.array(["good", "poor", "fair"])[count % 3]
    return pd.DataFrame(
        {
            "Customer ID": [f"C{number:04}" for number in count],
            "Size": np.where(count % 9, wave.round(3).astype(str), "n/a"),
            "Price": [f"${1500 + 900 * value:,.2f}" for value in np.cos(count * 2.0)],
            "Share": [f"{number * 7 % 100}%" for number in count],
            "Weight": [f"{number % 17},{number % 10}" for number in count],
            "Member": np.array(["TRUE", "FALSE"])[count // 2 % 2],
            "Colour": np.array(["Red", " red", "Grün", "", "BLUE"])[count % 5],
            "Shop": [f"S{number % 13}" for number in count],
            "Postcode": [f"{number % 6 * 1100 + 71:05}" for number in count],
            "Joined": days.strftime("%d/%m/%Y"),
            "Seen": days.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
            "Opens": days.strftime("%H:%M"),
            "Review": [f"a {word} buy, number {n % 11} of {n % 7}" for word, n in zip(praise, count, strict=True)],
            "Country": "PL",
            "Notes": "",
            "Amount": (100 + 30 * wave + 10 * (count % 3) + count % 13).round(2),
            "Outcome": np.array(["stays", "leaves", "Łódź"])[(count % 3 + (wave > 0.8)) % 3],
        }
    )


def answers(model, X):
    numbers = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
    ends = [] if getattr(model, "_intervals", None) is None else model.predict_interval(X, 0.5)[:3]
    return np.append(numbers[:6], ends).round(7).tolist()


def resumed(path, folder):
    """The model of a checkpoint, trained on for two more epochs or trees."""
    model = sw.load(path)
    model.set_params(checkpoint=shutil.copy(path, folder), resume=True)
    model.set_params(**{"epochs" if hasattr(model, "epochs") else "n_trees": RESUMED_EPOCHS})
    return model.fit(*data_for(path.stem))


def through_read_table(model, path):
    rows = sw.read_table(path)
    numbers = model.predict_proba(rows) if hasattr(model, "predict_proba") else model.predict(rows)
    return numbers.round(7).tolist()


def write_json(path, value):
    path.write_text(json.dumps(value) + "\n")


def encoding_models(scratch):
    """They hold tiny pretrained models, whose folders are gone by the time that they are opened."""
    pictures = tiny_vit(Path(scratch, "vit"))
    encoders = {"picture_model": pictures, "text_model": tiny_bert(Path(scratch, "bert")), "kinds": {"review": "text"}}
    return {
        "linear-album": sw.LinearClassifier(**encoders),
        "linear-reviewed": sw.LinearClassifier(**encoders),
        "linear-images-encoded": sw.LinearClassifier(picture_model=pictures),
        "network-images-pretrained": sw.NetworkClassifier(network=zoo.vit(weights=pictures)),
    }


def write_models(folder):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _write_models(folder, models() | encoding_models("."))


def _write_models(folder, named):
    for name, model in named.items():
        path = folder / (name if "." in name else f"{name}.slopewise")
        X, y = data_for(path.stem)
        if not path.exists():
            if "." in name:
                model.set_params(checkpoint=path).fit(X, y)
            else:
                model.fit(X, y)._provenance = Provenance.of(np.arange(3, dtype=np.uint64), {"seed": 0})
                model.save(path)
            write_json(path.with_suffix(".json"), answers(sw.load(path), X))
        if "." in name and not path.with_suffix(".resumed.json").exists():
            with tempfile.TemporaryDirectory() as scratch:
                model = resumed(path, scratch)
            result = {"loss": model.history_["loss"], "answers": answers(model, X)}
            write_json(path.with_suffix(".resumed.json"), result)


def write_pickles(folder):
    for name, model in pickled_models().items():
        path = folder / f"{name}.pickle"
        if not path.exists():
            X, y = data_for(name)
            path.write_bytes(pickle.dumps(model.fit(X, y)))
            write_json(path.with_suffix(".json"), answers(model, X))


def write_commands(folder):
    def run(*arguments):
        subprocess.run([sys.executable, "-m", "slopewise", *arguments], cwd=folder, check=True)

    if not (folder / "train.csv").exists():
        typed_table(0, 120).to_csv(folder / "train.csv", index=False)
        new = typed_table(200, 16)
        new.loc[0, ["Colour", "Shop"]] = "mauve", "S99"
        new.loc[1, ["Price", "Joined", "Review"]] = ""
        new.to_csv(folder / "new.csv", index=False)
    for name, options in COMMANDS.items():
        path = folder / f"{name}.slopewise"
        if not path.exists():
            run("train", "train.csv", "--out", path.name, *options)
            interval = ["--interval", "0.8"] if "numbers" in name else []
            run("predict", path.name, "new.csv", "--out", f"{name}.csv", *interval)
            model = sw.load(path)
            write_json(path.with_suffix(".json"), through_read_table(model, folder / "new.csv"))
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind, write in (("format", write_models), ("pickles", write_pickles), ("commands", write_commands)):
        folder = FOLDER / f"{kind}{FORMAT_VERSION}"
        folder.mkdir(parents=True, exist_ok=True)
        write(folder)
