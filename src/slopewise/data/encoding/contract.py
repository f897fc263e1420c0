"""`Encoding`: what every encoding offers. A family chooses one, fits it once, and stores it in the model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from slopewise.data.forms import Encoded, Table, UserData
from slopewise.data.schema.kinds.encoded import Encoders
from slopewise.data.schema.schema import Kinds, Schema
from slopewise.zoo.pretrained import Framing

if TYPE_CHECKING:
    from slopewise.data.derived.columns import Derived
    from slopewise.data.derived.search import Goal
    from slopewise.data.schema.onnx import Categories
    from slopewise.onnx.graph import Graph, Tensor


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What an encoding may depend on besides its rows. Each reads those that mean something to it."""

    kinds: Kinds | None = None
    scaling: str | None = None
    weights: np.ndarray | None = None  # for each row; 0 for one that does not count
    sides: tuple[int, int] | None = None  # of images
    channels: int | None = None
    framing: Framing | None = None
    encoders: Encoders = Encoders()  # noqa: RUF009 - a tuple
    bins: int = 255
    threads: int = 1
    goal: Goal | None = None  # what derived columns are to help with; without one, none are added

    @property
    def counted(self) -> np.ndarray | None:
        """The positions of the rows that count, or None if all do."""
        if self.weights is None or self.weights.all():
            return None
        return np.flatnonzero(self.weights)


class Encoding(Protocol):
    """The way from the user's rows to the arrays that one family reads."""

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[Encoding, Encoded]:
        """The encoding that suits these rows, and the rows encoded."""

    @property
    def schema(self) -> Schema | None:
        """What the columns mean, or None if the input was no frame."""

    def transform(self, X: UserData, owner: str) -> Encoded:
        """New rows, encoded as those of training were. An error about them calls the model `owner`."""

    def output_names(self) -> list[str]:
        """A name for each number of an encoded row."""

    def blank_rows(self, count: int) -> np.ndarray | pd.DataFrame:
        """Input of the right form, which says nothing."""

    def to_onnx(self, graph: Graph) -> Tensor:
        """Give the graph its inputs, and return what `transform` would make of them."""


class ColumnEncoding(Encoding, Protocol):
    """An encoding of columns, which can also be given an image's pixels."""

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[ColumnEncoding, Encoded]: ...

    def onnx_from(self, graph: Graph, numbers: list[Tensor], categories: Categories) -> Tensor:
        """`to_onnx`, for columns that the graph already has."""


@runtime_checkable
class HoldsMeans(Protocol):
    """An encoding whose last numbers may be derived from the targets of training."""

    @property
    def derived(self) -> Derived | None: ...

    def with_derived(self, derived: Derived) -> Encoding:
        """The same encoding, with means from other rows."""

    def with_means(self, inputs: Encoded, means: np.ndarray, in_place: bool) -> Encoded:
        """Encoded rows, with these for the last of their numbers."""


def blank_table(schema: Schema | None, width: int, count: int) -> np.ndarray | pd.DataFrame:
    if schema is None:
        return np.zeros((count, width))
    return pd.DataFrame(None, range(count), list(schema.kinds), object)


def numbered_names(count: int) -> list[str]:
    """For the columns of an array."""
    return [f"x{number}" for number in range(count)]
