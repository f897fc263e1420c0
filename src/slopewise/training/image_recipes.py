"""The defaults for images."""

from __future__ import annotations

from typing import Any

from slopewise import nn, zoo
from slopewise.formulas import losses, optim, schedules
from slopewise.training.situation import Situation


def for_given(network: nn.Layer, situation: Situation) -> dict[str, Any]:
    return {
        "loss": losses.Logistic(0.1) if situation.is_classification else losses.Squared(),
        "optimizer": optim.AdamW(),
        "learning_rate": 0.003,
        "schedule": schedules.OneCycle(),
        "batch_size": 64,
        "epochs": 15,
        "validation_fraction": situation.held_out(0.1, 2_000),
    }


def automatic(situation: Situation) -> dict[str, Any]:
    return for_given(nn.Sequential(), situation) | {"network": zoo.resnet20()}
