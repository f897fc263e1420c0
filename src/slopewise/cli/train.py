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
from slopewise.cli.options import about, under

OFF = "Turn it off with none."


def train(
    data: options.Data,
    target: options.Targets = None,
    model: Annotated[str, Option(help=about("model"))] = "network",
    seed: options.Seed = 0,
    out: Annotated[Path | None, under(FILES, "The model file. Default: the data's name with .slopewise.")] = None,
    report: options.Report = None,
    json: options.Json = False,
    out_of_fold: options.OutOfFold = None,
    keep: options.Keep = None,
    test: Annotated[Path | None, under(SPLIT, about("test"))] = None,
    time: options.Time = None,
    group: options.Group = None,
    folds: options.Folds = None,
    refit: Annotated[bool, under(SPLIT, about("refit"))] = True,
    quick_rivals: Annotated[bool, under(SPLIT, about("quick_rivals"))] = True,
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
    image_size: Annotated[int | None, under(READING, about("image_size"), least=1)] = None,
    skip_bad: options.SkipBad = False,
    seconds: options.Seconds = None,
    text_model: options.TextModel = None,
    epochs: Annotated[int | None, under(TRAINING, about("epochs"))] = None,
    patience: Annotated[int | None, under(TRAINING, about("patience"))] = None,
    validation_fraction: Annotated[str | None, under(TRAINING, about("validation_fraction", OFF))] = None,
    batch_size: Annotated[str | None, under(TRAINING, about("batch_size"))] = None,
    learning_rate: Annotated[str | None, under(TRAINING, about("learning_rate"))] = None,
    schedule: Annotated[str | None, under(TRAINING, about("schedule"))] = None,
    loss: options.Loss = None,
    penalty: Annotated[str | None, under(TRAINING, about("penalty", OFF))] = None,
    alpha: Annotated[float | None, under(TRAINING, about("alpha"))] = None,
    scaling: Annotated[str | None, under(TRAINING, about("scaling", OFF))] = None,
    derive: Annotated[bool | None, under(TRAINING, about("derive", "Unless given, the recipe decides."))] = None,
    members: Annotated[int | None, under(TRAINING, about("n_members"))] = None,
    checkpoint: Annotated[Path | None, under(TRAINING, about("checkpoint"))] = None,
    resume: Annotated[bool, under(TRAINING, about("resume"), "--resume")] = False,
    optimizer: Annotated[str | None, under(NETWORKS, about("optimizer"))] = None,
    layers: Annotated[str | None, under(NETWORKS, about("layers"))] = None,
    width: Annotated[float | None, under(NETWORKS, about("width"))] = None,
    weights: Annotated[str | None, under(NETWORKS, about("weights"))] = None,
    freeze: Annotated[str | None, under(NETWORKS, about("freeze", "It may be all or none."))] = None,
    augment: Annotated[str | None, under(NETWORKS, about("augment", OFF))] = None,
    trees: Annotated[int | None, under(TREES, about("n_trees"))] = None,
    max_leaves: Annotated[int | None, under(TREES, about("max_leaves"))] = None,
    max_depth: Annotated[int | None, under(TREES, about("max_depth"))] = None,
    subsample: Annotated[float | None, under(TREES, about("subsample"))] = None,
    column_subsample: Annotated[float | None, under(TREES, about("column_subsample"))] = None,
    monotonic: Annotated[list[str] | None, under(TREES, about("monotonic"), metavar="COLUMN=1|-1")] = None,
    solver: Annotated[str | None, under(CONVEX, about("solver"))] = None,
    kernel: Annotated[str | None, under(CONVEX, about("kernel"))] = None,
    bandwidth: Annotated[float | None, under(CONVEX, about("bandwidth"))] = None,
    centers: Annotated[int | None, under(CONVEX, about("n_centers"))] = None,
    device: options.Device = "cpu",
    precision: Annotated[str | None, under(MACHINE, about("precision"))] = None,
    threads: options.Threads = None,
    distributed: Annotated[bool, under(MACHINE, about("distributed"), "--distributed")] = False,
    out_of_core: Annotated[bool | None, under(MACHINE, about("out_of_core"))] = None,
    profile: Annotated[bool, under(MACHINE, about("profile"), "--profile")] = False,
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
