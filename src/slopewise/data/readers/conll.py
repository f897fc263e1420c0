"""Sentences in CoNLL columns, and the usual features of their words."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slopewise.data.readers.formats import read_text
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import READER
from slopewise.host.writing import PathLike

Sentence = list[tuple[str, ...]]
OFFSETS = -2, -1, 0, 1, 2


def read_columns(path: PathLike, encoding: str | None = None) -> list[Sentence]:
    """Each sentence's tokens, with all their columns."""
    path = Path(path)
    try:
        text = read_text(path, "It needs one token a line, and an empty line after each sentence.", encoding)
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from None
    lines = [line.strip(" \t") for line in re.split(r"\r\n?|\n", text)]
    # Where every token has tabs between its columns, a word may hold a space.
    has_tabs = all("\t" in line for line in lines if line and not line.startswith(("#", "-DOCSTART-")))
    separator = re.compile(r" *\t[ \t]*" if has_tabs else r"[ \t]+")
    rows = [tuple(separator.split(line)) if line and not line.startswith("-DOCSTART-") else () for line in lines]
    width = next((len(row) for row in rows if row and not row[0].startswith("#")), 0)
    sentences: list[Sentence] = [[]]
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        if not row:
            sentences.append([])
        elif not sentences[-1] and line.startswith("#") and (len(row) != width or " = " in line):
            continue  # a comment above a sentence; "#" can be a word too
        elif len(row) != width:
            raise ValueError(f"Line {number:,} of {path.name} has {len(row)} columns, but the first token has {width}.")
        else:
            sentences[-1].append(row)
    if not any(sentences):
        raise ValueError(f"{path.name} holds no sentence.")
    return [sentence for sentence in sentences if sentence]


def split_labels(sentences: Sequence[Sentence]) -> tuple[list[Sentence], list[list[str]]]:
    return [[row[:-1] for row in each] for each in sentences], [[row[-1] for row in each] for each in sentences]


@documented(READER)
def read_conll(path: PathLike, *, encoding: str | None = None) -> tuple[list[Sentence], list[list[str]]]:
    r"""The sentences of a CoNLL file and their labels, for `ChainCRF(template="words")`.

    Args:
        path: The file. Each line is a token: its word, any other columns, and last its label. An empty line ends a
            sentence.

    Returns:
        A list of sentences, whose tokens are tuples of their columns; and for each, a list of its labels.

    Examples:
        >>> import slopewise as sw
        >>> from pathlib import Path
        >>> _ = Path("chunks.txt").write_text("the DT B-NP\ncat NN I-NP\n")
        >>> sw.read_conll("chunks.txt")
        ([[('the', 'DT'), ('cat', 'NN')]], [['B-NP', 'I-NP']])
    """
    sentences = read_columns(path, encoding)
    if len(sentences[0][0]) < 2:
        raise ValueError(f"{Path(path).name} has one column. Each line needs a word and a label, with a space between.")
    return split_labels(sentences)


@functools.lru_cache(maxsize=2**16)
def _spelling(word: str) -> dict[str, str]:
    lower = word.lower()
    shape = "".join("A" if x.isupper() else "a" if x.isalpha() else "0" if x.isdigit() else x for x in word)
    return {"shape": re.sub(r"(.)\1+", r"\1", shape), "start": lower[:3], "end2": lower[-2:], "end3": lower[-3:]}


def word_features(sentence: Sequence[Any]) -> list[dict[str, str]]:
    """For each token: its spelling, and each column within two places, alone, in pairs and (not words) in threes."""
    tokens = [(token,) if isinstance(token, str) else token for token in sentence]
    if not all(isinstance(x, tuple | list) and len(x) == len(tokens[0]) > 0 for x in tokens):
        raise ValueError("With template='words', each token must be a word, or a tuple of the same columns.")
    named: dict[str, list[str]] = {}
    for number, column in enumerate(zip(*tokens, strict=True)):
        name = f"column{number + 1}" if number else "word"
        padded = ["<", "<", *(str(x) if number else str(x).lower() for x in column), ">", ">"]
        for length in (1, 2, 3) if number else (1, 2):
            runs = [" ".join(run) for run in zip(*(padded[at:] for at in range(length)), strict=False)]
            for first in (-1, 0) if length == 2 and not number else OFFSETS[: 6 - length]:
                places = ",".join(map(str, range(first, first + length)))
                named[f"{name}[{places}]"] = runs[first + 2 : first + 2 + len(tokens)]
    rows = zip(tokens, zip(*named.values(), strict=True), strict=True)
    return [dict(zip(named, values, strict=True), **_spelling(str(token[0]))) for token, values in rows]
