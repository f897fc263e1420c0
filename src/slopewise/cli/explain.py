"""slopewise explain"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import slopewise
from slopewise.cli import options, output, parsing
from slopewise.cli.options import about
from slopewise.workflows.outputs import check_outputs


def explain(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write every row as CSV, ranked, with its reasons.")] = None,
    background: Annotated[Path | None, Option(help=about("background"))] = None,
    report: options.Report = None,
    row: Annotated[list[int] | None, Option(help="Show the reasons for this row of the file.")] = None,
    label: Annotated[str | None, Option(help=about("label"))] = None,
    keep: options.Keep = None,
    json: options.Json = False,
    target: options.KnownTargets = None,
    scoring: options.Scoring = None,
    positive: options.Positive = None,
    sample_weight: options.SampleWeight = None,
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
    """Show which columns a model relies on, their effects, and the reasons for single rows; or for images, saliency."""
    explanation = slopewise.explain(
        model,
        data,
        label=label,
        out=out,
        report=report,
        row=row,
        keep=keep,
        target=target,
        scoring=scoring,
        positive=positive,
        background=background,
        sample_weight=sample_weight,
        exposure=exposure,
        skip_bad=skip_bad,
        device=device,
        verbose=True,
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
    )
    if explanation.is_of_images and report is None:  # a terminal cannot show them
        report = Path(f"{model.stem}.explained.html")
        check_outputs({"--report": report}, [model, data])
        explanation.to_html(report)
    if json:
        output.print_json(explanation.to_dict())
    else:
        output.show(explanation.blocks())
    for path in filter(None, (out, report)):
        output.say(f"Wrote {path}", file=sys.stderr if json else None)
