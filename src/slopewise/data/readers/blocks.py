"""Split a long text into cells, a block of lines on each core.

pandas' parser does the splitting. It is as quick as DuckDB's or Arrow's, and unlike theirs it needs no column's type
in advance, so one mistyped cell far down costs only its own block.
"""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TextIO, TypeAlias

import pandas as pd

from slopewise.host.cores import available_cores

MOST_THREADS = 8  # one thread decodes the text for all, and each block takes memory
FRUGAL_BLOCKS = 2
# Before 3.1, pandas reads only 17 digits of a number, and counts its leading zeros among them.
EXACT_FLOATS = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
PIECE = 2**16  # characters
MOST_PIECES = 2000  # of a block, with the lines that are added so that it ends outside quotes
_TOO_MANY = re.compile(r"Expected (\d+) fields in line (\d+), saw (\d+)")
_UNCLOSED = re.compile(r"EOF inside string starting at row (\d+)")

# Some lines, in pieces of whole lines. Joining them would take longer than reading them: large memory is always fresh.
Text: TypeAlias = list[str]


class Block(NamedTuple):
    frame: pd.DataFrame  # its index counts the rows from the text's first, blank lines among them
    has_breaks: bool  # within a cell


@dataclass(frozen=True)
class Splitter:
    separator: str
    quoting: int
    names: list[str]
    texts: Collection[str]  # the columns that stay as they were typed
    first_row: int  # in the file, for errors
    is_frugal: bool = False  # whether the caller holds only a block at a time, and may be short of memory

    def blocks(self, stream: TextIO, size: int) -> Iterator[Block]:
        """About `size` characters at a time. Call it under the lock on the warning filters."""
        done = 0
        unclosed: Text = []
        while started := self._split_next(stream, size, unclosed):
            has_ended = len(started[0][0]) == len(unclosed)
            unclosed = []
            for text, outcome in started:
                error = outcome.exception()
                # A block that ends inside a quote was cut within a cell. It is split again, with all that follows.
                if unclosed or (error and not has_ended and _UNCLOSED.search(str(error))):
                    unclosed += text
                    continue
                if isinstance(error, pd.errors.ParserError):
                    raise ValueError(_explain(str(error), self.first_row + done)) from error
                frame = outcome.result()
                frame.index = pd.RangeIndex(done, done + len(frame))
                done += len(frame)
                yield Block(frame, _holds(text, '"') and _count_lines(text) > len(frame))

    def _split_next(self, stream: TextIO, size: int, unclosed: Text) -> list[tuple[Text, Future[pd.DataFrame]]]:
        threads = min(available_cores(), FRUGAL_BLOCKS if self.is_frugal else MOST_THREADS)
        started = []
        # pandas swaps the warning filters for a moment, and threads that do so at once would leave them swapped.
        with warnings.catch_warnings(), ThreadPoolExecutor(threads, "slopewise-splitter") as pool:
            for _ in range(FRUGAL_BLOCKS if self.is_frugal else 2 * threads):
                text = unclosed + self._whole_rows(stream, max(size, sum(map(len, unclosed))))
                unclosed = []
                if not text:
                    break
                started.append((text, pool.submit(self._split, text)))
        return started

    def _whole_rows(self, stream: TextIO, size: int) -> Text:
        """It ends where its quotes pair up, which is between two rows unless a quote is stray."""
        text = [stream.read(min(PIECE, size - start)) + stream.readline() for start in range(0, size, PIECE)]
        if self.quoting != csv.QUOTE_NONE and _holds(text, '"'):
            quotes = sum(piece.count('"') for piece in text)
            while quotes % 2 and text[-1] and len(text) < MOST_PIECES:
                text.append(stream.readline())
                quotes += text[-1].count('"')
        return [_with_plain_breaks(piece) for piece in text if piece]

    def _split(self, text: Text) -> pd.DataFrame:
        # pandas would cut a first row that is too long, and refuses only later ones. So a row of zeros goes first.
        zeros = self.separator.join("0" * len(self.names)) + "\n"
        frame = pd.read_csv(
            _Reader([zeros, *text]),
            sep=r"\s+" if self.separator == " " else self.separator,
            names=self.names,
            index_col=False,
            quoting=self.quoting,
            dtype=dict.fromkeys(self.texts, object),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=_holds(text, " "),  # it takes a quarter of the time
            skip_blank_lines=False,
            low_memory=False,
            **EXACT_FLOATS,
        )
        return frame.iloc[1:]


class _Reader(io.TextIOBase):
    def __init__(self, text: Text) -> None:
        self._pieces = iter(text)

    def read(self, size: int | None = -1) -> str:
        return next(self._pieces, "")


def _holds(text: Text, character: str) -> bool:
    return any(character in piece for piece in text)


def _count_lines(text: Text) -> int:
    return sum(piece.count("\n", 0, -1) + 1 for piece in text)


def _with_plain_breaks(piece: str) -> str:
    """A stream would do the same, but takes a second for each gigabyte even where there is nothing to do."""
    if "\r" not in piece:
        return piece
    return piece.replace("\r\n", "\n").replace("\r", "\n")


def _explain(message: str, first_row: int) -> str:
    """pandas counts the row of zeros too: as line 1, or as row 0."""
    too_many = _TOO_MANY.search(message)
    if too_many:
        wanted, line, found = too_many.groups()
        return f"row {first_row + int(line) - 2} has {found} cells, but the rows above it have {wanted}."
    unclosed = _UNCLOSED.search(message)
    if unclosed:
        return f"a quote opens in row {first_row + int(unclosed[1]) - 1} and never closes."
    return message
