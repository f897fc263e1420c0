"""Recognise an earlier fit's rows: those that it held out, and those that its means by level were taken over."""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from slopewise.splits.split import Split
from slopewise.training.examples import Examples, Portion

MOST_NUMBERS = 256  # of a row, which are enough to tell it from others
BLOCK_ROWS = 4096
SKETCHED = 1024


def keys_of(examples: Examples) -> np.ndarray:
    """32 bits for each row, which depend on it alone. Rows that stay on disk have none."""
    inputs = examples.inputs
    if not isinstance(inputs, np.ndarray) and not sparse.issparse(inputs):
        return np.empty(0, np.uint32)
    width = math.prod(inputs.shape[1:])
    count = MOST_NUMBERS + examples.targets.shape[1]
    factors = np.random.default_rng(0).integers(2**63, size=count, dtype=np.uint64) | np.uint64(1)
    keys = []
    for start in range(0, len(examples), BLOCK_ROWS):
        rows = examples.rows[start : start + BLOCK_ROWS]
        if sparse.issparse(inputs):
            numbers = (inputs[rows] @ np.sqrt(np.arange(2.0, width + 2)))[:, None]
        else:
            numbers = inputs[rows].reshape(len(rows), -1)[:, :: math.ceil(width / MOST_NUMBERS)]
        bits = np.hstack([numbers, examples.targets[rows]]).astype(np.float32).view(np.uint32)
        keys.append((bits @ factors[: bits.shape[1]] >> np.uint64(32)).astype(np.uint32))
    return np.concatenate(keys)


def sketch_of(examples: Examples) -> np.ndarray:
    """The lowest keys, which are a sample of the rows."""
    return np.unique(keys_of(examples))[:SKETCHED]


def are_among(examples: Examples, sketch: np.ndarray) -> bool:
    """Whether over a tenth of the rows seem to be those of the sketch."""
    keys = keys_of(examples)
    if len(sketch) == SKETCHED:
        keys = keys[keys <= sketch[-1]]
    return bool(10 * np.isin(keys, sketch).sum() > len(keys))


def held_again(examples: Examples, split: Split, earlier: list[np.ndarray]) -> list[Portion] | None:
    """Each member's portion, by the keys of the rows that it held out; or None if these are other rows altogether."""
    keys = keys_of(examples)
    portions = []
    for own in earlier:
        is_held = np.isin(keys, own)
        # Many more than before are copies, most of which it has learned from.
        if not max(2, len(own) / 2) <= is_held.sum() <= 2 * len(own):
            return None
        if split.groups is not None:
            groups = split.groups[examples.rows]
            is_held = np.isin(groups, groups[is_held])
        if (~is_held).sum() < 2:
            return None
        portions.append(Portion(examples.only(examples.rows[~is_held]), examples.only(examples.rows[is_held])))
    return portions or None
