"""slopewise explain"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from slopewise.cli import options, output


def explain(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write every row as CSV, ranked, with its reasons.")] = None,
    report: options.Report = None,
    row: Annotated[list[int] | None, Option(help="Show the reasons for this row of the file.")] = None,
    keep: options.Keep = None,
    json: options.Json = False,
    target: options.Targets = None,
    scoring: options.Scoring = None,
    positive: options.Positive = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = "cpu",
) -> None:
    """Show which columns a model relies on, their effects, and the reasons for single rows; or for images, saliency."""
    from slopewise.cli import datasets, explaining, models

    output.check_outputs({"--out": out, "--report": report}, [model, data])
    estimator = models.open_model(model, device, positive)
    if isinstance(estimator, models.ChainCRF):
        raise ValueError("explain is for tables and images. A CRF's weights are in coef_ and transitions_, in Python.")
    source = datasets.Source(data, options.reading_options(missing, date_format, decimal, sheet, header), skip_bad)
    if datasets.image_size_of(estimator):
        if out or row:
            raise ValueError("--out and --row are for tables. For images, use --report.")
        report = report or Path(f"{model.stem}.explained.html")
        output.check_outputs({"--report": report}, [model, data])
        result = explaining.of_images(estimator, source, target, report)
    else:
        result = explaining.of_table(estimator, source, target, scoring, row or [], keep or [], out, report)
    if json:
        output.print_json(result)
    elif "effects" in result:
        explaining.print_explanation(result)
    for path in filter(None, (out, report)):
        output.say(f"Wrote {path}", file=sys.stderr if json else None)
