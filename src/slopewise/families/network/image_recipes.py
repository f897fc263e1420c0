"""The defaults for images."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from slopewise import nn
from slopewise.engine.backends import count_lanes
from slopewise.engine.formulas import losses, optim, schedules
from slopewise.engine.program import record
from slopewise.engine.program.operations import Shape
from slopewise.errors import is_auto
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.situation import Situation
from slopewise.nn.scope import Scope, Tape
from slopewise.zoo.pretrained import Pretrained
from slopewise.zoo.vision import PretrainedTransformer

EXAMPLES_SEEN = 500_000  # in a whole training, unless that would take very many epochs or very few
FEW_FOR_FINE_TUNING = 2_000
WORKING_SIDE = 40  # larger images are brought down to about this by the first convolution's stride
LAST_SIDE = 4
MOST_DIRECTIONS = 64
PRODUCTS_PER_SECOND = 3.2e10  # of the forward pass, that one thread with 8 lanes trains through
SPARE_EPOCHS = 3
MOST_EPOCHS = 200
MANY_IMAGES = 10_000
MANY_STEPS = 1_500
LARGEST_BATCH = 512


class Size(NamedTuple):
    widths: tuple[int, int, int]
    length: float  # how many times the usual epochs it must get, to beat the size before it
    is_deep: bool = False


USUAL_SIZE = Size((32, 128, 128), 0.6)
SIZES = (
    Size((16, 32, 32), 0),
    Size((16, 64, 64), 0.2),
    Size((32, 96, 96), 0.45),
    USUAL_SIZE,
    Size((64, 192, 192), 0.8),
    Size((64, 256, 256), 1),
    Size((64, 256, 256), 2, is_deep=True),
    Size((128, 384, 384), 3, is_deep=True),
)


def for_given(network: nn.Layer, situation: Situation, freeze: object = "auto") -> dict[str, Any]:
    batch_size = 16 if situation.rows < 500 else 32 if situation.rows < 5_000 else 64
    # The schedule's end is nearly always best, and few rows could not tell otherwise. They are better learned from.
    holds_out = situation.rows >= 1_000
    recipe = {
        "loss": losses.Logistic(0.1) if situation.is_classification else losses.Squared(),
        "calibrate": True,
        "optimizer": optim.AdamW(weight_decay=0.05),
        "learning_rate": 0.004,
        "schedule": schedules.OneCycle(peak=0.25),
        "batch_size": batch_size,
        "epochs": situation.epochs_for(1.5 * EXAMPLES_SEEN // batch_size, batch_size, 5, 30),
        "validation_fraction": situation.held_out(0.1, 1_000) if holds_out else None,
    }
    if isinstance(network, Pretrained):
        is_frozen = freeze is True or freeze in (-1, len(network.layers))
        # To tune a transformer costs many times what its features do, and gains little on them.
        is_transformer = isinstance(network, PretrainedTransformer)
        if is_frozen or (is_auto(freeze) and (is_transformer or situation.rows < FEW_FOR_FINE_TUNING)):
            return recipe | {"freeze": True, "learning_rate": 0.03}  # the output layer alone takes long steps
        rate = 2e-5 if is_transformer else 0.001
        return recipe | {"learning_rate": rate, "epochs": situation.epochs_for(100, batch_size, 4, 10)}
    parameters = network.count_parameters(situation.encoding.example)
    if parameters > 200_000 and "BatchNorm" not in repr(network):  # nothing keeps a deep network's signals in bounds
        recipe["learning_rate"] = 0.0005
    return recipe


def convolutional_network(situation: Situation, size: Size) -> nn.Sequential:
    """After airbench (Jordan 2024): whitening, then blocks that pool early and start as the identity."""
    height, width, channels = situation.encoding.example
    stride = max(1, round(min(height, width) / WORKING_SIDE))
    window = 2 * stride if min(height, width) >= 4 else 1
    directions = min(window**2 * channels, max(16, 4 * channels), MOST_DIRECTIONS)
    layers = [nn.Whitening(directions, window, stride), nn.GELU()]
    side = (max(height, width) - window) // stride + 1
    for number, filters in enumerate(size.widths):
        if number >= 2 and side <= LAST_SIDE:
            break
        convolution = nn.Conv2d(filters, 3, padding=1, bias=False, init="dirac")
        layers.append(convolution)
        if side > LAST_SIDE:
            layers.append(nn.MaxPool(2, padding="same"))
            side = -(-side // 2)
        unit = convolution, nn.BatchNorm(), nn.GELU()
        layers += [nn.BatchNorm(), nn.GELU(), *([nn.Residual(*unit, *unit)] if size.is_deep else unit)]
    # A number to predict may be a position, so only a classifier forgets where things lie, and only nearby.
    pool = [nn.MaxPool(LAST_SIDE, padding="same")] if situation.is_classification else []
    return nn.Sequential(*layers, *pool, nn.Flatten())


def _products(network: nn.Layer, example: tuple[int, int, int]) -> int:
    """Multiplications in one image's forward pass."""
    tape = Tape(rows=1)
    network.apply(Scope(tape), record.feed("x", Shape(1, *example)))
    return sum(line.parameters * line.shape.pixels for line in tape.lines)


def _sized(situation: Situation) -> tuple[nn.Sequential, int]:
    """The network, and about how many epochs it gets: with a budget, the largest that can be trained long enough."""
    usual = int(np.clip(round(EXAMPLES_SEEN / situation.rows), 4, 40))
    if not situation.seconds:
        return convolutional_network(situation, USUAL_SIZE), usual
    affordable = situation.seconds * PRODUCTS_PER_SECOND * math.sqrt(count_lanes() / 8)
    for size in reversed(SIZES):
        network = convolutional_network(situation, size)
        epochs = affordable / (situation.rows * _products(network, situation.encoding.example))
        if epochs >= usual * size.length:
            break
    return network, int(np.clip(epochs, 1, MOST_EPOCHS))


def automatic(situation: Situation, given: Mapping[str, object], learned: nn.Layer | None) -> dict[str, object]:
    """`learned` is the network of a model that is trained further."""
    network, epochs = _sized(situation)
    recipe = for_given(network, situation)
    side = min(situation.encoding.example[:2])
    # Never a flip: nothing in the pixels says whether a mirror image keeps its label, and a digit's does not.
    # Nor a shift in regression, where the target may be a position.
    augment = Augmentation(shift=max(side // 16, 1), crop=0.6 if side >= 64 else 1)
    recipe.update(network=network, augment=augment if situation.is_classification and side >= 12 else None)
    # The schedule follows the clock, so spare epochs make a machine that is faster than foreseen use its time.
    recipe["epochs"] = min(SPARE_EPOCHS * epochs, MOST_EPOCHS) if situation.seconds else epochs
    # A rate or a schedule that the user names is AdamW's. Muon's steps are long, and need a schedule that ends.
    is_named = "learning_rate" in given or "schedule" in given
    if is_named or situation.is_incremental or not is_whitened(learned or network):
        return recipe
    batch_size = 128 if situation.rows >= MANY_IMAGES else recipe["batch_size"]
    wanted = given.get("epochs")
    if isinstance(wanted, int) and wanted > 0:
        epochs = min(wanted, epochs) if situation.seconds else wanted
    steps = epochs * situation.rows / batch_size
    # The oftener an image is seen, the more long steps guard against learning it by heart, and the less the output
    # layer needs to hurry.
    rate = min(0.2, 0.08 * epochs**0.25) * min(1, 1_000 / steps) ** 0.3
    share = float(np.clip(0.4 / epochs**0.8, 0.02, 0.3)) if situation.is_classification else 0.02
    # Muon's step is as long for a noisy gradient as for a clean one, so past about a thousand steps better gradients
    # are worth more than further steps.
    while situation.rows >= MANY_IMAGES and steps >= MANY_STEPS and batch_size < LARGEST_BATCH:
        batch_size *= 2
        steps /= 2
    return recipe | {
        "optimizer": optim.Muon(momentum=0.6, iterations=3, adam_share=round(share, 3), rescales=True),
        "learning_rate": round(rate, 3),
        "schedule": schedules.OneCycle(peak=0.05, initial=0.3),
        "batch_size": batch_size,
        "loss": losses.Logistic(0.2) if situation.is_classification else losses.Squared(),
    }


def is_whitened(network: nn.Layer) -> bool:
    """Whether it is of the kind that `automatic` makes. An earlier release's is not."""
    return isinstance(network.first, nn.Whitening)
