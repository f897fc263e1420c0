"""slopewise predict"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from slopewise.cli import options, output, parsing


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write the CSV here, instead of printing it.")] = None,
    keep: options.Keep = None,
    interval: options.Interval = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    exposure: options.Exposure = None,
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
    """Write CSV with one row per input row: identifiers, the prediction, and each class's probability."""
    from slopewise.workflows.predict import write_predictions

    count = write_predictions(
        model,
        data,
        out=out,
        keep=keep,
        interval=interval,
        positive=positive,
        threshold=parsing.threshold(threshold),
        exposure=exposure,
        skip_bad=skip_bad,
        device=device,
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
    )
    if out:
        output.say(f"Wrote {count:,} rows to {out}", file=sys.stderr)
