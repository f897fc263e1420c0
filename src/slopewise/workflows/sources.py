"""`Source`: where a workflow's rows come from, which is a path, a frame or (X, y), and how they are to be read."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData, are_strings, unmasked
from slopewise.data.inputs import as_inputs, count_rows, notify_of_unlike_indexes
from slopewise.data.readers import images
from slopewise.data.readers.formats import size_when_read
from slopewise.data.readers.options import Expected, TableOptions
from slopewise.data.readers.packing import PipeCopy, is_pipe
from slopewise.data.readers.pictures import is_picture
from slopewise.data.readers.streams import as_stream, is_too_large
from slopewise.data.readers.tables import read_chunks, read_matrix
from slopewise.data.schema.schema import as_frame
from slopewise.data.spelling import GAPS_AMONG_NUMBERS, fold, name_key
from slopewise.workflows.outputs import file_of

Name: TypeAlias = str | int  # of a column, or its number from 1
Names: TypeAlias = Name | Sequence[Name] | None
ByColumn: TypeAlias = str | Mapping[str, str] | None
IN_MEMORY = "the data"
TEXT = "text"


def names_in(given: Names) -> tuple[Name, ...]:
    """An option that repeats takes one name, or a list."""
    if given is None:
        return ()
    if isinstance(given, str):
        return (given,)
    if isinstance(given, int | np.integer):
        return (int(given),)
    return tuple(given)


@dataclass(frozen=True, kw_only=True)
class Reading(TableOptions):
    """The options of `read_table`, and whether pictures that cannot be read are left out."""

    skip_bad: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Source:
    """It has a `path`, or else a `frame`, `arrays` or both. After `with_matrix` it may have all three."""

    name: str
    reading: Reading = field(default_factory=Reading)
    path: Path | None = None
    frame: pd.DataFrame | None = None  # beside `arrays`, it holds only the targets
    arrays: UserData = None  # an X that is no frame, as `as_inputs` returns it
    pipe: PipeCopy | None = None  # which keeps `path` in being, if the user's was a pipe
    is_texts: bool = False  # X was a plain list of texts, and is now the frame's only input column
    own_targets: tuple[str, ...] = ()  # the frame's columns that were given as y

    @staticmethod
    def of(data: UserData, reading: Reading, name: str = IN_MEMORY) -> Source:
        path = file_of(data)
        if path is not None and is_pipe(path):
            pipe = PipeCopy(path)
            return Source(name=path.name, reading=reading, path=pipe.path, pipe=pipe)
        if path is not None:
            return Source(name=path.name, reading=reading, path=path)
        if not isinstance(data, tuple):
            return Source._of_inputs(data, reading, name)
        if len(data) != 2:
            raise ValueError(f"Give the data as a path, a frame or (X, y), not as a tuple of {len(data)}.")
        X, y = data
        notify_of_unlike_indexes(X, y)
        return Source._of_inputs(X, reading, name).with_targets(_target_frame(y))

    @staticmethod
    def of_sequences(data: UserData, reading: Reading, name: str = IN_MEMORY) -> Source:
        """For a CRF. Its `arrays` are X, or (X, y), as they were given."""
        if file_of(data):
            return Source.of(data, reading)
        return Source(name=name, reading=reading, arrays=data)

    @staticmethod
    def _of_inputs(X: UserData, reading: Reading, name: str) -> Source:
        if _are_texts(X):
            index = X.index if isinstance(X, pd.Series) else None
            return Source(name=name, reading=reading, frame=pd.DataFrame({TEXT: list(X)}, index), is_texts=True)
        frame = as_frame(X)
        if frame is None:
            _refuse_other_objects(X)
            stream = as_stream(X)
            X = as_inputs(X) if stream is None else stream
            if not isinstance(X, pd.DataFrame):
                return Source(name=name, reading=reading, arrays=X)
            frame = X
        if frame.columns.has_duplicates:
            raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
        return Source(name=name, reading=reading, frame=as_inputs(frame))

    def with_targets(self, targets: pd.DataFrame) -> Source:
        """They are matched to the rows by position, as scikit-learn matches them."""
        count = count_rows(self.arrays if self.frame is None else self.frame)
        if count != len(targets):
            raise ValueError(f"X has {count:,} rows, but y has {len(targets):,}: inconsistent numbers of samples.")
        if self.frame is None:
            return replace(self, frame=targets, own_targets=tuple(targets))
        frame = self.frame.copy(deep=False)
        for name, column in targets.items():
            if name in frame:
                raise ValueError(f"y is called {name!r}, and so is a column of X. Drop that column, or rename y.")
            frame[name] = column.array
        return replace(self, frame=frame, own_targets=tuple(targets))

    def __str__(self) -> str:
        return str(self.path if self.path and not self.pipe else self.name)

    @property
    def holds_image_files(self) -> bool:
        """Whether it is a folder or a file of images, rather than a table that may list some."""
        return self.path is not None and images.is_image_source(self.path)

    def listed_paths(self, column: pd.Series) -> list[Path]:
        """Those in a file are relative to its folder, and those in a frame to the current one."""
        return images.listed_paths(column, self.path or Path(self.name))

    def located(self, column: pd.Series) -> list[UserData]:
        """The cells of a column of pictures, with None for a gap, and each path as it can be opened from here."""
        cells: list[UserData] = [None if is_gap else cell for cell, is_gap in zip(column, column.isna(), strict=True)]
        places = [at for at, cell in enumerate(cells) if isinstance(cell, str) and fold(cell) not in GAPS_AMONG_NUMBERS]
        located = [None if isinstance(cell, str) else cell for cell in cells]
        if places:
            for at, path in zip(places, self.listed_paths(column.iloc[places]), strict=True):
                located[at] = str(path)
        return located

    def with_located(self, frame: pd.DataFrame, names: Collection[Hashable]) -> pd.DataFrame:
        """The frame, with these columns of pictures `located`."""
        keys = set(map(name_key, names))
        frame = frame.copy(deep=False)
        for name in frame:
            if name_key(name) in keys:
                frame[name] = pd.Series(np.fromiter(self.located(frame[name]), object), frame.index, object)
        return frame

    def chunks(
        self,
        as_text: Collection[Hashable] = (),
        expected: Expected | None = None,
        at_once: bool = False,
        every_row: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """The table's cells. A file's columns that are named in `as_text` stay as they were typed."""
        reading = self.reading
        if self.frame is not None:
            conventions = reading.spellings.added_to(Conventions.of(self.frame), self.frame, self.name)
            return iter([conventions.attach(self.frame.copy(deep=False))])
        assert self.path is not None
        keys = set(map(name_key, as_text))
        options = replace(
            reading,
            expected=expected,
            as_text=lambda name: name_key(name) in keys,
            every_row=every_row,
        )
        return read_chunks(self.path, options, at_once)

    def with_matrix(self) -> Source:
        """A sparse file is read now, as (X, y), if it is small enough. Any other source stays as it is."""
        path = self.path
        if path is None or self.frame is not None or not path.is_file() or self.holds_image_files:
            return self
        found = None if is_too_large(size_when_read(path)) else read_matrix(path, self.reading)
        if found is None:
            return self
        matrix, labels = found
        return replace(self, arrays=matrix, frame=labels, own_targets=tuple(labels))


def _are_texts(X: UserData) -> bool:
    """Strings are taken for pictures' paths only if some look like that."""
    if not are_strings(X):
        return False
    first = [text for text in islice(X, 20) if isinstance(text, str)]
    if any(text.lower().endswith(images.SUFFIXES) for text in first):
        return False
    return not any(os.path.isfile(text) for text in first)  # noqa: PTH113, since Path fails on a long sentence


def _refuse_other_objects(X: UserData) -> None:
    """NumPy would make an array of anything, and then complain of its shape."""
    if isinstance(X, list) and len(X) == 2 and np.ndim(X[0]) == 2 and np.ndim(X[1]) == 1:
        raise ValueError("Give X and y as a tuple, (X, y), and not as a list.")
    if isinstance(X, Mapping) or not (hasattr(X, "shape") or isinstance(X, Sequence) or is_picture(X)):
        raise ValueError(f"Give the data as a path, a frame in memory or (X, y), not as a {type(X).__name__}.")


def _target_frame(y: UserData) -> pd.DataFrame:
    if y is None:
        raise ValueError("In (X, y), y is None. Give the targets, or X alone where none are needed.")
    frame = as_frame(y.to_frame() if hasattr(y, "to_frame") else y)
    if frame is None:
        values = y.toarray() if sparse.issparse(y) else unmasked(y)
        if np.ndim(values) not in (1, 2):
            raise ValueError(f"y must hold one target, or one row of targets, per example; its shape is {np.shape(y)}.")
        frame = pd.DataFrame(values)
    if all(isinstance(name, str) and name for name in frame):
        return frame
    if frame.shape[1] == 1:
        return frame.set_axis(["target"], axis=1)
    return frame.set_axis([f"target_{number + 1}" for number in range(frame.shape[1])], axis=1)
