"""Recognise rows that were seen before, by their hashes."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from slopewise.data.encoding.features import as_csr
from slopewise.data.encoding.pixels import as_images
from slopewise.data.forms import UserData
from slopewise.data.schema.parts import as_table, is_sparse, read_parts
from slopewise.data.views import column_of
from slopewise.errors import quietly
from slopewise.validation.predictor import Predictor


def _mixed(keys: np.ndarray) -> np.ndarray:
    for _ in range(2):
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def _bits(numbers: np.ndarray) -> np.ndarray:
    return np.nan_to_num(numbers.astype(np.float64) + 0.0, nan=-1e300).view(np.uint64)


def _of_sparse(matrix: sparse.csr_array) -> np.ndarray:
    cells = _mixed(_bits(matrix.data.astype(np.float32).round(4)) + matrix.indices.astype(np.uint64))
    return np.diff(np.append(np.uint64(0), np.cumsum(cells))[matrix.indptr])


def fingerprints(model: Predictor, X: UserData, shuffled: bool = False) -> np.ndarray:
    """64 bits for each row, as the model reads it. With `shuffled`, each column is in an order of its own."""
    images = as_images(X)
    columns: Iterable[np.ndarray]
    if isinstance(images, np.ndarray):
        columns = [np.array([zlib.crc32(x.tobytes()) << 32 | zlib.adler32(x.tobytes()) for x in images], np.uint64)]
    elif is_sparse(table := as_table(X)):
        columns = [_of_sparse(as_csr(table, None))]
    else:
        with quietly():
            parts = read_parts(model.schema_, table.shape[1], table, "")
        numbers = (column_of(parts.numbers, at) for at in range(parts.numbers.shape[1]))
        plain = chain(numbers, (codes for codes, _ in parts.categories))
        columns = chain(map(_bits, plain), map(_of_sparse, parts.texts))  # one at a time, since each is a copy
    keys = np.zeros(1, np.uint64)
    generator = np.random.default_rng(0)
    for column in columns:
        keys = _mixed(keys + _mixed(generator.permutation(column) if shuffled else column) + np.uint64(1))
    return keys


def sentence_fingerprints(sentences: Sequence[Sequence[object]]) -> np.ndarray:
    return _mixed(np.array([zlib.crc32(repr(list(sentence)).encode()) for sentence in sentences], np.uint64))
