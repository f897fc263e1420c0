"""The defaults for tables."""

from __future__ import annotations

import math

import numpy as np

from slopewise import nn, zoo
from slopewise.data.derived.search import Taste
from slopewise.engine.formulas import losses, optim, schedules
from slopewise.families.network.situation import Situation
from slopewise.nn.tabular import TableEmbedding

# Below so many rows: the members, the folds that they hold out, the width of each layer, and the batch size.
SIZES = (
    (200, 5, 5, 128, 32),
    (2_000, 8, 8, 128, 64),
    (5_001, 8, 8, 128, 128),
    (30_000, 6, 10, 128, 128),
    (500_000, 2, 10, 256, 256),
    (math.inf, 1, 10, 256, 1024),
)
TASTE = Taste(most_levels=1000, ranks=True)
AVERAGED_ROWS = 30_000  # with more, the epochs are too few to average over
WORK_PER_SECOND = 1e10  # multiplications by one thread, on a modest CPU
MOST_EMBEDDED = 200  # among more numbers, no single one's shape repays four inputs


def for_given(network: nn.Layer, situation: Situation, freeze: object) -> dict[str, object]:
    batch_size = 32 if situation.rows < 1000 else 64 if situation.rows < 20_000 else 256
    return {
        "optimizer": optim.Adam(),
        "learning_rate": 0.003 if situation.rows > 1000 else 0.01,
        "schedule": schedules.Cosine(),
        "batch_size": batch_size,
        "epochs": situation.epochs_for(10_000, batch_size, 5, 200),
        "validation_fraction": situation.held_out(0.1, 20_000),
    }


def automatic(situation: Situation) -> dict[str, object]:
    """Few rows gain most from many members, and many rows from wider layers and more steps."""
    rows = situation.rows
    encoding = situation.encoding
    _, members, folds, width, batch_size = next(size for size in SIZES if rows < size[0])
    steps = 4_000 * (rows / 7_500) ** (0.6 if rows < 7_500 else 0.4)
    epochs = situation.epochs_for(steps, batch_size, 2, 100)
    waves = 16 if encoding.numbers <= MOST_EMBEDDED else 0
    embedding = TableEmbedding(encoding.numbers, encoding.levels, waves=waves, frequency=0.3)
    hidden = zoo.mlp(width, width, width, activation="mish", dropout=0.1 if rows < 2_000 else 0.05)
    if situation.seconds:
        work = 3 * rows * epochs * width * (encoding.example[2] + 3 * encoding.numbers + 2 * width)
        members = int(np.clip(situation.seconds * WORK_PER_SECOND / work, 1, members))
    recipe: dict[str, object] = {
        "network": nn.Sequential(embedding, *hidden.layers),
        "loss": losses.Logistic(0.1) if situation.is_classification else losses.Squared(),
        "optimizer": optim.AdamW(beta2=0.95, weight_decay=0.2 * min(1, 4_000 / steps)),
        "learning_rate": 0.005 if width < 256 else 0.003,
        "schedule": schedules.Cosine(restarts=3 if rows >= 2_000 and epochs >= 15 else 0, warmup=min(1, epochs / 50)),
        "batch_size": batch_size,
        "epochs": epochs,
        "n_members": members,
        "validation_fraction": situation.held_out(1 / folds, 20_000),
        "calibrate": True,
        "in_folds": True,
    }
    if rows >= AVERAGED_ROWS and epochs >= 15 and situation.is_usual_descent:
        recipe["patience"] = math.ceil(0.6 * epochs)  # over two turns of the schedule
    if rows < AVERAGED_ROWS and situation.is_usual_descent:
        # An average of the weights does what annealing would, in every epoch, so training can stop when it is done.
        longer = situation.epochs_for(1.5 * steps, batch_size, 2, 100 if rows < 2_000 else 150)
        recipe.update(schedule=schedules.Constant(), learning_rate=0.003, epochs=longer, averaging=0.1)
    return recipe
