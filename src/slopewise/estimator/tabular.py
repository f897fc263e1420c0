"""The base of the families that read columns. To them an image is a row of pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from slopewise.data.derived.search import Goal
from slopewise.data.encoding.contract import ColumnEncoding, Encoding, Settings
from slopewise.data.encoding.flat import FlatEncoding
from slopewise.data.encoding.pixels import PixelRows
from slopewise.data.forms import Encoded, UserData
from slopewise.data.inputs import are_images
from slopewise.data.readers.streams import ONLY_NETWORKS, Stream
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.penalties import Penalty
from slopewise.errors import given_or
from slopewise.estimator.base import Estimator
from slopewise.estimator.lessons import Call
from slopewise.files.parts import Part
from slopewise.training.examples import Examples


@dataclass(kw_only=True, eq=False, repr=False)
class TableEstimator(Estimator):
    """A family adds `_learn` and `_evaluate`. Unless it names another encoding, it gets a matrix of scaled numbers."""

    _column_encoding: ClassVar[type[ColumnEncoding]] = FlatEncoding
    _part_kinds: ClassVar[dict[str, type[Part]]] = {"loss": Loss, "penalty": Penalty}

    def _encoding_settings(self) -> Settings:
        return Settings(scaling=given_or(self.scaling, "standard"))

    def _fit_encoding(self, inputs: UserData, examples: Examples, call: Call) -> tuple[Encoding, Encoded]:
        if isinstance(inputs, Stream):
            raise ValueError(ONLY_NETWORKS)
        settings = replace(
            self._encoding_settings(), kinds=self.kinds, encoders=self._encoders, weights=examples.weights_of_all()
        )
        if are_images(inputs):
            return PixelRows.fit(inputs, settings, self._column_encoding)
        return self._column_encoding.fit(inputs, replace(settings, goal=self._goal(examples, call)))

    def _goal(self, examples: Examples, call: Call) -> Goal | None:
        """That of derived columns, for a family that takes any."""
        return None

    @property
    def _columns(self) -> Encoding:
        """The encoding of the table, or of the images' pixels."""
        if isinstance(self._encoding, PixelRows):
            return self._encoding.table
        return self._encoding
