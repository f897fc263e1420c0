"""The first layer of the default network for tables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import PIXELS, ROWS, Shape
from slopewise.engine.program.values import as_number
from slopewise.nn.entries import Entries
from slopewise.nn.layer import Backward, InputShapeError, Layer, Recorded
from slopewise.nn.scope import Scope, filled, uniform


def indicators(codes: Value, levels: int) -> Value:
    """1 in the column of each row's level. An unknown level has none."""
    return as_number(codes == record.position(3, levels))


def with_indicators(x: Value, levels: tuple[int, ...]) -> Value:
    """x, with each of its last columns written out from a level number into indicators."""
    plain = x.shape.channels - len(levels)
    parts = [indicators(record.channels(x, plain + at, 1), count) for at, count in enumerate(levels)]
    return record.concatenate([record.channels(x, 0, plain), *parts] if plain else parts)


@dataclass(frozen=True, repr=False)
class TableEmbedding(Layer):
    """Gives each column features of its own, and each feature a learned scale.

    - The first `numbers` columns are clipped smoothly, z = x / sqrt(1 + (x / 3)^2). Each is joined by `outputs`
      learned mixtures of `waves` cosines of z, whose frequencies are learned too: a plain network is slow to learn
      the sharp bends that tables are full of.
    - The last columns are level numbers, with these `levels`. Each level has a vector of `size` values.
    - Columns in between pass through.

    Adam moves every value about equally far, so a part that is multiplied by a `pace` learns that much faster.
    """

    numbers: int
    levels: tuple[int, ...] = ()
    waves: int = 16
    outputs: int = 3
    frequency: float = 0.1
    size: int = 8
    level_pace: float = 10.0
    scale_pace: float = 10.0

    def forward(self, scope: Scope, x: Value) -> Recorded:
        plain = x.shape.channels - len(self.levels)
        if x.shape.pixels > 1 or plain < self.numbers:
            raise InputShapeError("It was made for another table.")
        if isinstance(x, Entries):
            return self._scale_entries(scope, x)
        parts: list[Value] = []
        if self.numbers:
            raw = xp.clip(record.channels(x, 0, self.numbers), -1e6, 1e6)
            shrink = 1 / xp.sqrt(1 + raw * raw * (1 / 9))
            parts.append(raw * shrink)
            mixtures, waves_backward = self._waves(scope, parts[0]) if self.waves else ([], None)
            parts += mixtures
        if plain > self.numbers:
            parts.append(record.channels(x, self.numbers, plain - self.numbers))
        vectors = [self._lookup(scope, record.channels(x, plain + at, 1), at) for at in range(len(self.levels))]
        features = record.concatenate(parts + [vector for vector, _ in vectors])
        scale = self._scale(scope, features)

        def backward(gradient: Value) -> Value:
            inner, pieces, start = gradient * scale, [], 0
            for part in parts + [vector for vector, _ in vectors]:
                pieces.append(record.channels(inner, start, part.shape.channels))
                start += part.shape.channels
            x_parts = [lookup(piece) for (_, lookup), piece in zip(vectors, pieces[len(parts) :], strict=True)]
            x_parts[:0] = pieces[len(parts) - 1 : len(parts)] if plain > self.numbers else []
            if self.numbers:
                through = pieces[0] + waves_backward(pieces[1 : 1 + self.outputs]) if waves_backward else pieces[0]
                x_parts.insert(0, through * shrink**3)
            scope.gradient("scale", record.total(gradient * features, ROWS) * self.scale_pace)
            return record.concatenate(x_parts)

        return features * scale, backward

    @property
    def only_scales(self) -> bool:
        return not self.numbers and not self.levels

    def _scale(self, scope: Scope, features: Value) -> Value:
        return 1 + self.scale_pace * scope.parameter("scale", (features.shape.channels,), filled(0), "offset")

    def _scale_entries(self, scope: Scope, x: Entries) -> Recorded:
        scaled, scale_gradient = x.scaled(self._scale(scope, x))

        def backward(gradient: Value) -> Value:
            scope.gradient("scale", scale_gradient(gradient) * self.scale_pace)
            return gradient  # entries come straight from the table, so nothing reads this

        return scaled, backward

    def _lookup(self, scope: Scope, codes: Value, at: int) -> tuple[Value, Backward]:
        name, chosen = f"levels{at}", indicators(codes, self.levels[at])
        table = scope.parameter(name, (self.levels[at], self.size), uniform(0.5 / self.level_pace), "weight")

        def backward(gradient: Value) -> Value:
            scope.gradient(name, record.product(chosen, gradient * self.level_pace, transpose_left=True))
            return codes * 0.0

        return record.product(chosen, table) * self.level_pace, backward

    def _waves(self, scope: Scope, z: Value) -> tuple[list[Value], Callable[[list[Value]], Value]]:
        """All the waves of all the numbers lie side by side, so that no vector is left part empty."""
        folded, width = Shape(z.shape.rows, 1, self.waves, self.numbers), (self.waves * self.numbers,)

        def for_each_wave(value: Value) -> Value:
            return record.flatten(record.broadcast(value, folded))

        def fold(value: Value) -> Value:
            return record.reshape(value, folded._replace(rows=value.shape.rows))

        frequency = scope.parameter("frequency", width, uniform(self.frequency), "offset")
        phase = scope.parameter("phase", width, uniform(1.0), "offset")
        deviation = 1 / math.sqrt(3 * self.waves)
        mixes = [scope.parameter(f"mix{at}", width, uniform(deviation), "offset") for at in range(self.outputs)]
        repeated = for_each_wave(z)
        angle = (repeated * frequency + phase) * math.tau
        wave = xp.cos(angle)

        def backward(gradients: list[Value]) -> Value:
            spread = [for_each_wave(gradient) for gradient in gradients]
            first, *others = (gradient * mix for gradient, mix in zip(spread, mixes, strict=True))
            inner = sum(others, first) * xp.sin(angle) * -math.tau
            z_gradient = record.total(fold(inner * frequency), PIXELS)
            for at, gradient in enumerate(spread):
                scope.gradient(f"mix{at}", record.total(gradient * wave, ROWS))
            scope.gradient("frequency", record.total(inner * repeated, ROWS))
            scope.gradient("phase", record.total(inner, ROWS))
            return z_gradient

        return [record.total(fold(wave) * fold(mix), PIXELS) for mix in mixes], backward
