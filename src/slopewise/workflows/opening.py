"""Read a source into a `Dataset`: to train on, when all is still to be found out, or for a fitted model."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.result import Task
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images, take_rows
from slopewise.data.readers import images, libsvm
from slopewise.data.readers.formats import size_when_read
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.picture_lists import holds_pictures, lists_pictures
from slopewise.data.readers.pictures import Decoding
from slopewise.data.readers.scans import scan
from slopewise.data.readers.streams import Stream, is_too_large
from slopewise.data.readers.tables import find_column
from slopewise.data.schema import target_columns
from slopewise.data.schema.columns import Column
from slopewise.data.schema.inference import UNUSED_KINDS, guess_kind, holds_numbers
from slopewise.data.schema.kinds.encoded import BEST_FOR_PICTURES, PictureColumn
from slopewise.data.schema.split_columns import read_groups, read_times
from slopewise.data.spelling import name_key
from slopewise.errors import notify, quietly
from slopewise.splits.split import Split
from slopewise.text import listed
from slopewise.validation.predictor import NO_RATES, Predictor
from slopewise.workflows import side_columns
from slopewise.workflows.datasets import LABEL, Dataset, as_read_by
from slopewise.workflows.job import Job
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
    dataset, known = _labelled(job, table.frame, columns, task)
    beside = _inputs_beside_pictures(job, table) if table.stream is None and source.arrays is None else []
    is_named = "picture" in job.kinds.values()
    if job.joins_pictures and (beside or is_named):
        frame = _known_rows(table.frame.drop(columns=table.targets), known)
        names = [find_column(frame, name) for name, kind in job.kinds.items() if kind == "picture"]
        return replace(dataset, inputs=source.with_located(frame, [*names, *_picture_columns(job, frame)]))
    if _is_list_of_pictures(table, source):
        if beside:
            notify(
                f"The model learns from the pictures alone, without {listed([repr(name) for name in beside[:10]])}. To "
                f"use both, give --weights {BEST_FOR_PICTURES}, and no --model of the zoo."
            )
        return replace(dataset, inputs=source.listed_paths(table.frame[table.pictures][known]), kinds={})
    if table.stream is not None:
        inputs = table.stream[known]
    elif source.arrays is not None:
        inputs = _known_rows(source.arrays, known)
    else:
        inputs = _known_rows(table.frame.drop(columns=table.targets), known)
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
    apart = {_name_in(frame, name, job.source) for option, name in job.named_columns if option != "by"}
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
    _refuse_columns(job)
    parts = images.find_images(path)
    pictures, labels = parts.pop("train" if "train" in parts else next(iter(parts)))
    if labels is None:
        raise ValueError(f"{path} has images, but no labels. Put each class's pictures in a folder of its own.")
    is_amount = labels.dtype.kind == "f" and (labels != np.round(labels)).any()
    task = _as_task(job.task or ("regression" if is_amount else "classification"))
    return Dataset(source=job.source, inputs=pictures, y=labels, task=task, parts=parts)


def _refuse_columns(job: Job) -> None:
    options = [option for option, _ in job.named_columns] + list(job.amounts)
    if options:
        raise ValueError(f"--{options[0]} names a column, but {job.source} has none. List the pictures in a CSV file.")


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


def _known_rows(arrays: UserData, known: np.ndarray) -> UserData:
    return arrays if known.all() else take_rows(arrays, np.flatnonzero(known))


def _labelled(
    job: Job, frame: pd.DataFrame, columns: Sequence[Column], task: Task, classes: Sequence[object] = ()
) -> tuple[Dataset, np.ndarray]:
    """The data set of the rows that have their targets, still without its inputs; and which rows those are."""
    source = job.source
    y, known = target_columns.read_targets(frame, columns, task, source.name, classes)
    if source.path is None and task == "classification" and y.ndim == 1:
        y = target_columns.as_given(y, frame[find_column(frame, columns[0].name)][known])
    dataset = Dataset(source=source, inputs=None, y=y, task=task, targets=tuple(columns), own_index=frame.index[known])
    if source.path is None:
        dataset = replace(dataset, positions=np.flatnonzero(known))
    targets = {name_key(column.name) for column in columns}
    for option, name in job.named_columns:
        if option != "by" and source.arrays is None and name_key(_name_in(frame, name, source)) in targets:
            raise ValueError(f"--{option} names the target, {_name_in(frame, name, source)!r}.")
    if job.split_columns:
        dataset = _with_split(dataset, job, frame, known)
    return _with_side_columns(dataset, job, frame, known), known


def _name_in(frame: pd.DataFrame, name: Hashable, source: Source) -> str:
    return str(side_columns.column_or_level(frame, name, source.name).name)


def _with_side_columns(dataset: Dataset, job: Job, frame: pd.DataFrame, known: np.ndarray) -> Dataset:
    source = job.source
    if job.sample_weight is not None:
        dataset = replace(dataset, weights=side_columns.read_weights(job.sample_weight, frame, source, known))
    if job.exposure is not None:
        dataset = replace(dataset, exposure=side_columns.read_exposure(job.exposure, frame, source, known))
    by = []
    for name in dict.fromkeys(job.by):
        cells = side_columns.named_cells("--by", name, frame, source, known)
        by.append(side_columns.read_segmenting(cells, name_key(name) in map(name_key, job.as_text)))
    ignored = {str(name): "ignored" for name in frame if str(name) in dataset.amount_names}
    return replace(dataset, by=tuple(by), kinds=dataset.kinds | ignored)


def _with_split(dataset: Dataset, job: Job, frame: pd.DataFrame, known: np.ndarray) -> Dataset:
    cells = {
        option: side_columns.named_cells(f"--{option}", name, frame, job.source, known)
        for option, name in job.split_columns.items()
    }
    times = read_times(cells["time"]) if "time" in cells else None
    groups = read_groups(cells["group"]) if "group" in cells else None
    names = {option: str(name) for option, name in job.split_columns.items()}
    split = replace(
        Split.of(int(known.sum()), groups, times), time_column=names.get("time"), group_column=names.get("group")
    )
    if "group" in cells and cells["group"].name in frame and not holds_numbers(cells["group"]):
        return replace(dataset, split=split, kinds={cells["group"].name: "ignored"})  # a held-out group's name is new
    return replace(dataset, split=split)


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
    for frame in source.chunks(as_text, schema.has_header if schema else None, at_once, every_row):
        if schema and not Conventions.of(frame).has_header and frame.shape[1] == len(schema.columns):
            frame = frame.set_axis(list(schema.kinds), axis=1)  # with no names and no target, they come in order
        yield frame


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
        _refuse_columns(job)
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
    dataset, known = _labelled(_as_remembered(job, model, frame), frame, columns, task, classes)
    model.link_.refuse_outside(dataset.truth, dataset.place_of)
    if source.arrays is None:
        inputs = inputs_for(model, frame[known], source, columns)
    else:
        inputs = _in_memory(_known_rows(source.arrays, known))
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
