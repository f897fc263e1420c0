"""Columns of free text, as bags of words."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.data import spelling
from slopewise.data.cells import Cells
from slopewise.data.schema.columns import RULES, Column

MOST_WORDS = 2000


# Scripts that put no spaces between words: Thai and Lao, Tibetan, Myanmar, Khmer, the kana, and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff]+")
_SIGNS = "[$£€!?@]"


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """Python's own idea of a word leaves out the vowel signs of Indian scripts, and so cuts their words apart."""
    marks = "".join(chr(code) for code in range(0x300, 0x10000) if unicodedata.category(chr(code))[0] == "M")
    return re.compile(rf"[\w{marks}]+|{_SIGNS}")


def words_in(cell: object, rules: int = RULES) -> list[str]:
    """Words, with each long number reduced to its length: one phone number says as much as another.

    Where a script has no spaces, each character and each pair of them is a word.
    """
    text = spelling.fold(cell)
    if rules == 1 or text.isascii():
        words = re.findall(rf"\w+|{_SIGNS}", text)
    else:
        words = _word_pattern().findall(_UNSPACED.sub(" ", text))
        for run in _UNSPACED.findall(text):
            words += [*run, *(run[at : at + 2] for at in range(len(run) - 1))]
    return [f"#{len(word)}" if len(word) > 2 and word.isdigit() else word for word in words]


def count_words(text: str) -> float:
    """About two characters make a word where there are no spaces."""
    if text.isascii():
        return len(text.split())
    return len(_UNSPACED.sub(" ", text).split()) + sum(map(len, _UNSPACED.findall(text))) / 2


@dataclass(frozen=True)
class TextColumn(Column):
    """TF-IDF: the logarithmic count of each common word times its rarity, scaled so that a row has length 1."""

    words: tuple[str, ...] = ()
    rarities: tuple[float, ...] = ()
    kind = "text"
    has_effect_curve = False

    def __post_init__(self) -> None:
        if len(self.words) != len(np.array(self.rarities, float)):
            raise ValueError("a text column's words and rarities do not fit together")

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        counts: Counter[str] = Counter()
        for cell, key in zip(cells.distinct, cells.keys(), strict=True):
            if key:
                counts.update(set(words_in(cell)))
        least = 3 if len(cells.distinct) > 50 else 1
        words = sorted((word for word in counts if counts[word] >= least), key=lambda word: (-counts[word], word))
        words = words[: min(MOST_WORDS, max(50, len(cells.series) // 4))]
        rarities = np.log((1 + len(cells.distinct)) / (1 + np.array([counts[word] for word in words]))) + 1
        return cls(str(cells.name), cells.missing, tuple(words), tuple(rarities.round(4).tolist()), rules=RULES)

    @property
    def words_per_cell(self) -> float:
        """Of those that it knows, on average in training. A rarity is 1 less the logarithm of a word's share."""
        return float(np.exp(1 - np.array(self.rarities)).sum())

    def read(self, cells: Cells) -> sparse.csr_array:
        """(rows, words)."""
        numbers = {word: number for number, word in enumerate(self.words)}
        found = []
        for row, (cell, key) in enumerate(zip(cells.distinct, cells.keys(), strict=True)):
            for word, count in Counter(words_in(cell, self.rules) if key else ()).items():
                if word in numbers:
                    found.append((row, numbers[word], (1 + np.log(count)) * self.rarities[numbers[word]]))
        rows, columns, values = np.array(found).reshape(-1, 3).T
        rows = rows.astype(int)
        values = values / np.sqrt(np.bincount(rows, values**2))[rows]
        count = len(cells.distinct)  # and one more row, for gaps
        matrix = sparse.csr_array((values, (rows, columns.astype(int))), (count + 1, len(self.words)), np.float32)
        return matrix[cells.spread(np.arange(count), count, np.int64)]

    def texts(self, cells: Cells) -> list[str]:
        """Each distinct cell, and last a gap."""
        return [*cells.keys(), ""]

    def output_names(self) -> list[str]:
        return [f"{self.name} has {word}" for word in self.words]

    def _describe_words(self, counts: pd.Series) -> str:
        return f"{len(self.words):,} words: {', '.join(self.words[:6])}"

    def _in_words(self) -> str:
        return "free text"
