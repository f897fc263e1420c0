"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo

from slopewise.cli.headings import FILES, MACHINE, READING, SCORES, SPLIT, TRAINING
from slopewise.docstrings.composing import Docstring
from slopewise.docstrings.meanings import OPTIONS, OPTIONS_OF_FITTED

SEVERAL = "Repeat it for several."


def under(heading: str, text: str, *flags: str, metavar: str | None = None, least: int | None = None) -> OptionInfo:
    option: OptionInfo = Option(*flags, help=text, rich_help_panel=heading, metavar=metavar, min=least)
    return option


def about(keyword: str, more: str = "", texts: Docstring = OPTIONS) -> str:
    """What the docstrings say of a workflow's keyword, without the quotes that only Python needs."""
    return f"{texts.arguments[keyword]} {more}".replace('"', "").strip()


def stem_of(data: Path) -> str:
    """What the files that are made of it are named after. A pipe has no name."""
    return data.resolve().name.split(".")[0] if data.is_file() or data.is_dir() else ""


Data = Annotated[Path, Argument(metavar="DATA", help="A table, a folder of images, or an IDX or NumPy file.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that `slopewise train` wrote.")]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="COLUMN", help=about("target", SEVERAL)),
]
KnownTargets = Annotated[
    list[str] | None, Option("--target", metavar="COLUMN", help=about("target", SEVERAL, OPTIONS_OF_FITTED))
]
Seed = Annotated[int, Option(min=0, help=about("random_state"))]

Json = Annotated[bool, under(FILES, "Print one JSON object.", "--json")]
Report = Annotated[Path | None, under(FILES, about("report"), metavar="FILE.html")]
OutOfFold = Annotated[Path | None, under(FILES, about("out_of_fold"), metavar="FILE.csv")]
Keep = Annotated[list[str] | None, under(FILES, about("keep"), metavar="COLUMN")]

Time = Annotated[str | None, under(SPLIT, about("time"), metavar="COLUMN")]
Group = Annotated[str | None, under(SPLIT, about("group"), metavar="COLUMN")]
Folds = Annotated[int | None, Option(min=1, max=100, help=about("folds"), rich_help_panel=SPLIT)]

Task = Annotated[str | None, under(SCORES, about("task"))]
Scoring = Annotated[str | None, under(SCORES, about("scoring"))]
Positive = Annotated[str | None, under(SCORES, about("positive"), metavar="LABEL")]
Threshold = Annotated[str | None, under(SCORES, about("threshold"), metavar="P|auto")]
Costs = Annotated[list[str] | None, under(SCORES, about("costs"), "--cost", metavar="MISTAKE=AMOUNT")]
SampleWeight = Annotated[str | None, under(SCORES, about("sample_weight"), metavar="COLUMN")]
Exposure = Annotated[str | None, under(SCORES, about("exposure"), metavar="COLUMN")]
LogTarget = Annotated[bool, under(SCORES, about("log_target"), "--log-target")]
By = Annotated[list[str] | None, under(SCORES, about("by"), metavar="COLUMN")]
ClassWeight = Annotated[str | None, under(SCORES, about("class_weight"))]
Interval = Annotated[float | None, under(SCORES, about("interval"), metavar="LEVEL")]

Ignore = Annotated[list[str] | None, under(READING, about("ignore"), metavar="COLUMN")]
Kinds = Annotated[
    list[str] | None,
    under(READING, about("kinds"), "--kind", metavar="COLUMN=KIND"),
]
Missing = Annotated[list[str] | None, under(READING, about("missing"), metavar="[COLUMN=]VALUE")]
NotMissing = Annotated[list[str] | None, under(READING, about("not_missing"), metavar="[COLUMN=]VALUE")]
Encoding = Annotated[str | None, under(READING, about("encoding"))]
SkipRows = Annotated[int | None, under(READING, about("skip_rows"), least=0)]
DateFormat = Annotated[list[str] | None, under(READING, about("date_format"), metavar="[COLUMN=]FORMAT")]
Decimal = Annotated[list[str] | None, under(READING, about("decimal"), metavar="[COLUMN=]MARK")]
Sheet = Annotated[str | None, under(READING, about("sheet"))]
Header = Annotated[bool | None, under(READING, about("header"), "--header/--no-header")]
SkipBad = Annotated[bool, under(READING, about("skip_bad"), "--skip-bad")]

Loss = Annotated[str | None, under(TRAINING, about("loss"))]
TextModel = Annotated[str | None, under(READING, about("text_model"), metavar="NAME")]
Seconds = Annotated[float | None, under(TRAINING, about("seconds"))]
Device = Annotated[str, under(MACHINE, about("device"))]
Threads = Annotated[int | None, under(MACHINE, about("n_threads"), least=1)]
