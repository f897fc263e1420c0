"""Read the sparse format of LIBSVM."""

from __future__ import annotations

import io
import re

import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.forms import NamedMatrix

HEAD = 2**20  # characters, which show the format
LABEL = "label"
MOST_COLUMNS = 200_000
_LINE = re.compile(r"(\s*+#.*+\n)*+\s*+[-+.\deE]++([ \t]++(qid:\d+|\d+:[-+.\deE]+))++[ \t]*(#.*)?(\n|$)")


def is_libsvm(head: str) -> bool:
    return bool(_LINE.match(head[:HEAD]))


def read_libsvm(text: str) -> pd.DataFrame:
    """Sparse columns named by their index in the file, and then "label"."""
    matrix, labels = read_libsvm_matrix(text)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix.tocsc(), columns=matrix.names)
    return Conventions.of(labels).attach(pd.concat([frame, labels], axis=1))


def read_libsvm_matrix(text: str) -> tuple[NamedMatrix, pd.DataFrame]:
    """The same as a matrix and a frame of the labels, which cost nothing for each column."""
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it begins as a LIBSVM file, but does not go on as one ({error}).") from error
    if matrix.shape[1] > MOST_COLUMNS:
        raise ValueError(f"it has {matrix.shape[1]:,} columns, and the limit is {MOST_COLUMNS:,}.")
    first = 0 if (matrix.indices == 0).any() else 1  # most files count from 1
    named = NamedMatrix(matrix[:, first:])
    named.names = tuple(map(str, range(first, matrix.shape[1])))
    return named, Conventions(first_row=1).attach(pd.DataFrame({LABEL: labels}))
