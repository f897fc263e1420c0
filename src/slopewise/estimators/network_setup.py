"""From a network estimator's arguments and first data to its encoding and its untrained networks."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from slopewise import nn
from slopewise.backends import create_backend
from slopewise.data.features import fit_table
from slopewise.data.parts import as_table
from slopewise.data.pixels import ImageEncoding, as_images, normalization, sides_of
from slopewise.formulas.losses import Poisson
from slopewise.limits import check_memory
from slopewise.training.architecture import Architecture
from slopewise.training.network import Clock, Network
from slopewise.training.problem import Examples
from slopewise.training.situation import is_auto
from slopewise.zoo.pretrained import IMAGENET_DEVIATION, IMAGENET_MEAN, IMAGENET_SIDE, Pretrained

BYTES_PER_WEIGHT = 20  # itself, its gradient, two moments, and the best so far


def fit_encoding(model: Any, X: Any, incremental: bool) -> tuple[Any, Any, str | None]:
    """The encoding, the encoded inputs, and the scaling that "auto" came to."""
    images, is_pretrained = as_images(X), isinstance(model.network, Pretrained)
    if images is None:
        usual = "robust" if is_auto(model.network) else "standard"
        table, scaling = as_table(X), usual if is_auto(model.scaling) else model.scaling
        model._note_columns(table)
        kinds = model.kinds
        if incremental and isinstance(table, pd.DataFrame):  # what is constant in the first chunk may vary later
            kinds = dict.fromkeys(table.select_dtypes("floating"), "number") | dict(kinds or {})
        return *fit_table(table, scaling, kinds), scaling
    sides = sides_of(model.image_size, "image_size") or ((IMAGENET_SIDE,) * 2 if is_pretrained else None)
    encoding, inputs = ImageEncoding.fit(images, sides, 3 if is_pretrained else None)
    model._note_columns(inputs)
    return encoding, inputs, ("imagenet" if is_pretrained else "standard") if is_auto(model.scaling) else model.scaling


def create_networks(
    model: Any, recipe: Any, examples: Examples, seed: int, placement: tuple[str, int]
) -> list[Network]:
    encoding, is_images = model._encoding, examples.inputs.ndim == 4
    last = getattr(model, "output_activation", None)
    last = None if last is None else nn.Activation.resolve(last, "output_activation")
    architecture = Architecture(
        recipe.network, encoding.example, model._targets.outputs, last, is_images, encoding.levels
    )
    count = recipe.n_members * sum(each.value.shape.size for each in architecture.parameters().values())
    check_memory(BYTES_PER_WEIGHT * count, f"Training {count:,} weights", "Use a smaller network, or fewer members.")
    start = {}
    if is_images and recipe.scaling == "imagenet":
        mean, deviation = (np.array(each) * encoding.white for each in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        start = {"input.mean": mean, "input.scale": 1 / deviation}
    elif is_images:
        start = dict(zip(("input.mean", "input.scale"), normalization(examples.inputs, recipe.scaling), strict=True))
    if isinstance(recipe.loss, Poisson) and last is None:  # counts are not rescaled, so the output starts at their mean
        start["output.bias"] = np.log(examples.targets[examples.rows].mean(axis=0) + 1e-6)
    networks = []
    for number in range(recipe.n_members):
        own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0]) if number else seed
        network = Network(architecture, create_backend(*placement), Clock(own_seed))
        network.placement = placement
        network.initialize(np.random.default_rng([own_seed, 2**31 + 1]))
        network.write(start)
        networks.append(network)
    return networks
