"""`Dataset`: a source's inputs and targets, once it has been read. Only it knows whether they stay on disk."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.assessment.fingerprints import fingerprints
from slopewise.assessment.result import Task
from slopewise.assessment.segments import Segmenting
from slopewise.assessment.summary import describe_kinds
from slopewise.data.conventions import Conventions
from slopewise.data.forms import NamedMatrix, UserData, names_of
from slopewise.data.inputs import are_images, count_rows
from slopewise.data.readers import images
from slopewise.data.readers.pictures import Decoding, Size, choose_decoding, choose_size
from slopewise.data.readers.streams import Stream, as_stream, is_too_large
from slopewise.data.readers.tables import typed_table
from slopewise.data.schema.columns import Column
from slopewise.splits.split import Split
from slopewise.validation.predictor import Predictor
from slopewise.validation.provenance import Provenance, Settings
from slopewise.validation.rows import Rows
from slopewise.validation.trials import Trial
from slopewise.workflows.job import Job
from slopewise.workflows.side_columns import RowAmounts
from slopewise.workflows.sources import Source
from slopewise.zoo.pretrained import Preparation

FOLDED_ROWS = 5_000  # a table with more is scored on a single holdout
FOLDS = 5
LABEL = (Column("label"),)  # the target of pictures that come with no table


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    source: Source
    inputs: UserData  # a frame of cells, an array, a list of pictures, or a `Stream`
    y: np.ndarray | None = None
    task: Task = "classification"
    targets: tuple[Column, ...] = LABEL
    split: Split = field(default_factory=Split)
    own_index: pd.Index | None = None  # the source's name for each row, unless they are just numbered
    positions: np.ndarray | None = None  # of the rows in a frame that was given, whose index may repeat
    paths: np.ndarray | None = None  # of pictures that have been decoded
    decoding: Decoding | None = None  # how they were, which the source's other parts must follow
    parts: dict[str, images.ImageSet] = field(default_factory=dict)  # the source's own "val" and "test"
    kinds: dict[str, str] = field(
        default_factory=dict
    )  # of the columns that are no inputs, by what the job uses them for
    weights: RowAmounts | None = None
    exposure: RowAmounts | None = None
    by: tuple[Segmenting, ...] = ()

    def __len__(self) -> int:
        return count_rows(self.inputs)

    @property
    def is_images(self) -> bool:
        return are_images(self.inputs)

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self)) if self.own_index is None else self.own_index

    @property
    def row_names(self) -> pd.Index:
        """What the user calls each row: its number in a file, or else its label in the index."""
        if self.source.path is None:
            return self.index
        if isinstance(self.inputs, pd.DataFrame):
            return self.index + (Conventions.of(self.inputs).first_row or 1)
        if isinstance(self.inputs, NamedMatrix):
            return self.index + 1
        return pd.RangeIndex(1, len(self) + 1)

    @property
    def truth(self) -> np.ndarray:
        assert self.y is not None
        return self.y

    @property
    def target_names(self) -> list[str]:
        count = math.prod(self.truth.shape[1:])
        if len(self.targets) == count:
            return [column.name for column in self.targets]
        return [f"target_{number + 1}" for number in range(count)]

    def numeric_targets(self) -> dict[str, np.ndarray]:
        if self.task != "regression":
            return {}
        return dict(zip(self.target_names, self.truth.reshape(len(self), -1).T, strict=True))

    def rows(self) -> Rows:
        weights = self.weights.values if self.weights else None
        return Rows.of(self.inputs, self.truth, weights, self.split, self.exposure.values if self.exposure else None)

    @property
    def amount_names(self) -> set[str]:
        """Of the columns of weights and of exposure."""
        return {amounts.column.name for amounts in (self.weights, self.exposure) if amounts and amounts.column}

    def place_of(self, row: int) -> str:
        return f"in row {self.row_names[row]}"

    def as_frame(self) -> pd.DataFrame:
        """A table's inputs, whatever form they came in. Of rows that stay on disk, it is their sample."""
        inputs = self.inputs.sample if self._is_streamed else self.inputs
        if sparse.issparse(inputs):
            return pd.DataFrame.sparse.from_spmatrix(inputs, columns=names_of(inputs))
        return inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(inputs)

    def part(self, rows: np.ndarray, inputs: UserData) -> Dataset:
        """Only these rows, whose inputs the caller has."""
        return replace(
            self,
            inputs=inputs,
            y=None if self.y is None else self.y[rows],
            split=self.split.take(rows),
            own_index=self.index[rows],
            positions=None if self.positions is None else self.positions[rows],
            paths=None if self.paths is None else self.paths[rows],
            weights=self.weights.take(rows) if self.weights else None,
            exposure=self.exposure.take(rows) if self.exposure else None,
            by=tuple(each.take(rows) for each in self.by),
        )

    def describe(self, model: Predictor) -> str:
        if model.schema_:
            return f"{len(self):,} rows; columns: {describe_kinds(model.schema_.kinds)}"
        if self.is_images and model.images_ is None:
            return f"{len(self):,} sequences"
        if self.is_images:
            height, width = self.inputs.shape[1:3]
            return f"{len(self):,} images of {height}x{width} pixels"
        return f"{len(self):,} rows of {self.inputs.shape[1]:,} columns"

    def decoded(self, decoding: Decoding | Size | None, out_of_core: bool | None = False) -> Dataset:
        """With pixels in the place of a list of pictures. Whatever is not given is chosen, to train on them."""
        pictures = self.inputs
        if not isinstance(pictures, list):
            return self
        if not isinstance(decoding, Decoding):
            decoding = choose_decoding(pictures, decoding or choose_size(pictures))
        if out_of_core is None:
            out_of_core = is_too_large(len(self) * decoding.picture_bytes)
        decode = images.stream_pictures if out_of_core else images.load_pictures
        pixels, kept = decode(pictures, decoding, self.source.reading.skip_bad)
        are_files = all(isinstance(picture, str | os.PathLike) for picture in pictures)
        paths = np.array(pictures, object) if are_files else None
        return replace(self, paths=paths, decoding=decoding).part(kept, pixels)

    def prepared(self, preparation: Preparation, sides: tuple[int, int] | None, out_of_core: bool | None) -> Dataset:
        """`decoded`, for a pretrained network."""
        if not isinstance(self.inputs, list):
            return self
        size = choose_size(self.inputs, sides or preparation.sides)._replace(channels=3)
        return self.decoded(choose_decoding(self.inputs, size, preparation.framing), out_of_core)

    def left_on_disk(self) -> Dataset:
        """A large memory-mapped array is read in chunks."""
        stream = as_stream(self.inputs)
        return self if stream is None else replace(self, inputs=stream.keeping_encoded())

    def as_read_by(self, model: Predictor) -> Dataset:
        return replace(self, inputs=as_read_by(model, self.inputs, self.source))

    # What differs for rows that stay on disk.

    @property
    def _is_streamed(self) -> bool:
        return isinstance(self.inputs, Stream)

    def count_folds(self, job: Job, model: Predictor) -> int:
        """How many it is scored on. It refuses what cannot be done with rows that stay on disk."""
        if self._is_streamed:
            if not model.traits.reads_streams:
                raise ValueError("Only a network can be trained on data that stays on disk. Leave out --out-of-core.")
            if (job.folds or 1) > 1 or job.out_of_fold:
                raise ValueError(
                    "Data that stays on disk is scored on a single holdout: leave out --folds and --out-of-fold."
                )
            return 1
        if job.folds:
            return job.folds
        is_small_table = len(self) <= FOLDED_ROWS and not self.is_images
        return FOLDS if job.out_of_fold or is_small_table else 1

    def fingerprints(self, model: Predictor) -> np.ndarray | None:
        """Of every row; or None if that would take another pass over a file."""
        return None if self._is_streamed else fingerprints(model, self.inputs)

    def provenance(self, model: Predictor, keys: np.ndarray | None, training: Rows, settings: Settings) -> Provenance:
        """`keys` are this data's `fingerprints`. Where there are none, its sample's stand in."""
        if keys is None:
            found = Provenance.of(fingerprints(model, self.inputs.sample), settings, len(training))
        else:
            found = Provenance.of(keys[training.numbers], settings)
        weights, exposure = (amounts.column if amounts else None for amounts in (self.weights, self.exposure))
        return replace(found, weights=weights, exposure=exposure)

    def within_reach(self, trial: Trial) -> tuple[Dataset, Trial]:
        """The rows that can be looked into, and the trial with numbers that point into those.

        They are all; or of rows that stay on disk, the held-out ones.
        """
        if not self._is_streamed:
            return self, trial
        (attempt,) = trial.attempts
        held = self.part(attempt.held.numbers, attempt.held.X)
        return held, Trial([replace(attempt, held=held.rows())])


def as_read_by(model: Predictor, inputs: UserData, source: Source) -> UserData:
    """Another library's model cannot read a file's cells, so it gets what `read_table` would make of them."""
    if model.traits.reads_cells or source.path is None or not isinstance(inputs, pd.DataFrame):
        return inputs
    return typed_table(inputs).set_axis(inputs.index)
