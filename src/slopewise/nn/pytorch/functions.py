"""Read a call of one of PyTorch's functions, or of a tensor's methods, as our layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import fx

from slopewise import nn
from slopewise.nn.pytorch.modules import Axes, Piece, Read, Unknown, read_module, require


def _dropout(p: float = 0.5, training: bool = True, inplace: bool = False) -> torch.nn.Module:
    return torch.nn.Dropout(p)


def _max_pool2d(*arguments: object, **options: object) -> torch.nn.Module:
    if len(arguments) > 4:  # the module has its last two in the other order
        raise Unknown("with so many arguments")
    return torch.nn.MaxPool2d(*arguments, **options)


def _flatten(start_dim: int = 0, end_dim: int = -1) -> torch.nn.Module:
    return torch.nn.Flatten(start_dim, end_dim)


# Each takes the function's arguments after the tensor.
AS_MODULES: dict[str, Callable[..., torch.nn.Module]] = {
    "relu": torch.nn.ReLU, "leaky_relu": torch.nn.LeakyReLU, "gelu": torch.nn.GELU, "silu": torch.nn.SiLU,
    "selu": torch.nn.SELU, "mish": torch.nn.Mish, "softplus": torch.nn.Softplus, "sigmoid": torch.nn.Sigmoid,
    "tanh": torch.nn.Tanh, "dropout": _dropout, "flatten": _flatten, "max_pool1d": torch.nn.MaxPool1d,
    "max_pool2d": _max_pool2d, "avg_pool1d": torch.nn.AvgPool1d, "avg_pool2d": torch.nn.AvgPool2d,
    "adaptive_avg_pool1d": torch.nn.AdaptiveAvgPool1d, "adaptive_avg_pool2d": torch.nn.AdaptiveAvgPool2d,
}  # fmt: skip
# Channels are always last here, so moving them only changes how later calls are read.
MOVES: dict[tuple[Axes, tuple[int, ...]], Axes] = {
    ("given", (0, 3, 1, 2)): "first",
    ("last", (0, 3, 1, 2)): "first",
    ("given", (0, 2, 3, 1)): "last",
    ("first", (0, 2, 3, 1)): "last",
    ("given", (0, 2, 1)): "series",
    ("steps", (0, 2, 1)): "series",
    ("series", (0, 2, 1)): "steps",
}
PIXEL_AXES: dict[Axes, tuple[set[int], ...]] = {
    "first": ({2, 3}, {-2, -1}),
    "last": ({1, 2}, {-3, -2}),
    "series": ({2}, {-1}),
    "steps": ({1}, {-2}),
}


def name_of(node: fx.Node) -> str:
    return getattr(node.target, "__name__", str(node.target)).removesuffix("_")


def _spread(arguments: Sequence[object]) -> tuple[object, ...]:
    """f(1, 2) and f((1, 2)) are the same call."""
    if len(arguments) == 1 and isinstance(arguments[0], tuple | list):
        return tuple(arguments[0])
    return tuple(arguments)


def read_function(name: str, arguments: Sequence[object], options: Mapping[str, object], axes: Axes) -> Read:
    """`arguments` are those after the tensor."""
    if name in ("view", "reshape"):
        return _reshaped(_spread(arguments), axes)
    if any(isinstance(each, fx.Node) for each in (*arguments, *options.values())):
        raise Unknown("with an argument that is computed")
    if name in AS_MODULES:
        return read_module(AS_MODULES[name](*arguments, **options), axes)
    if name in ("contiguous", "clone"):
        return [], axes
    if name == "transpose" and set(arguments) in ({1, 2}, {-1, -2}, {1, -1}):
        return read_function("permute", (0, 2, 1), {}, axes)
    if name == "permute":
        for (before, order), after in MOVES.items():
            if (before, order) == (axes, _spread(arguments)):
                return [], after
    if name == "mean":
        return _mean(dict(zip(("dim", "keepdim"), arguments, strict=False)) | dict(options), axes)
    if name == "squeeze" and axes == "pooled":
        return [], "flat" if not arguments else axes
    if name == "getitem" and arguments[0] in ((slice(None), 0), (slice(None), 0, slice(None))):
        require(axes, "steps")
        return [Piece(nn.FirstToken())], "flat"
    raise Unknown


def _reshaped(sides: tuple[object, ...], axes: Axes) -> Read:
    """Only a flattening: (rows, -1), or (-1, features). A wrong number of features shows in the next weights."""
    if len(sides) != 2 or not (sides[0] == -1 or isinstance(sides[0], fx.Node)):
        raise Unknown("but to flatten")
    return read_module(torch.nn.Flatten(), axes)


def _mean(options: Mapping[str, object], axes: Axes) -> Read:
    if set(_spread([options.get("dim")])) not in PIXEL_AXES.get(axes, ()):
        raise Unknown("but over all pixels or steps")
    if options.get("keepdim"):
        require(axes, "first", "series")
        return [Piece(nn.GlobalAvgPool())], "pooled"
    return [Piece(nn.GlobalAvgPool())], "flat"
