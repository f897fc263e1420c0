"""Columns of texts and of pictures, which a pretrained encoder turns into numbers."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from slopewise.data.cells import Cells
from slopewise.data.encoders.frozen import Encoder
from slopewise.data.encoders.pictures import PictureEncoder
from slopewise.data.encoders.texts import TextEncoder
from slopewise.data.readers.pictures import Picture, describe_failures, is_picture
from slopewise.data.schema.columns import RULES, Column, NumericColumn
from slopewise.errors import notify
from slopewise.host.writing import PathLike

ROWS_PER_FEATURE = 12  # beside other columns, which all of an encoder's features would drown among few rows
LEAST_FEATURES = 2
BEST_FOR_PICTURES = "facebook/dinov2-small"
BEST_FOR_TEXT = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDING = 1e-5  # of the length of the features, which are computed in float32


class Encoders(NamedTuple):
    """Their names. Neither is fetched until a column needs it."""

    text: PathLike | None = None
    picture: PathLike | None = None

    def for_pictures(self) -> PictureEncoder | None:
        return None if self.picture is None else PictureEncoder.named(self.picture)


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedColumn(NumericColumn):
    """A gap gets the mean features, and a mark if training had any."""

    encoder: Encoder
    centre: np.ndarray
    basis: np.ndarray | None = None  # (the encoder's features, those that are kept)
    marks_gaps: bool = False
    has_effect_curve = False

    @classmethod
    def through(cls, encoder: Encoder, cells: Cells, is_alone: bool) -> Self:
        """Beside other columns it keeps only the main directions of the features, as many as the rows can bear."""
        column = cls(str(cells.name), cells.missing, rules=RULES, encoder=encoder, centre=np.zeros(encoder.width))
        features = column._features(cells)
        known = features[~np.isnan(features[:, 0])].astype(np.float64)
        if not len(known):
            raise ValueError(f"Column {cells.name!r} has no {cls.kind} that can be read. Correct it, or --ignore it.")
        column = replace(column, centre=known.mean(axis=0), marks_gaps=len(known) < len(features))
        # Few different cells span few directions. The others hold only rounding, which scaling would blow up.
        rounding = ROUNDING**2 * np.einsum("ij,ij", known, known) / len(known)
        known -= column.centre
        if np.einsum("ij,ij", known, known) / len(known) <= rounding:
            notify(f"{encoder.name} cannot tell the cells of column {cells.name!r} apart, so they teach nothing.")
            return replace(column, basis=np.zeros((encoder.width, 1)))
        count = max(len(known) // ROWS_PER_FEATURE, LEAST_FEATURES)
        if is_alone or 2 * count > encoder.width:
            return column
        variances, directions = np.linalg.eigh(known.T @ known / len(known))
        spanned = max(int((variances > rounding).sum()), 1)
        directions = directions[:, ::-1][:, : min(count, spanned)]
        return replace(column, basis=directions * np.sign(directions.sum(axis=0) + 1e-300))

    def _features(self, cells: Cells) -> np.ndarray:
        """For each row, with NaN for a gap."""
        raise NotImplementedError

    def read(self, cells: Cells) -> np.ndarray:
        features = self._features(cells)
        is_gap = np.isnan(features[:, 0])
        features[is_gap] = self.centre
        if self.basis is not None:
            features = (features - self.centre) @ self.basis
        return np.column_stack([features, is_gap]) if self.marks_gaps else features

    def output_names(self) -> list[str]:
        count = self.encoder.width if self.basis is None else self.basis.shape[1]
        names = [f"{self.name}: feature {number + 1}" for number in range(count)]
        return [*names, f"{self.name}: missing"] if self.marks_gaps else names

    def values(self, cells: Cells) -> np.ndarray:
        return Column.values(self, cells)

    def summary(self, cells: Cells) -> tuple[int, str]:
        return int((self.values(cells) == "").sum()), f"{len(self.output_names()):,} features from {self.encoder.name}"


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedTextColumn(EncodedColumn):
    encoder: TextEncoder
    kind = "text"

    def _features(self, cells: Cells) -> np.ndarray:
        filled = [at for at, key in enumerate(cells.keys()) if key]
        features = np.full((len(cells.distinct) + 1, self.encoder.width), np.nan, np.float32)
        features[filled] = self.encoder.features([str(cells.distinct[at]) for at in filled])
        return features[cells.spread(np.arange(len(cells.distinct)), -1, np.int64)]

    def _in_words(self) -> str:
        return "free text"


@dataclass(frozen=True, eq=False, kw_only=True)
class PictureColumn(EncodedColumn):
    """Its cells are paths; or in a frame, anything that a list of pictures may hold."""

    encoder: PictureEncoder
    kind = "picture"

    def _pictures(self, cells: Cells) -> dict[int, Picture]:
        """By position, without the gaps."""
        pictures: dict[int, Picture] = {}
        for at, cell in enumerate(cells.series.tolist()):
            if isinstance(cell, str):
                if cell.strip() and cell.strip() not in cells.missing:
                    pictures[at] = cell.strip()
            elif is_picture(cell) or isinstance(cell, np.ndarray):
                pictures[at] = cell
        return pictures

    def _features(self, cells: Cells) -> np.ndarray:
        by_place = self._pictures(cells)
        pictures = list(by_place.values())
        features = np.full((len(cells.series), self.encoder.width), np.nan, np.float32)
        features[list(by_place)], failures = self.encoder.features(pictures)
        if failures:
            notify(f"In column {self.name!r}, {describe_failures(pictures, failures, 3)} They count as gaps.")
        return features

    def values(self, cells: Cells) -> np.ndarray:
        names = pd.Series("", range(len(cells.series)), object)
        for at, picture in self._pictures(cells).items():
            names[at] = os.path.basename(picture) if isinstance(picture, str | os.PathLike) else "a picture"  # noqa: PTH119
        return names.to_numpy()

    def _in_words(self) -> str:
        return "pictures"
