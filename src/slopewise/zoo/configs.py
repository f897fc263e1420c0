"""What the models of the transformers library share: a config.json, and the names of their arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from slopewise import nn
from slopewise.files.migrations import Json
from slopewise.nn.scope import Parameter
from slopewise.text import listed
from slopewise.zoo import hub

PICTURE_TYPES = ["dinov2", "vit"]
TEXT_TYPES = ["bert"]
ACTIVATIONS = {"gelu": nn.GELU(), "relu": nn.ReLU(), "silu": nn.SiLU()}
# Each has no counterpart here unless it is absent, or has this value.
USUAL = {
    "position_embedding_type": "absolute",
    "use_swiglu_ffn": False,
    "qkv_bias": True,
    "is_decoder": False,
    "num_channels": 3,
}
THEIR_NAMES = {"scale": ("weight", "gamma", "lambda1"), "shift": ("bias", "beta")}


def read_config(model: str, types: Sequence[str]) -> Json:
    """It refuses an architecture that is not among these, before the weights are fetched."""
    config = hub.read_json(model, "config.json")
    kind = config.get("model_type") or config.get("architecture")
    if kind not in (*PICTURE_TYPES, *TEXT_TYPES):
        raise ValueError(
            f"{model} has the architecture {kind!r}, which Slopewise lacks. It has {listed(PICTURE_TYPES)} for "
            f"pictures and {listed(TEXT_TYPES)} for text; and with --model, the zoo's networks in timm's layout."
        )
    if kind not in types:
        use = "text. Give it as --text-model" if kind in TEXT_TYPES else "pictures. Give it as --weights"
        raise ValueError(f"{model} is a model of {use}.")
    for name, usual in USUAL.items():
        if config.get(name, usual) != usual:
            raise ValueError(f"{model} has {name}={config[name]!r}, which Slopewise lacks.")
    if config.get("hidden_act", "gelu") not in ACTIVATIONS:
        raise ValueError(f"{model} has the activation {config['hidden_act']!r}, which Slopewise lacks.")
    return config


def activation_of(config: Json) -> nn.Activation:
    return ACTIVATIONS[config.get("hidden_act", "gelu")]


@contextmanager
def blaming(model: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ValueError(f"The files of {model} lack {error}.") from None


def read_arrays(model: str) -> dict[str, np.ndarray]:
    """A model with a head of its own puts its type's name before those of its body."""
    arrays = {}
    for name, array in hub.read_arrays(model).items():
        first, _, rest = name.partition(".")
        arrays[rest if first in (*PICTURE_TYPES, *TEXT_TYPES) else name] = array
    return arrays


def matched(
    model: str, parameters: Mapping[str, Parameter], modules: Sequence[str], theirs: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each parameter's array. `modules` are their names for our layers that have parameters, in turn."""
    layers = dict(zip(dict.fromkeys(name.rpartition(".")[0] for name in parameters), modules, strict=True))
    arrays = {}
    for name, parameter in parameters.items():
        layer, _, part = name.rpartition(".")
        keys = [f"{layers[layer]}.{each}" for each in THEIR_NAMES.get(part, (part,))]
        array = next((theirs[key] for key in keys if key in theirs), None)
        if array is not None and array.ndim > 1 and parameter.role == "weight":  # theirs have the outputs first
            array = array.transpose(*range(2, array.ndim), 1, 0)
        if array is None or array.squeeze().shape != np.empty(parameter.shape, bool).squeeze().shape:
            raise ValueError(f"The weights of {model} do not fit its config.json, at {keys[0]}.")
        arrays[name] = np.ascontiguousarray(array, np.float32).reshape(parameter.shape)
    return arrays
