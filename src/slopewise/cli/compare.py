"""slopewise compare"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from slopewise.cli import options, output


def compare(
    data: options.Data,
    target: options.Targets = None,
    seconds: options.Seconds = None,
    out: Annotated[Path | None, Option(help="Save the blend here.")] = None,
    report: options.Report = None,
    family: Annotated[list[str] | None, Option(help="Try only these: linear, kernel, trees, network.")] = None,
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
    interval: options.Interval = None,
    class_weight: options.ClassWeight = None,
    task: options.Task = None,
    ignore: options.Ignore = None,
    kind: options.Kinds = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    skip_bad: options.SkipBad = False,
    threads: options.Threads = None,
) -> None:
    """Try a linear rule, a kernel machine, trees and a network on the same folds, and blend them."""
    output.check_outputs({"--out": out, "--report": report, "--out-of-fold": out_of_fold}, [data])
    from slopewise.cli import datasets, fitting, models

    reading = options.reading_options(missing, date_format, decimal, sheet, header)
    source = datasets.Source(data, reading, skip_bad, time, group)
    dataset = datasets.open_for_training(source, target, task).decoded(None, skip_bad)
    arguments = {
        "families": family or None, "seconds": seconds, "scoring": scoring, "positive": positive,
        "threshold": threshold, "class_weight": class_weight, "n_threads": threads, "random_state": seed,
        "kinds": dataset.kinds | options.kinds_of(kind, ignore) or None, "verbose": True,
    }  # fmt: skip
    request = fitting.Request(
        source=source, out=out, report=report, out_of_fold=out_of_fold, keep=tuple(keep or ()), folds=folds,
        scoring=scoring, interval=interval, json=json,
    )  # fmt: skip
    fitting.fit_and_report(models.create_estimator("auto", dataset.task, arguments), dataset, request)
