"""slopewise evaluate"""

from __future__ import annotations

from typing import Annotated

import slopewise
from slopewise.cli import options, output, parsing
from slopewise.cli.headings import SPLIT
from slopewise.cli.options import about, under
from slopewise.docstrings.meanings import OPTIONS_OF_FITTED


def evaluate(
    model: options.Model,
    data: options.Data,
    json: options.Json = False,
    report: options.Report = None,
    target: options.KnownTargets = None,
    time: Annotated[str | None, under(SPLIT, about("time", texts=OPTIONS_OF_FITTED), metavar="COLUMN")] = None,
    group: Annotated[str | None, under(SPLIT, about("group", texts=OPTIONS_OF_FITTED), metavar="COLUMN")] = None,
    scoring: options.Scoring = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    cost: options.Costs = None,
    sample_weight: options.SampleWeight = None,
    exposure: options.Exposure = None,
    by: options.By = None,
    interval: options.Interval = None,
    missing: options.Missing = None,
    not_missing: options.NotMissing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = "cpu",
) -> None:
    """Score a model on labelled data."""
    result = slopewise.evaluate(
        model,
        data,
        report=report,
        target=target,
        time=time,
        group=group,
        scoring=scoring,
        positive=positive,
        threshold=parsing.threshold(threshold),
        costs=parsing.costs(cost),
        sample_weight=sample_weight,
        exposure=exposure,
        by=by,
        interval=interval,
        skip_bad=skip_bad,
        device=device,
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
    )
    output.show_result(result, json)
