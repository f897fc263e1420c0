"""One call of `fit`: as the user made it, and as a family gets it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from slopewise.data.forms import UserData
from slopewise.data.readers.streams import as_stream
from slopewise.data.schema.split_columns import read_given_times
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.penalties import Penalty
from slopewise.splits.split import Split
from slopewise.training.checkpoints import Checkpoints
from slopewise.training.examples import Examples
from slopewise.training.loop import Budget
from slopewise.validation.rows import Rows


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of `fit` or `partial_fit`, as they were given."""

    X: UserData
    y: UserData
    sample_weight: UserData = None
    X_val: UserData = None
    y_val: UserData = None
    sample_weight_val: UserData = None
    groups: UserData = None
    times: UserData = None
    exposure: UserData = None
    exposure_val: UserData = None
    is_incremental: bool = False  # the rows are one chunk of many
    trains: bool = True  # if not, no checkpoint is read or written
    classes: UserData = None  # all that there are, if these rows may lack some

    def __post_init__(self) -> None:
        if (self.X_val is None) != (self.y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if (self.exposure_val is not None) != (self.exposure is not None and self.X_val is not None):
            raise ValueError("exposure_val is needed when exposure and X_val are both given, and only then.")

    @property
    def is_streamed(self) -> bool:
        return as_stream(self.X) is not None

    def split(self, count: int) -> Split:
        return Split.of(count, self.groups, None if self.times is None else read_given_times(self.times))

    @staticmethod
    def of(rows: Rows, validation: Rows | None = None) -> Call:
        call = Call(rows.X, rows.y, rows.weights, groups=rows.split.groups, times=rows.split.times)
        call = replace(call, exposure=rows.exposure, classes=rows.classes)
        if validation is None:
            return call
        return replace(
            call,
            X_val=validation.X,
            y_val=validation.y,
            sample_weight_val=validation.weights,
            exposure_val=validation.exposure,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """A call that has been checked and encoded. Its examples are the rows with a target and some weight."""

    call: Call
    y: np.ndarray  # of every row, as the user spelled it
    examples: Examples
    validation: Examples | None  # the user's own
    split: Split
    loss: Loss
    penalty: Penalty | None
    seed: int
    budget: Budget
    journal: Checkpoints | None
    continues: bool  # from a checkpoint or an earlier fit, whose attributes the model has
    has_own_means: bool = False  # for a warm model: whether its means by level were just taken over these rows

    @property
    def is_warm(self) -> bool:
        """Whether a finished model is trained further."""
        return self.continues and not (self.journal and self.journal.earlier)

    def given_rows(self) -> Rows:
        return Rows.of(self.call.X, self.y, self.call.sample_weight, self.split, self.call.exposure)
