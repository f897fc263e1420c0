"""slopewise train"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import slopewise
from slopewise.cli import options, output, parsing
from slopewise.cli.headings import CONVEX, FILES, MACHINE, NETWORKS, READING, SPLIT, TRAINING, TREES
from slopewise.cli.options import under

MODELS = (
    "network, trees, kernel, linear, or auto for their blend; svm, logistic, ridge, lasso, perceptron or "
    "least-squares; crf; mlp, or any architecture of the zoo, such as lenet5 or resnet18."
)


def train(
    data: options.Data,
    target: options.Targets = None,
    model: Annotated[str, Option(help=MODELS)] = "network",
    seed: options.Seed = 0,
    out: Annotated[Path | None, under(FILES, "The model file. Default: the data's name with .slopewise.")] = None,
    report: options.Report = None,
    json: options.Json = False,
    out_of_fold: options.OutOfFold = None,
    keep: options.Keep = None,
    test: Annotated[Path | None, under(SPLIT, "Score on this data, instead of on held-out rows.")] = None,
    time: options.Time = None,
    group: options.Group = None,
    folds: options.Folds = None,
    refit: Annotated[bool, under(SPLIT, "--no-refit saves the scored model, and so trains only once.")] = True,
    quick_rivals: Annotated[bool, under(SPLIT, "Also score a quick linear rule and quick trees.")] = True,
    task: options.Task = None,
    scoring: options.Scoring = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Costs = None,
    sample_weight: options.SampleWeight = None,
    exposure: options.Exposure = None,
    log_target: options.LogTarget = False,
    by: options.By = None,
    interval: options.Interval = None,
    class_weight: options.ClassWeight = None,
    ignore: options.Ignore = None,
    kind: options.Kinds = None,
    missing: options.Missing = None,
    not_missing: options.NotMissing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    image_size: Annotated[int | None, under(READING, "Resize images to this side.", least=1)] = None,
    skip_bad: options.SkipBad = False,
    seconds: options.Seconds = None,
    text_model: options.TextModel = None,
    epochs: Annotated[int | None, under(TRAINING, "Passes over the rows.")] = None,
    patience: Annotated[int | None, under(TRAINING, "Stop after so many epochs or trees without a new best.")] = None,
    validation_fraction: Annotated[str | None, under(TRAINING, "The share held out for stopping, or none.")] = None,
    batch_size: Annotated[str | None, under(TRAINING, "A number, or full.")] = None,
    learning_rate: Annotated[str | None, under(TRAINING, "The step size; or find, for a network's range test.")] = None,
    schedule: Annotated[str | None, under(TRAINING, "Such as constant, cosine or one_cycle.")] = None,
    loss: options.Loss = None,
    penalty: Annotated[str | None, under(TRAINING, "l2, l1 or elastic_net.")] = None,
    alpha: Annotated[float | None, under(TRAINING, "The penalty's weight.")] = None,
    scaling: Annotated[str | None, under(TRAINING, "standard, minmax, pca, robust or none.")] = None,
    derive: Annotated[bool | None, under(TRAINING, "Add ratios, crosses and means by level. Default: auto.")] = None,
    members: Annotated[int | None, under(TRAINING, "How many networks, or sequences of trees, are averaged.")] = None,
    checkpoint: Annotated[Path | None, under(TRAINING, "For networks and trees: keep training's state here.")] = None,
    resume: Annotated[bool, under(TRAINING, "Go on from the checkpoint, if there is one.", "--resume")] = False,
    optimizer: Annotated[str | None, under(NETWORKS, "sgd, nesterov, adam, adamw, muon, gd or lbfgs.")] = None,
    layers: Annotated[str | None, under(NETWORKS, "The widths of an MLP, such as 256,128.")] = None,
    width: Annotated[
        float | None, under(NETWORKS, "A factor on a convolutional network's channels; a transformer's number.")
    ] = None,
    weights: Annotated[str | None, under(NETWORKS, "Pretrained: a safetensors file or a Hugging Face name.")] = None,
    freeze: Annotated[str | None, under(NETWORKS, "The leading layers held fixed: a number, all or none.")] = None,
    augment: Annotated[str | None, under(NETWORKS, "Any of shift,crop,flip,erase; or none.")] = None,
    trees: Annotated[int | None, under(TREES, "Grow exactly so many, with no early stopping.")] = None,
    max_leaves: Annotated[int | None, under(TREES, "Of each tree.")] = None,
    max_depth: Annotated[int | None, under(TREES, "Of each tree.")] = None,
    subsample: Annotated[float | None, under(TREES, "The share of rows for each tree.")] = None,
    column_subsample: Annotated[float | None, under(TREES, "The share of columns for each split.")] = None,
    monotonic: Annotated[list[str] | None, under(TREES, "Only rise, or fall.", metavar="COLUMN=1|-1")] = None,
    solver: Annotated[str | None, under(CONVEX, "lbfgs, sgd or gd.")] = None,
    kernel: Annotated[str | None, under(CONVEX, "rbf, laplacian, polynomial or linear.")] = None,
    bandwidth: Annotated[float | None, under(CONVEX, "The kernel's.")] = None,
    centers: Annotated[int | None, under(CONVEX, "How many rows a kernel machine keeps.")] = None,
    device: options.Device = "cpu",
    precision: Annotated[str | None, under(MACHINE, "float32, or bfloat16 for faster products.")] = None,
    threads: options.Threads = None,
    distributed: Annotated[bool, under(MACHINE, "Train one network on all MPI ranks.", "--distributed")] = False,
    out_of_core: Annotated[bool | None, under(MACHINE, "Leave the data on disk. Default: if it is large.")] = None,
    profile: Annotated[bool, under(MACHINE, "Show where a network's time goes.", "--profile")] = False,
) -> None:
    """Train a model, score it on rows that it never saw, and save it."""
    out = out or Path(f"{options.stem_of(data) or 'model'}.slopewise")
    if distributed:
        _silence_other_ranks()
    result = slopewise.train(
        data,
        target=target,
        model=model,
        random_state=seed,
        verbose=True,
        out=out,
        report=report,
        out_of_fold=out_of_fold,
        keep=keep,
        test=test,
        time=time,
        group=group,
        folds=folds,
        refit=refit,
        quick_rivals=quick_rivals,
        task=task,
        scoring=scoring,
        positive=positive,
        threshold=parsing.threshold(threshold),
        costs=parsing.costs(cost),
        sample_weight=sample_weight,
        exposure=exposure,
        log_target=log_target,
        by=by,
        interval=interval,
        class_weight=parsing.word(class_weight),
        ignore=ignore,
        kinds=parsing.kinds(kind),
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
        image_size=image_size,
        skip_bad=skip_bad,
        seconds=seconds,
        text_model=text_model,
        epochs=epochs,
        patience=parsing.or_auto(patience),
        validation_fraction=parsing.number_or_word(parsing.switchable(validation_fraction)),
        batch_size=parsing.whole_or_word(batch_size),
        learning_rate=parsing.learning_rate(learning_rate),
        schedule=parsing.switchable(schedule),
        loss=loss,
        penalty=parsing.switchable(penalty),
        alpha=parsing.or_auto(alpha),
        scaling=parsing.switchable(scaling),
        derive="auto" if derive is None else derive,
        n_members=members,
        checkpoint=checkpoint,
        resume=resume,
        optimizer=optimizer,
        layers=layers,
        width=width,
        weights=weights,
        freeze=parsing.whole_or_word(parsing.switchable(freeze)),
        augment=parsing.augmentation(augment),
        n_trees=trees,
        max_leaves=max_leaves,
        max_depth=max_depth,
        subsample=parsing.or_auto(subsample),
        column_subsample=parsing.or_auto(column_subsample),
        monotonic=parsing.directions(monotonic),
        solver=solver,
        kernel=kernel,
        bandwidth=bandwidth,
        n_centers=centers,
        device=device,
        precision=precision,
        n_threads=threads,
        distributed=distributed,
        out_of_core=out_of_core,
        profile=profile,
    )
    output.show_result(result, json, [out_of_fold, report])


def _silence_other_ranks() -> None:
    """They print nothing, unless they alone fail."""
    from slopewise.training.ranks import world

    if world().rank:
        sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115
