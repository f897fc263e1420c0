"""Read a source for a fitted model, in the way that the model read its training data."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from slopewise.assessment.result import Task
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images
from slopewise.data.readers import images
from slopewise.data.readers.header import is_value
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.options import Expected
from slopewise.data.readers.pictures import Decoding
from slopewise.data.readers.streams import Stream
from slopewise.data.readers.tables import find_column
from slopewise.data.schema.columns import Column
from slopewise.data.schema.kinds.encoded import PictureColumn
from slopewise.data.spelling import GAPS_AMONG_NUMBERS, fold, name_key
from slopewise.errors import notify
from slopewise.validation.predictor import NO_RATES, Predictor
from slopewise.workflows import side_columns
from slopewise.workflows.datasets import LABEL, Dataset, as_read_by
from slopewise.workflows.job import Job
from slopewise.workflows.labelling import known_rows, labelled, refuse_columns
from slopewise.workflows.opening import with_matrix
from slopewise.workflows.sources import Source


def task_of(model: Predictor) -> Task:
    return "classification" if model.labels_ else "regression"


def image_size_of(model: Predictor) -> Decoding | None:
    return model.images_.decoding if model.images_ else None


def chunks_for(
    model: Predictor, source: Source, as_text: Collection[Hashable] = (), every_row: bool = False
) -> Iterator[pd.DataFrame]:
    """A table's cells, some rows at a time, for the model's schema to read. It knows what one row could not show."""
    schema = model.schema_
    # Another library's model gets each column in one type, which only the whole file can settle.
    at_once = not model.traits.reads_cells
    if schema and model.traits.reads_cells:
        as_text = [*as_text, *(column.name for column in schema.used if column.needs_text)]
    for frame in source.chunks(as_text, _expected_by(model), at_once, every_row):
        has_names = Conventions.of(frame).has_header and not (source.is_texts and not source.own_targets)
        if schema and not has_names and frame.shape[1] == len(schema.columns):
            frame = frame.set_axis(list(schema.kinds), axis=1)  # with no names and no target, they come in order
        yield frame


def _expected_by(model: Predictor) -> Expected | None:
    schema = model.schema_
    if schema is None:
        return None
    labels = set(map(fold, model.labels_.classes.tolist())) if model.labels_ else set()
    takes_values = all(map(is_value, labels))

    def is_target(cell: str) -> bool:
        return fold(cell) in labels or fold(cell) in GAPS_AMONG_NUMBERS or (takes_values and is_value(cell))

    targets = max(len(model.target_columns_), 1)
    return Expected(inputs=tuple(schema.kinds), has_header=schema.has_header, targets=targets, is_target=is_target)


def picture_names_of(model: Predictor) -> list[str]:
    """Of a table's columns."""
    return [column.name for column in model.schema_.of_kind(PictureColumn)] if model.schema_ else []


def as_table_for(model: Predictor, inputs: UserData) -> UserData:
    """Bare pictures become a table with gaps, for a model that reads columns beside them."""
    if model.schema_ and picture_names_of(model) and are_images(inputs):
        return model.schema_.around_pictures(list(inputs))
    return inputs


def inputs_for(model: Predictor, frame: pd.DataFrame, source: Source, targets: Sequence[Column] = ()) -> UserData:
    if picture_names_of(model):
        frame = source.with_located(frame, picture_names_of(model))
    if model.images_ is None:
        return as_read_by(model, _without_targets(model, frame, source, targets or model.target_columns_), source)
    pictures = images.path_column(frame)
    if pictures is None:
        raise ValueError(f"The model was trained on images, but {source.name} has no column of picture files.")
    return source.listed_paths(frame[pictures])


def _without_targets(model: Predictor, frame: pd.DataFrame, source: Source, targets: Sequence[Column]) -> pd.DataFrame:
    """A schema passes over a column that it does not know by name. Columns that are read by position must go."""
    if source.own_targets:
        return frame.drop(columns=list(source.own_targets))
    schema = model.schema_
    if schema and (not isinstance(frame.columns, pd.RangeIndex) or frame.shape[1] <= len(schema.columns)):
        return frame
    keys = {name_key(column.name) for column in targets}
    return frame.drop(columns=[name for name in frame if name_key(name) in keys])


def image_part(model: Predictor, path: Path, is_labelled: bool = True) -> images.ImageSet:
    """Of a source with splits, the test part."""
    if model.images_ is None and not picture_names_of(model):
        raise ValueError(f"The model was trained on a table, but {path} is not one.")
    parts = images.find_images(path)
    name = next(name for name in ("test", "val", "train") if name in parts)
    if len(parts) > 1:
        notify(f"{path} has the parts {', '.join(parts)}. The {name} part is used.")
    elif path.is_dir() and not is_labelled and isinstance(parts[name].pictures, list):
        return images.ImageSet(images.pictures_in(path), None)
    return parts[name]


def _target_columns_for(model: Predictor, job: Job) -> tuple[Column, ...]:
    """The model's own, in its order, if those are the ones that were named."""
    names = job.source.own_targets or job.targets
    known = model.target_columns_
    if not names or {name_key(name) for name in names} == {name_key(column.name) for column in known}:
        return known
    return tuple(Column(str(name)) for name in names)


def has_targets(model: Predictor, job: Job) -> bool:
    source = with_matrix(job, model).source
    if source.path and source.holds_image_files:
        return image_part(model, source.path).labels is not None
    if source.own_targets or source.arrays is not None:
        return bool(source.own_targets)
    if job.targets:
        return True
    for frame in chunks_for(model, source):
        columns = model.target_columns_
        if not columns or not all(side_columns.has_column(frame, column) for column in columns):
            return False
        cells = [column.cells_in(frame[find_column(frame, column.name)], Conventions.of(frame)) for column in columns]
        if all(any(each.codes()) for each in cells):  # new rows may have the column, with nothing in it yet
            return True
    return False


def open_for_model(model: Predictor, job: Job) -> Dataset:
    """Labelled data to score a model on, decoded."""
    job = with_matrix(job, model)
    source = job.source
    task = task_of(model)
    if source.path and source.holds_image_files:
        refuse_columns(job)
        pictures, labels = image_part(model, source.path)
        if labels is None:
            raise ValueError(f"{source} has images, but no labels to score against.")
        dataset = Dataset(
            source=source,
            inputs=as_table_for(model, pictures),
            y=labels,
            task=task,
            targets=model.target_columns_ or LABEL,
        )
        return dataset.decoded(image_size_of(model))
    if source.frame is None and source.path is None:
        raise ValueError("These inputs have no targets to score against. Give them as (X, y).")
    columns = _target_columns_for(model, job)
    if not columns:
        raise ValueError("The model does not know its target's name. Give it with --target.")
    as_text = [column.name for column in columns] + amounts_as_text(model)
    frame = join_chunks(chunks_for(model, source, as_text))
    classes = model.labels_.classes.tolist() if model.labels_ and len(columns) == 1 else []
    dataset, known = labelled(_as_remembered(job, model, frame), frame, columns, task, classes)
    model.link_.refuse_outside(dataset.truth, dataset.place_of)
    if source.arrays is None:
        inputs = inputs_for(model, frame[known], source, columns)
    else:
        inputs = _in_memory(known_rows(source.arrays, known))
    return replace(dataset, inputs=as_table_for(model, inputs)).decoded(image_size_of(model))


def amounts_as_text(model: Predictor) -> list[str]:
    """The columns of weights and exposure that the model must read as they were typed."""
    provenance = model.provenance_
    columns = (provenance.weights, provenance.exposure) if provenance else ()
    return [column.name for column in columns if column and column.needs_text]


def exposure_for(model: Predictor, job: Job, frame: pd.DataFrame) -> UserData:
    """The one that was given, or else the column that the model was trained with, if this table has it."""
    column = model.provenance_.exposure if model.provenance_ else None
    if job.exposure is None:
        return column if column and side_columns.has_column(frame, column) else None
    if not model.link_.is_rate:
        raise ValueError(NO_RATES)
    is_remembered = column and side_columns.is_name(job.exposure) and name_key(job.exposure) == name_key(column.name)
    return column if is_remembered else job.exposure


def _as_remembered(job: Job, model: Predictor, frame: pd.DataFrame) -> Job:
    """With the weights, the exposure and the categories that the model was trained with."""
    exposure = exposure_for(model, job, frame)
    if exposure is None and model.link_.is_rate:
        raise ValueError(
            f"The model predicts rates, so it cannot be scored without the exposure of each row of {job.source}. Name "
            "its column with --exposure."
        )
    weights = job.sample_weight
    column = model.provenance_.weights if model.provenance_ else None
    if weights is None and column:
        if side_columns.has_column(frame, column):
            weights = column
        else:
            notify(f"{job.source} lacks the weights of training, {column.name!r}, so all its rows count alike.")
    kinds = model.schema_.kinds if model.schema_ else {}
    categories = tuple(name for name, kind in kinds.items() if kind == "category")
    return replace(job, sample_weight=weights, exposure=exposure, as_text=job.as_text + categories)


def open_unlabelled(model: Predictor, source: Source) -> Dataset:
    """Decoded."""
    index = None
    if source.path and source.holds_image_files:
        inputs = image_part(model, source.path, is_labelled=False).pictures
    elif source.arrays is not None:
        inputs = _in_memory(source.arrays)
    else:
        frame = join_chunks(chunks_for(model, source))
        inputs = inputs_for(model, frame, source)
        index = frame.index
    return Dataset(source=source, inputs=as_table_for(model, inputs), task=task_of(model), own_index=index).decoded(
        image_size_of(model)
    )


def _in_memory(arrays: UserData) -> UserData:
    return arrays.whole() if isinstance(arrays, Stream) else arrays
