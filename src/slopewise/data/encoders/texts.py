"""Sentences to features. Short ones share a row, where each attends only to itself, so hardly any work is padding."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from slopewise.data.encoders.frozen import Encoder
from slopewise.data.encoders.memo import KEPT_NETWORKS
from slopewise.data.encoders.tokenizing import Tokenize, read_tokenizer
from slopewise.engine.program import Value
from slopewise.errors import counted, notify
from slopewise.host.cores import available_cores
from slopewise.nn.scope import Tape
from slopewise.zoo.bert import read_bert

LEAST_ROW = 64  # tokens; longer texts get rows of twice as many, and so on
TOKENS_PER_THREAD = 512  # in one step
TEXTS_AT_ONCE = 8192
CHARACTERS_PER_TOKEN = 100  # no more of a long text is read than this, for each token that the model takes


@functools.lru_cache(2 * KEPT_NETWORKS)
def _tokenizer(encoder: TextEncoder, length: int) -> Tokenize:
    return read_tokenizer(encoder.arrays["tokenizer"].tobytes(), encoder.name, len(encoder.arrays["tokens"]), length)


def packed(lengths: Sequence[int], chosen: Sequence[int], size: int) -> Iterator[list[int]]:
    """Rows of the `chosen` positions. Each takes the longest text that still fits, until none does."""
    waiting: list[list[int]] = [[] for _ in range(size + 1)]
    for at in chosen:
        waiting[lengths[at]].append(at)
    while True:
        row = []
        room = size
        for length in range(size, 0, -1):
            while waiting[length] and length <= room:
                row.append(waiting[length].pop())
                room -= length
        if not row:
            return
        yield row


@dataclass(frozen=True, eq=False, repr=False)
class TextEncoder(Encoder):
    pooling: str = "mean"
    normalizes: bool = False
    lowers_case: bool = False

    @classmethod
    def _read(cls, name: str) -> Self:
        bert = read_bert(name)
        width = bert.arrays["tokens"].shape[1]
        return cls(name, bert.layers, bert.arrays, width, bert.pooling, bert.normalizes, bert.lowers_case)

    def features(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width), in float32."""
        return self._remembered(texts, lambda places: self.computed([texts[at] for at in places]))

    def computed(self, texts: Sequence[str]) -> np.ndarray:
        """`features`, with nothing remembered."""
        features = np.zeros((len(texts), self.width), np.float32)
        most = len(self.arrays["positions"])
        cut = 0
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            some = [text.strip()[: CHARACTERS_PER_TOKEN * most] for text in texts[start : start + TEXTS_AT_ONCE]]
            if self.lowers_case:
                some = [text.lower() for text in some]
            tokens = _tokenizer(self, most)(some)
            self._write(features[start : start + TEXTS_AT_ONCE], tokens)
            full = [text for text, each in zip(some, tokens, strict=True) if len(each) == most]
            if full:
                cut += sum(len(each) > most for each in _tokenizer(self, most + 1)(full))
        if cut:
            notify(f"{self.name} reads only the first {most} tokens of {counted(cut, 'text')}. Split longer ones.")
        if self.normalizes:
            features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
        return features

    def _write(self, features: np.ndarray, tokens: list[list[int]]) -> None:
        lengths = list(map(len, tokens))
        sizes = np.array([max(LEAST_ROW, 1 << (length - 1).bit_length()) for length in lengths])
        for size in np.unique(sizes).tolist():
            rows = list(packed(lengths, np.flatnonzero(sizes == size).tolist(), size))
            batch = available_cores() * max(TOKENS_PER_THREAD // size, 1)
            for start in range(0, len(rows), batch):
                some = rows[start : start + batch]
                places = list(itertools.chain(*some))
                of_rows = [[tokens[at] for at in row] for row in some]
                features[places] = self._of_rows(of_rows, size, batch if 2 * len(some) > batch else 1)

    def _of_rows(self, rows: list[list[list[int]]], size: int, batch: int) -> np.ndarray:
        numbers, positions, sequences = np.zeros((3, len(rows) * size), np.int32)
        spans = []
        for line, row in enumerate(rows):
            start = line * size
            for sequence, tokens in enumerate(row, 1):
                span = slice(start, start + len(tokens))
                numbers[span] = tokens
                positions[span] = range(len(tokens))
                sequences[span] = sequence
                spans.append(span)
                start = span.stop
        inputs = self.arrays["tokens"][numbers] + self.arrays["positions"][positions]
        tables = {"inputs": inputs, "sequences": sequences}
        shaped = {
            name: table.astype(np.float32, copy=False).reshape(len(rows), 1, size, -1) for name, table in tables.items()
        }
        outputs = self._run(shaped, batch).reshape(-1, self.width)
        if self.pooling == "cls":
            return outputs[[span.start for span in spans]]
        if self.pooling == "max":
            return np.array([outputs[span].max(axis=0) for span in spans])
        return np.array([outputs[span].sum(axis=0) / (span.stop - span.start) for span in spans])

    def _prepared(self, tape: Tape, tables: dict[str, Value]) -> Value:
        tape.sequences = tables["sequences"]
        return tables["inputs"]
