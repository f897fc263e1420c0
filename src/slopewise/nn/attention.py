"""Attention."""

from __future__ import annotations

import math
from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import CHANNELS, Shape, Window
from slopewise.errors import check_whole
from slopewise.nn.convolution import convolved
from slopewise.nn.layer import InputShapeError, Recorded
from slopewise.nn.scope import Scope
from slopewise.nn.weighted import Weighted

HIDDEN = -1e30  # the score of a token that may not be attended to


@documented(LAYER)
@dataclass(frozen=True, repr=False)
class SelfAttention(Weighted):
    """Each token takes a mean of all tokens' values, weighted by softmax(query . key / sqrt(a head's channels)).

    Each of the height x width positions is a token. Padding that an `Embedding` or a `Masking` has marked is not
    attended to. The weights `query`, `key`, `value` and `output` each have the shape (channels, channels), and a bias.

    Args:
        heads: How many heads attend side by side. They divide the channels, and a last product mixes what they found.
    """

    heads: int

    def __post_init__(self) -> None:
        check_whole("heads", self.heads)
        super().__post_init__()

    takes_sequences = True

    def forward(self, scope: Scope, x: Value) -> Recorded:
        heads = int(self.heads)
        channels = x.shape.channels
        if channels % heads:
            raise InputShapeError(f"Its {heads} heads must divide the channels, whose number is inferred.")

        def projected(name: str, value: Value) -> Recorded:
            part = scope.child(name)
            return part.tapped("Dense", convolved(part, value, Window((1, 1)), (channels, channels), True, self.init))

        temper = 1 / math.sqrt(channels // heads)
        query, query_backward = projected("query", x)
        query = query * temper
        key, key_backward = projected("key", x)
        value, value_backward = projected("value", x)
        shares = _softmax(_masked(record.compare(query, key, heads), scope.tape.sequences_of(x)))
        shares, note_shares = scope.child("shares").tapped("Softmax", (shares, lambda gradient: gradient))
        y, output_backward = projected("output", record.mix(shares, value))

        def backward(gradient: Value) -> Value:
            of_mixture = output_backward(gradient)
            of_shares = note_shares(record.compare(of_mixture, value, heads))
            of_scores = shares * (of_shares - record.total(shares * of_shares, CHANNELS))
            of_value = record.mix(shares, of_mixture, transposed=True)
            of_key = record.mix(of_scores, query, transposed=True)
            of_query = record.mix(of_scores, key) * temper
            return value_backward(of_value) + key_backward(of_key) + query_backward(of_query)

        return y, backward


def _masked(scores: Value, sequences: Value | None) -> Value:
    """A token sees only those of its own sequence. Padding sees padding, so that no row of scores is empty."""
    if sequences is None:
        return scores
    rows, heads, tokens, _ = scores.shape
    of_keys = record.flatten(sequences)
    of_queries = record.reshape(record.concatenate([of_keys] * heads), Shape(rows, heads, tokens, 1))
    return xp.where(of_queries == of_keys, scores, HIDDEN)


def _softmax(scores: Value) -> Value:
    powers = xp.exp(scores - record.reduce("max", scores, CHANNELS))
    return powers * (1 / record.total(powers, CHANNELS))
