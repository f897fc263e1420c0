"""Read a source into a `Dataset` to train on, when its targets, task and kind of inputs are still to be found out."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.result import Task
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.readers import images, libsvm
from slopewise.data.readers.formats import size_when_read
from slopewise.data.readers.picture_lists import holds_pictures, lists_pictures
from slopewise.data.readers.scans import scan
from slopewise.data.readers.streams import Stream, is_too_large
from slopewise.data.readers.tables import find_column
from slopewise.data.schema import target_columns
from slopewise.data.schema.inference import UNUSED_KINDS, guess_kind, holds_numbers
from slopewise.data.schema.kinds.encoded import BEST_FOR_PICTURES
from slopewise.data.spelling import name_key
from slopewise.errors import notify, quietly
from slopewise.text import listed
from slopewise.validation.predictor import Predictor
from slopewise.workflows import side_columns
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.labelling import known_rows, labelled, name_in, refuse_columns
from slopewise.workflows.sources import Source


def open_for_training(job: Job) -> Dataset:
    """Pictures are not decoded yet, since their size depends on the model."""
    job = with_matrix(job)
    source = job.source
    if source.path and source.holds_image_files:
        return _image_files(job, source.path)
    if source.frame is None and source.path is None:
        raise ValueError("These inputs have no targets. Give them as (X, y).")
    table = _read_table(job)
    implied = None if job.exposure is None else "regression"
    task = _as_task(job.task or implied or target_columns.infer_task(table.frame, table.targets))
    columns = target_columns.fit_target_columns(table.frame, table.targets, task)
    dataset, known = labelled(job, table.frame, columns, task)
    beside = _inputs_beside_pictures(job, table) if table.stream is None and source.arrays is None else []
    is_named = "picture" in job.kinds.values()
    if job.joins_pictures and (beside or is_named):
        frame = known_rows(table.frame.drop(columns=table.targets), known)
        names = [find_column(frame, name) for name, kind in job.kinds.items() if kind == "picture"]
        return replace(dataset, inputs=source.with_located(frame, [*names, *_picture_columns(job, frame)]))
    if _is_list_of_pictures(table, source):
        if beside:
            notify(
                f"The model learns from the pictures alone, without {listed([repr(name) for name in beside[:10]])}. To "
                f"use both, give --weights {BEST_FOR_PICTURES}, and no --model of the zoo, --image-size, --freeze "
                "or --augment."
            )
        return replace(dataset, inputs=source.listed_paths(table.frame[table.pictures][known]), kinds={})
    if table.stream is not None:
        inputs = table.stream[known]
    elif source.arrays is not None:
        inputs = known_rows(source.arrays, known)
    else:
        inputs = known_rows(table.frame.drop(columns=table.targets), known)
    return replace(dataset, inputs=inputs)


def with_matrix(job: Job, model: Predictor | None = None) -> Job:
    """A sparse file is read as a matrix, unless the job or the model's schema names one of its columns."""
    names_columns = job.named_columns or job.keep or any(name_key(name) != libsvm.LABEL for name in job.targets)
    if names_columns or job.out_of_core or (model is not None and (model.schema_ or model.images_)):
        return job
    source = job.source.with_matrix()
    return job if source is job.source else replace(job, source=source, targets=())


class _Table(NamedTuple):
    frame: pd.DataFrame  # beside a stream, it has only the targets and the columns that the job names
    targets: list[Hashable]
    pictures: Hashable  # the column of picture files, or None
    stream: Stream | None = None


def _read_table(job: Job) -> _Table:
    """A first look finds the targets. The file is read again if they, or its size, call for it."""
    source = job.source
    is_large = _stays_on_disk(job)
    frame = next(source.chunks(job.as_text, at_once=not is_large))
    pictures = images.path_column(frame) if source.arrays is None else None
    if name_key(pictures) in {name_key(name) for name, kind in job.kinds.items() if kind != "picture"}:
        pictures = None
    targets = _target_names(job, frame, pictures)
    as_text: list[Hashable] = list(job.as_text)
    has_float_labels = source.path is not None and _may_be_float_labels(job, frame, targets)
    if has_float_labels:
        as_text += targets  # so that "1.0" comes back as it was typed
    if is_large and pictures is None:
        named = [find_column(frame, name, source.name) for _, name in job.named_columns]
        stream, frame = scan(lambda: source.chunks(as_text), list(dict.fromkeys([*targets, *named])), targets)
        return _Table(frame, targets, None, stream)
    if is_large or has_float_labels:
        frame = next(source.chunks(as_text, at_once=True))
    return _Table(frame, targets, pictures)


def _picture_columns(job: Job, frame: pd.DataFrame) -> list[Hashable]:
    """Those that were given no kind, and hold pictures."""
    named = {find_column(frame, name, job.source.name) for name in job.kinds}
    return [name for name in frame if name not in named and holds_pictures(frame[name])]


def _inputs_beside_pictures(job: Job, table: _Table) -> list[Hashable]:
    """The columns that a list of pictures has besides, but for those that serve another end or say nothing."""
    frame = table.frame
    if table.pictures is None and not job.joins_pictures:
        return []
    pictures = [name for name in _picture_columns(job, frame) if name not in table.targets]
    if not pictures:
        return []
    kinds = {find_column(frame, name, job.source.name): kind for name, kind in job.kinds.items()}
    apart = {name_in(frame, name, job.source) for option, name in job.named_columns if option != "by"}
    beside = []
    for name in frame.columns.drop([*table.targets, pictures[0]]):
        with quietly():
            kind = kinds.get(name) or (
                "picture" if name in pictures else guess_kind(Cells(frame[name], Conventions.of(frame))).kind
            )
        if str(name) not in apart and kind not in UNUSED_KINDS:
            beside.append(name)
    return beside


def _is_list_of_pictures(table: _Table, source: Source) -> bool:
    if table.pictures is None or table.pictures in table.targets:
        return False
    column = table.frame[table.pictures]
    has_other_inputs = table.frame.shape[1] > len(table.targets) + 1
    if not has_other_inputs or lists_pictures(column, source.path or Path(source.name)):
        return True
    notify(
        f"Column {table.pictures!r} names pictures, such as {column.dropna().iloc[0]!r}, which are not in or below "
        f"the folder of {source.name}. The other columns are used without them. To use them, correct the paths."
    )
    return False


def _as_task(name: str) -> Task:
    return "regression" if name == "regression" else "classification"


def _image_files(job: Job, path: Path) -> Dataset:
    refuse_columns(job)
    parts = images.find_images(path)
    pictures, labels = parts.pop("train" if "train" in parts else next(iter(parts)))
    if labels is None:
        raise ValueError(f"{path} has images, but no labels. Put each class's pictures in a folder of its own.")
    is_amount = labels.dtype.kind == "f" and (labels != np.round(labels)).any()
    task = _as_task(job.task or ("regression" if is_amount else "classification"))
    return Dataset(source=job.source, inputs=pictures, y=labels, task=task, parts=parts)


def _stays_on_disk(job: Job) -> bool:
    if job.source.path is None:
        return False
    if job.out_of_core is None:
        return is_too_large(size_when_read(job.source.path))
    return job.out_of_core


def _target_names(job: Job, frame: pd.DataFrame, pictures: Hashable) -> list[Hashable]:
    source = job.source
    if source.own_targets:
        return list(source.own_targets)
    names = list(dict.fromkeys(find_column(frame, name, source.name) for name in job.targets))
    if frame.shape[1] <= max(len(names), 1):
        raise ValueError(f"{source.name} has only the column {frame.columns[0]!r}. It needs inputs besides the target.")
    if not names:
        amounts = [find_column(frame, name, source.name) for name in filter(side_columns.is_name, job.amounts.values())]
        names = [_usual_target(frame, pictures, amounts)]
        notify(f"No --target was given, so the column {names[0]!r} is predicted.")
    return names


def _usual_target(frame: pd.DataFrame, pictures: Hashable, amounts: Collection[Hashable]) -> Hashable:
    """The last column, unless that holds weights or exposures, or the picture or the text to be labelled."""
    names: list[Hashable] = [name for name in frame if name != pictures and name not in amounts]
    if not names:
        raise ValueError("No column is left to predict.")
    last = frame[names[-1]]
    is_varied = not pd.api.types.is_numeric_dtype(last) and last.nunique() > 0.5 * len(last) > 10
    if len(names) == 2 and is_varied and not holds_numbers(Cells(last, Conventions.of(frame))):
        return names[0]
    return names[-1]


def _may_be_float_labels(job: Job, frame: pd.DataFrame, names: list[Hashable]) -> bool:
    floats = [frame[name].dropna() for name in names if pd.api.types.is_float_dtype(frame[name])]
    if not floats or job.task is not None:
        return bool(floats) and job.task == "classification"
    # One more value, which may stand for a gap.
    return all(column.nunique() <= target_columns.MOST_NUMBERED_CLASSES + 1 for column in floats)
