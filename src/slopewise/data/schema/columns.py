"""What every kind of column offers. Each is fitted once, then turns cells into numbers in the same way for ever."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.errors import notify
from slopewise.files.parts import Part
from slopewise.text import shortened

if TYPE_CHECKING:  # the graph needs the package onnx, which only an export may ask for
    from slopewise.onnx.graph import Graph, Tensor


RULES = 2  # today's
UNREPEATED = "nothing repeats"  # of a category or a text, so that no level or word is kept
LEAST_REFUSED = 5  # fewer bad cells are gaps, so that one row reads the same alone as among others


def are_few(strays: int, cells: int) -> bool:
    """Whether so few bad cells are slips in a column of numbers or dates."""
    return strays <= max(0.1 * cells, min(2, 0.25 * cells))


@dataclass(frozen=True)
class Column(Part):
    """A column of words. By itself it describes a target of labels; each kind of input derives from it."""

    name: str
    missing: tuple[str, ...] = ()  # the values that the user said stand for a gap
    not_missing: tuple[str, ...] = field(default=(), kw_only=True)  # the words that the user said do not
    # The rules that it reads cells by. A column that an earlier release saved goes on reading by its own.
    rules: int = field(default=1, kw_only=True)
    kind: ClassVar[str]
    has_effect_curve: ClassVar[bool] = True  # whether it has typical values, at which a model can be probed

    @classmethod
    def recognises(cls, cells: Cells) -> bool:
        """Whether these cells are of this kind. Registered kinds are asked before any other is considered."""
        return False

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        return cls(str(cells.name), cells.missing)

    @property
    def needs_text(self) -> bool:
        """Whether a reader must hand over its cells as they were typed, even if they look like plain numbers."""
        return self.rules > 1

    def cells_in(self, series: pd.Series, conventions: Conventions) -> Cells:
        return Cells(series, conventions, self.missing, self.not_missing)

    def report_surprises(self, cells: Cells, found: np.ndarray) -> None:
        """Say which of these new cells, read as `found`, are unlike any in training."""

    def output_names(self) -> list[str]:
        """A name for each number, level or word that the column yields."""
        return []

    def values(self, cells: Cells) -> np.ndarray:
        """One value a row, for explanations: numbers with NaN for gaps, or else text with "" for gaps."""
        return np.array([word or "" for word in cells.words()], object)

    def written(self, value: str | float) -> str:
        """One of the `values`, for people."""
        if isinstance(value, str):
            return shortened(value, 40) or "missing"
        if np.isnan(value):
            return "missing"
        return f"{value:.7g}"

    def summary(self, cells: Cells) -> tuple[int, str]:
        """How many gaps there are, and the values in a few words."""
        words = pd.Series(cells.words())
        return int(words.isna().sum()), self._describe_words(words.value_counts())

    def _describe_words(self, counts: pd.Series) -> str:
        commonest = [f"{str(word)[:24]} ({count:,})" for word, count in counts.head(3).items()]
        if len(counts) > 3:
            commonest.append("...")
        return f"{len(counts):,} levels: {', '.join(commonest)}"

    def to_onnx(self, graph: Graph) -> Tensor:
        """Give the graph this column's input, and return what reading would make of it."""
        raise ValueError(
            f"Column {self.name!r} is {self._in_words()}, which cannot be exported to ONNX. Train without it "
            "(--ignore), or serve the model with slopewise.load."
        )

    def _in_words(self) -> str:
        return f"of the kind {self.kind}"


@dataclass(frozen=True)
class IgnoredColumn(Column):
    reason: str = "asked"  # or "identifier", "constant", "empty", `UNREPEATED`
    kind = "ignored"

    def _describe_words(self, counts: pd.Series) -> str:
        return self.reason


@dataclass(frozen=True)
class NumericColumn(Column):
    """A kind whose cells each become one or more numbers, which every family can read. It adds `read`."""

    def read(self, cells: Cells) -> np.ndarray:
        """(rows, outputs), with NaN for gaps."""
        raise NotImplementedError

    def output_names(self) -> list[str]:
        return [self.name]

    def values(self, cells: Cells) -> np.ndarray:
        return self.read(cells)[:, 0]

    def summary(self, cells: Cells) -> tuple[int, str]:
        self.read(cells)  # for its notices and errors
        values = self.values(cells)
        known = values[~np.isnan(values)]
        if not len(known):
            return len(values), "none"
        return len(values) - len(known), self._describe_range(known)

    def _describe_range(self, values: np.ndarray) -> str:
        return f"{values.min():.10g} to {values.max():.10g}, mean {values.mean():.6g}"

    def _are_too_many(self, strays: int, good: int) -> bool:
        if self.rules == 1:
            return not are_few(strays, strays + good)
        return strays >= LEAST_REFUSED and strays > good

    def _check_strays(self, cells: Cells, values: np.ndarray, strays: np.ndarray, wanted: str, lenient: bool) -> None:
        if len(strays):
            message = cells.describe(strays, wanted)
            if not lenient and self._are_too_many(len(strays), int(np.isfinite(values).sum())):
                raise ValueError(f"{message} Correct it, or declare it a gap with --missing.")
            notify(f"{message} Such cells count as gaps. Correct them, or say what they are with --missing or --kind.")
        if np.isinf(values).any():
            row = cells.row_number(int(np.isinf(values).argmax()))
            raise ValueError(f"Column {self.name!r} has an infinite value (inf) in row {row}. Use a number or a gap.")
