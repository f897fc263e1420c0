"""Write our layers as PyTorch's modules, under the names that they have here."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import fx
from torch.nn import functional

from slopewise import nn
from slopewise.engine.program import Program, record
from slopewise.nn.pytorch.activations import MODULES
from slopewise.nn.pytorch.graphs import Graph, Laid, Layout, as_tensor
from slopewise.nn.pytorch.programs import padded, written
from slopewise.nn.scope import Scope, Tape

PROJECTIONS = "query", "key", "value"


def _filled(make: Callable[..., torch.nn.Module], arrays: Mapping[str, np.ndarray | None]) -> torch.nn.Module:
    """Made on the meta device, it draws nothing from the user's random numbers."""
    module = make(device="meta")
    state = {name: as_tensor(array) for name, array in arrays.items() if array is not None}
    if "running_mean" in state:
        state["num_batches_tracked"] = torch.tensor(0)
    module.load_state_dict(state, assign=True)
    return module


def linear(weight: np.ndarray, bias: np.ndarray | None) -> torch.nn.Module:
    make = functools.partial(torch.nn.Linear, *weight.shape, bias=bias is not None)
    return _filled(make, {"weight": weight.T, "bias": bias})


class Writer:
    """Adds layers to a graph. `arrays` are their weights, by the paths that `add` is given."""

    def __init__(self, graph: Graph, arrays: Mapping[str, np.ndarray]) -> None:
        self.graph = graph
        self.arrays = arrays
        self.sequences: Laid | None = None  # see Tape.sequences

    def add(self, layer: nn.Layer, path: str, x: Laid) -> Laid:
        kind = type(layer)
        if kind in MODULES:
            return self._elementwise(MODULES[kind](), path, x)
        if not layer.is_built_in():  # a subclass may do anything
            return self._as_functions(layer, path, x)
        match layer:
            case nn.Sequential():
                return self._in_turn(layer.layers, path, x)
            case nn.Residual() | nn.Concatenate():
                return self._branches(layer, path, x)
            case nn.LeakyReLU():
                return self._elementwise(torch.nn.LeakyReLU(layer.negative_slope), path, x)
            case nn.Dropout():
                return self._elementwise(torch.nn.Dropout(layer.rate), path, x)
            case nn.Flatten():
                return Laid(x.to("flat"), x.shape._replace(height=1, width=1, channels=x.shape.size), "flat")
            case nn.Dense():
                module = linear(self.arrays[f"{path}.weight"], self.arrays.get(f"{path}.bias"))
                shape = x.shape._replace(height=1, width=1, channels=int(layer.units))
                return Laid(self.graph.call(path, module, x.to("flat")), shape, "flat")
            case nn.Conv1d() | nn.Conv2d():
                return self._convolution(layer, path, x)
            case nn.MaxPool() | nn.AvgPool():
                return self._pool(layer, path, x)
            case nn.GlobalAvgPool() if self._sequences_of(x) is None:
                mean = x.tensor.mean((2, 3)) if x.layout == "first" else x.to("steps").mean(1)
                return Laid(mean, x.shape._replace(height=1, width=1), "flat")
            case nn.BatchNorm():
                return self._batch_norm(layer, path, x)
            case nn.LayerNorm():
                return self._layer_norm(layer, path, x)
            case nn.SelfAttention():
                return self._attention(layer, path, x)
        return self._as_functions(layer, path, x)

    def _elementwise(self, module: torch.nn.Module, path: str, x: Laid) -> Laid:
        return x._replace(tensor=self.graph.call(path, module, x.tensor))

    def _in_turn(self, layers: tuple[nn.Layer, ...], path: str, x: Laid) -> Laid:
        for number, layer in enumerate(layers):
            x = self.add(layer, f"{path}.{number}" if path else str(number), x)
        return x

    def _branches(self, layer: nn.Residual | nn.Concatenate, path: str, x: Laid) -> Laid:
        added = self._in_turn(layer.layers, path, x)
        kept = x if layer.shortcut is None else self.add(layer.shortcut, f"{path}.shortcut", x)
        if isinstance(layer, nn.Residual):
            return added._replace(tensor=kept.to(added.layout) + added.tensor)
        axis = 1 if added.layout in ("first", "series") else -1
        shape = added.shape._replace(channels=kept.shape.channels + added.shape.channels)
        return Laid(torch.cat([kept.to(added.layout), added.tensor], axis), shape, added.layout)

    def _convolution(self, layer: nn.Conv1d | nn.Conv2d, path: str, x: Laid) -> Laid:
        window = layer.window_for(x.shape)
        shape = window.output(x.shape, int(layer.filters))
        weight = self.arrays[f"{path}.weight"].reshape(*window.size, x.shape.channels, -1).transpose(3, 2, 0, 1)
        bias = self.arrays.get(f"{path}.bias")
        is_even = window.before == window.after
        sides = window.size, window.stride, window.before if is_even else (0, 0)
        if isinstance(layer, nn.Conv1d) and x.shape.height == 1:
            series = x.to("series") if is_even else functional.pad(x.to("series"), (window.before[1], window.after[1]))
            lengths = [pair[1] for pair in sides]
            make = functools.partial(torch.nn.Conv1d, x.shape.channels, shape.channels, *lengths, bias=bias is not None)
            module = _filled(make, {"weight": weight[:, :, 0], "bias": bias})
            return Laid(self.graph.call(path, module, series), shape, "series")
        images = x.to("first") if is_even else padded(x.to("first"), window)
        make = functools.partial(torch.nn.Conv2d, x.shape.channels, shape.channels, *sides, bias=bias is not None)
        return Laid(self.graph.call(path, _filled(make, {"weight": weight, "bias": bias}), images), shape, "first")

    def _pool(self, layer: nn.MaxPool | nn.AvgPool, path: str, x: Laid) -> Laid:
        window = layer.window_for(x.shape)
        shape = window.output(x.shape, x.shape.channels)
        is_max = isinstance(layer, nn.MaxPool)
        is_too_padded = any(2 * margin > side for margin, side in zip(window.before, window.size, strict=True))
        if window.before != window.after or is_too_padded:
            return self._as_functions(layer, path, x)
        if x.layout in ("series", "steps") and x.shape.height == 1 == window.size[0]:
            along = torch.nn.MaxPool1d if is_max else torch.nn.AvgPool1d
            module = along(window.size[1], window.stride[1], window.before[1])
            return Laid(self.graph.call(path, module, x.to("series")), shape, "series")
        module = (torch.nn.MaxPool2d if is_max else torch.nn.AvgPool2d)(window.size, window.stride, window.before)
        return Laid(self.graph.call(path, module, x.to("first")), shape, "first")

    def _batch_norm(self, layer: nn.BatchNorm, path: str, x: Laid) -> Laid:
        layouts: dict[Layout, Layout] = {"last": "first", "steps": "series"}
        layout = layouts.get(x.layout, x.layout)
        kind = torch.nn.BatchNorm2d if layout == "first" else torch.nn.BatchNorm1d
        names = {"weight": "scale", "bias": "shift", "running_mean": "mean", "running_var": "variance"}
        arrays = {theirs: self.arrays[f"{path}.{ours}"] for theirs, ours in names.items()}
        module = _filled(functools.partial(kind, x.shape.channels, layer.epsilon, layer.momentum), arrays)
        return Laid(self.graph.call(path, module, x.to(layout)), x.shape, layout)

    def _layer_norm(self, layer: nn.LayerNorm, path: str, x: Laid) -> Laid:
        layouts: dict[Layout, Layout] = {"first": "last", "series": "steps"}
        layout = layouts.get(x.layout, x.layout)
        arrays = {"weight": self.arrays[f"{path}.scale"], "bias": self.arrays[f"{path}.shift"]}
        module = _filled(functools.partial(torch.nn.LayerNorm, x.shape.channels, layer.epsilon), arrays)
        return Laid(self.graph.call(path, module, x.to(layout)), x.shape, layout)

    def _attention(self, layer: nn.SelfAttention, path: str, x: Laid) -> Laid:
        arrays = {
            "in_proj_weight": np.vstack([self.arrays[f"{path}.{name}.weight"].T for name in PROJECTIONS]),
            "in_proj_bias": np.hstack([self.arrays[f"{path}.{name}.bias"] for name in PROJECTIONS]),
            "out_proj.weight": self.arrays[f"{path}.output.weight"].T,
            "out_proj.bias": self.arrays[f"{path}.output.bias"],
        }
        heads = int(layer.heads)
        make = functools.partial(torch.nn.MultiheadAttention, x.shape.channels, heads, batch_first=True)
        options: dict[str, object] = {"need_weights": False}
        if sequences := self._sequences_of(x):
            marks = sequences.to("steps")
            options["attn_mask"] = (marks != marks.transpose(1, 2)).repeat_interleave(heads, 0)
        tokens = x.to("steps")
        return Laid(
            self.graph.call(path, _filled(make, arrays), tokens, tokens, tokens, **options)[0], x.shape, "steps"
        )

    def _sequences_of(self, x: Laid) -> Laid | None:
        if self.sequences and self.sequences.shape[:3] == x.shape[:3]:
            return self.sequences
        return None

    def _as_functions(self, layer: nn.Layer, path: str, x: Laid) -> Laid:
        """What the layer records, with its arrays as parameters."""
        tape = Tape(rows=1)
        given: dict[str, fx.Proxy] = {"x": x.to("last")}
        if self.sequences:
            tape.sequences = record.feed("sequences", self.sequences.shape)
            given["sequences"] = self.sequences.tensor
        y, _ = layer.apply(Scope(tape, path), record.feed("x", x.shape))
        for name, parameter in tape.parameters.items():
            given[name] = self.graph.array(name, self.arrays[name], is_learned=parameter.role != "statistic")
        for name, number in tape.settings.items():
            given[name] = self.graph.input.new_full((1,), number)
        outputs = {"y": y} if tape.sequences is None else {"y": y, "sequences": tape.sequences}
        results = written(Program(outputs), given, self.graph.input)
        if tape.sequences is not None:
            self.sequences = Laid(results["sequences"], tape.sequences.shape, "last")
        return Laid(results["y"], y.shape, "last")
