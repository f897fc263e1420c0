"""Go through a table once for its targets and a sample, and leave the rest in its file."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData, is_sparse_frame
from slopewise.data.readers.options import Spellings, TableOptions
from slopewise.data.readers.streams import Stream, sample_rows
from slopewise.data.readers.tables import find_column, read_chunks, typed_table
from slopewise.docstrings.composing import documented
from slopewise.host.writing import PathLike


@documented()
def scan_table(path: PathLike, target: str | Sequence[str], **options: UserData) -> tuple[Stream, UserData]:
    """X and y of a table that is too large for memory, for a network's `fit` and any model's `predict`.

    Args:
        path: The table's file.
        target: The name of the column to predict, or a list of several.
        **options: Those of `read_table`.

    Returns:
        X, which stands for the other columns and holds only a sample of them; and y, a series or a frame of several.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
        >>> X, y = sw.scan_table("iris.csv", "target")
        >>> model = sw.NetworkClassifier(network=sw.zoo.mlp(16, 16), epochs=20, random_state=0).fit(X, y)
        >>> model.predict(X).shape
        (150,)
    """
    of_values = {name: options.pop(name) for name in list(options) if name in vars(Spellings())}
    reading = TableOptions(spellings=Spellings(**of_values), **options)
    first = next(read_chunks(path, reading))
    names = [find_column(first, name, Path(path).name) for name in ([target] if isinstance(target, str) else target)]
    stream, kept = scan(lambda: read_chunks(path, reading), names, names)
    y = typed_table(kept)
    return stream, y[names[0]] if isinstance(target, str) else y


def scan(
    chunks: Callable[[], Iterator[pd.DataFrame]], kept: list[Hashable], dropped: list[Hashable]
) -> tuple[Stream, pd.DataFrame]:
    """The rows without the `dropped` columns; and the `kept` columns, whole."""
    generator = np.random.default_rng(0)
    parts = []
    keys = np.empty(0)
    sample = None
    for frame in chunks():
        if is_sparse_frame(frame):
            raise ValueError("A sparse file cannot be trained on in chunks. Read it whole (--no-out-of-core).")
        parts.append(frame[kept].copy())
        # The sample is the rows with the smallest random keys so far.
        most = sample_rows(frame.shape[1])
        own = generator.random(len(frame))
        enters = own < (keys.max() if len(keys) == most else 1)
        if not enters.any():
            continue
        sample = pd.concat([sample, frame[enters]])
        keys = np.append(keys, own[enters])
        best = np.sort(np.argsort(keys)[:most])
        sample = sample.iloc[best]
        keys = keys[best]
    assert sample is not None
    conventions = Conventions.of(frame)
    count = sum(map(len, parts))

    def read(rows: np.ndarray) -> Iterator[pd.DataFrame]:
        start = 0
        for frame in chunks():
            low, high = np.searchsorted(rows, np.array([start, start + len(frame)], rows.dtype))
            if low < high:
                yield conventions.attach(frame.iloc[rows[low:high] - start].drop(columns=dropped))
            start += len(frame)
        if start != count:
            raise ValueError(f"The table changed while it was read: it had {count:,} rows, and now has {start:,}.")

    stream = Stream(read, np.arange(count, dtype=np.int32), conventions.attach(sample.drop(columns=dropped)))
    return stream, conventions.attach(pd.concat(parts))
