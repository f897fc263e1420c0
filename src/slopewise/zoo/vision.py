"""Pretrained vision transformers, in the transformers library's layout: DINOv2 and ViT."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopewise import nn
from slopewise.files.migrations import Json
from slopewise.nn.scope import Parameter
from slopewise.zoo import configs, hub
from slopewise.zoo.pretrained import Framing, Preparation, Pretrained

BILINEAR = 2  # Pillow's number
CUBIC = -0.75  # the constant of PyTorch's bicubic kernel


@dataclass(frozen=True, repr=False, init=False)
class PretrainedTransformer(Pretrained):
    """It holds all that its files say but the weights, so that a saved model needs none of them."""

    prepared: Preparation = Preparation()  # noqa: RUF009 - it is frozen

    def __init__(self, *layers: nn.Layer, weights: str, prepared: Preparation) -> None:
        object.__setattr__(self, "prepared", prepared)
        super().__init__(*layers, weights=weights)

    @property
    def preparation(self) -> Preparation:
        return self.prepared

    def __repr__(self) -> str:
        return f"vit(weights={self.weights!r})"

    def load(self, parameters: Mapping[str, Parameter]) -> dict[str, np.ndarray]:
        theirs = configs.read_arrays(self.weights)
        with configs.blaming(self.weights):
            positions = theirs["embeddings.position_embeddings"][0]
            # Ours adds positions before the class token joins the patches, so that takes its own with it.
            theirs["class token.weight"] = theirs["embeddings.cls_token"].ravel() + positions[0]
        sides = (1, *parameters["network.0.1.weight"].shape)[-3:-1]
        theirs["positions.weight"] = _resized(positions[1:], *sides)
        modules = ["embeddings.patch_embeddings.projection", "positions", "class token"]
        attention = [*(f"attention.attention.{part}" for part in ("query", "key", "value")), "attention.output.dense"]
        block = ["layernorm_before", *attention, "layernorm_after", "intermediate.dense", "output.dense"]
        if "encoder.layer.0.layer_scale1.lambda1" in theirs:
            block = ["norm1", *attention, "layer_scale1", "norm2", "mlp.fc1", "mlp.fc2", "layer_scale2"]
        for number in range(len(self.layers) - 2):
            modules += [f"encoder.layer.{number}.{module}" for module in block]
        return configs.matched(self.weights, parameters, [*modules, "layernorm"], theirs)


def _cubic_weights(old: int, new: int) -> np.ndarray:
    """(new, old), for pixels that are cells rather than points, with the ends repeated."""
    weights = np.zeros((new, old))
    places = (np.arange(new) + 0.5) * old / new - 0.5
    for step in range(-1, 3):
        taps = np.floor(places).astype(int) + step
        gap = np.abs(places - taps)
        near = ((CUBIC + 2) * gap - (CUBIC + 3)) * gap**2 + 1
        far = CUBIC * (((gap - 5) * gap + 8) * gap - 4)
        weights[np.arange(new), np.clip(taps, 0, old - 1)] += np.where(gap <= 1, near, far)
    return weights


def _resized(positions: np.ndarray, height: int, width: int) -> np.ndarray:
    side = math.isqrt(len(positions))
    grid = positions[: side * side].reshape(side, side, -1)
    resized: np.ndarray = _cubic_weights(side, width) @ np.tensordot(_cubic_weights(side, height), grid, 1)
    return resized


def _sides(size: Json) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size["height"], size["width"])


def _preparation(model: str, config: Json) -> Preparation:
    """What a file leaves out is what the library's processor for ViT would take."""
    given = hub.read_json(model, "preprocessor_config.json")
    size = given.get("size", config["image_size"])
    margin = None
    if given.get("do_center_crop"):
        sides = _sides(given["crop_size"])
        if not isinstance(size, int) and "shortest_edge" not in size:
            raise ValueError(f"{model} stretches its pictures and then crops them, which Slopewise does not.")
        margin = (size if isinstance(size, int) else size["shortest_edge"]) / min(sides)
    else:
        sides = _sides(size)
    mean = np.broadcast_to(given.get("image_mean", 0.5), 3)
    deviation = np.broadcast_to(given.get("image_std", 0.5), 3)
    if not given.get("do_normalize", True):
        mean = np.zeros(3)
        deviation = np.ones(3)
    white = 255 * given.get("rescale_factor", 1 / 255) if given.get("do_rescale", True) else 255
    framing = Framing(margin, given.get("resample", BILINEAR))
    return Preparation(sides, tuple((mean / white).tolist()), tuple((deviation / white).tolist()), framing)


def pretrained_vit(model: str) -> PretrainedTransformer:
    config = configs.read_config(model, configs.PICTURE_TYPES)
    with configs.blaming(model):
        width = config["hidden_size"]
        is_dinov2 = config["model_type"] == "dinov2"
        hidden = int(width * config["mlp_ratio"]) if is_dinov2 else config["intermediate_size"]
        norm = nn.LayerNorm(config["layer_norm_eps"])
        scale = [nn.Scale()] if is_dinov2 else []
        activation = configs.activation_of(config)
        attention = nn.Residual(norm, nn.SelfAttention(config["num_attention_heads"]), *scale)
        block = nn.Sequential(
            attention, nn.Residual(norm, nn.Conv1d(hidden, 1), activation, nn.Conv1d(width, 1), *scale)
        )
        # After the last attention, only the class token is needed.
        last = nn.Sequential(
            attention, nn.FirstToken(), nn.Residual(norm, nn.Dense(hidden), activation, nn.Dense(width), *scale)
        )
        patch = config["patch_size"]
        stem = nn.Sequential(nn.Conv2d(width, patch, patch), nn.Positions(), nn.ClassToken())
        layers = stem, *[block] * (config["num_hidden_layers"] - 1), last, norm
        return PretrainedTransformer(*layers, weights=model, prepared=_preparation(model, config))
