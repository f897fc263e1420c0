"""Compare hand-derived gradients with finite differences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import LAYER
from slopewise.engine.backends.reference import ReferenceBackend
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.program import Program, Value, namespace, record
from slopewise.engine.program.operations import CHANNELS, ROWS, SCALAR, Shape
from slopewise.nn.layer import Layer, example_shape
from slopewise.nn.scope import Scope, Tape

ROW_COUNT = 5
DIRECTIONS = 4
# A step that is too long may cross a kink, and one too short drowns in rounding. A right gradient passes with one.
STEPS = 1e-5, 1e-7


@documented(LAYER)
def check_gradients(
    network: Layer,
    input_shape: int | Sequence[int],
    *,
    loss: Loss | str = "squared",
    tolerance: float = 1e-4,
    random_state: int = 0,
) -> float:
    """Check the gradients of the input and of every parameter, along random directions, in float64.

    Args:
        network: A layer, or several in a `Sequential`.
        loss: A part from `losses`, or its name. It is applied to the network's flattened output, so it is checked too.
        tolerance: The largest relative error that passes. Past it, an `AssertionError` names the array.
        random_state: The seed of the inputs, the weights and the directions.

    Returns:
        The largest relative error, against finite differences.

    Examples:
        >>> from slopewise import nn
        >>> class Cube(nn.Activation):
        ...     def value(self, xp, a):
        ...         return a * a * a
        ...
        ...     def slope(self, xp, a, z):
        ...         return 3 * a * a
        >>> nn.check_gradients(nn.Sequential(nn.Dense(4), Cube()), input_shape=3) < 1e-4
        True
    """
    loss, generator = Loss.resolve(loss, "loss"), np.random.default_rng(random_state)
    tape, shape = Tape(ROW_COUNT, "train"), Shape(ROW_COUNT, *example_shape(input_shape, network.first.takes_sequences))
    output, backward = network.apply(Scope(tape, "network"), record.state("input", shape))
    f = record.flatten(output)
    y = record.state("target", f.shape)
    objective = record.total(loss.value(namespace, f, y), CHANNELS, ROWS)
    input_gradient = backward(record.reshape(loss.gradient(namespace, f, y), output.shape))
    gradients: dict[str, Value] = {"input": input_gradient, **tape.gradients}
    for name, parameter in tape.parameters.items():
        if parameter.role != "statistic" and name not in gradients:
            raise AssertionError(f"{name} has no gradient, so it would never be learned. Call scope.gradient for it.")

    backend = ReferenceBackend(np.float64)
    arrays = {"input": generator.standard_normal(shape)}
    if network.first.takes_tokens:  # small whole numbers, which have no gradient; the last step is the usual padding
        arrays["input"] = generator.integers(1, 4, shape).astype(float)
        arrays["input"][::2, :, -1] = 0
        del gradients["input"]
    for name, parameter in tape.parameters.items():
        initial = parameter.draw(generator).reshape(parameter.value.shape)
        arrays[name] = initial + generator.normal(0, 0.1 if parameter.role == "offset" else 0.0, initial.shape)
    arrays["target"] = generator.standard_normal(f.shape)
    if loss.task == "classification":
        arrays["target"] = np.where(arrays["target"] == arrays["target"].max(axis=-1, keepdims=True), 1.0, -1.0)
    for name, array in arrays.items():
        backend.write(name, Shape(*array.shape), array)
    for name, number in tape.settings.items():
        backend.write(name, SCALAR, number)
    feeds = {"count": np.full(1, float(ROW_COUNT)), "key": np.ones(1, np.int32)}
    derived = backend.prepare(Program(gradients))({}, feeds, 1)
    measure = backend.prepare(Program({"objective": objective}))

    def objective_at(name: str, array: np.ndarray) -> float:
        backend.write(name, Shape(*array.shape), array)
        return measure({}, feeds, 1)["objective"].item()

    worst = 0.0
    for name, gradient in derived.items():
        array = arrays[name]
        directions = generator.standard_normal((DIRECTIONS, *array.shape)) / np.sqrt(array.size)
        slopes = (directions * gradient).reshape(DIRECTIONS, -1).sum(axis=1)
        errors = []
        for step in STEPS:
            rises = [
                objective_at(name, array + step * way) - objective_at(name, array - step * way) for way in directions
            ]
            measured = np.array(rises) / (2 * step)
            floor = 1e-4 * (1 + abs(objective_at(name, array)))  # a gradient may truly be zero, as before batch norm
            errors.append(float(np.abs(measured - slopes).max() / max(np.abs(measured).max(), floor)))
        if not min(errors) <= tolerance:
            raise AssertionError(
                f"The gradient of {name} differs from finite differences by {min(errors):.2g} of its size."
            )
        worst = max(worst, min(errors))
    return worst
