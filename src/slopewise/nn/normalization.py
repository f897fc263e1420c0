"""Batch and layer normalisation."""

from __future__ import annotations

import math
from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import CHANNELS, PIXELS, ROWS, Concatenate
from slopewise.errors import check_number
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Scope, Tape, filled


@documented(LAYER)
@dataclass(frozen=True, repr=False)
class BatchNorm(Layer):
    """scale (x - mean) / sqrt(variance + epsilon) + shift, for each feature or channel.

    Training uses the batch's mean and variance. Prediction uses running ones.

    Args:
        momentum: The share of the way that the running values move towards each batch's.
        initial_scale: What the scale starts at. 0 starts a residual block as the identity.
    """

    momentum: float = 0.1
    epsilon: float = 1e-5
    initial_scale: float = 1.0

    def __post_init__(self) -> None:
        if isinstance(self.momentum, int) and self.momentum > 1:
            raise ValueError(
                f"BatchNorm's size is inferred, so {self.momentum} would be its momentum. Write BatchNorm()."
            )
        check_number("momentum", self.momentum, 0, 1, "(]")
        check_number("epsilon", self.epsilon, ends="()")
        check_number("initial_scale", self.initial_scale, -math.inf, ends="()")

    def forward(self, scope: Scope, x: Value) -> Recorded:
        tape, channels = scope.tape, (x.shape.channels,)
        scale = scope.parameter("scale", channels, filled(self.initial_scale), "offset")
        shift = scope.parameter("shift", channels, filled(0), "offset")
        mean = scope.parameter("mean", channels, filled(0), "statistic")
        variance = scope.parameter("variance", channels, filled(1), "statistic")
        from_batch, count = scope.mode != "predict", tape.count * x.shape.pixels
        if from_batch:
            running = {"mean": mean, "variance": variance}
            mean, variance = _moments(tape, x)
            # "share" is 1 / steps so far: early on the running values are plain means, and owe nothing to 0 and 1.
            share = record.feed("share")
            if scope.mode == "train":
                share = xp.maximum(share, self.momentum) * (tape.count / tape.all_rows)
            for name, new in (("mean", mean), ("variance", variance * (count / xp.maximum(count - 1, 1.0)))):
                tape.updates[scope.name(name)] = running[name] + share * (new - running[name])
        inverse = 1 / xp.sqrt(variance + self.epsilon)
        factor, centred = scale * inverse, x - mean

        def backward(gradient: Value) -> Value:
            shift_gradient = record.total(gradient, PIXELS, ROWS)
            scale_gradient = record.total(gradient * centred, PIXELS, ROWS) * inverse
            if from_batch:
                of_mean, of_scale = tape.shared(shift_gradient), tape.shared(scale_gradient)
                through_statistics = of_mean / count + centred * (of_scale * inverse / count)
                gradient = xp.where(tape.is_real, gradient - through_statistics, 0.0)
            x_gradient = gradient * factor
            scope.gradient("shift", shift_gradient)
            scope.gradient("scale", scale_gradient)
            return x_gradient

        return centred * factor + shift, backward


@documented(LAYER)
@dataclass(frozen=True, repr=False)
class LayerNorm(Layer):
    """scale (x - mean) / sqrt(variance + epsilon) + shift, where the mean and variance are over one token's channels.

    A table's row is one token. Training and prediction do the same.
    """

    epsilon: float = 1e-5

    def __post_init__(self) -> None:
        if isinstance(self.epsilon, int | tuple | list) and self.epsilon:
            raise ValueError(
                f"LayerNorm's size is inferred, so {self.epsilon} would be its epsilon. Write LayerNorm()."
            )
        check_number("epsilon", self.epsilon, ends="()")

    def forward(self, scope: Scope, x: Value) -> Recorded:
        channels = x.shape.channels
        scale = scope.parameter("scale", (channels,), filled(1), "offset")
        shift = scope.parameter("shift", (channels,), filled(0), "offset")

        def mean_of(value: Value) -> Value:
            return record.total(value, CHANNELS) * (1 / channels)

        centred = x - mean_of(x)
        inverse = 1 / xp.sqrt(mean_of(centred * centred) + self.epsilon)
        normal = centred * inverse

        def backward(gradient: Value) -> Value:
            inner = gradient * scale
            x_gradient = (inner - mean_of(inner) - normal * mean_of(inner * normal)) * inverse
            scope.gradient("shift", record.total(gradient, PIXELS, ROWS))
            scope.gradient("scale", record.total(gradient * normal, PIXELS, ROWS))
            return x_gradient

        return normal * scale + shift, backward


@documented()
@dataclass(frozen=True, repr=False)
class Scale(Layer):
    """Multiplies each channel by a learned number.

    Args:
        initial: What each starts at.
    """

    initial: float = 1.0

    def __post_init__(self) -> None:
        check_number("initial", self.initial, -math.inf, ends="()")

    def forward(self, scope: Scope, x: Value) -> Recorded:
        scale = scope.parameter("scale", (x.shape.channels,), filled(self.initial), "offset")

        def backward(gradient: Value) -> Value:
            x_gradient = gradient * scale
            scope.gradient("scale", record.total(gradient * x, PIXELS, ROWS))
            return x_gradient

        return x * scale, backward


def _moments(tape: Tape, x: Value) -> tuple[Value, Value]:
    """The batch's mean and variance. A dense block asks for those of its earlier channels again in every layer."""
    if x.serial not in tape.moments:
        if isinstance(x.operation, Concatenate) and x.shape.pixels > 1:
            means, variances = zip(*(_moments(tape, part) for part in x.operands), strict=True)
            tape.moments[x.serial] = record.concatenate(means), record.concatenate(variances)
        else:
            tape.moments[x.serial] = _measure(tape, x)
    return tape.moments[x.serial]


def _measure(tape: Tape, x: Value) -> tuple[Value, Value]:
    """Each image is measured about its own mean while it is in cache; the parts then combine exactly."""

    def mean_over_rows(part: Value) -> Value:
        return tape.shared(record.total(xp.where(tape.is_real, part, 0.0), ROWS)) / tape.count

    if x.shape.pixels == 1:
        mean = mean_over_rows(x)
        return mean, mean_over_rows((x - mean) ** 2)
    own_mean = record.total(x, PIXELS) * (1 / x.shape.pixels)
    own_variance = record.total((x - own_mean) ** 2, PIXELS) * (1 / x.shape.pixels)
    mean = mean_over_rows(own_mean)
    return mean, mean_over_rows(own_variance + (own_mean - mean) ** 2)
