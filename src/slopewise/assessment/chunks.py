"""Scores for labelled sequences."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

Labellings = Sequence[Sequence[Any]]
_TAG = re.compile(r"O|([BIESLU])(?:[-_](.+))?")


def chunks_of(labels: Sequence[Any]) -> set[tuple[int, int, str]]:
    """(start, stop, kind) of each chunk that tags such as B-NP, I-NP and O mark, counted as in the CoNLL tasks."""
    chunks, start, kind = set(), None, ""
    for at, label in enumerate([*labels, "O"]):
        tag = _TAG.fullmatch(str(label))
        mark, name = (tag[1], tag[2] or "") if tag else (None, "")
        if start is not None and (mark not in ("I", "E", "L") or name != kind):
            chunks.add((start, at, kind))
            start = None
        if mark and start is None:
            start, kind = at, name
        if start is not None and mark in ("E", "L", "S", "U"):
            chunks.add((start, at + 1, kind))
            start = None
    return chunks


def _chunk_counts(truth: Labellings, predicted: Labellings) -> np.ndarray:
    pairs = zip(map(chunks_of, truth), map(chunks_of, predicted), strict=True)
    return np.array([(2 * len(right & found), len(right) + len(found)) for right, found in pairs])


def _ratio(counts: np.ndarray) -> tuple[float, float]:
    """The ratio of two columns' sums, and its standard error. Whole sequences are the independent draws."""
    total = counts[:, 1].sum() or 1
    ratio = counts[:, 0].sum() / total
    return float(ratio), float(np.linalg.norm(counts[:, 0] - ratio * counts[:, 1]) / total)


def chunk_f1(truth: Labellings, predicted: Labellings) -> float:
    return _ratio(_chunk_counts(truth, predicted))[0]


def assess_sequences(truth: Labellings, predicted: Labellings) -> dict[str, Any]:
    """Like `scores.assess`: accuracy by token and, where the labels mark chunks, their F1."""
    labels = Counter(map(str, itertools.chain(*truth)))
    commonest = labels.most_common(1)[0][0]
    result: dict[str, Any] = {"scores": {}, "baseline": {}, "standard_error": {}}
    for key, guesses in (("baseline", [[commonest] * len(each) for each in truth]), ("scores", predicted)):
        hits = [(sum(map(str.__eq__, map(str, a), map(str, b))), len(a)) for a, b in zip(truth, guesses, strict=True)]
        result[key]["accuracy"], result["standard_error"]["accuracy"] = _ratio(np.array(hits))
        if all(map(_TAG.fullmatch, labels)):
            result[key]["chunk_f1"], result["standard_error"]["chunk_f1"] = _ratio(_chunk_counts(truth, guesses))
    return result | {"margin": {name: 1.96 * error for name, error in result["standard_error"].items()}}
