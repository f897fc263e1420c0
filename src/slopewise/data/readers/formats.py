"""Open a table file of any supported format, as frames of cells whose meaning is not yet decided."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from slopewise.data.forms import NamedMatrix
from slopewise.data.readers import arff, libsvm, parquet, records, workbooks
from slopewise.data.readers.delimited import find_layout
from slopewise.data.readers.options import TableOptions
from slopewise.data.readers.packing import UNPACKERS, read_bytes
from slopewise.data.readers.text_files import TextFile

__all__ = ["open_chunks", "open_matrix", "read_bytes", "read_text", "size_when_read"]

ADVICE = "Save the table as CSV, Excel, Parquet or JSON Lines."
HEAD_BYTES = 2**23  # a longer text is never held whole, where its format allows
CHUNK_CELLS = 2**20


def size_when_read(path: Path) -> int:
    """About the bytes that a table takes while it is read at once."""
    if not path.is_file():
        return 0
    return path.stat().st_size * (6 if path.suffix.lower() in (*UNPACKERS, *parquet.SUFFIXES) else 2)


def read_text(path: Path, advice: str, encoding: str | None = None) -> str:
    return TextFile.of(path, encoding, HEAD_BYTES, advice).read()


def open_chunks(path: Path, options: TableOptions, at_once: bool) -> Iterator[pd.DataFrame]:
    """Some rows at a time, each frame with its conventions. Their index runs on through the file.

    With `at_once` the caller will hold them all, so they may come in any size, and must fit in memory.
    """
    if path.suffix.lower() in workbooks.SUFFIXES:
        yield workbooks.read_workbook(path, options)
        return
    if options.sheet is not None:
        raise ValueError("it is not a workbook, so it has no sheets.")
    if path.suffix.lower() in parquet.SUFFIXES:
        yield from parquet.read_parquet(path, None if at_once else CHUNK_CELLS)
        return
    file = TextFile.of(path, options.encoding, HEAD_BYTES, ADVICE, must_fit=at_once)
    if arff.is_arff(file.head):
        yield arff.read_arff(file.read())
    elif records.is_json(file.head):
        yield from records.read_json(file, HEAD_BYTES)
    elif libsvm.is_libsvm(file.head):
        yield from _libsvm_chunks(file, at_once)
    else:
        layout = find_layout(file, options)
        cells = CHUNK_CELLS if at_once else CHUNK_CELLS // 2
        yield from map(layout.conventions.attach, layout.read(cells, is_frugal=not at_once))


def open_matrix(path: Path, options: TableOptions) -> tuple[NamedMatrix, pd.DataFrame] | None:
    """A LIBSVM file's inputs and labels, or None for any other file."""
    if options.sheet is not None or not libsvm.is_libsvm(read_bytes(path, libsvm.HEAD).decode("latin-1")):
        return None
    return libsvm.read_libsvm_matrix(read_text(path, ADVICE, options.encoding))


def _libsvm_chunks(file: TextFile, at_once: bool) -> Iterator[pd.DataFrame]:
    done = 0
    with file.opened() as stream:
        while lines := stream.readlines(-1 if at_once else HEAD_BYTES):
            frame = libsvm.read_libsvm("".join(lines))
            frame.index += done
            done += len(frame)
            yield frame
