"""The scores within each segment of the rows: a level of some column, or a range of its numbers or dates."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment import scores
from slopewise.assessment.scores import Score
from slopewise.data.schema.columns import Column
from slopewise.validation.trials import Trial

RANGES = 4
MOST_VALUES = 8  # of a number or a date, that are each a segment
MOST_SEGMENTS = 20
LEAST_ROWS = 30

Members = list[tuple[str, np.ndarray]]  # each segment's name, and the places of its rows


class Segmenting(NamedTuple):
    """A column to cut the rows by."""

    column: Column
    values: np.ndarray  # as `Column.values` gives them

    def take(self, rows: np.ndarray) -> Segmenting:
        return self._replace(values=self.values[rows])


class Segment(NamedTuple):
    column: str
    name: str
    rows: int
    scores: dict[str, Score]

    def to_dict(self) -> dict[str, object]:
        return {"column": self.column, "segment": self.name, "rows": self.rows} | scores.as_dict(self.scores)


def segments_of(trial: Trial, by: Segmenting, names: Sequence[str]) -> list[Segment]:
    """`by` holds the trial's own rows, and `names` the scores to measure."""
    found = []
    for name, rows in _pooled(_levels(by) if by.values.dtype == object else _ranges(by)):
        buckets = np.unique(trial.buckets[rows], return_inverse=True)[1]
        measured = scores.measured(names, trial.predictions.take(rows), trial.baseline.take(rows), buckets)
        found.append(Segment(by.column.name, name, len(rows), measured))
    return found


def _levels(by: Segmenting) -> Members:
    """The commonest first."""
    places = pd.Series(by.values).groupby(by.values).indices
    return sorted(((by.column.written(level), rows) for level, rows in places.items()), key=lambda each: -len(each[1]))


def _ranges(by: Segmenting) -> Members:
    """About equally full. Equal values stay together, and gaps are a segment."""
    values = by.values
    is_gap = np.isnan(values)
    ends = np.unique(values[~is_gap])
    if len(ends) > MOST_VALUES:
        count = int(np.clip((~is_gap).sum() // LEAST_ROWS, 1, RANGES))
        ends = np.unique(np.quantile(values[~is_gap], np.arange(1, count + 1) / count, method="lower"))
    members = []
    for above, most in pairwise([-np.inf, *ends]):
        rows = np.flatnonzero((values > above) & (values <= most))
        written = dict.fromkeys(by.column.written(end) for end in (values[rows].min(), most))
        members.append((" to ".join(written), rows))
    if is_gap.any():
        members.append((by.column.written(np.nan), np.flatnonzero(is_gap)))
    return members


def _pooled(members: Members) -> Members:
    """The small ones together. A single one has nothing to join, and keeps its name."""
    sizes = np.array([len(rows) for _, rows in members])
    is_kept = sizes >= LEAST_ROWS
    is_kept[np.argsort(-sizes, kind="stable")[MOST_SEGMENTS - 1 :]] = False
    small = [rows for (_, rows), kept in zip(members, is_kept, strict=True) if not kept]
    if len(small) < 2:
        return members
    large = [member for member, kept in zip(members, is_kept, strict=True) if kept]
    return [*large, (f"({len(small):,} others)", np.concatenate(small))]


def as_frame(segments: Sequence[Segment]) -> pd.DataFrame:
    rows = []
    for each in segments:
        for name, *figures in scores.as_frame(each.scores).itertuples():
            rows.append((each.column, each.name, each.rows, name, *figures))
    return pd.DataFrame(rows, columns=["column", "segment", "rows", "score", "value", "low", "high", "baseline"])
