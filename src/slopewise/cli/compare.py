"""slopewise compare"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

import slopewise
from slopewise.cli import options, output, parsing
from slopewise.cli.headings import FILES, TRAINING
from slopewise.cli.options import about, under


def compare(
    data: options.Data,
    target: options.Targets = None,
    seconds: options.Seconds = None,
    text_model: options.TextModel = None,
    weights: Annotated[str | None, under(TRAINING, about("picture_model"), metavar="NAME")] = None,
    out: Annotated[Path | None, under(FILES, "Save the blend here.")] = None,
    report: options.Report = None,
    family: Annotated[list[str] | None, Option(help=about("families"))] = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    time: options.Time = None,
    group: options.Group = None,
    folds: options.Folds = None,
    out_of_fold: options.OutOfFold = None,
    keep: options.Keep = None,
    scoring: options.Scoring = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Costs = None,
    sample_weight: options.SampleWeight = None,
    exposure: options.Exposure = None,
    log_target: options.LogTarget = False,
    loss: options.Loss = None,
    by: options.By = None,
    interval: options.Interval = None,
    class_weight: options.ClassWeight = None,
    task: options.Task = None,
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
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
) -> None:
    """Try a linear rule, a kernel machine, trees and a network on the same folds, and blend them."""
    result = slopewise.compare(
        data,
        target=target,
        seconds=seconds,
        text_model=text_model,
        weights=weights,
        out=out,
        report=report,
        time=time,
        group=group,
        folds=folds,
        out_of_fold=out_of_fold,
        keep=keep,
        scoring=scoring,
        positive=positive,
        threshold=parsing.threshold(threshold),
        costs=parsing.costs(cost),
        sample_weight=sample_weight,
        exposure=exposure,
        log_target=log_target,
        loss=loss,
        by=by,
        interval=interval,
        task=task,
        ignore=ignore,
        skip_bad=skip_bad,
        families=family,
        random_state=seed,
        verbose=True,
        class_weight=parsing.word(class_weight),
        kinds=parsing.kinds(kind),
        n_threads=threads,
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
    )
    output.show_result(result, json, [out_of_fold, report])
