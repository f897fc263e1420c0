"""The architecture that some pretrained weights for pictures belong to."""

from __future__ import annotations

from pathlib import Path

from slopewise import zoo
from slopewise.zoo import hub
from slopewise.zoo.pretrained import Pretrained


def architecture_of(weights: str) -> str:
    """Its name in the zoo. timm's files begin with theirs, and others say it in a config.json."""
    name = Path(weights).name
    known = [each for each in zoo.__all__ if name.startswith(each) and each not in ("vit", "transformer", "mlp")]
    if known:
        return known[0]
    if hub.find(weights, "config.json") is None:
        raise ValueError(f"--weights needs --model, to say which architecture {weights} is for.")
    named = hub.read_json(weights, "config.json").get("architecture")
    return str(named) if named in zoo.__all__ else "vit"


def pretrained(weights: str) -> Pretrained:
    network: Pretrained = getattr(zoo, architecture_of(weights))(weights=weights)
    return network
