"""A checkpoint is a model file that also holds where training stands, so that a killed fit can go on."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from scipy import sparse

from slopewise.data.forms import Encoded
from slopewise.data.readers.spool import Spool
from slopewise.errors import notify
from slopewise.files import container, names
from slopewise.files.description import Describer, Rebuilder, SavedEstimator, blaming
from slopewise.files.migrations import Json
from slopewise.files.parts import Part
from slopewise.host.writing import PathLike, check_writable, remove_leftovers
from slopewise.training.examples import Portion
from slopewise.training.loop import Budget, Journal, Run

WORK_PER_WRITE = 20  # so that writing takes at most a twentieth of the time
# These may differ when a fit is resumed.
FREE = "epochs", "n_trees", "seconds", "n_threads", "device", "distributed", "verbose", "checkpoint", "resume"


class Checkpointed(SavedEstimator, Protocol):
    def get_params(self, deep: bool = True) -> dict[str, object]: ...


class Checkpoints(Journal):
    """Those of one fit. `refresh` brings the model's fitted attributes up to date before each is written."""

    def __init__(self, model: Checkpointed, path: PathLike, resumes: bool, writes: bool = True) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(f"checkpoint must be the name of a file, or None, not {path!r}.")
        self.model = model
        self.path = Path(path)
        self.earlier: SavedEstimator | None = None  # the model in the checkpoint that is resumed
        self.refresh: Callable[[], None] = lambda: None
        self._state: dict[str, Json] = {}
        self._writes = writes
        self._due = 0.0
        if writes:
            check_writable(self.path)
            remove_leftovers(self.path)
        if self.path.exists():
            self._read(resumes)
        elif resumes:
            notify(f"There is no checkpoint {self.path} yet, so training starts from the beginning.")

    @property
    def seed(self) -> int:
        return int(self._state["seed"])

    @property
    def epochs_done(self) -> int:
        """By earlier processes."""
        return int(self._state.get("epochs", 0))

    def _read(self, resumes: bool) -> None:
        """Even when training starts afresh, so that no other file is overwritten."""
        try:
            description, arrays = container.read_file(self.path)
        except ValueError as error:
            raise ValueError(f"{error} Or name another checkpoint.") from error
        if "training" not in description:
            raise ValueError(f"{self.path} is a finished model, not a checkpoint. Name another file.")
        if not resumes:
            return
        rebuilder = Rebuilder(arrays, _parts_in(list(self.model.get_params(deep=False).values())))
        self._refuse_other_arguments(description, rebuilder)
        with blaming(self.path):
            self.earlier = rebuilder.estimator(description)
            self._state = rebuilder.value(description["training"])

    def _as_written_today(self, name: str, argument: Json, rebuilder: Rebuilder) -> Json:
        """An earlier release wrote its parts without the fields that they have gained since."""
        try:
            with blaming(self.path):
                return json.loads(json.dumps(Describer().value(rebuilder.value(argument), name)))
        except ValueError:  # it holds a part that is not among today's arguments, so it differs from them
            return argument

    def _refuse_other_arguments(self, description: dict[str, Json], rebuilder: Rebuilder) -> None:
        arguments, _ = self.model.__slopewise_fields__()
        now = json.loads(json.dumps(Describer().fields(type(self.model), arguments)))
        changed = [
            name
            for name, then in description["arguments"].items()
            if name not in FREE and now.get(name) not in (then, self._as_written_today(name, then, rebuilder))
        ]
        if description["estimator"] != names.nearest_saved_name(type(self.model)):
            changed = [f"kind of model, {description['estimator']}"]
        if changed:
            raise ValueError(f"{self.path} was written with another {changed[0]}. Give the same, or do not resume.")

    def begin(self, seed: int, inputs: Sequence[Encoded], portions: Sequence[Portion]) -> None:
        """Record what the fit learns from, and check that the resumed one learned from the same."""
        arrays = list(inputs)
        for portion in portions:
            arrays += [examples.rows for examples in portion.sets]
        for examples in portions[0].sets:
            arrays.append(examples.targets)
            if examples.weights is not None:
                arrays.append(examples.weights)
        digest = digest_of(arrays)
        if self._state.setdefault("data", digest) != digest:
            raise ValueError(f"{self.path} was written for other data. Give the same rows, or do not resume.")
        self._state["seed"] = seed

    def resume(self, runs: Sequence[Run], budget: Budget) -> int:
        if self.earlier is None:
            return 0
        with blaming(self.path):
            for run, state in zip(runs, self._state.pop("runs"), strict=True):
                run.continue_from(state)
            budget.start -= self._state["seconds"]
            return int(self._state["epochs"])

    def note(self, runs: Sequence[Run], epochs: int, budget: Budget, is_last: bool) -> None:
        start = time.perf_counter()
        if not self._writes or (start < self._due and not is_last):
            return
        self.refresh()
        progress = {"epochs": epochs, "seconds": start - budget.start, "runs": [run.state() for run in runs]}
        describer = Describer()
        description = describer.estimator(self.model)
        description["training"] = describer.value(self._state | progress, "training")
        try:
            container.write_file(self.path, description, describer.arrays, rescue=False)
        except OSError as error:
            notify(
                f"Cannot write {self.path}: {error.strerror}. Training goes on, and any earlier checkpoint is whole."
            )
        self._due = time.perf_counter() + WORK_PER_WRITE * (time.perf_counter() - start)


def _parts_in(value: object) -> Iterator[type[Part]]:
    if isinstance(value, Part):
        yield type(value)
        value = list(value.fields().values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts_in(item)


def digest_of(arrays: Iterable[Encoded]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if isinstance(array, Spool):
            parts = [np.array(array.checksum(), np.int64)]
        elif sparse.issparse(array):
            parts = [array.data, array.indices.astype(np.int64)]
        else:
            parts = [array]
        for part in parts:
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
