"""Write a recorded program as PyTorch's functions: for whatever has no module of its own there."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import fx
from torch.nn import functional

from slopewise.engine.program import Program
from slopewise.engine.program import operations as op
from slopewise.engine.program.operations import Shape, Window


def padded(x: fx.Proxy, window: Window, fill: float = 0.0) -> fx.Proxy:
    """Of images with channels first."""
    (top, left), (bottom, right) = window.before, window.after
    return functional.pad(x, (left, right, top, bottom), value=fill)


def written(program: Program, given: Mapping[str, fx.Proxy], like: fx.Proxy) -> dict[str, fx.Proxy]:
    """The outputs of a program for one row, for any number of rows. `given` has its feeds and its state.

    Every tensor has our four axes. Constants take the type and the device of `like`.
    """
    values: list[fx.Proxy] = []
    for operation, places, shape in program.instructions:
        operands = [values[at] for at in places]
        match operation:
            case op.State(name) | op.Feed(name):
                value = given[name].reshape(-1, *shape[1:])
            case op.Constant(number):
                value = like.new_full(tuple(shape), number)
            case op.Position():
                value = (like.new_ones(shape.size).cumsum(0) - 1).reshape(tuple(shape))
            case op.Concatenate():  # a constant has one row, and needs as many as the others
                first_channels = torch.broadcast_tensors(*(each[..., :1] for each in operands))
                value = torch.cat([each.expand(first_channels[0].size(0), -1, -1, -1) for each in operands], 3)
            case _:
                value = _applied(operation, shape, operands)
        values.append(value)
    return {name: values[at] for name, at in program.outputs.items()}


def _by_head(x: fx.Proxy, heads: int | fx.Proxy) -> fx.Proxy:
    return x.flatten(1, 2).unflatten(2, (heads, -1)).transpose(1, 2)


def _applied(operation: op.Operation, shape: Shape, operands: list[fx.Proxy]) -> fx.Proxy:
    x = operands[0]
    other = operands[-1]
    match operation:
        case op.Elementwise(function):
            return getattr(torch, "eq" if function == "equal" else function)(*operands)
        case op.Reduce(function, axes):
            return x.sum(axes, keepdim=True) if function == "sum" else x.amax(axes, keepdim=True)
        case op.Product(transpose_left, transpose_right):
            left = x.flatten(1).t() if transpose_left else x.flatten(1)
            right = other.flatten(1).t() if transpose_right else other.flatten(1)
            return (left @ right).reshape(-1, *shape[1:])
        case op.Convolution(window):
            filters = other.reshape(*window.size, -1, shape.channels).permute(3, 2, 0, 1)
            return torch.conv2d(padded(x.permute(0, 3, 1, 2), window), filters, None, window.stride).permute(0, 2, 3, 1)
        case op.Pool("max", window):
            images = padded(x.permute(0, 3, 1, 2), window, -torch.inf)
            return functional.max_pool2d(images, window.size, window.stride).permute(0, 2, 3, 1)
        case op.Pool("sum", window):
            images = padded(x.permute(0, 3, 1, 2), window)
            return functional.avg_pool2d(images, window.size, window.stride, divisor_override=1).permute(0, 2, 3, 1)
        case op.Compare(heads):
            return _by_head(x, heads) @ _by_head(other, heads).transpose(2, 3)
        case op.Mix(transposed):
            mixed = (x.transpose(2, 3) if transposed else x) @ _by_head(other, x.size(1))
            return mixed.transpose(1, 2).reshape(-1, *shape[1:])
        case op.Lookup():
            return other.flatten(1)[x[..., 0].long()]
        case op.Slice(start):
            return x[..., start : start + shape.channels]
        case op.Reshape():
            return x.reshape(-1, *shape[1:])
    raise ValueError(f"The operation {type(operation).__name__} cannot be exported to PyTorch.")
