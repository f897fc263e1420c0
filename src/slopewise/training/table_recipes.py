"""The defaults for tables."""

from __future__ import annotations

from typing import Any

from slopewise import nn, zoo
from slopewise.formulas import losses, optim, schedules
from slopewise.nn.tabular import TableEmbedding
from slopewise.training.situation import Situation


def for_given(network: nn.Layer, situation: Situation) -> dict[str, Any]:
    batch_size = 32 if situation.rows < 1000 else 64 if situation.rows < 20_000 else 256
    return {
        "optimizer": optim.Adam(),
        "learning_rate": 0.003 if situation.rows > 1000 else 0.01,
        "schedule": schedules.Cosine(),
        "batch_size": batch_size,
        "epochs": situation.epochs_for(10_000, batch_size, 5, 200),
        "validation_fraction": situation.held_out(0.1, 20_000),
    }


def automatic(situation: Situation) -> dict[str, Any]:
    embedding = TableEmbedding(situation.encoding.numbers, situation.encoding.levels)
    return {
        "network": nn.Sequential(embedding, *zoo.mlp(128, 128, 128, activation="silu").layers),
        "loss": losses.Logistic(0.1) if situation.is_classification else losses.Squared(),
        "optimizer": optim.AdamW(beta2=0.95),
        "learning_rate": 0.005,
        "schedule": schedules.Cosine(warmup=1),
        "batch_size": 128,
        "epochs": situation.epochs_for(4_000, 128, 3, 100),
        "n_members": 2,
        "validation_fraction": situation.held_out(0.1, 20_000),
        "calibrate": True,
    }
