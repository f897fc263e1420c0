"""Say why a fit did not learn, where its weights or a trace can tell."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from slopewise.engine.formulas.losses import Loss, per_output
from slopewise.families.network.network import Network, batch_size_for
from slopewise.families.network.tracing import traced
from slopewise.training.examples import Examples
from slopewise.training.traces import Trace, root_mean_square

FEW_STEPS = 10  # after fewer, nobody expects a network to have learned
FEW_LARGE_STEPS = 100  # on images or with many weights, a trace costs as much as several steps
MANY_WEIGHTS = 1_000_000
JUDGED_SCORES = 20_000
ROWS_PER_OUTPUT = 5  # a constant that is fitted to fewer looks far better than it is
TRACED_PIXELS = 2**13
LEAST_GAIN = 0.05  # of the best constant's loss
MOSTLY_DEAD = 0.9
MOSTLY_SATURATED = 0.8
VANISHED = 1e-3  # the first layer's deltas, as a share of the last one's
# How far the output layer's weights moved, as a share of their first size.
UNMOVED = 0.01
FLUNG = 3.0
BOUNDED = "Sigmoid", "Tanh", "Gaussian"
FIND = 'learning_rate="find" (--learning-rate find) looks for a better one.'


def _constant_loss(examples: Examples, loss: Loss, outputs: int) -> float:
    """The mean loss of the best scores that are the same for every row."""
    constant = np.zeros(outputs)
    if len(examples) >= ROWS_PER_OUTPUT * outputs:
        y = per_output(np, examples.targets[examples.rows], np.arange(outputs))
        weights = examples.own_weights()
        if weights is None:
            weights = np.ones(len(examples))
        constant = loss.best_constant(y, weights[:, None] / weights.sum())
    return examples.mean_loss(loss, np.broadcast_to(constant, (len(examples), outputs)))


def why_not_learned(
    network: Network, examples: Examples, loss: Loss, last_loss: float, rate: float | None, first_weights: np.ndarray
) -> str | None:
    """None if it learned, or if nothing shows a cause. `first_weights` are the output layer's before training."""
    pixels = math.prod(network.architecture.example[:2])
    weights = sum(math.prod(parameter.shape) for parameter in network.parameters.values())
    least_steps = FEW_LARGE_STEPS if pixels > 1 or weights > MANY_WEIGHTS else FEW_STEPS
    if network.clock.steps < least_steps and rate:
        return None
    outputs = network.architecture.outputs
    change = network.read(["output.weight"])["output.weight"] - first_weights
    moved = root_mean_square(change) / root_mean_square(first_weights)
    constant = _constant_loss(examples.some(JUDGED_SCORES // outputs), loss, outputs)
    if last_loss < constant - LEAST_GAIN * abs(constant) and moved > UNMOVED:
        return None
    count = min(batch_size_for(examples.inputs, len(examples)), TRACED_PIXELS // pixels)
    sample = examples.some(max(count, 2))
    try:
        trace = traced(network, sample.inputs, sample.rows, (sample, loss))
    except ValueError:  # it would not fit in memory, which is no reason to lose a finished fit
        return None
    causes = [_in_the_layers(trace, network.read())]
    if rate and moved < UNMOVED and not causes[0]:
        causes.append(f"The learning rate, {rate:g}, is far too low: the weights hardly moved. {FIND}")
    elif rate and moved > FLUNG and (causes[0] or last_loss > constant + LEAST_GAIN * abs(constant)):
        causes.append(f"The learning rate, {rate:g}, seems far too high: it flung the weights about. {FIND}")
    if not any(causes):
        return None
    return " ".join(["The network did not learn.", *filter(None, causes)])


def _in_the_layers(trace: Trace, weights: Mapping[str, np.ndarray]) -> str | None:
    layers = trace.innermost()
    weighted = {name: layer for name, layer in layers.items() if "weight" in layer.gradients}
    for name, layer in weighted.items():
        if not weights[f"{name}.weight"].any() and not layer.gradients["weight"].any():
            return f'The weights of {name} are all zero, and get no gradient. Start them at random, as with init="he".'
    for name, layer in layers.items():
        if layer.kind in BOUNDED and (layer.flat or 0) >= MOSTLY_SATURATED:
            return (
                f"{name} ({layer.kind}) is saturated: it is flat at {layer.flat:.0%} of its inputs, so little passes "
                "back through it. Scale the inputs, start with smaller weights, or add a BatchNorm before it."
            )
        if (layer.dead or 0) >= MOSTLY_DEAD:
            return (
                f"{layer.dead:.0%} of the units of {name} ({layer.kind}) are dead: they are flat for every row. "
                "A lower learning rate, LeakyReLU or BatchNorm keeps them alive."
            )
    sizes = {name: root_mean_square(layer.delta) for name, layer in weighted.items() if layer.delta is not None}
    first = next(iter(sizes))
    pixels = math.prod(trace[first].output.shape[1:-1])  # an image's deltas are small by being many
    if sizes[first] * pixels < VANISHED * sizes["output"]:
        return (
            f"Its gradients vanish: the deltas of {first} are {sizes[first] / sizes['output']:.1g} of the output "
            'layer\'s. Use ReLU with init="he", BatchNorm, Residual blocks or fewer layers.'
        )
    return None
