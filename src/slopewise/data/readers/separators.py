"""Find how the lines of a text are cut into cells."""

from __future__ import annotations

import csv
import importlib.util
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from types import ModuleType

from slopewise.data.readers.text_files import TextFile

SEPARATORS = "\t", ";", "|", ",", " "
NO_SEPARATOR = "\x1f"  # for a table of one column: a parser must be given one, and no text holds this
LONGEST_CELL = 2**30
_FLAGGED_NUMBER = re.compile(r"-?\d[\d.]*[*#]?|-+")
_SPACED_NUMBERS = re.compile(r" *-?\d[\d.]*(?: {2,}-?\d[\d.]*)+ *")


def _own_parser() -> ModuleType:
    """A second instance of the csv module's parser. Its limit on a cell's length is otherwise the whole process's."""
    specification = importlib.util.find_spec("_csv")
    assert specification and specification.loader
    parser = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(parser)
    parser.field_size_limit(LONGEST_CELL)
    return parser


_parser = _own_parser()


def split_lines(lines: Iterable[str], separator: str, quoting: int) -> Iterator[list[str]]:
    """A space stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    rows: Iterator[list[str]] = _parser.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)
    return rows


def find_quoting(file: TextFile, separator: str) -> int:
    """Many tab-separated files, and plain lines, treat quotes as ordinary characters; they then do not pair up."""
    if separator not in ("\t", NO_SEPARATOR) or not file.has_quotes:
        return csv.QUOTE_MINIMAL
    with file.opened() as stream:
        try:
            for _ in _parser.reader(stream, delimiter=separator, strict=True):
                pass
        except _parser.Error:
            return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def find_separator(lines: list[str]) -> str:
    """The first separator that cuts nearly every line into the same number of cells, or else the one that does best."""
    evenness = {separator: _evenness(lines, separator) for separator in SEPARATORS}
    good = [separator for separator, share in evenness.items() if share >= 0.9]
    fair = [separator for separator, share in evenness.items() if share > 0.3 and separator != " "]
    if good == [" "] and fair:
        good = []
    if good[:1] == ["\t"] and " " in good and _lines_up_numbers(lines):
        return " "
    return good[0] if good else max(fair, key=evenness.__getitem__, default=",")


def is_flagged(row: Sequence[str], width: int) -> bool:
    """Whether it is so many numbers and then one word, as a row that is marked "Provisional" is."""
    return len(row) == width + 1 > 3 and row[-1].isalpha() and all(map(_FLAGGED_NUMBER.fullmatch, row[:-1]))


def _width(row: Sequence[str], separator: str) -> int:
    """Without any flag."""
    if separator == " " and is_flagged(row, len(row) - 1):
        return len(row) - 1
    return len(row)


def _evenness(lines: list[str], separator: str) -> float:
    quoting = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    rows = itertools.islice(split_lines(lines, separator, quoting), 200)
    widths = [_width(row, separator) for row in rows if "".join(row).strip()]
    wide = Counter(width for width in widths if width > 1)
    if not wide:
        return 0.0
    width, count = max(wide.items(), key=lambda entry: entry[::-1])
    above = min(widths.index(width), 20, len(widths) // 2)  # a title's lines do not count against it
    return count / (len(widths) - above)


def _lines_up_numbers(lines: list[str]) -> bool:
    """Whether tabs would leave several numbers in one cell, with runs of spaces between them."""
    some = lines[:50]
    found = sum(any(_SPACED_NUMBERS.fullmatch(cell[:200]) for cell in line.rstrip().split("\t")) for line in some)
    return 2 * found > len(some)
