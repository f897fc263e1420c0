"""Bring a file of an earlier format up to today's, one step at a time.

To change the format: raise `FORMAT_VERSION`, add the step from the one before, and run `python tests/released.py`.
A class or a field that is only renamed needs no step, but an entry in `names`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

FORMAT_VERSION = 4
Json = Any  # a file may hold anything, so nothing is known of it until it has been checked


class Contents(NamedTuple):
    description: dict[str, Json]
    arrays: dict[str, np.ndarray]


def _unchanged(contents: Contents) -> Contents:
    """Formats 2 to 4 only add fields and tags. A field that a file lacks takes its default, the earlier rule."""
    return contents


# By the format that each starts from.
STEPS: dict[int, Callable[[Contents], Contents]] = {1: _unchanged, 2: _unchanged, 3: _unchanged}


def migrated(contents: Contents, version: int) -> Contents:
    for earlier in range(version, FORMAT_VERSION):
        contents = STEPS[earlier](contents)
    return contents
