"""A network's scores, in an ONNX graph."""

from __future__ import annotations

import numpy as np

from slopewise.families.network.network import Network
from slopewise.nn.scope import Tape
from slopewise.onnx.graph import Tensor
from slopewise.onnx.programs import translated


def network_scores(network: Network, x: Tensor) -> Tensor:
    tape = Tape(rows=1)
    architecture = network.architecture
    scores, _ = architecture.score(tape, architecture.read(tape, np.empty(0, np.float32)))
    state = network.read() | tape.settings
    x = x.cast(np.float32)
    result = translated(scores, x, state)
    if architecture.mirrors:
        backwards = x.graph.whole(list(range(architecture.example[1]))[::-1])
        mirrored = x.reshape(-1, *architecture.example).apply("Gather", backwards, axis=2)
        result = (result + translated(scores, mirrored, state)) * 0.5
    return result.cast(np.float64)
