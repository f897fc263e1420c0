"""Columns whose cells each name one of some levels."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from slopewise.data import spelling, surprises
from slopewise.data.cells import Cells
from slopewise.data.schema.columns import RULES, Column
from slopewise.data.surprises import Surprise
from slopewise.host.forks import cached_property
from slopewise.text import shortened

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

MOST_LEVELS = 100_000  # rarer categories count as unknown
LONGEST_PATTERN = 1_500  # characters
_NUMBER = re.compile(r"(-?)(\d{1,15})(\.\d+)?")
SPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]"  # what Python strips


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A gap is a level of its own, "", if training had one."""

    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()  # of the training rows, by level
    keep_case: bool = False
    # Cells of training that lose more than their case in a level's name, as İ does. ONNX cannot fold those.
    spellings: tuple[str, ...] = ()
    kind = "category"

    def __post_init__(self) -> None:
        are_texts = all(isinstance(text, str) for text in (*self.levels, *self.spellings))
        if not are_texts or len(self.levels) != len(np.array(self.shares, float)):
            raise ValueError("a category's levels and shares do not fit together")

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        keep_case = spelling.case_matters(cells.distinct)
        codes = cells.codes(keep_case)
        counts = Counter({"": len(cells.series) - cells.counts.sum()})
        for code, count in zip(codes, cells.counts.tolist(), strict=True):
            counts[code] += count
        # Among many levels, one that was seen once could only be memorised.
        least = 2 if len(counts) > 32 else 1
        ranked = sorted((code for code in counts if counts[code] >= least), key=lambda code: (-counts[code], code))
        levels = tuple(sorted(ranked[:MOST_LEVELS]))
        shares = tuple(float(f"{counts[level] / len(cells.series):.4g}") for level in levels)
        kept = set(levels)
        typed = (str(cell).strip() for cell, code in zip(cells.distinct, codes, strict=True) if code in kept)
        spellings = tuple(sorted({text for text in typed if not _folds_simply(text)}))
        found = levels, shares, keep_case, spellings
        return cls(str(cells.name), cells.missing, *found, not_missing=cells.not_missing, rules=RULES)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def _loose_numbers(self) -> dict[str, int]:
        """By what each level may have become in another format, where no two would become the same."""
        keys = [spelling.loose_key(level) for level in self.levels]
        counts = Counter(keys)
        return {key: number for number, key in enumerate(keys) if counts[key] == 1}

    @cached_property
    def _gap_words(self) -> frozenset[str]:
        return spelling.gap_words(self.levels) - set(map(spelling.fold, self.not_missing))

    def _number_of(self, cell: object) -> int:
        code = spelling.code_of(cell, self.keep_case)
        if code in self._numbers:
            return self._numbers[code]
        if code.casefold() in self._gap_words:
            return self._numbers.get("", -1)
        return self._loose_numbers.get(spelling.loose_key(code), -1)

    def read(self, cells: Cells) -> np.ndarray:
        """Each row's level number, or -1 for one that is unknown."""
        numbers = self._numbers
        if self.rules > 1:
            found = [self._number_of(cell) for cell in cells.distinct]
        else:
            pairs = zip(cells.distinct, cells.keys(self.keep_case), strict=True)
            found = [numbers.get(spelling.key_of(cell, self.keep_case), numbers.get(key, -1)) for cell, key in pairs]
        return cells.spread(found, numbers.get("", -1), np.int32)

    def report_surprises(self, cells: Cells, found: np.ndarray) -> None:
        """Where training had rare levels that were left out, about as many unknown ones are no surprise."""
        if not (found < 0).any():
            return
        is_word = cells.spread([code != "" for code in cells.codes(self.keep_case)], False, bool)
        unknown = np.flatnonzero((found < 0) & is_word)
        usual = 1 - sum(self.shares)
        has_rare_levels = usual > 1e-4 * min(len(self.levels), 10 if self.rules > 1 else 1000)  # beyond rounding
        if len(unknown) > (2 * usual * len(found) + 5 if has_rare_levels else 0):
            example = repr(shortened(spelling.tidy(cells.series.iloc[unknown[0]]), 40))
            known = ", ".join(repr(shortened(level, 20)) for level in self.levels[:4] if level)
            advice = f"Such a cell counts as neutral. If training spelled it otherwise ({known}, ...), correct it."
            surprises.report(Surprise(self.name, "never seen in training", advice, example, len(unknown)))

    def output_names(self) -> list[str]:
        return [f"{self.name} = {level or '(missing)'}" for level in self.levels]

    def with_rare_levels(self, cells: Cells, is_counted: np.ndarray) -> Self:
        """Those of these distinct cells that were seen too seldom to be levels come last, with no share."""
        codes = itertools.compress(cells.codes(self.keep_case), is_counted)
        rare = sorted(set(codes) - {*self.levels, ""})[: MOST_LEVELS - len(self.levels)]
        return replace(self, levels=(*self.levels, *rare), shares=(*self.shares, *[0.0] * len(rare)))

    def texts(self, cells: Cells) -> list[str]:
        """For each distinct cell its level, or itself if it has none; and last that of a gap."""
        numbers = [self._number_of(cell) for cell in cells.distinct]
        pairs = zip(cells.distinct, numbers, strict=True)
        return [*(self.levels[number] if number >= 0 else spelling.tidy(cell) for cell, number in pairs), ""]

    def onnx_input(self, graph: Graph) -> Tensor:
        return graph.input(self.name, object, 1, about='text, or "" for a gap')

    def to_onnx(self, graph: Graph) -> Tensor:
        """ONNX cannot trim or fold text. So a regular expression for each bit of the number lists its levels."""
        cells = self.onnx_input(graph).reshape(-1)
        flags = "" if self.keep_case else "(?i)"
        numbered = list(enumerate(self._patterns(), 1))
        terms = []
        for bit in range(max(len(numbered).bit_length(), 1)):
            matches = [
                cells.apply("RegexFullMatch", pattern=f"{flags}{SPACE}*(?:{'|'.join(some)}){SPACE}*")
                for some in _in_short_lists([pattern for number, pattern in numbered if number >> bit & 1])
            ]
            terms.append(functools.reduce(lambda a, b: a.apply("Or", b), matches).cast(np.int64) * 2**bit)
        return sum(terms[1:], terms[0] - 1)

    def _patterns(self) -> list[str]:
        """For each level, a regular expression in RE2's syntax."""
        patterns = [self._pattern(number, level) for number, level in enumerate(self.levels)]
        for text in self.spellings:
            number = self._number_of(text)
            if number >= 0:
                patterns[number] += f"|{literal(' '.join(text.split()))}"
        if "" in self.levels:
            gaps = {*self._gap_words, *map(spelling.key_of, self.missing)} - set(self.levels)
            patterns[self.levels.index("")] = f"(?i:|{'|'.join(map(_any_spelling, sorted(gaps)))})"
        return patterns

    def _pattern(self, number: int, level: str) -> str:
        if self.rules == 1:
            return _any_spelling(level)
        key = spelling.loose_key(level)
        if self._loose_numbers.get(key) == number and _NUMBER.fullmatch(key):
            word = {"1": "|(?i:true)", "0": "|(?i:false)"}.get(key, "")
            return f"{literal(level)}|{_any_spelling(key)}{word}"
        return literal(level) + (r"(?:\.0)?" if spelling.code_of(f"{level}.0") == level else "")


def _folds_simply(text: str) -> bool:
    """Whether a pattern that ignores case would find this text by its folded form."""
    if text.isascii():
        return True
    return unicodedata.is_normalized("NFC", text) and all(len(x.casefold()) == 1 and x != "\u0131" for x in text)


def _in_short_lists(patterns: list[str]) -> list[list[str]]:
    """RE2 runs out of room for one long expression, and says so for every row."""
    lists: list[list[str]] = [[]]
    length = 0
    for pattern in patterns:
        if length > LONGEST_PATTERN:
            lists.append([])
            length = 0
        lists[-1].append(pattern)
        length += len(pattern)
    return lists if patterns else [[r"[^\s\S]"]]


def _any_spelling(key: str) -> str:
    """Of the cells that `key_of` turns into this key."""
    number = _NUMBER.fullmatch(key)
    if number is None:
        return literal(key)
    sign, whole, fraction = number.groups()
    whole = "0+" if key == "0" else "0*" + whole.lstrip("0")
    return (sign or r"\+?") + whole + (rf"\{fraction}0*" if fraction else r"(?:\.0*)?")


def literal(text: str) -> str:
    return "".join(map(_escaped, text)).replace("ss", "(?:ss|\N{LATIN SMALL LETTER SHARP S})")


def _escaped(character: str) -> str:
    if character == " ":
        return f"{SPACE}+"
    if character.isalnum():
        return character
    return rf"\x{{{ord(character):x}}}"
