"""A fitted model's networks, as one PyTorch module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from slopewise.data.encoding.quantities import Quantities
from slopewise.data.encoding.targets import Targets
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.program import Program, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import matrix
from slopewise.families.network.network import Network
from slopewise.nn.pytorch.graphs import Graph, Laid, Layout
from slopewise.nn.pytorch.programs import written
from slopewise.nn.pytorch.writing import Writer, linear
from slopewise.nn.scope import Tape

if TYPE_CHECKING:
    from torch import fx

LAYOUTS: dict[int, Layout] = {2: "flat", 3: "steps", 4: "last"}  # by the number of axes


def as_module(
    networks: Mapping[str, Network], axes: int, sharpness: float, targets: Targets, loss: Loss
) -> fx.GraphModule:
    """`networks` are by the prefixes of their weights, and the module's input has so many `axes`."""
    graph = Graph()
    first, *others = (_scores(graph, prefix, network, LAYOUTS[axes]) for prefix, network in networks.items())
    result = sum(others, first)
    if sharpness != len(networks):
        result = result * float(sharpness / len(networks))
    if isinstance(targets, Quantities):
        result = _predictions(graph, result, targets, loss)
    is_vector = targets.is_vector if isinstance(targets, Quantities) else targets.outputs == 1
    return graph.module(result[:, 0] if is_vector else result, "Model")


def _phi(network: Network, layout: Layout) -> fx.GraphModule:
    architecture = network.architecture
    graph = Graph()
    x = Laid(graph.input, architecture.read(Tape(rows=1), np.empty(0, np.float32)).shape, layout)
    if layout == "last":  # `from_torch` sees by this that the module takes channels last
        x = Laid(x.to("first"), x.shape, "first")
    arrays = {name.removeprefix("network."): array for name, array in network.read().items()}
    return graph.module(Writer(graph, arrays).add(architecture.layers, "", x).to("flat"), "Network")


def _scores(graph: Graph, prefix: str, network: Network, layout: Layout) -> fx.Proxy:
    architecture = network.architecture
    phi = _phi(network, layout)
    output = linear(*network.read(["output.weight", "output.bias"]).values())

    def of(x: fx.Proxy) -> fx.Proxy:
        scores = graph.call(f"{prefix}output", output, graph.call(f"{prefix}network", phi, x))
        if architecture.output_activation is None:
            return scores
        laid = Laid(scores, matrix(1, architecture.outputs), "flat")
        return Writer(graph, {}).add(architecture.output_activation, f"{prefix}output_activation", laid).to("flat")

    if architecture.mirrors:
        return (of(graph.input) + of(graph.input.flip(2))) * 0.5
    return of(graph.input)


def _predictions(graph: Graph, scores: fx.Proxy, targets: Quantities, loss: Loss) -> fx.Proxy:
    program = Program({"prediction": loss.prediction(xp, record.feed("scores", matrix(1, targets.outputs)))})
    scaled = written(program, {"scores": scores}, scores)["prediction"].flatten(1)
    scale = graph.array("target_scale", targets.scale, is_learned=False)
    numbers = scaled * scale + graph.array("target_centre", targets.centre, is_learned=False)
    return numbers.exp() if targets.log_target else numbers
