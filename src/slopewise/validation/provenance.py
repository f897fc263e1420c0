"""What a model that a workflow trained knows of its own training."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from slopewise.data.schema.kinds import NumberColumn
from slopewise.files.parts import Part

SKETCH = 256


class Settings(TypedDict, total=False):
    time: str  # the columns that the split followed
    group: str
    seed: int
    columns: int  # of a CRF's tokens


@dataclass(frozen=True, eq=False)
class Provenance(Part):
    """The sketch holds the smallest hashes of rows, and no values."""

    sketch: np.ndarray
    singles: float  # the share of different rows that stood alone; where few did, new rows repeat old ones anyway
    rows: int
    settings: Settings = field(default_factory=lambda: Settings())
    scores: dict[str, float] = field(default_factory=dict)  # held out
    weights: NumberColumn | None = None  # the columns that held each row's weight and exposure
    exposure: NumberColumn | None = None

    @staticmethod
    def of(keys: np.ndarray, settings: Settings, rows: int | None = None) -> Provenance:
        """`keys` are the hashes of the training rows, or of a sample of so many `rows`."""
        distinct, counts = np.unique(keys, return_counts=True)
        return Provenance(distinct[:SKETCH], float(np.mean(counts == 1)), rows or len(keys), settings)

    def seen_share(self, keys: np.ndarray) -> float:
        """About how many of these rows were trained on, as a share; or 0 where that cannot be told."""
        is_full = len(self.sketch) == SKETCH
        sample = np.unique(keys[keys <= self.sketch[-1]] if is_full else keys)
        if len(sample) < 5:
            return 0.0
        share = float(np.isin(sample, self.sketch).mean())
        is_whole = len(keys) == self.rows and share == 1 and len(sample) == len(self.sketch) and self.singles > 0
        if is_whole or share > 1.4 - self.singles:
            return share
        return 0.0
