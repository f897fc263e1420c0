"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[Path, Argument(metavar="DATA", help="A table, a folder of images, or an IDX or NumPy file.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that `slopewise train` wrote.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Device = Annotated[str, Option(help="cpu, cuda or xla.")]
Threads = Annotated[int | None, Option(min=1, help="The default is the physical cores.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Leave out pictures that cannot be read.")]
Targets = Annotated[
    list[str] | None,
    Option("--target", metavar="COLUMN", help="What to predict; repeat for several. Default: the last."),
]
Task = Annotated[str | None, Option(help="classification or regression. The default depends on the target's values.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave this column out.")]
Kinds = Annotated[
    list[str] | None, Option("--kind", metavar="COLUMN=KIND", help="number, category, date, text or ignored.")
]
Missing = Annotated[list[str] | None, Option(metavar="[COLUMN=]VALUE", help="A value that stands for a gap.")]
DateFormat = Annotated[list[str] | None, Option(metavar="[COLUMN=]FORMAT", help="Such as %d/%m/%Y.")]
Decimal = Annotated[list[str] | None, Option(metavar="[COLUMN=]MARK", help="The decimal mark: . or ,")]
Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name or number.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row names the columns.")]
Seed = Annotated[int, Option(min=0)]
Seconds = Annotated[float | None, Option(help="A time budget for all the training.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page with the scores, charts and mistakes.")]
Keep = Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy this column into the CSV.")]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Dates or numbers. Later rows are held out.")]
Group = Annotated[str | None, Option(metavar="COLUMN", help="Rows with the same value here are held out together.")]
Folds = Annotated[int | None, Option(min=1, max=100, help="For cross-validation; 1 is a single holdout.")]
OutOfFold = Annotated[Path | None, Option(metavar="FILE.csv", help="Write each row's held-out prediction.")]
Scoring = Annotated[str | None, Option(help="What models are judged by, such as auc, f1, log_loss, rmse or mae.")]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The class looked for. Default: yes, or the rarer.")]
Threshold = Annotated[float | None, Option(help="The probability from which the positive class is predicted.")]
ClassWeight = Annotated[str | None, Option(help="balanced gives each class the same total weight.")]
Interval = Annotated[float | None, Option(metavar="LEVEL", help="For regression: intervals, such as 0.9.")]


def reading_options(
    missing: list[str] | None,
    date_format: list[str] | None,
    decimal: list[str] | None,
    sheet: str | None,
    header: bool | None,
) -> dict[str, Any]:
    """The arguments of `read_cells`. A value with no COLUMN= in front has the key "", for every column."""

    def pairs(items: list[str] | None) -> list[tuple[str, str]]:
        return [item.rpartition("=")[::2] for item in items or ()]  # type: ignore[misc]

    gaps: dict[str, list[str]] = {}
    for name, value in pairs(missing):
        gaps.setdefault(name, []).append(value)
    return {
        "missing": gaps,
        "date_format": dict(pairs(date_format)),
        "decimal": dict(pairs(decimal)),
        "sheet": sheet,
        "header": header,
    }


def kinds_of(kind: list[str] | None, ignore: list[str] | None) -> dict[str, str]:
    for item in kind or ():
        if "=" not in item:
            raise ValueError(f"--kind takes COLUMN=KIND, such as zip=category, not {item!r}.")
    pairs = (item.rpartition("=") for item in kind or ())
    return {name: value.strip().lower() for name, _, value in pairs} | dict.fromkeys(ignore or (), "ignored")


def directions_of(monotonic: list[str] | None) -> dict[str, int] | None:
    pairs = [item.rpartition("=") for item in monotonic or ()]
    for name, _, value in pairs:
        if not name or value not in ("1", "+1", "-1", "0"):
            raise ValueError(f"--monotonic takes COLUMN=1 or COLUMN=-1, not {name + '=' * bool(name) + value!r}.")
    return {name: int(value) for name, _, value in pairs} or None
