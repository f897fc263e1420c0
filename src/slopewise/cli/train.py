"""slopewise train"""

from __future__ import annotations

import dataclasses
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from slopewise.cli import options, output
from slopewise.errors import notify

if TYPE_CHECKING:
    from slopewise.cli.datasets import Dataset

TEST_SHARE, MOST_TEST_ROWS, MOST_TEST_IMAGES = 0.2, 20_000, 5_000
FEW_PHOTOS = 500  # per class


def train(
    data: options.Data,
    target: options.Targets = None,
    model: Annotated[
        str, Option(help="auto, mlp, or any architecture of the zoo, such as lenet5 or resnet18.")
    ] = "auto",
    test: Annotated[Path | None, Option(help="Score on this data, instead of holding out a fifth.")] = None,
    out: Annotated[Path | None, Option(help="The model file. Default: the data's name with .slopewise.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    json: options.Json = False,
    task: options.Task = None,
    ignore: options.Ignore = None,
    kind: options.Kinds = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    seconds: Annotated[float | None, Option(help="A time budget for training.")] = None,
    epochs: int | None = None,
    batch_size: Annotated[str | None, Option(help="A number, or full.")] = None,
    learning_rate: float | None = None,
    optimizer: Annotated[str | None, Option(help="sgd, nesterov, adam, adamw, gd or lbfgs.")] = None,
    schedule: Annotated[str | None, Option(help="Such as constant, cosine or one_cycle.")] = None,
    loss: Annotated[str | None, Option(help="Such as logistic, hinge, squared, huber or poisson.")] = None,
    penalty: Annotated[str | None, Option(help="l2, l1 or elastic_net.")] = None,
    alpha: Annotated[float | None, Option(help="The penalty's weight.")] = None,
    scaling: Annotated[str | None, Option(help="standard, minmax, pca, robust or none.")] = None,
    class_weight: Annotated[str | None, Option(help="balanced gives each class the same total weight.")] = None,
    members: Annotated[int | None, Option(help="How many networks are averaged.")] = None,
    layers: Annotated[str | None, Option(help="The widths of an MLP, such as 256,128.")] = None,
    width: Annotated[float | None, Option(help="A factor on a convolutional network's channels.")] = None,
    weights: Annotated[str | None, Option(help="Pretrained: a safetensors file or a Hugging Face name.")] = None,
    freeze: Annotated[str | None, Option(help="How many leading layers are held fixed: a number, all or none.")] = None,
    augment: Annotated[str | None, Option(help="Any of shift,crop,flip,erase; or none.")] = None,
    image_size: Annotated[int | None, Option(min=1, help="Resize images to this side.")] = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = "cpu",
    threads: options.Threads = None,
) -> None:
    """Train a model, score it on rows that it never saw, and save it."""
    out = out or Path(f"{data.resolve().name.split('.')[0] or 'model'}.slopewise")
    output.check_output(out, [data, test, Path(weights) if weights else None])
    if test and not test.exists():
        raise FileNotFoundError(f"There is no file or folder {test}.")
    from slopewise.cli import datasets, models

    reading, kinds = (
        options.reading_options(missing, date_format, decimal, sheet, header),
        options.kinds_of(kind, ignore),
    )
    dataset = datasets.open_for_training(data, target, task, reading)
    if isinstance(dataset.inputs, list):
        dataset = _decoded(dataset, image_size, bool(weights), skip_bad)
    side = None if dataset.is_table else image_size or min(dataset.inputs.shape[1:3])
    estimator = models.create_estimator(
        dataset.task,
        {
            "network": models.choose_network(model, weights, layers, width, side), "kinds": kinds or None,
            "seconds": seconds, "epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate,
            "optimizer": optimizer, "schedule": schedule, "loss": loss, "penalty": penalty, "alpha": alpha,
            "scaling": scaling, "class_weight": class_weight, "n_members": members, "freeze": freeze,
            "augment": augment, "image_size": image_size, "device": device, "n_threads": threads,
            "random_state": seed, "verbose": True,
        },
    )  # fmt: skip
    fit_and_report(estimator, dataset, data.name, out, json, test, reading, skip_bad)


def _decoded(dataset: Dataset, side: int | None, is_pretrained: bool, skip_bad: bool) -> Dataset:
    from slopewise.data.pictures import USUAL_SIDE, choose_size

    side = side or (USUAL_SIDE if is_pretrained else None)
    size = choose_size(dataset.inputs, (side, side) if side else None)
    classes = len(set(dataset.y.ravel().tolist())) if dataset.task == "classification" else 4
    if not is_pretrained and size.channels == 3 and len(dataset) < FEW_PHOTOS * classes:
        notify(
            f"{len(dataset):,} photos are few to learn from nothing. A pretrained network will probably do far better: "
            "--model resnet18 --weights timm/resnet18.a1_in1k"
        )
    return dataset.decoded(size._replace(channels=3) if is_pretrained else size, skip_bad)


def _split(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    import numpy as np
    import pandas as pd

    from slopewise.data.targets import Labels
    from slopewise.training.splits import hold_out

    classes = None
    if dataset.task == "classification" and dataset.y.ndim == 1:
        Labels.fit(dataset.y)  # a target that cannot be learned is named as such, and not as too few rows
        classes = pd.factorize(dataset.y)[0]
    share = min(TEST_SHARE, (MOST_TEST_ROWS if dataset.is_table else MOST_TEST_IMAGES) / len(dataset))
    split = hold_out(np.arange(len(dataset)), max(share, 2 / len(dataset)), seed + 1, classes)
    if split is None:
        raise ValueError(f"{len(dataset)} rows are too few to train on some and score on others. Add rows, or --test.")
    return dataset.take(split[0]), dataset.take(split[1])


def fit_and_report(
    estimator: Any,
    dataset: Dataset,
    name: str,
    out: Path | None,
    json: bool,
    test: Path | None = None,
    reading: dict[str, Any] | None = None,
    skip_bad: bool = False,
) -> None:
    from slopewise.cli import datasets, evaluate
    from slopewise.data.pictures import Size

    size = None if dataset.is_table else Size(*dataset.inputs.shape[1:])
    parts = {
        split: dataclasses.replace(dataset, inputs=part.pictures, y=part.labels).decoded(size, skip_bad)
        for split, part in dataset.splits.items()
        if part.labels is not None
    }
    # With no other test, a source's own validation part is kept from training altogether, and scored on.
    part = None if test else next((split for split in ("test", "val") if split in parts), None)
    training, held = (
        (dataset, parts.pop(part) if part else None) if test or part else _split(dataset, estimator.random_state)
    )
    uses_own = "val" in parts and not (test and test.resolve().parent.name == name)
    validation = {"X_val": parts["val"].inputs, "y_val": parts["val"].y} if uses_own else {}
    start, interrupted = time.perf_counter(), False
    try:
        estimator.fit(training.inputs, training.y, **validation)
    except KeyboardInterrupt:
        if not getattr(estimator, "history_", None):
            raise
        interrupted = True
        print("Interrupted. The best model so far is kept.", file=sys.stderr)
    seconds, estimator.verbose, estimator._target_columns = time.perf_counter() - start, False, dataset.targets
    if out:
        estimator.save(out)
    if test:
        try:
            held = datasets.open_for_model(test, estimator, (reading or {}) | {"sheet": None}).decoded(size, skip_bad)
        except (ValueError, OSError) as error:
            raise ValueError(f"{error} The model is saved in {out}, without a score.") from error
    assert held is not None
    result = evaluate.result_of(estimator, held)
    datasets.report_sentinels(dataset, result["columns"])
    result |= {
        "rows": len(dataset),
        "training_rows": len(training),
        "seconds": round(seconds, 2),
        "model": out and str(out),
    }
    if json:
        output.print_json(result)
    else:
        what = (
            f"columns: {output.describe_kinds(result['columns'])}"
            if result["columns"]
            else "images"
            if size
            else "sparse"
        )
        print(output.printable(f"{name}: {len(dataset):,} rows; {what}"))
        targets = ", ".join(result["targets"])
        print(
            output.printable(
                f"Trained a network for {targets} ({dataset.task}) on {len(training):,} rows in {seconds:.1f} s."
            )
        )
        output.print_scores(
            result, f"rows of {test}" if test else f"rows of the {part} part" if part else "held-out rows"
        )
        if out:
            print(output.printable(f"Saved {out}"))
    if interrupted:
        raise typer.Exit(130)
