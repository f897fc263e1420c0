"""Turn the files that a command names into inputs and targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from slopewise.data import images, target_columns
from slopewise.data.cells import Cells
from slopewise.data.columns import Column
from slopewise.data.conventions import Conventions
from slopewise.data.inference import holds_numbers, likely_sentinel
from slopewise.data.pictures import Size, choose_size
from slopewise.data.pixels import ImageEncoding
from slopewise.data.spelling import name_key
from slopewise.data.tables import find_column, read_cells
from slopewise.errors import check_choice, notify
from slopewise.estimators.base import Estimator
from slopewise.estimators.files import load


@dataclass(frozen=True)
class Dataset:
    inputs: Any  # a frame of cells, an array of images, or a list of paths
    y: Any
    task: str
    targets: tuple[Column, ...] = (Column("label"),)
    splits: dict[str, images.ImageSet] = field(default_factory=dict)  # the source's own "val" and "test" parts

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def is_table(self) -> bool:
        return isinstance(self.inputs, pd.DataFrame)

    def take(self, rows: np.ndarray) -> Dataset:
        return replace(self, inputs=self.inputs.iloc[rows] if self.is_table else self.inputs[rows], y=self.y[rows])

    def decoded(self, size: Size | None, skip_bad: bool) -> Dataset:
        """With pixels in the place of paths."""
        if not isinstance(self.inputs, list):
            return self
        pixels, kept = images.load_pictures(self.inputs, size or choose_size(self.inputs), skip_bad)
        return replace(self, inputs=pixels, y=None if self.y is None else self.y[kept])


def task_of(model: Any) -> str:
    return "classification" if is_classifier(model) else "regression"


def open_for_training(path: Path, targets: Sequence[str] | None, task: str | None, reading: dict[str, Any]) -> Dataset:
    check_choice("--task", task, ("classification", "regression", None))
    if images.is_image_source(path):
        parts = images.find_images(path)
        pictures, labels = parts.pop("train" if "train" in parts else next(iter(parts)))
        if labels is None:
            raise ValueError(f"{path} has images, but no labels. Put each class's pictures in a folder of its own.")
        is_amount = labels.dtype.kind == "f" and (labels != np.round(labels)).any()
        return Dataset(pictures, labels, task or ("regression" if is_amount else "classification"), splits=parts)
    frame = read_cells(path, **reading)
    listed = images.path_column(frame)
    names = list(dict.fromkeys(find_column(frame, name, path.name) for name in targets or ()))
    if frame.shape[1] <= max(len(names), 1):
        raise ValueError(f"{path.name} has only the column {frame.columns[0]!r}. It needs inputs besides the target.")
    if not names:
        names = [_usual_target(frame, listed)]
        notify(f"No --target was given, so the column {names[0]!r} is predicted.")
    task = task or target_columns.infer_task(frame, names)
    if task == "classification" and any(pd.api.types.is_float_dtype(frame[name]) for name in names):
        frame = read_cells(path, **reading, keeps_text=names.__contains__)  # so that "1.0" comes back as it was typed
    columns = target_columns.fit_target_columns(frame, names, task)
    y, known = target_columns.read_targets(frame, columns, task, path.name)
    if (
        listed is not None
        and listed not in names
        and (frame.shape[1] <= len(names) + 1 or _exists(frame[listed], path))
    ):
        return Dataset(images.listed_paths(frame[listed][known], path), y, task, columns)
    return Dataset(frame.drop(columns=names)[known], y, task, columns)


def _exists(column: pd.Series, table: Path) -> bool:
    return any(each.exists() for each in images.listed_paths(column.head(5), table))


def _usual_target(frame: pd.DataFrame, listed: Any) -> Any:
    """The last column, unless that is the picture or the text to be labelled."""
    names = [name for name in frame if name != listed]
    last = frame[names[-1]]
    is_text = len(names) == 2 and not pd.api.types.is_numeric_dtype(last) and last.nunique() > 0.5 * len(last) > 10
    return names[0] if is_text and not holds_numbers(Cells(last, Conventions.of(frame))) else names[-1]


def read_for_model(path: Path, model: Any, reading: dict[str, Any], as_text: Sequence[str] = ()) -> pd.DataFrame:
    """A table's cells, for the model's schema to read. It knows what one row could not show."""
    schema, keys = model.schema_, {name_key(name) for name in as_text}
    if reading.get("header") is None and schema is not None:
        reading = reading | {"header": schema.has_header}
    frame = read_cells(path, **reading, keeps_text=lambda name: name_key(name) in keys)
    if schema is None or Conventions.of(frame).has_header:
        return frame
    if frame.shape[1] == len(schema.columns):  # no names and no target, so the inputs come in their order
        return frame.set_axis(list(schema.kinds), axis=1)
    return frame


def inputs_for_model(frame: pd.DataFrame, model: Any, path: Path) -> Any:
    if image_size_of(model):
        if (listed := images.path_column(frame)) is None:
            raise ValueError(f"The model was trained on images, but {path.name} has no column of picture files.")
        return images.listed_paths(frame[listed], path)
    return frame


def open_for_model(path: Path, model: Any, reading: dict[str, Any], targets: Sequence[str] | None = None) -> Dataset:
    """Labelled data to score a model on. Of a source with splits, that is the test part."""
    task = task_of(model)
    if images.is_image_source(path):
        part = image_part(path, model)
        if part.labels is None:
            raise ValueError(f"{path} has images, but no labels to score against.")
        return Dataset(*part, task)
    columns = tuple(map(Column, targets)) if targets else model._target_columns
    if not columns:
        raise ValueError("The model does not know its target's name. Give it with --target.")
    frame = read_for_model(path, model, reading, [column.name for column in columns])
    y, known = target_columns.read_targets(frame, columns, task, path.name)
    return Dataset(inputs_for_model(frame[known], model, path), y, task, columns)


def image_part(path: Path, model: Any, labelled: bool = True) -> images.ImageSet:
    if not image_size_of(model):
        raise ValueError(f"The model was trained on a table, but {path} is not one.")
    parts = images.find_images(path)
    name = next(name for name in ("test", "val", "train") if name in parts)
    if len(parts) > 1:
        notify(f"{path} has the parts {', '.join(parts)}. The {name} part is used.")
    elif path.is_dir() and not labelled and isinstance(parts[name].pictures, list):
        return images.ImageSet(images.pictures_in(path), None)
    return parts[name]


def image_size_of(model: Any) -> Size | None:
    return Size(*model._encoding.example) if isinstance(model._encoding, ImageEncoding) else None


def open_model(path: Path, device: str) -> Any:
    model = load(path, device=device)
    if not isinstance(model, Estimator):
        raise ValueError(f"{path} holds a {type(model).__name__}, which reads no tables. Use it from Python.")
    return model


def report_sentinels(data: Dataset, kinds: dict[str, str]) -> None:
    if not data.is_table or any(isinstance(dtype, pd.SparseDtype) for dtype in data.inputs.dtypes):
        return
    columns = {}
    for name in data.inputs:
        cells = Cells(data.inputs[name], Conventions.of(data.inputs))
        if kinds.get(name, "number") == "number" and holds_numbers(cells):
            columns[name] = cells.numbers(cells.decimal())[0]
    if data.task == "regression":
        columns |= dict(zip((each.name for each in data.targets), data.y.reshape(len(data), -1).T, strict=True))
    found: dict[float, list[str]] = {}
    for name, values in columns.items():
        if sentinel := likely_sentinel(values):
            found.setdefault(sentinel[0], []).append(f"{name!r} ({sentinel[1]:,} rows)")
    for value, places in found.items():
        notify(
            f"{value:.0f} is repeated, far from the other values, in {', '.join(places)}. "
            f"If it means that a value is missing, say so: --missing {value:.0f}"
        )
