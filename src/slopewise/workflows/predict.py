"""`slopewise.predict`"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment import sheets
from slopewise.assessment.sheets import Columns, Sheet
from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images, count_rows
from slopewise.data.readers import images
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.pictures import decode_all, describe_failures
from slopewise.data.readers.tables import Spellings
from slopewise.data.surprises import Tally, added_up
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import OF_FITTED
from slopewise.errors import counted, is_auto, notify
from slopewise.families.crf.estimator import ChainCRF
from slopewise.host.writing import PathLike
from slopewise.solvers.parallel import spans
from slopewise.validation.predictor import NO_RATES, GivesIntervals, Predictor
from slopewise.workflows import model_inputs, opening, row_labels, sequences
from slopewise.workflows.job import Job
from slopewise.workflows.models import FittedModel, loaded, source_for, suited_to
from slopewise.workflows.outputs import as_path, file_of
from slopewise.workflows.side_columns import is_name, read_new_exposure
from slopewise.workflows.sources import ByColumn, Names, Reading, names_in

PICTURES_AT_ONCE = 1024


class _Batch(NamedTuple):
    inputs: UserData
    copied: Columns
    index: pd.Index
    exposure: np.ndarray | None = None

    def part(self, rows: np.ndarray, inputs: UserData) -> _Batch:
        copied = [(name, cells.take(rows)) for name, cells in self.copied]
        return _Batch(inputs, copied, self.index[rows], None if self.exposure is None else self.exposure[rows])


@documented(OF_FITTED)
def predict(
    model: FittedModel,
    data: UserData,
    *,
    keep: Names = (),
    interval: float | None = None,
    out: PathLike | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    exposure: UserData = None,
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
    """A model's predictions for some rows, beside their identifiers.

    Args:
        data: A table's file, a folder of images, a frame, an array or a list of pictures.
        interval: ... It adds the columns `low` and `high`.
        out: Write the same to this CSV file.
        threshold: The probability from which the positive class is predicted. Unless given, the model's own.
        exposure: ... Where the data lacks that, the predictions are rates.

    Returns:
        A frame with the data's index. It has the identifiers, or each picture's `path`; then `prediction`, and each
        class's `probability_<label>`. Several targets each get a `prediction_<target>`.

    Examples:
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
    job, predictor = _prepare(model, data, reading, keep, interval, out, positive, threshold, exposure, device)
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
    threshold: float | str | None = None,
    exposure: UserData = None,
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
    job, predictor = _prepare(model, data, reading, keep, interval, out, positive, threshold, exposure, device)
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
    threshold: float | str | None,
    exposure: UserData,
    device: str,
) -> tuple[Job, Predictor | ChainCRF]:
    if is_auto(threshold):
        raise ValueError("--threshold auto needs rows with targets. Give it to train, or find one with evaluate.")
    estimator = loaded(model, device)
    source = source_for(estimator, data, reading)
    job = Job(
        source=source,
        exposure=exposure,
        keep=names_in(keep),
        interval=interval,
        out=as_path(out),
        also_reads=file_of(model),
    )
    return job, suited_to(job, estimator, positive, threshold)


def _parts(job: Job, model: Predictor | ChainCRF, as_typed: bool) -> Iterator[Sheet]:
    """With `as_typed`, the columns that are copied from a file stay text."""
    if isinstance(model, ChainCRF):
        if job.exposure is not None:
            raise ValueError(NO_RATES)
        yield sequences.predictions(model, job.source)
        return
    source = opening.with_matrix(job, model).source
    if source.path and source.holds_image_files:
        yield from _without_columns(job, model, model_inputs.image_part(model, source.path, is_labelled=False).pictures)
    elif source.arrays is not None:
        yield from _without_columns(job, model, source.arrays)
    else:
        names = [*row_labels.identifiers_of(model), *job.keep] if as_typed else []
        names += model_inputs.amounts_as_text(model)
        chunks = model_inputs.chunks_for(model, source, names, every_row=model.images_ is None)
        if job.exposure is not None and not is_name(job.exposure):
            chunks = iter([join_chunks(chunks)])
        for number, frame in enumerate(chunks):
            listed = images.path_column(frame) if model.images_ or model_inputs.picture_names_of(model) else None
            copied = row_labels.copied_from(frame, model, job.keep, source.name, listed)
            batch = _Batch(model_inputs.inputs_for(model, frame, source), copied, frame.index)
            yield from _predicted(job, model, batch._replace(exposure=_exposure(job, model, frame, number == 0)))


def _exposure(job: Job, model: Predictor, frame: pd.DataFrame, is_first: bool) -> np.ndarray | None:
    given = model_inputs.exposure_for(model, job, frame)
    if given is None:
        if model.link_.is_rate and is_first:
            notify(f"{job.source} has no exposure, so the predictions are rates: for one unit of it.")
        return None
    if isinstance(given, float):
        given = np.full(len(frame), given)
    exposure = read_new_exposure(given, frame, job.source)
    gaps = int(np.isnan(exposure).sum())
    if gaps:
        notify(f"The exposure has a gap in {counted(gaps, 'row')}, and so has the prediction.")
    return exposure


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
    index = pd.RangeIndex(count_rows(inputs))
    exposure = _exposure(job, model, pd.DataFrame(index=index), is_first=True)
    return _predicted(job, model, _Batch(inputs, copied, index, exposure))


def _predicted(job: Job, model: Predictor, batch: _Batch) -> Iterator[Sheet]:
    if model.images_ is None or not are_images(batch.inputs):
        yield _sheet(job, model, batch)
        return
    for part in spans(len(batch.index), PICTURES_AT_ONCE):
        pixels, readable = _decoded(job, model, batch.inputs[part])
        if len(readable):
            yield _sheet(job, model, batch.part(part.start + readable, pixels))


def _decoded(job: Job, model: Predictor, pictures: UserData) -> tuple[UserData, np.ndarray]:
    """The pixels of those that can be read, and their positions."""
    size = model_inputs.image_size_of(model)
    if size is None or not isinstance(pictures, list):
        return pictures, np.arange(count_rows(pictures))
    pixels, failures = decode_all(pictures, size)
    if failures and not job.source.reading.skip_bad:
        raise ValueError(f"{describe_failures(pictures, failures)} Leave them out with --skip-bad.")
    if failures:
        notify(f"{describe_failures(pictures, failures)} They are skipped.")
    readable = np.array([at for at in range(len(pictures)) if at not in failures], int)
    return pixels[readable], readable


def _sheet(job: Job, model: Predictor, batch: _Batch) -> Sheet:
    ends = None
    if job.interval is not None and isinstance(model, GivesIntervals):
        ends = model.predict_interval(batch.inputs, job.interval, exposure=batch.exposure)
    answers = model.answer(batch.inputs).over(batch.exposure)
    return Sheet.of(batch.copied, sheets.prediction_columns(model, answers, ends), batch.index)
