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
