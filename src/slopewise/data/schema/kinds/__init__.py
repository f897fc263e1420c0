"""The kinds of input column, one to a file, and the table of their names."""

from __future__ import annotations

from slopewise.data.schema.columns import Column, IgnoredColumn, NumericColumn
from slopewise.data.schema.kinds.category import CategoryColumn
from slopewise.data.schema.kinds.date import DateColumn
from slopewise.data.schema.kinds.encoded import PictureColumn
from slopewise.data.schema.kinds.number import NumberColumn
from slopewise.data.schema.kinds.text import TextColumn
from slopewise.files import names

__all__ = ["KINDS", "CategoryColumn", "DateColumn", "NumberColumn", "TextColumn", "register_kind"]

KINDS: dict[str, type[Column]] = {
    column.kind: column
    for column in (NumberColumn, CategoryColumn, DateColumn, TextColumn, PictureColumn, IgnoredColumn)
}


def register_kind(column: type[NumericColumn]) -> None:
    """Let `kinds=`, the guessing of kinds and model files know a kind of column from outside this package."""
    taken = KINDS.get(column.kind)
    if taken is not None and taken.__name__ != column.__name__:
        raise ValueError(f"The kind {column.kind!r} is taken by {taken.__name__}.")
    names.register(column)
    KINDS[column.kind] = column
