"""Open a file as text. What is decided about it is decided from all of it, so a long file reads like a short one."""

from __future__ import annotations

import codecs
import functools
import io
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

import charset_normalizer

from slopewise.data.readers.packing import unpacked
from slopewise.errors import notify
from slopewise.host.memory import check_memory, memory_limit

BLOCK_BYTES = 2**18  # so that a block stays in cache between the looks at it
FOREIGN_BYTES = 2**20  # of later lines that are not ASCII, to judge the encoding by
CURE = "--encoding, such as cp1250, cp1251, cp1254, shift_jis, cp949 or gbk"
_FOREIGN_LINE = re.compile(rb"^[^\n\x80-\xff]*+[\x80-\xff].*+\n", re.MULTILINE)


class Survey(NamedTuple):
    head: bytes  # all of a short file, or else whole lines
    is_whole: bool
    foreign: bytes
    has_quotes: bool
    nul_at: int | None  # the place of the first zero byte past the head


@functools.lru_cache(maxsize=2)
def _survey(path: Path, stamp: tuple[int, int], head_bytes: int, must_fit: bool) -> Survey:
    """`stamp` is there only so that a file which has changed is gone through again."""
    with unpacked(path) as file:
        head = file.read(head_bytes)
        has_quotes = b'"' in head
        if len(head) < head_bytes:
            return Survey(head, True, b"", has_quotes, None)
        head += file.readline(head_bytes)
        size = len(head)
        foreign = b""
        nul_at = None
        limit = memory_limit() if must_fit else math.inf
        while block := file.read(BLOCK_BYTES) + file.readline(head_bytes):
            if nul_at is None and b"\0" in block:
                nul_at = size + block.index(b"\0")
            size += len(block)
            if size > limit:
                check_memory(size, "its text", "Train a network on it with --out-of-core, or take a part of it.")
            has_quotes = has_quotes or b'"' in block
            if len(foreign) < FOREIGN_BYTES and not block.isascii():
                foreign += b"".join(_FOREIGN_LINE.findall(block + b"\n"))
    return Survey(head, False, foreign, has_quotes, nul_at)


def _row_at(path: Path, place: int) -> int:
    rows = 1
    with unpacked(path) as file:
        for start in range(0, place, BLOCK_BYTES):
            rows += file.read(min(BLOCK_BYTES, place - start)).count(b"\n")
    return rows


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    head: str  # its first lines, each ending in "\n"
    is_whole: bool  # whether those are all
    has_quotes: bool

    @staticmethod
    def of(path: Path, encoding: str | None, head_bytes: int, advice: str, must_fit: bool = True) -> TextFile:
        """With `must_fit`, a file that unpacks to more than memory holds is refused as soon as that shows."""
        status = path.stat()
        survey = _survey.__wrapped__ if status.st_size < head_bytes // 100 else _survey
        found = survey(path.resolve(), (status.st_size, status.st_mtime_ns), head_bytes, must_fit)
        name = codecs.lookup(encoding or _assumed_encoding(found, advice)).name
        name = "utf-8-sig" if name == "utf-8" else name
        with _naming_bad_bytes(name):
            head = codecs.getincrementaldecoder(name)().decode(found.head, found.is_whole)
        head = head.replace("\r\n", "\n").replace("\r", "\n")
        nul_row = None
        if "\0" in head:
            nul_row = head.count("\n", 0, head.index("\0")) + 1
        elif found.nul_at and not name.startswith(("utf-16", "utf-32")):
            nul_row = _row_at(path, found.nul_at)
        if nul_row:
            raise ValueError(
                f"row {nul_row} holds a NUL character, so it is not text, or is damaged. Remove it; or if the file is "
                f"UTF-16, give --encoding utf-16-le. {advice}"
            )
        if not head.strip():
            raise ValueError("it is empty.")
        if encoding is None and name == "cp1252":
            word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", head + found.foreign.decode(name))
            example = f", which gives {word[0]!r}" if word else ""
            notify(f"{path.name} is not UTF-8. It is read as Windows-1252{example}. If that is wrong, give {CURE}.")
        return TextFile(path, name, head, found.is_whole, found.has_quotes)

    @contextmanager
    def opened(self, skipped_lines: int = 0, newline: str | None = None) -> Iterator[TextIO]:
        """`newline` is that of `open`."""
        with ExitStack() as stack:
            stream: TextIO
            if self.is_whole:
                stream = io.StringIO(self.head)
            else:
                file = stack.enter_context(unpacked(self.path))
                stack.enter_context(_naming_bad_bytes(self.encoding))
                stream = io.TextIOWrapper(file, self.encoding, newline=newline)  # type: ignore[arg-type]
            for _ in range(skipped_lines):
                stream.readline()
            yield stream

    def read(self) -> str:
        with self.opened() as stream:
            return stream.read()


def _assumed_encoding(survey: Survey, advice: str) -> str:
    if survey.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"  # its head may end within a character, which the library would refuse
    sample = survey.head + survey.foreign
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    best = matches.best()
    if best is None:
        raise ValueError(f"it is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with {CURE}. {advice}")
    # The library goes by how much like prose each reading is, which a table is not.
    if best.encoding == "cp1252" and any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    return best.encoding


@contextmanager
def _naming_bad_bytes(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        before = error.object[max(error.start - 30, 0) : error.start].decode(error.encoding, "ignore")
        raise ValueError(
            f"it is not {encoding.removesuffix('-sig')} throughout: the byte after {before!r} is not. Correct that, or "
            "give another --encoding."
        ) from error
