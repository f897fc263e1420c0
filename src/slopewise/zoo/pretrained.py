"""Pretrained weights in timm's or torchvision's layout."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from slopewise.files.parts import Part
from slopewise.nn import Layer, Sequential
from slopewise.nn.scope import Parameter
from slopewise.zoo import hub

# How ImageNet's pictures were prepared for these weights, on a scale of 0 to 1.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
IMAGENET_SIDE = 224
THEIR_NAMES = {"scale": "weight", "shift": "bias", "mean": "running_mean", "variance": "running_var"}
# With these changes, sorting the names of one kind of layer puts them in the order in which they run.
RENAMED = {r"transition(\d+)": r"denseblock\1.z", "norm0": "a", "^classifier": "pre_logits"}


@dataclass(frozen=True)
class Framing(Part):
    """How a picture is brought to a network's size, where its makers did so in a way of their own."""

    margin: float | None  # it is resized to so many times the size, and cut to its centre; or with None, stretched
    resampling: int  # Pillow's number for the filter


@dataclass(frozen=True)
class Preparation(Part):
    """How pictures were prepared for some weights. The means and deviations are on a scale of 0 to 1."""

    sides: tuple[int, int] = IMAGENET_SIDE, IMAGENET_SIDE
    mean: tuple[float, ...] = IMAGENET_MEAN
    deviation: tuple[float, ...] = IMAGENET_DEVIATION
    framing: Framing | None = None


@dataclass(frozen=True, repr=False, init=False)
class Pretrained(Sequential):
    """Layers whose training starts from `weights`: a safetensors file, a folder that holds one, or a hub name."""

    weights: str = ""

    def __init__(self, *layers: Layer, weights: str) -> None:
        object.__setattr__(self, "weights", weights)
        super().__init__(*layers)

    @property
    def preparation(self) -> Preparation:
        return Preparation()

    def load(self, parameters: Mapping[str, Parameter]) -> dict[str, np.ndarray]:
        """The initial value of each of these parameters. The file's output layer is left out."""
        theirs = hub.read_arrays(self.weights)
        waiting: dict[str, list[str]] = {"norm": [], "convolution": [], "dense": []}
        for module in sorted((name.removesuffix(".weight") for name in theirs if name.endswith(".weight")), key=_order):
            rank = theirs[f"{module}.weight"].ndim
            waiting["norm" if rank == 1 else "dense" if rank == 2 or "pre_logits" in module else "convolution"].append(
                module
            )
        arrays = {}
        modules = dict[str, str]()
        channels = 0
        for name, parameter in parameters.items():
            layer, _, part = name.rpartition(".")
            if layer not in modules:
                kind = {1: "norm", 2: "dense", 4: "convolution"}[len(parameter.shape)]
                modules[layer] = waiting[kind].pop(0) if waiting[kind] else "?"
            array = theirs.get(f"{modules[layer]}.{THEIR_NAMES.get(part, part)}")
            if array is not None and len(parameter.shape) == 4:
                channels = len(array)
                array = array.transpose(2, 3, 1, 0)
            elif array is not None and len(parameter.shape) == 2:
                # The first dense layer reads a flattened image: channels come first there, and last here.
                array = array.reshape(len(array), channels or 1, -1).transpose(2, 1, 0).reshape(-1, len(array))
                channels = 0
            if array is None or array.shape != parameter.shape:
                found = "nothing" if array is None else f"{modules[layer]}, of shape {array.shape},"
                raise ValueError(
                    f"{self.weights} does not fit this architecture and image size: it has {found} for {name}, "
                    f"of shape {parameter.shape}."
                )
            arrays[name] = array
        if waiting["norm"] or waiting["convolution"]:
            extra = (waiting["convolution"] or waiting["norm"])[0]
            raise ValueError(f"{self.weights} does not fit this architecture: there is no layer for its {extra}.")
        return arrays


def _order(module: str) -> list[str]:
    for pattern, replacement in RENAMED.items():
        module = re.sub(pattern, replacement, module)
    return [part.zfill(6) if part.isdigit() else part for part in re.split(r"(\d+)", module)]
