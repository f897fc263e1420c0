"""Read the argument `monotonic`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from slopewise.data.schema.schema import Schema
from slopewise.data.spelling import name_key
from slopewise.errors import suggestion

Monotonic: TypeAlias = Mapping[str, int] | Mapping[int, int] | Sequence[int] | None


def directions_of(given: Monotonic, schema: Schema | None, width: int) -> np.ndarray:
    """For each input column: 1 if scores may only rise with it, -1 if they may only fall, and otherwise 0."""
    directions = np.zeros(width, np.int64)
    if given is None:
        return directions
    if not isinstance(given, Mapping):
        if np.shape(given) != directions.shape:
            raise ValueError(f"monotonic must be a dict by column, or a list of {len(directions)} directions.")
        given = dict(enumerate(given))
    columns = schema.columns if schema else ()
    places = {name_key(column.name): at for at, column in enumerate(columns)}
    for key, direction in given.items():
        at = places.get(name_key(key), -1) if isinstance(key, str) else key
        if at not in range(len(directions)):
            hint = suggestion(key, places) if places else ""
            raise ValueError(f"monotonic names {key!r}, which is no column. {hint}")
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic[{key!r}] must be 1 (rising), -1 (falling) or 0, not {direction!r}.")
        if direction and columns and columns[at].kind not in ("number", "ignored"):
            raise ValueError(f"Only numbers can be monotonic, but {columns[at].name!r} is a {columns[at].kind} column.")
        directions[at] = direction
    return directions
