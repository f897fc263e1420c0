"""Run a network with every layer's values among the results."""

from __future__ import annotations

import numpy as np

from slopewise.data.forms import Encoded
from slopewise.engine.backends.base import gathered
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.program import Program, Value, record
from slopewise.engine.program.operations import matrix
from slopewise.families.network.network import Network, batch_size_for, in_batches
from slopewise.families.network.objective import record_loss
from slopewise.host.memory import check_memory
from slopewise.nn.scope import Scope, Tape
from slopewise.training.examples import Examples
from slopewise.training.traces import LayerTrace, Trace

BYTES_PER_VALUE = 8  # each is held twice while the batches are joined


def for_users(array: np.ndarray, keeps_height: bool) -> np.ndarray:
    """Of four axes: (rows, features), (rows, steps, channels), or an image's four."""
    if array.shape[1:3] == (1, 1):
        return array[:, 0, 0]
    if array.shape[1] == 1 and not keeps_height:
        return array[:, 0]
    return array


def _record(network: Network, tape: Tape, inputs: Encoded, goal: tuple[Examples, Loss] | None) -> dict[str, Value]:
    """The values that have rows, by "path:part"; and the sums over the batch, by a parameter's name or as "loss"."""
    architecture = network.architecture
    x = architecture.read(tape, inputs)
    note_input = None
    if architecture.normalizes:
        x, note_input = Scope(tape, "input").tapped("Scaling", (x, lambda gradient: gradient))
    scores, backward = architecture.score(tape, x)
    results = {}
    if goal:
        examples, loss = goal
        weight = record.feed("weights", matrix(tape.rows, 1))
        results["loss"], gradient = record_loss(tape, loss, scores, examples.targets.shape[1], weight, 1.0)
        gradient = backward(gradient)
        if note_input:
            note_input(gradient)
    for path, tap in (tape.taps or {}).items():
        parts = {"output": tap.output, "delta": tap.delta, "slope": tap.slope}
        results |= {f"{path}:{part}": value for part, value in parts.items() if value is not None}
    return results | tape.gradients


def traced(
    network: Network,
    inputs: Encoded,
    rows: np.ndarray,
    goal: tuple[Examples, Loss] | None = None,
    *,
    keeps_height: bool = False,
    batch_statistics: bool = False,
) -> Trace:
    """Of these rows. The loss is the mean over those that the goal's examples hold."""
    size = len(rows) if batch_statistics else batch_size_for(inputs, len(rows))
    tape = Tape(size, "measure" if batch_statistics else "predict", taps={})
    results = _record(network, tape, inputs, goal)
    values = sum(value.shape.size // size for name, value in results.items() if ":" in name)
    check_memory(BYTES_PER_VALUE * values * len(rows), f"A trace of {len(rows):,} rows", "Trace fewer at a time.")
    feeds = in_batches(rows, size)
    tables = {"inputs": inputs}
    if goal:
        examples, _ = goal
        tables["targets"] = examples.targets
        counts = np.isin(rows, examples.rows)
        feeds["weights"] = np.pad(counts / counts.sum(), (0, -len(rows) % size)).reshape(-1, size)
    run = network.prepare(tape, Program(results))
    parts: dict[str, list[np.ndarray]] = {name: [] for name in results if ":" in name}
    sums = {name: np.zeros(value.shape) for name, value in results.items() if name not in parts}
    for step in range(len(feeds["rows"])):
        batch = {name: feed[step : step + 1] for name, feed in feeds.items()}
        for name, array in run(*gathered(tables, batch), 1).items():
            if name in parts:
                parts[name].append(np.array(array[0]))
            else:
                sums[name] += array[0]
    arrays = {name: np.concatenate(each)[: len(rows)] for name, each in parts.items()}
    layers = {}
    for path, tap in (tape.taps or {}).items():
        own = {part: arrays[f"{path}:{part}"] for part in ("output", "delta", "slope") if f"{path}:{part}" in arrays}
        if tap.kind != "Softmax":  # attention's shares have an axis for the heads, however few
            own = {part: for_users(array, keeps_height) for part, array in own.items()}
        gradients = {
            name.removeprefix(f"{path}."): sums[name].reshape(parameter.shape).astype(np.float32)
            for name, parameter in network.parameters.items()
            if name in sums and name.startswith(f"{path}.")
        }
        layers[path] = LayerTrace(tap.kind, own["output"], own.get("delta"), gradients, own.get("slope"))
    return Trace(layers, sums["loss"].item() if goal else None)
