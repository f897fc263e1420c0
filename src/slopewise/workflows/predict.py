"""`slopewise.predict`"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from slopewise.assessment import sheets
from slopewise.assessment.sheets import Columns, Sheet
from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images, count_rows
from slopewise.data.readers import images
from slopewise.data.readers.pictures import decode_all, describe_failures
from slopewise.data.readers.tables import Spellings
from slopewise.data.surprises import Tally, added_up
from slopewise.errors import notify
from slopewise.families.crf.estimator import ChainCRF
from slopewise.host.writing import PathLike
from slopewise.solvers.parallel import spans
from slopewise.validation.predictor import GivesIntervals, Predictor
from slopewise.workflows import opening, row_labels, sequences
from slopewise.workflows.job import Job
from slopewise.workflows.models import FittedModel, loaded, source_for, suited_to
from slopewise.workflows.outputs import as_path, file_of
from slopewise.workflows.sources import ByColumn, Names, Reading, names_in

PICTURES_AT_ONCE = 1024


def predict(
    model: FittedModel,
    data: UserData,
    *,
    keep: Names = (),
    interval: float | None = None,
    out: PathLike | None = None,
    positive: object = None,
    threshold: float | None = None,
    missing: object = None,
    not_missing: object = None,
    date_format: ByColumn = None,
    decimal: ByColumn = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    skip_bad: bool = False,
    device: str = "cpu",
) -> pd.DataFrame:
    """A frame with the data's index: its identifiers, the `prediction`, and each class's `probability_<label>`.

    - `model`: a fitted estimator, ours or another library's, or a model's file.
    - `data`: a table's file, a folder of images, a frame, an array or a list of pictures.
    - `keep`: more columns to copy from the data.
    - `interval`: for regression, a level such as 0.9. It adds `low` and `high`.
    - `out`: a CSV file to write the same to.

    The rest mean what they do in `train`.

    >>> import slopewise as sw
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> list(sw.predict(sw.LinearClassifier().fit(X, y), X))
    ['prediction', 'probability_0', 'probability_1', 'probability_2']
    """
    reading = Reading(
        spellings=Spellings(decimal, date_format, missing, not_missing),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    job, predictor = _prepare(model, data, reading, keep, interval, out, positive, threshold, device)
    with added_up() as tally:
        parts = list(_counted(_parts(job, predictor, as_typed=job.out is not None), tally))
    if job.out:
        sheets.write(job.out, parts)
    return pd.concat([part.frame() for part in parts])


def write_predictions(
    model: FittedModel,
    data: UserData,
    *,
    keep: Names = (),
    interval: float | None = None,
    out: PathLike | None = None,
    positive: object = None,
    threshold: float | None = None,
    missing: object = None,
    not_missing: object = None,
    date_format: ByColumn = None,
    decimal: ByColumn = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    skip_bad: bool = False,
    device: str = "cpu",
) -> int:
    """`predict`, a chunk at a time, to `out` or else to standard output. It returns the number of rows."""
    reading = Reading(
        spellings=Spellings(decimal, date_format, missing, not_missing),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    job, predictor = _prepare(model, data, reading, keep, interval, out, positive, threshold, device)
    with added_up() as tally:
        parts = _counted(_parts(job, predictor, as_typed=True), tally)
        return sheets.write(job.out, parts) if job.out else sheets.write_to(sys.stdout, parts)


def _prepare(
    model: FittedModel,
    data: UserData,
    reading: Reading,
    keep: Names,
    interval: float | None,
    out: PathLike | None,
    positive: object,
    threshold: float | None,
    device: str,
) -> tuple[Job, Predictor | ChainCRF]:
    estimator = loaded(model, device)
    source = source_for(estimator, data, reading)
    job = Job(source=source, keep=names_in(keep), interval=interval, out=as_path(out), also_reads=file_of(model))
    return job, suited_to(job, estimator, positive, threshold)


def _parts(job: Job, model: Predictor | ChainCRF, as_typed: bool) -> Iterator[Sheet]:
    """With `as_typed`, the columns that are copied from a file stay text."""
    if isinstance(model, ChainCRF):
        yield sequences.predictions(model, job.source)
        return
    source = opening.with_matrix(job, model).source
    if source.path and source.holds_image_files:
        yield from _without_columns(job, model, opening.image_part(model, source.path, is_labelled=False).pictures)
    elif source.arrays is not None:
        yield from _without_columns(job, model, source.arrays)
    else:
        names = [*row_labels.identifiers_of(model), *job.keep] if as_typed else []
        for frame in opening.chunks_for(model, source, names, every_row=model.images_ is None):
            listed = images.path_column(frame) if model.images_ else None
            copied = row_labels.copied_from(frame, model, job.keep, source.name, listed)
            yield from _predicted(job, model, opening.inputs_for(model, frame, source), copied, frame.index)


def _counted(parts: Iterator[Sheet], tally: Tally) -> Iterator[Sheet]:
    for part in parts:
        tally.close_chunk()
        yield part


def _without_columns(job: Job, model: Predictor, inputs: UserData) -> Iterator[Sheet]:
    if job.keep:
        raise ValueError(f"--keep copies a table's column, but {job.source} is not a table.")
    copied: Columns = []
    if isinstance(inputs, list) and all(isinstance(picture, str | os.PathLike) for picture in inputs):
        copied.append(("path", pd.Series(map(str, inputs))))
    return _predicted(job, model, inputs, copied, pd.RangeIndex(count_rows(inputs)))


def _predicted(job: Job, model: Predictor, inputs: UserData, copied: Columns, index: pd.Index) -> Iterator[Sheet]:
    if model.images_ is None or not are_images(inputs):
        yield _sheet(job, model, inputs, copied, index)
        return
    for part in spans(count_rows(inputs), PICTURES_AT_ONCE):
        pixels, readable = _decoded(job, model, inputs[part])
        rows = part.start + readable
        if len(rows):
            yield _sheet(job, model, pixels, [(name, cells.take(rows)) for name, cells in copied], index[rows])


def _decoded(job: Job, model: Predictor, pictures: UserData) -> tuple[UserData, np.ndarray]:
    """The pixels of those that can be read, and their positions."""
    size = opening.image_size_of(model)
    if size is None or not isinstance(pictures, list):
        return pictures, np.arange(count_rows(pictures))
    pixels, failures = decode_all(pictures, size)
    if failures and not job.source.reading.skip_bad:
        raise ValueError(f"{describe_failures(pictures, failures)} Leave them out with --skip-bad.")
    if failures:
        notify(f"{describe_failures(pictures, failures)} They are skipped.")
    readable = np.array([at for at in range(len(pictures)) if at not in failures], int)
    return pixels[readable], readable


def _sheet(job: Job, model: Predictor, inputs: UserData, copied: Columns, index: pd.Index) -> Sheet:
    ends = None
    if job.interval is not None and isinstance(model, GivesIntervals):
        ends = model.predict_interval(inputs, job.interval)
    return Sheet.of(copied, sheets.prediction_columns(model, model.answer(inputs), ends), index)
