"""Muon's step for one matrix of weights. Unlike the other optimisers' it needs matrix products."""

from __future__ import annotations

import math

from slopewise.engine.formulas.optim import Muon
from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import CHANNELS, ROWS
from slopewise.nn.scope import Parameter, Tape

# s -> a s + b s^3 + c s^5 is steep at 0, so that a few turns take any singular value to between 0.7 and 1.2.
QUINTIC = 3.4445, -4.7750, 2.0315


def takes_muon(parameter: Parameter, tape: Tape) -> bool:
    """Embeddings and the output layer have a row or a column for each token or class, and those are unrelated."""
    embeddings = [line.path for line in tape.lines if line.layer.startswith(("Embedding(", "TableEmbedding("))]
    is_embedding = parameter.name.rpartition(".")[0] in embeddings
    is_matrix = min(parameter.value.shape.rows, parameter.value.shape.channels) > 1
    return parameter.role == "weight" and is_matrix and not is_embedding and parameter.name != "output.weight"


def _length(matrix: Value) -> Value:
    return xp.sqrt(record.total(matrix * matrix, ROWS, CHANNELS))


def orthogonalized(matrix: Value, iterations: int) -> Value:
    """By Newton and Schulz's iteration, on the smaller of the two Gram matrices."""
    linear, cubic, quintic = QUINTIC
    is_tall = matrix.shape.rows >= matrix.shape.channels
    x = matrix * (1 / (_length(matrix) + 1e-20))
    for _ in range(iterations):
        gram = record.product(x, x, transpose_left=is_tall, transpose_right=not is_tall)
        factor = cubic * gram + quintic * record.product(gram, gram)
        x = linear * x + (record.product(x, factor) if is_tall else record.product(factor, x))
    return x


def muon_step(rule: Muon, weight: Value, gradient: Value, velocity: Value, rate: Value) -> tuple[Value, Value]:
    """The new weights, and the new velocity."""
    inputs, _, _, units = weight.shape
    velocity = rule.momentum * velocity + gradient
    direction = orthogonalized(gradient + rule.momentum * velocity, rule.iterations)
    if rule.rescales:
        weight = weight * (math.sqrt(units) / (_length(weight) + 1e-20))
    else:
        weight = weight * (1 - rate * rule.weight_decay)
    return weight - (rate * math.sqrt(max(1, units / inputs))) * direction, velocity
