"""The schema: what each column of a table is. It is fitted once, stored in the model, and applied unchanged."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.encoders.texts import TextEncoder
from slopewise.data.forms import UserData
from slopewise.data.names import find_column, names_as_text
from slopewise.data.readers.picture_lists import holds_pictures
from slopewise.data.schema.columns import UNREPEATED, Column, IgnoredColumn
from slopewise.data.schema.inference import fit_column, guess_kind
from slopewise.data.schema.kinds import KINDS, DateColumn, NumberColumn
from slopewise.data.schema.kinds.encoded import (
    BEST_FOR_PICTURES,
    EncodedColumn,
    EncodedTextColumn,
    Encoders,
    PictureColumn,
)
from slopewise.data.spelling import name_key
from slopewise.errors import check_choice, notify, suggestion
from slopewise.files.parts import Part
from slopewise.text import listed

Kind = TypeVar("Kind", bound=Column)
Kinds = Mapping[Any, str]  # by a column's name, which in a frame may be anything, or by its number
MOST_LISTED = 10


def as_frame(table: UserData) -> pd.DataFrame | None:
    """A pandas frame for a frame of any library, or for a list of records; or None for anything else."""
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, list) and table and all(isinstance(record, Mapping) for record in table):
        return pd.DataFrame(table)
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    # Column by column, since converting the whole frame would need pyarrow.
    columns = {}
    for name, dtype in frame.schema.items():
        if dtype in (nw.Categorical, nw.Enum):
            columns[name] = pd.Categorical(frame[name].to_list())
        else:
            columns[name] = frame[name].to_numpy()
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Schema(Part):
    columns: tuple[Column, ...]
    has_header: bool = True  # whether the training table named its columns

    @staticmethod
    def fit(
        frame: pd.DataFrame,
        kinds: Kinds | None = None,
        may_be_empty: bool = False,
        rows: np.ndarray | None = None,
        encoders: Encoders | None = None,
    ) -> Schema:
        """`rows` are the positions of those to learn from, if not all."""
        if frame.columns.has_duplicates:
            raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
        given = {find_column(frame, name): kind for name, kind in (kinds or {}).items()}
        for name, kind in given.items():
            check_choice(f"The kind of {name!r}", kind, KINDS)
        conventions = Conventions.of(frame)
        named = dict(zip(frame, names_as_text(frame), strict=True))

        def cells_of(name: Hashable) -> Cells:
            column = frame[name] if rows is None else frame[name].iloc[rows]
            return Cells(column.rename(named[name]), conventions)

        columns = _fit_columns(cells_of, {name: given.get(name) for name in frame}, encoders or Encoders())
        schema = Schema(tuple(columns), conventions.has_header)
        if not schema.used:
            # With nothing else to learn from, a column that counts up is the input, not an identifier.
            for at, name in enumerate(frame):
                cells = cells_of(name)
                if name not in given and cells.is_numeric:
                    columns[at] = fit_column(cells, "number")
            schema = Schema(tuple(columns), conventions.has_header)
            if schema.used:
                return schema
            if not may_be_empty:
                raise ValueError(_describe_unused(schema.of_kind(IgnoredColumn)))
        for column in schema.of_kind(IgnoredColumn):
            if column.reason == UNREPEATED:
                notify(f"Column {column.name!r} is left out, since nothing in it repeats. It may need another --kind.")
        for name in schema.identifiers:
            notify(f"Column {name!r} looks like an identifier, and is left out. To use it, give its --kind.")
        return schema

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's kind, by name."""
        return {column.name: column.kind for column in self.columns}

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if not isinstance(column, IgnoredColumn)]

    @property
    def identifiers(self) -> list[str]:
        return [column.name for column in self.of_kind(IgnoredColumn) if column.reason == "identifier"]

    @property
    def encoders(self) -> Encoders:
        """The names of those that it uses."""
        return Encoders(**{column.kind: column.encoder.name for column in self.of_kind(EncodedColumn)})

    def around_pictures(self, pictures: Sequence[object]) -> pd.DataFrame:
        """A table for pictures that come with no other columns."""
        first, *_ = self.of_kind(PictureColumn)
        frame = pd.DataFrame(None, range(len(pictures)), list(self.kinds), object)
        frame[first.name] = np.fromiter(pictures, object, len(pictures))
        others = [repr(column.name) for column in self.used if column is not first]
        if others:
            notify(f"The pictures come without {listed(others[:MOST_LISTED])}, which therefore count as gaps.")
        return frame

    def of_kind(self, kind: type[Kind]) -> list[Kind]:
        return [column for column in self.columns if isinstance(column, kind)]

    def match(self, frame: pd.DataFrame) -> Iterator[tuple[Column, Cells]]:
        """Each column that is used, with its cells in this frame. Order, case and extra columns do not matter."""
        conventions = Conventions.of(frame)
        exact = {name: at for at, name in enumerate(names_as_text(frame))}
        used = self.used
        places = [exact.get(column.name) for column in used]
        if None in places:
            loose = {name_key(name): at for name, at in exact.items()}
            places = [exact.get(column.name, loose.get(name_key(column.name))) for column in used]
        absent = [column.name for column, at in zip(used, places, strict=True) if at is None]
        if absent:
            spare = [name for at, name in enumerate(frame) if at not in places]
            raise ValueError(_describe_absent(absent, spare))
        for column, at in zip(used, places, strict=True):
            yield column, column.cells_in(frame.iloc[:, at], conventions)

    def settle(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame, told of the spellings that all rows together showed, which a part of them may not show."""
        conventions = Conventions.of(frame)
        decimal = dict(conventions.decimal)
        for number in self.of_kind(NumberColumn):
            if number.decimal:
                decimal[name_key(number.name)] = number.decimal
        date_format = dict(conventions.date_format)
        for date in self.of_kind(DateColumn):
            if date.date_format:
                date_format[name_key(date.name)] = date.date_format
        return replace(conventions, decimal=decimal, date_format=date_format).attach(frame.copy(deep=False))


def _fit_columns(
    cells_of: Callable[[Hashable], Cells], kinds: Mapping[Hashable, str | None], encoders: Encoders
) -> list[Column]:
    """Those that need an encoder come last, since how many features they keep depends on whether they are alone."""
    columns: dict[Hashable, Column] = {}
    waiting = {}
    for name, given in kinds.items():
        cells = cells_of(name)
        kind = given or ("picture" if encoders.picture and holds_pictures(cells.series) else guess_kind(cells).kind)
        if kind == "picture" or (kind == "text" and encoders.text):
            waiting[name] = kind
        else:
            columns[name] = fit_column(cells, kind)
    is_alone = len(waiting) == 1 and all(isinstance(column, IgnoredColumn) for column in columns.values())
    for name, kind in waiting.items():
        columns[name] = _encoded(cells_of(name), kind, encoders, is_alone)
    for kind, name in encoders._asdict().items():
        if name and kind not in waiting.values():
            notify(f"No column is of the kind {kind}, so {name} is not used. Name one with --kind COLUMN={kind}.")
    return [columns[name] for name in kinds]


def _encoded(cells: Cells, kind: str, encoders: Encoders, is_alone: bool) -> EncodedColumn:
    if kind == "text" and encoders.text:
        return EncodedTextColumn.through(TextEncoder.named(encoders.text), cells, is_alone)
    encoder = encoders.for_pictures()
    if encoder is None:
        raise ValueError(
            f"Column {cells.name!r} is of pictures, which need a pretrained network: --weights {BEST_FOR_PICTURES} "
            "(picture_model= in Python)."
        )
    return PictureColumn.through(encoder, cells, is_alone)


def _describe_unused(columns: list[IgnoredColumn]) -> str:
    words = {"asked": "is ignored", "identifier": "looks like an identifier", UNREPEATED: "has nothing that repeats"}
    causes = [f"{each.name!r} {words.get(each.reason, f'is {each.reason}')}" for each in columns[:MOST_LISTED]]
    if len(columns) > MOST_LISTED:
        causes.append("...")
    return (
        f"No column is left to learn from: {', '.join(causes)}. If a column is read wrongly, give its --kind (kinds= "
        "in Python)."
    )


def _describe_absent(absent: list[str], spare: list[Hashable]) -> str:
    names = [repr(name) for name in absent[:MOST_LISTED]]
    if len(absent) > MOST_LISTED:
        names.append("...")
    noun = "columns" if len(absent) > 1 else "column"
    message = f"The table is missing the {noun} {', '.join(names)}, which the model was trained on."
    hint = suggestion(absent[0], spare)
    if hint.startswith("Did"):
        return f"{message} {hint}"
    return message
