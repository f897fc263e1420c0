"""What a recipe may depend on: the kind and size of a problem, and never which data set it is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.data.encoding.pixels import ImageEncoding
from slopewise.families.network.inputs import NetworkEncoding


@dataclass(frozen=True)
class Situation:
    rows: int
    encoding: NetworkEncoding
    is_classification: bool
    is_incremental: bool = False  # the rows are one chunk of many
    has_validation: bool = False  # the user gave validation rows of their own
    seconds: float | None = None  # of all threads together
    is_usual_descent: bool = True  # the user has not said how, or for how long, it goes

    @property
    def is_images(self) -> bool:
        return isinstance(self.encoding, ImageEncoding)

    def epochs_for(self, steps: float, batch_size: int, least: int, most: int) -> int:
        """The epochs that make about this many steps."""
        return int(np.clip(round(steps / -(-self.rows // batch_size)), least, most))

    def held_out(self, fraction: float, most_rows: int) -> float:
        return min(fraction, most_rows / self.rows)
