"""Read a Parquet file, through DuckDB."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from slopewise.data.readers.records import named, notify_of_vectors

if TYPE_CHECKING:
    import duckdb

SUFFIXES = ".parquet", ".pq"
VECTOR_ROWS = 2048  # DuckDB hands over rows in multiples of these
SOURCE = "read_parquet(?, hive_partitioning = false)"
_LONG_WHOLE = re.compile(r"DECIMAL\((1[6-9]|[23]\d),0\)")  # as floats, neighbouring identifiers would merge


def read_parquet(path: Path, cells: int | None) -> Iterator[pd.DataFrame]:
    """All at once, or about so many cells at a time."""
    import duckdb

    literal = re.sub(r"([*?\[])", r"[\1]", str(path.resolve()))  # DuckDB would read these as wildcards
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar = false")  # it would print among the results
            if cells:
                connection.execute("SET threads = 1")
            columns = _columns(connection, literal)
            table = connection.execute(f"SELECT {', '.join(columns)} FROM {SOURCE}", [literal])
            if cells is None:
                yield named(table.df())
                return
            vectors = max(1, cells // (VECTOR_ROWS * len(columns)))
            done = 0
            while len(frame := table.fetch_df_chunk(vectors)):
                yield named(frame.set_axis(frame.index + done))
                done += len(frame)
    except duckdb.Error as error:
        raise ValueError(f"it is not a whole Parquet file ({str(error).splitlines()[0]}).") from error


def _columns(connection: duckdb.DuckDBPyConnection, literal: str) -> list[str]:
    """As SQL. A list becomes its items with spaces between, as in JSON, and any other nested value its text."""
    columns = []
    for name, kind, *_ in connection.execute(f"DESCRIBE FROM {SOURCE}", [literal]).fetchall():
        if name.startswith("__index_level_"):
            continue
        quoted = '"' + name.replace('"', '""') + '"'
        if kind.endswith("]"):
            if kind.startswith(("FLOAT", "DOUBLE", "DECIMAL")):
                notify_of_vectors(name)
            columns.append(f"array_to_string(CAST({quoted} AS VARCHAR[]), ' ') AS {quoted}")
        elif kind.startswith(("STRUCT", "MAP", "UNION", "BLOB", "GEOMETRY", "VARIANT")) or _LONG_WHOLE.fullmatch(kind):
            columns.append(f"CAST({quoted} AS VARCHAR) AS {quoted}")
        else:
            columns.append(quoted)
    return columns
