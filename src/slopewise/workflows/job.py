"""`Job`: a workflow's data, target, split and options. It is checked once, as it is made, before any work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from slopewise.data.forms import UserData
from slopewise.errors import check_choice, check_number, check_whole
from slopewise.workflows.outputs import check_outputs
from slopewise.workflows.side_columns import is_name
from slopewise.workflows.sources import Name, Source

MOST_FOLDS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    source: Source
    targets: tuple[Name, ...] = ()
    task: str | None = None
    as_text: tuple[str, ...] = ()  # the columns whose cells must stay as they were typed
    sample_weight: UserData = None  # a column's name, or a number for each row; and so is the next
    exposure: UserData = None
    kinds: Mapping[str, str] = field(default_factory=dict)  # as the user gave them
    joins_pictures: bool = False  # whether a table's pictures may be a column among others
    out_of_core: bool | None = False  # None is for data that seems too large for memory

    # How rows are held out.
    time: Name | None = None
    group: Name | None = None
    test: Source | None = None
    folds: int | None = None
    quick_rivals: bool = False
    refit: bool = True
    seed: int = 0

    # What is measured and shown.
    scoring: str | None = None
    interval: float | None = None
    by: tuple[Name, ...] = ()
    background: Source | None = None
    keep: tuple[Name, ...] = ()
    verbose: bool = False

    # What is written, and the other files that must not be overwritten.
    out: Path | None = None
    report: Path | None = None
    out_of_fold: Path | None = None
    checkpoint: Path | None = None
    also_reads: Path | None = None
    is_helper: bool = False  # an MPI rank other than the first, which writes nothing

    def __post_init__(self) -> None:
        check_choice("--task", self.task, ("classification", "regression", None))
        check_whole("random_state", self.seed, 0)
        for option, name in {"time": self.time, "group": self.group}.items():
            if not (name is None or is_name(name)):
                raise ValueError(f"{option} must be one column's name, not a {type(name).__name__}.")
        if self.folds is not None:
            check_whole("folds", self.folds)
            check_number("folds", self.folds, 1, MOST_FOLDS, "[]")
        if self.interval is not None:
            check_number("--interval", self.interval, 0, 1, "()")
        if self.targets and self.source.own_targets:
            raise ValueError("The targets were given as y, so target= has nothing to name. Leave it out.")
        if self.exposure is not None and self.task == "classification":
            raise ValueError("--exposure is for regression, of counts or amounts.")
        test = self.test.path if self.test else None
        background = self.background.path if self.background else None
        if not self.is_helper:
            outputs = {"--out": self.out, "--report": self.report, "--out-of-fold": self.out_of_fold}
            inputs = self.source.path, test, background, self.also_reads
            check_outputs(outputs | {"--checkpoint": self.checkpoint}, inputs)
        for path in (test, background):
            if path and not path.exists():
                raise FileNotFoundError(f"There is no file or folder {path}.")

    @property
    def split_columns(self) -> dict[str, Name]:
        """By their options."""
        named = {"time": self.time, "group": self.group}
        return {option: name for option, name in named.items() if name is not None and name != ""}

    @property
    def amounts(self) -> dict[str, UserData]:
        """The weights and the exposure, as far as they were given, by their options."""
        amounts = {"sample-weight": self.sample_weight, "exposure": self.exposure}
        return {option: given for option, given in amounts.items() if given is not None}

    @property
    def named_columns(self) -> list[tuple[str, Name]]:
        """All that are read beside the targets, each with its option."""
        named = [(option, given) for option, given in self.amounts.items() if is_name(given)]
        return [*self.split_columns.items(), *named, *(("by", name) for name in self.by)]

    @property
    def wants_folds(self) -> bool:
        """Whether the user's options call for rows of the data itself to be held out."""
        return bool(self.folds or self.out_of_fold)

    def refuse_conflicting_splits(self) -> None:
        if self.test and self.wants_folds:
            raise ValueError("--test takes the place of --folds, and leaves nothing for --out-of-fold. Choose one.")
        if not self.refit and (self.folds or 1) > 1:
            raise ValueError("--no-refit keeps the model of a single holdout, so it cannot go with --folds.")
