"""What the user may say about a table, where its file cannot show it."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from slopewise.data import spelling
from slopewise.data.conventions import Conventions, by_column
from slopewise.data.names import find_column
from slopewise.errors import check_choice, check_whole


@dataclass(frozen=True)
class Spellings:
    """How values are written. Each is one value for every column, or a dict by column."""

    decimal: str | Mapping[str, str] | None = None
    date_format: str | Mapping[str, str] | None = None
    missing: object = None
    not_missing: object = None

    def __post_init__(self) -> None:
        for mark in by_column(self.decimal).values():
            check_choice("decimal", mark, (".", ","))
        for layout in by_column(self.date_format).values():
            if "%" not in str(layout):
                raise ValueError(f"date_format must be written with codes, like %d/%m/%Y, not {layout!r}.")

    def added_to(self, conventions: Conventions, frame: pd.DataFrame, source: str) -> Conventions:
        for option in (self.decimal, self.date_format, self.missing, self.not_missing):
            if isinstance(option, Mapping):
                for name in filter(None, option):
                    find_column(frame, name, source)
        return replace(
            conventions,
            decimal=conventions.decimal | by_column(self.decimal),
            date_format=conventions.date_format | by_column(self.date_format),
            missing=conventions.missing | _lists(self.missing),
            not_missing=conventions.not_missing | _lists(self.not_missing),
        )


def _lists(option: object) -> dict[str, list[str]]:
    lists = {}
    for key, given in by_column(option).items():
        values = given if isinstance(given, list | tuple | set) else [given]
        lists[key] = [spelling.tidy(value) for value in values]
    return lists


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What a model knows of a table from the one that it was trained on."""

    inputs: tuple[str, ...]
    has_header: bool
    targets: int
    is_target: Callable[[str], bool]  # whether a cell could be one

    def is_named_by(self, row: Sequence[str]) -> bool:
        return set(map(spelling.name_key, self.inputs)) <= set(map(spelling.name_key, row))

    def is_labelled(self, row: Sequence[str]) -> bool:
        """Whether it could be a whole row of a table with one input, whose targets can only stand at its ends."""
        return len(row) == 1 + self.targets and (self.is_target(row[0]) or self.is_target(row[-1]))


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Those of `read_table`, and three that say what the cells are wanted for."""

    spellings: Spellings = field(default_factory=Spellings)
    sheet: str | int | None = None
    header: bool | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    as_text: Callable[[str], bool] | None = None  # by name, the columns that must stay as they were typed
    every_row: bool = False  # to be predicted: rows of gaps and of totals stay
    expected: Expected | None = None

    def __post_init__(self) -> None:
        if self.skip_rows is not None:
            check_whole("skip_rows", self.skip_rows, 0)
        if self.encoding is not None:
            try:
                "a".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise ValueError(f"{self.encoding!r} is no encoding. Give one such as utf-8, cp1250 or gbk.") from None

    def has_header(self, first_row: Sequence[str]) -> bool | None:
        """None if neither the user nor a model can say."""
        if self.header is not None or self.expected is None:
            return self.header
        return self.expected.has_header or self.expected.is_named_by(first_row)

    def keeps_text(self, name: str) -> bool:
        if "," in by_column(self.spellings.decimal).values():
            return True
        return self.as_text is not None and self.as_text(name)
