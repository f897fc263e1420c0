"""slopewise inspect"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import slopewise
from slopewise.cli import options, output, parsing
from slopewise.cli.options import about
from slopewise.docstrings.meanings import OPTIONS_OF_INSPECT


def inspect(
    path: Annotated[Path, Argument(metavar="DATA|MODEL", help="A table, a set of images, or a model's file.")],
    json: options.Json = False,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help=about("target", options.SEVERAL, OPTIONS_OF_INSPECT))
    ] = None,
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
) -> None:
    """Show how data is understood, or what a model holds."""
    inspection = slopewise.inspect(
        path,
        target=target,
        task=task,
        ignore=ignore,
        kinds=parsing.kinds(kind),
        **parsing.reading(missing, not_missing, date_format, decimal, sheet, header, encoding, skip_rows),
    )
    if json:
        output.print_json(inspection.to_dict())
    else:
        output.show(inspection.blocks())
