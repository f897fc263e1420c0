"""Give a `Dataset` what stands beside its inputs: the targets, the split, weights, exposure and segments."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from slopewise.assessment.result import Task
from slopewise.data.forms import UserData
from slopewise.data.inputs import take_rows
from slopewise.data.readers.tables import find_column
from slopewise.data.schema import target_columns
from slopewise.data.schema.columns import Column
from slopewise.data.schema.inference import holds_numbers
from slopewise.data.schema.split_columns import read_groups, read_times
from slopewise.data.spelling import name_key
from slopewise.splits.split import Split
from slopewise.workflows import side_columns
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.sources import Source


def refuse_columns(job: Job) -> None:
    options = [option for option, _ in job.named_columns] + list(job.amounts)
    if options:
        raise ValueError(f"--{options[0]} names a column, but {job.source} has none. List the pictures in a CSV file.")


def known_rows(arrays: UserData, known: np.ndarray) -> UserData:
    return arrays if known.all() else take_rows(arrays, np.flatnonzero(known))


def labelled(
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
        if option != "by" and source.arrays is None and name_key(name_in(frame, name, source)) in targets:
            raise ValueError(f"--{option} names the target, {name_in(frame, name, source)!r}.")
    if job.split_columns:
        dataset = _with_split(dataset, job, frame, known)
    return _with_side_columns(dataset, job, frame, known), known


def name_in(frame: pd.DataFrame, name: Hashable, source: Source) -> str:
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
    is_only_input = frame.shape[1] == len(dataset.targets) + 1  # as a text is, when its copies are kept together
    if "group" in cells and cells["group"].name in frame and not holds_numbers(cells["group"]) and not is_only_input:
        return replace(dataset, split=split, kinds={cells["group"].name: "ignored"})  # a held-out group's name is new
    return replace(dataset, split=split)
