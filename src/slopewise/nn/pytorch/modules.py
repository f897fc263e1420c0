"""Read one of PyTorch's modules as our layers, with its weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch

from slopewise import nn
from slopewise.nn.pytorch.activations import MODULES
from slopewise.nn.pytorch.writing import PROJECTIONS

# What a tensor's axes are, besides the layouts of `graphs`. "given" is the input, until something shows what it is.
# "pooled" has one pixel. "by channel" is flat, but in the order of "first".
Axes = Literal["given", "flat", "first", "last", "series", "steps", "pooled", "by channel"]
ACTIVATIONS = {theirs: ours for ours, theirs in MODULES.items()}
USUAL_SETTINGS = {
    "groups": 1, "dilation": 1, "padding_mode": "zeros", "ceil_mode": False, "return_indices": False,
    "divisor_override": None, "approximate": "none", "beta": 1, "track_running_stats": True, "max_norm": None,
    "add_zero_attn": False, "bias_k": None, "batch_first": True, "start_dim": 1, "end_dim": -1,
}  # fmt: skip


class Unknown(Exception):
    """We have nothing that does the same. Its text says what stands in the way, where that is not the whole."""


@dataclass(frozen=True)
class Piece:
    """A layer, with its arrays by their names within it."""

    layer: nn.Layer
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    by_channel: tuple[str, ...] = ()  # see Imported


Read = tuple[list[Piece], Axes]


def gathered(layer: nn.Layer, pieces: dict[str, Piece]) -> Piece:
    """A container, from its pieces by their names."""
    arrays = {f"{at}.{name}": array for at, piece in pieces.items() for name, array in piece.arrays.items()}
    return Piece(layer, arrays, tuple(f"{at}.{name}" for at, piece in pieces.items() for name in piece.by_channel))


def _numbered(pieces: Sequence[Piece]) -> dict[str, Piece]:
    return {str(number): piece for number, piece in enumerate(pieces)}


def in_turn(pieces: Sequence[Piece]) -> Piece:
    return gathered(nn.Sequential(*(piece.layer for piece in pieces)), _numbered(pieces))


def branching(kind: type[nn.Residual | nn.Concatenate], kept: Sequence[Piece], added: Sequence[Piece]) -> Piece:
    layers = [piece.layer for piece in added]
    if not kept:
        return gathered(kind(*layers), _numbered(added))
    shortcut = in_turn(kept)
    return gathered(kind(*layers, shortcut=shortcut.layer), _numbered(added) | {"shortcut": shortcut})


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return np.array(tensor.detach().cpu().float().numpy())


def _or_filled(tensor: torch.Tensor | None, size: int, number: float) -> np.ndarray:
    return np.full(size, number, np.float32) if tensor is None else as_array(tensor)


def require(axes: Axes, *allowed: Axes) -> None:
    if axes not in allowed:
        raise Unknown("on these axes")


def read_module(module: torch.nn.Module, axes: Axes) -> Read:
    for name, usual in USUAL_SETTINGS.items():
        value = getattr(module, name, usual)
        if isinstance(value, torch.Tensor) or value not in (usual, (usual,), (usual, usual)):
            raise Unknown(f"with {name}={value!r}")
    if type(module) in ACTIVATIONS:
        return [Piece(ACTIVATIONS[type(module)]())], axes
    match type(module).__name__:
        case "LeakyReLU":
            return [Piece(nn.LeakyReLU(module.negative_slope))], axes
        case "Dropout":
            return [Piece(nn.Dropout(module.p))], axes
        case "Flatten":
            is_by_channel = axes in ("given", "first", "series", "by channel")
            return [Piece(nn.Flatten())], "by channel" if is_by_channel else "flat"
        case "Linear":
            return _linear(module, axes)
        case "Conv1d" | "Conv2d":
            return _convolution(module, axes)
        case "MaxPool1d" | "MaxPool2d" | "AvgPool1d" | "AvgPool2d":
            return _pool(module, axes)
        case "AdaptiveAvgPool1d" | "AdaptiveAvgPool2d":
            require(axes, "given", "first", "series")
            if module.output_size not in (1, (1,), (1, 1), [1, 1]):
                raise Unknown(f"with output_size={module.output_size}")
            return [Piece(nn.GlobalAvgPool())], "pooled"
        case "BatchNorm1d" | "BatchNorm2d":
            return _batch_norm(module, axes)
        case "LayerNorm":
            return [_layer_norm(module, axes)], axes
        case "Embedding":
            layer = nn.Embedding(module.num_embeddings, module.embedding_dim)
            return [Piece(layer, {"weight": as_array(module.weight)})], "steps"
        case "MultiheadAttention":
            return [_attention(module, axes)], "steps"
        case "TransformerEncoderLayer":
            return _encoder_layer(module, axes), "steps"
        case "TransformerEncoder":
            pieces = [piece for each in module.layers for piece in _encoder_layer(each, axes)]
            return pieces + ([] if module.norm is None else read_module(module.norm, "steps")[0]), "steps"
    raise Unknown


def _with_bias(module: torch.nn.Module, weight: np.ndarray) -> dict[str, np.ndarray]:
    return {"weight": weight} if module.bias is None else {"weight": weight, "bias": as_array(module.bias)}


def _linear(module: torch.nn.Linear, axes: Axes) -> Read:
    require(axes, "given", "flat", "by channel", "steps", "last")
    weight = as_array(module.weight).T
    has_bias = module.bias is not None
    if axes in ("steps", "last"):
        return [Piece(nn.Conv1d(module.out_features, 1, bias=has_bias), _with_bias(module, weight[None]))], axes
    by_channel = ("weight",) if axes == "by channel" else ()
    return [Piece(nn.Dense(module.out_features, has_bias), _with_bias(module, weight), by_channel)], "flat"


def _convolution(module: torch.nn.Conv1d | torch.nn.Conv2d, axes: Axes) -> Read:
    weight = as_array(module.weight)
    has_bias = module.bias is not None
    if isinstance(module, torch.nn.Conv2d):
        require(axes, "given", "first", "pooled")
        layer = nn.Conv2d(module.out_channels, module.kernel_size, module.stride, module.padding, has_bias)
        return [Piece(layer, _with_bias(module, weight.transpose(2, 3, 1, 0)))], "first"
    require(axes, "given", "series")
    padding = module.padding if isinstance(module.padding, str) else module.padding[0]
    along = nn.Conv1d(module.out_channels, module.kernel_size[0], module.stride[0], padding, has_bias)
    return [Piece(along, _with_bias(module, weight.T))], "series"


def _pool(module: torch.nn.Module, axes: Axes) -> Read:
    name = type(module).__name__
    kind = nn.MaxPool if name.startswith("Max") else nn.AvgPool
    if np.any(module.padding) and not getattr(module, "count_include_pad", True):
        raise Unknown("with count_include_pad=False")
    stride = module.stride or module.kernel_size
    if name.endswith("2d"):
        require(axes, "given", "first")
        return [Piece(kind(module.kernel_size, stride, module.padding))], "first"
    require(axes, "given", "series")
    size, stride, padding = (int(np.ravel(each)[0]) for each in (module.kernel_size, stride, module.padding))
    return [Piece(kind((1, size), (1, stride), (0, padding)))], "series"


def _normalizing(layer: nn.Layer, arrays: dict[str, np.ndarray], axes: Axes) -> Piece:
    return Piece(layer, arrays, tuple(arrays) if axes == "by channel" else ())


def _batch_norm(module: torch.nn.BatchNorm1d | torch.nn.BatchNorm2d, axes: Axes) -> Read:
    require(axes, "given", "flat", "by channel", "first", "series", "pooled")
    arrays = {
        "scale": _or_filled(module.weight, module.num_features, 1),
        "shift": _or_filled(module.bias, module.num_features, 0),
        "mean": as_array(module.running_mean),
        "variance": as_array(module.running_var),
    }
    layer = nn.BatchNorm(epsilon=module.eps)
    return [_normalizing(replace(layer, momentum=module.momentum or layer.momentum), arrays, axes)], axes


def _layer_norm(module: torch.nn.LayerNorm, axes: Axes) -> Piece:
    require(axes, "given", "flat", "by channel", "last", "steps")
    size, *others = module.normalized_shape
    if others:
        raise Unknown("over several axes")
    arrays = {"scale": _or_filled(module.weight, size, 1), "shift": _or_filled(module.bias, size, 0)}
    return _normalizing(nn.LayerNorm(module.eps), arrays, axes)


def _attention(module: torch.nn.MultiheadAttention, axes: Axes) -> Piece:
    require(axes, "given", "steps")
    size = module.embed_dim
    weights = [*np.split(as_array(module.in_proj_weight), 3), as_array(module.out_proj.weight)]
    biases = [*np.split(_or_filled(module.in_proj_bias, 3 * size, 0), 3), _or_filled(module.out_proj.bias, size, 0)]
    arrays = {}
    for name, weight, bias in zip((*PROJECTIONS, "output"), weights, biases, strict=True):
        arrays[f"{name}.weight"] = weight.T
        arrays[f"{name}.bias"] = bias
    return Piece(nn.SelfAttention(module.num_heads), arrays)


def _encoder_layer(block: torch.nn.TransformerEncoderLayer, axes: Axes) -> list[Piece]:
    require(axes, "given", "steps")
    known = {torch.nn.functional.relu: torch.nn.ReLU(), torch.nn.functional.gelu: torch.nn.GELU()}
    activation = known.get(block.activation, block.activation)
    halves = (
        (block.norm1, [block.self_attn, block.dropout1]),
        (block.norm2, [block.linear1, activation, block.dropout, block.linear2, block.dropout2]),
    )
    pieces = []
    for norm, modules in halves:
        inner = [piece for module in modules for piece in read_module(module, "steps")[0]]
        if block.norm_first:
            pieces.append(branching(nn.Residual, [], [_layer_norm(norm, "steps"), *inner]))
        else:
            pieces += [branching(nn.Residual, [], inner), _layer_norm(norm, "steps")]
    return pieces
