"""Tell a file with one value on each line, such as a message, from a table. Its commas separate nothing."""

from __future__ import annotations

import csv
import itertools
import statistics

from slopewise.data.readers.header import MOST_PREAMBLE_ROWS
from slopewise.data.readers.options import TableOptions
from slopewise.data.readers.separators import find_separator, split_lines

JUDGED_LINES = 200
LEAST_WORDS = 4  # in the usual line of prose
TIGHT_RUN = 3  # so many lines in a row with as many cells are a table, if no space follows their separators
LOOSE_RUN = 8  # and so many, or half of all, whatever follows


def place_of_name(lines: list[str], options: TableOptions) -> int | None:
    """Of the line that holds only the name of a model's one input, below any title."""
    expected = options.expected
    if expected is None or len(expected.inputs) > 1 or options.header is False:
        return None
    for at, line in enumerate(lines[:MOST_PREAMBLE_ROWS]):
        if expected.is_named_by([line.strip().strip('"')]):
            return at
    return None


def holds_only_the_input(lines: list[str], options: TableOptions) -> bool:
    """For a model that has one input. The file may also be a table of that input and the targets."""
    expected = options.expected
    if expected is None or len(expected.inputs) > 1:
        return False
    lines = _filled(lines)
    separator = find_separator(lines)
    if separator == "\t":
        return False
    rows = list(split_lines(lines, separator, csv.QUOTE_MINIMAL))
    if options.has_header(rows[0]):
        return False
    return 2 * sum(map(expected.is_labelled, rows)) <= len(rows)


def is_prose(lines: list[str], separator: str) -> bool:
    """Whether the lines are sentences, some of which lack the separator, and of which no stretch is like a table."""
    lines = _filled(lines)
    if separator not in ",;" or statistics.median(len(line.split()) for line in lines) < LEAST_WORDS:
        return False
    rows = list(split_lines(lines, separator, csv.QUOTE_MINIMAL))
    if all(len(row) > 1 for row in rows[1:]):
        return False
    loose = [len(row) for row in rows]
    tight = [1 + line.count(separator) - line.count(f"{separator} ") for line in lines]
    if _longest_run(tight[:2]) == 2 or _longest_run(tight) >= TIGHT_RUN:
        return False
    return _longest_run(loose) < min(LOOSE_RUN, len(rows) / 2)


def _filled(lines: list[str]) -> list[str]:
    return list(itertools.islice(filter(str.strip, lines), JUDGED_LINES))


def _longest_run(widths: list[int]) -> int:
    """Of equal widths above 1."""
    return max((len(list(run)) for width, run in itertools.groupby(widths) if width > 1), default=0)
