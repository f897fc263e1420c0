"""Read JSON: a record on each line, or one document that holds a table."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.readers.header import check_columns, column_names
from slopewise.data.readers.packing import inner_suffix
from slopewise.data.readers.text_files import TextFile
from slopewise.errors import notify
from slopewise.files.migrations import Json

LINE_SUFFIXES = ".jsonl", ".ndjson"
LONGEST_NUMBER = 19  # digits; a longer whole number is a code, and stays text
_REMARK_LINE = re.compile(r"^[ \t]*(#|//|```).*", re.MULTILINE)  # no line of JSON begins so


def is_json(head: str) -> bool:
    return bool(re.match(r"\s*(\[\s*)?\{", _REMARK_LINE.sub("", head[: 2**20])))


def read_json(file: TextFile, characters: int) -> Iterator[pd.DataFrame]:
    """Lines come about so many characters at a time, each chunk with the columns of the whole file."""
    if _is_one_document(file):
        yield named(_frame_of(_records_in(_parsed(_REMARK_LINE.sub("", file.read()), 1), file.path.name)))
        return
    if file.is_whole:
        yield from map(named, _chunks(file, characters))
        return
    names = list(dict.fromkeys(name for frame in _chunks(file, characters) for name in frame))
    for frame in _chunks(file, characters):
        yield named(frame.reindex(columns=names))


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """A table whose format names its columns, and has nothing above them."""
    check_columns(frame.shape[1])
    return Conventions(first_row=1).attach(frame.set_axis(column_names(list(frame), frame.shape[1]), axis=1))


def _is_one_document(file: TextFile) -> bool:
    lines = [line.strip() for line in _REMARK_LINE.sub("", file.head).split("\n") if line.strip()]
    if lines[0].startswith("[") or not lines[0].endswith("}"):
        return True
    return len(lines) == 1 and inner_suffix(file.path) not in LINE_SUFFIXES


def _chunks(file: TextFile, characters: int) -> Iterator[pd.DataFrame]:
    lines_done = 0
    rows_done = 0
    with file.opened() as stream:
        while lines := stream.readlines(-1 if file.is_whole else characters):
            records = []
            for number, line in enumerate(lines, lines_done + 1):
                if line.strip() and not _REMARK_LINE.match(line):
                    parsed = _parsed(line.rstrip("\n"), number)
                    records += parsed if isinstance(parsed, list) else [parsed]
            frame = _frame_of(records)
            yield frame.set_axis(frame.index + rows_done)
            lines_done += len(lines)
            rows_done += len(frame)


def _parsed(text: str, first_line: int) -> Json:
    try:
        return json.loads(text, parse_int=lambda digits: digits if len(digits) > LONGEST_NUMBER else int(digits))
    except json.JSONDecodeError as error:
        cause = f"line {first_line + error.lineno - 1} is not JSON ({error.msg})"
        raise ValueError(f"{cause}. Write one object on each line, or one array of them.") from error
    except RecursionError as error:
        raise ValueError(f"line {first_line} is nested too deeply.") from error


def _records_in(document: Json, source: str) -> list[Json]:
    if isinstance(document, list):
        return document
    values = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "index", "data"} and _all_are(list, document["data"]):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    if _all_are(list, values) and len(set(map(len, values))) == 1 and not any(_all_are(dict, x) for x in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if _all_are(dict, values) and all(value.keys() == values[0].keys() for value in values) and _are_flat(values):
        # pandas writes columns of rows unless it is told otherwise. Rows have numbers for names more often.
        if all(name.isdecimal() for name in document) and not all(name.isdecimal() for name in values[0]):
            return values
        return [{name: column[row] for name, column in document.items()} for row in values[0]]
    lists = dict(_lists_of_records(document, ""))
    if not lists:
        return [document]
    chosen = "data" if "schema.fields" in lists and "data" in lists else max(lists, key=lambda key: len(lists[key]))
    if len(lists) > 1 and "schema.fields" not in lists:
        notify(f"{source} has lists of records under {', '.join(map(repr, lists))}. The longest, {chosen!r}, is read.")
    return lists[chosen]


def _all_are(kind: type, values: Json) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)


def _are_flat(mappings: list[Mapping[str, Json]]) -> bool:
    return not any(_all_are(dict, value) for mapping in mappings for value in mapping.values())


def _lists_of_records(document: Mapping[str, Json], prefix: str) -> Iterator[tuple[str, list[Json]]]:
    for key, value in document.items():
        if _all_are(dict, value):
            yield prefix + key, value
        elif isinstance(value, dict):
            yield from _lists_of_records(value, f"{prefix}{key}.")


def _frame_of(records: list[Json]) -> pd.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise ValueError("each of its records must be a JSON object, with a column's name for each value.")
    frame = pd.json_normalize(records)
    for name in frame.select_dtypes(object, exclude="string"):
        lists = frame[name].head(100).tolist()
        if _all_are(list, lists) and any(isinstance(item, float) for cell in lists for item in cell):
            notify_of_vectors(name)
        frame[name] = [" ".join(map(str, cell)) if isinstance(cell, list) else cell for cell in frame[name]]
    return frame


def notify_of_vectors(name: object) -> None:
    """A list of tags does well as text, but one of measurements does not."""
    notify(f"Column {name!r} holds lists of numbers, which are read as text. Give each number a column of its own.")
