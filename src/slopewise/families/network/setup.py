"""From a recipe and the first data to the untrained networks."""

from __future__ import annotations

import numpy as np
from sklearn.utils import Bunch

from slopewise import nn
from slopewise.data.encoding.pixels import ImageEncoding, normalization
from slopewise.data.encoding.series import SeriesEncoding
from slopewise.data.encoding.targets import Targets
from slopewise.engine.backends import create_backend
from slopewise.engine.formulas.losses import LogLink
from slopewise.estimator.lessons import Lesson
from slopewise.families.network.architecture import Architecture
from slopewise.families.network.habits import notify_of_habits
from slopewise.families.network.inputs import NetworkEncoding
from slopewise.families.network.network import Clock, Network, Placement
from slopewise.host.memory import check_memory
from slopewise.training.examples import Examples
from slopewise.zoo.pretrained import Preparation, Pretrained

BYTES_PER_WEIGHT = 20  # itself, its gradient, two moments, and the best so far


def create_networks(
    recipe: Bunch,
    encoding: NetworkEncoding,
    targets: Targets,
    last_activation: nn.Activation | None,
    lesson: Lesson,
    placement: Placement,
) -> list[Network]:
    examples = lesson.examples
    notify_of_habits(recipe.network, encoding.example, targets)
    normalizes = isinstance(encoding, ImageEncoding | SeriesEncoding)
    mirrors = bool(recipe.get("mirrors"))
    architecture = Architecture(
        recipe.network, encoding.example, targets.outputs, last_activation, normalizes, encoding.levels, mirrors
    )
    count = recipe.n_members * sum(each.value.shape.size for each in architecture.parameters().values())
    check_memory(BYTES_PER_WEIGHT * count, f"Training {count:,} weights", "Use a smaller network, or fewer members.")
    start = _normalization(encoding, examples, recipe) if normalizes else {}
    first = architecture.layers.first
    if isinstance(first, nn.Whitening) and normalizes:
        rows = examples.some(first.count_images(encoding.example)).rows
        images = np.reshape(examples.inputs[rows], (-1, *encoding.example))
        name = next(name for name in architecture.parameters() if name.startswith("network."))
        start[name] = first.measured((images - start["input.mean"]) * start["input.scale"])
    if isinstance(recipe.loss, LogLink) and last_activation is None:
        # These targets cannot be centred, so the output starts at their mean.
        means = np.average(examples.targets[examples.rows], axis=0, weights=examples.own_weights())
        start["output.bias"] = np.log(means + 1e-6)
    networks = []
    for number in range(recipe.n_members):
        seed = int(np.random.SeedSequence([lesson.seed, number]).generate_state(1)[0]) if number else lesson.seed
        network = Network(architecture, create_backend(*placement), Clock(seed))
        network.placement = placement
        network.initialize(np.random.default_rng([seed, 2**31 + 1]))
        network.write(start)
        networks.append(network)
    return networks


def _normalization(encoding: NetworkEncoding, examples: Examples, recipe: Bunch) -> dict[str, np.ndarray]:
    if recipe.scaling == "imagenet" and isinstance(encoding, ImageEncoding):
        preparation = recipe.network.preparation if isinstance(recipe.network, Pretrained) else Preparation()
        black, white = encoding.shades
        mean = black + np.array(preparation.mean) * (white - black)
        scale = 1 / (np.array(preparation.deviation) * (white - black))
    else:
        mean, scale = normalization(examples.inputs, examples.rows, recipe.scaling)
    return {"input.mean": mean, "input.scale": scale}
