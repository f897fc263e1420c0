"""slopewise embed"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import slopewise
from slopewise.cli import options, output
from slopewise.cli.options import about
from slopewise.docstrings.meanings import OPTIONS_OF_EMBED


def embed(
    data: options.Data,
    weights: Annotated[str, Option(help=about("weights", texts=OPTIONS_OF_EMBED))],
    out: Annotated[
        Path | None, Option(help="A .csv or .npy file. Default: the data's name with .features.csv.")
    ] = None,
    column: Annotated[str | None, Option(help=about("column"))] = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    encoding: options.Encoding = None,
    skip_rows: options.SkipRows = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help=about("skip_bad", texts=OPTIONS_OF_EMBED))] = False,
) -> None:
    """Write a pretrained network's features of each picture or text. It needs no labels."""
    out = out or Path(f"{options.stem_of(data) or 'data'}.features.csv")
    features = slopewise.embed(
        data,
        weights=weights,
        out=out,
        column=column,
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    output.say(f"Wrote {len(features):,} rows of {features.shape[1]:,} features to {out}", file=sys.stderr)
