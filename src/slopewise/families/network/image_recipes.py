"""The defaults for images."""

from __future__ import annotations

from typing import Any

from slopewise import nn
from slopewise.engine.formulas import losses, optim, schedules
from slopewise.errors import is_auto
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.situation import Situation
from slopewise.zoo.architectures import normalized
from slopewise.zoo.pretrained import Pretrained
from slopewise.zoo.vision import PretrainedTransformer

EXAMPLES_SEEN = 500_000  # in a whole training, unless that would take very many epochs or very few
FEW_FOR_FINE_TUNING = 2_000
WORKING_SIDE = 40  # larger images are brought down to about this by the first convolution's stride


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


def convolutional_network(height: int, width: int) -> nn.Sequential:
    """Pairs of convolutions between poolings. It ends by flattening, since where a thing lies may matter."""
    stride = max(1, round(min(height, width) / WORKING_SIDE))
    layers = [*normalized(32, 3 if stride == 1 else 2 * stride - 1, stride), nn.ReLU()]
    side = -(-max(height, width) // stride)
    channels = 64
    while side > 8 or channels == 64:
        pool = [nn.MaxPool(2, padding="same")] if side > 8 else []
        layers += [*pool, *normalized(channels, 3), nn.ReLU(), *normalized(channels, 3), nn.ReLU()]
        side = -(-side // 2)
        channels = min(2 * channels, 192)
    return nn.Sequential(*layers, nn.MaxPool(2, padding="same"), nn.Flatten(), nn.Dropout(0.25))


def automatic(situation: Situation) -> dict[str, Any]:
    height, width, _ = situation.encoding.example
    network = convolutional_network(height, width)
    side = min(height, width)
    recipe = for_given(network, situation)
    # Never a flip: nothing in the pixels says whether a mirror image keeps its label, and a digit's does not.
    # Nor a shift in regression, where the target may be a position.
    augment = Augmentation(shift=max(side // 16, 1), crop=0.6 if side >= 64 else 1)
    return recipe | {
        "network": network,
        "augment": augment if situation.is_classification and side >= 12 else None,
        "epochs": situation.epochs_for(EXAMPLES_SEEN // recipe["batch_size"], recipe["batch_size"], 4, 40),
    }
