"""Open a table file of any supported format, as a frame of cells whose meaning is not yet decided."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.delimited import split_text
from slopewise.data.header import SAMPLE_ROWS, column_names, find_start, has_header
from slopewise.data.spelling import fold, tidy
from slopewise.errors import notify, suggestion

Opened = tuple[pd.DataFrame, Conventions]
WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
MOST_SPARSE_COLUMNS = 200_000
_LIBSVM_LINE = re.compile(r"\s*[-+.\deE]+([ \t]+(qid:\d+|\d+:[-+.\deE]+))+[ \t]*(#.*)?\r?(\n|$)")


def _unzip(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith(("__MACOSX", "."))]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files. Unpack it, and name one of them.")
    return archive.read(names[0])


UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}


def read_bytes(path: Path) -> bytes:
    """The file's contents, unpacked if its name says that it is compressed."""
    data = path.read_bytes()
    try:
        return UNPACKERS.get(path.suffix.lower(), bytes)(data)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is cut off, or is not the compressed file that its name says ({error}).") from error


def read_text(path: Path, advice: str) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=encodings, threshold=1).best()
    text = str(decoded).removeprefix("\ufeff")
    if decoded is None or "\0" in text:
        raise ValueError(f"it is not text. {advice}")
    if not text.strip():
        raise ValueError("it is empty.")
    return text


def open_table(path: Path, sheet: str | int | None, header: bool | None, keeps_text: Callable[[str], bool]) -> Opened:
    if path.suffix.lower() in WORKBOOKS:
        return _workbook(path, sheet, header)
    if sheet is not None:
        raise ValueError("it is not a workbook, so it has no sheets.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _parquet(path)
    text = read_text(path, "Save the table as CSV, Excel, Parquet or JSON Lines.")
    if re.match(r"\s*(\[\s*)?\{", text):
        return _json_lines(text)
    if _LIBSVM_LINE.match(re.sub(r"\A(\s*#.*\n)*", "", text[: 2**20])):
        return _libsvm(text)
    return split_text(text, header, keeps_text)


def _workbook(path: Path, sheet: str | int | None, header: bool | None) -> Opened:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = book.sheet_names if sheet is None else [_find_sheet(book.sheet_names, sheet)]
        grids = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in names}
    except python_calamine.CalamineError as error:
        raise ValueError(f"it is not a workbook that can be opened ({error}).") from error
    sizes = {name: size for name, grid in grids.items() if (size := sum(cell != "" for row in grid for cell in row))}
    if not sizes:
        raise ValueError("it is empty.")
    chosen = max(sizes, key=sizes.__getitem__)
    if len(sizes) > 1:
        notify(
            f"{path.name} has the sheets {', '.join(map(repr, sizes))}. "
            f"The fullest, {chosen!r}, is read; --sheet names another."
        )
    grid = grids[chosen]
    rows = [[tidy(cell) for cell in row] for row in grid[:SAMPLE_ROWS]]
    start = find_start(rows)
    header = has_header(rows[start:]) if header is None else header
    left = min((next(at for at, cell in enumerate(row) if cell) for row in rows[start:] if any(row)), default=0)
    names = column_names(rows[start][left:] if header else [], len(grid[0]) - left)
    body = [[None if cell == "" else cell for cell in row[left:]] for row in grid[start + header :]]
    return pd.DataFrame(body, columns=names).infer_objects(), Conventions(
        first_row=start + header + 1, has_header=header
    )


def _find_sheet(names: list[str], sheet: str | int) -> str:
    for name in names:
        if fold(name) == fold(sheet):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"it has no sheet {sheet!r}. {suggestion(sheet, names)}")


def _parquet(path: Path) -> Opened:
    import duckdb

    literal = re.sub(r"([*?\[])", r"[\1]", str(path.resolve()))  # DuckDB would read these as wildcards
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            frame = connection.read_parquet(literal, hive_partitioning=False).df()
    except duckdb.Error as error:
        raise ValueError(f"it is not a whole Parquet file ({str(error).splitlines()[0]}).") from error
    frame = frame.drop(columns=[name for name in frame if name.startswith("__index_level_")])
    return _named(frame)


def _json_lines(text: str) -> Opened:
    records: list[Any] = []
    for number, line in enumerate([text] if text.lstrip().startswith("[") else text.split("\n"), 1):
        try:
            parsed = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise ValueError(f"line {number} is not JSON ({error}). Write one object on each line.") from error
        records += parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("each of its records must be a JSON object, with a column's name for each value.")
    frame = pd.json_normalize(records)
    for name in frame.select_dtypes(object, exclude="string"):
        frame[name] = [" ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in frame[name]]
    return _named(frame)


def _named(frame: pd.DataFrame) -> Opened:
    return frame.set_axis(column_names(list(frame), frame.shape[1]), axis=1), Conventions(first_row=1)


def _libsvm(text: str) -> Opened:
    """Sparse columns named by their index in the file, and then "label"."""
    from sklearn.datasets import load_svmlight_file

    try:
        matrix, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"it begins as a LIBSVM file, but does not go on as one ({error}).") from error
    if matrix.shape[1] > MOST_SPARSE_COLUMNS:
        raise ValueError(f"it has {matrix.shape[1]:,} columns, and the limit is {MOST_SPARSE_COLUMNS:,}.")
    matrix = matrix.tocsc()
    first = int(matrix.indptr[1] == 0)  # most files count from 1
    frame = pd.DataFrame.sparse.from_spmatrix(matrix[:, first:], columns=list(map(str, range(first, matrix.shape[1]))))
    return pd.concat([frame, pd.Series(labels, name="label")], axis=1), Conventions(first_row=1)
