"""Notices for a phi that is written as PyTorch or Keras would want it."""

from __future__ import annotations

from slopewise import nn
from slopewise.data.encoding.targets import Labels, Targets
from slopewise.errors import counted, notify

WIDE_WINDOW = 6  # few filters are so large, and few layers have fewer filters


def notify_of_habits(phi: nn.Layer, example: tuple[int, int, int], targets: Targets) -> None:
    _notify_of_input_channels(phi.first, example[2])
    _notify_of_output_layer(phi, targets)


def _notify_of_input_channels(first: nn.Layer, channels: int) -> None:
    if not isinstance(first, nn.Conv1d | nn.Conv2d) or first.filters != channels:
        return
    if isinstance(first.size, int) and isinstance(first.stride, int) and first.size >= WIDE_WINDOW > first.stride > 2:
        meant = f"{type(first).__name__}({first.size}, {first.stride})"
        notify(
            f"{first!r} has {counted(first.filters, 'filter')} of size {first.size}. The input's channels are "
            f"inferred: for {first.size} filters of size {first.stride}, write {meant}."
        )


def _in_turn(layer: nn.Layer) -> list[nn.Layer]:
    if isinstance(layer, nn.Sequential):
        return [inner for each in layer.layers for inner in _in_turn(each)]
    return [layer]


def _notify_of_output_layer(phi: nn.Layer, targets: Targets) -> None:
    layers = _in_turn(phi)
    if layers and isinstance(layers[-1], nn.Sigmoid) and targets.outputs == 1 and isinstance(targets, Labels):
        layers = layers[:-1]
        widths = {1}
    else:
        widths = {targets.outputs, len(targets.classes) if isinstance(targets, Labels) else targets.outputs}
    if layers and isinstance(layers[-1], nn.Dense) and layers[-1].units in widths:
        notify(
            f"The network ends in {layers[-1]!r}, which looks like an output layer. The estimator adds its own, so "
            "there are two. End the network with its last hidden layer's activation."
        )
