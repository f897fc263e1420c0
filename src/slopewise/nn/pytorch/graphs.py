"""A PyTorch graph that is being written, and the ways in which it lays out one of our values."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import fx

from slopewise.engine.program.operations import Shape

# After the rows: "first" is (channels, height, width), and "last" (height, width, channels). "series" and "steps" are
# the same with one axis for all pixels. "flat" has one axis for everything, in the order of "last".
Layout = Literal["flat", "first", "last", "series", "steps"]


class Laid(NamedTuple):
    tensor: fx.Proxy
    shape: Shape
    layout: Layout

    def to(self, layout: Layout) -> fx.Proxy:
        _, height, width, channels = self.shape
        if layout == self.layout:
            return self.tensor
        if layout == "first":
            # Left channels-last in memory, PyTorch gets the gradient of a narrow, strided 1x1 convolution wrong.
            return self.to("last").permute(0, 3, 1, 2).contiguous()
        if layout == "series":
            return self.to("steps").permute(0, 2, 1)
        if layout == "flat" and self.shape.pixels == 1:
            return self.tensor.flatten(1)
        if self.layout == "first":
            return Laid(self.tensor.permute(0, 2, 3, 1), self.shape, "last").to(layout)
        if self.layout == "series":
            return Laid(self.tensor.permute(0, 2, 1), self.shape, "steps").to(layout)
        if layout == "flat":
            return self.tensor.flatten(1)
        if layout == "steps":
            return self.tensor.reshape(-1, height * width, channels)
        return self.tensor.reshape(-1, height, width, channels)


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C"))


class Graph:
    """It becomes a module that holds only PyTorch's own classes, so that it opens where Slopewise is absent."""

    def __init__(self) -> None:
        self._tracer = fx.proxy.GraphAppendingTracer(fx.Graph())
        self._held: dict[str, torch.nn.Module | torch.Tensor] = {}
        self.input = self._tracer.create_proxy("placeholder", "x", (), {})

    def call(self, name: str, module: torch.nn.Module, *inputs: fx.Proxy, **options: object) -> fx.Proxy:
        self._held[name] = module
        return self._tracer.create_proxy("call_module", name, inputs, options)

    def array(self, name: str, array: np.ndarray, is_learned: bool) -> fx.Proxy:
        self._held[name] = torch.nn.Parameter(as_tensor(array)) if is_learned else as_tensor(array)
        return self._tracer.create_proxy("get_attr", name, (), {})

    def module(self, result: fx.Proxy, title: str) -> fx.GraphModule:
        self._tracer.graph.output(result.node)
        module = fx.GraphModule(self._held, self._tracer.graph, title)
        module.graph.eliminate_dead_code()
        module.recompile()
        return module.eval()
