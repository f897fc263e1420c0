"""From scores to the graph's outputs, and to the file."""

from __future__ import annotations

import json
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from slopewise.data.encoding.quantities import Quantities
from slopewise.data.encoding.targets import Labels, Targets
from slopewise.engine.formulas.losses import LogLink, Loss
from slopewise.errors import check_choice
from slopewise.host.writing import PathLike
from slopewise.onnx.graph import Graph, Tensor
from slopewise.onnx.programs import through_formula

Outputs = dict[str, tuple[Tensor, tuple[int, ...]]]


def write_onnx(
    path: PathLike,
    dtype: DTypeLike,
    scores_in: Callable[[Graph], Tensor],
    targets: Targets,
    loss: Loss,
    exposure: str = "exposure",
) -> None:
    """`exposure` names the input that a model of rates multiplies them by."""
    check_choice("dtype", getattr(dtype, "__name__", str(dtype)), ("float64", "float32"))
    graph = Graph(dtype)
    if isinstance(targets, Labels):
        classes = json.dumps(targets.classes.tolist(), default=str)
        graph.write(path, _of_labels(scores_in(graph), targets, loss), {"classes": classes})
    else:
        numbers = quantities(scores_in(graph), targets, loss)
        if targets.is_rate:
            numbers = numbers * graph.optional_input(exposure, 1.0, "the exposure; 1 if not given").cast(np.float64)
        output = (numbers.reshape(-1), ()) if targets.is_vector else (numbers, (targets.outputs,))
        graph.write(path, {"prediction": output}, {})


def quantities(scores: Tensor, targets: Quantities, loss: Loss) -> Tensor:
    numbers = through_formula(loss.prediction, scores, targets.outputs) * targets.scale + targets.centre
    return numbers.apply("Exp") if targets.log_target else numbers


def unscaled(scores: Tensor, targets: Quantities, loss: Loss) -> Tensor:
    """The predictions, or their logarithms under a log link or log_target. The loss is one of our own."""
    if isinstance(loss, LogLink):
        return scores + np.log(targets.scale)
    return scores * targets.scale + targets.centre


def rescaled(numbers: Tensor, targets: Quantities, loss: Loss) -> Tensor:
    """The inverse of `unscaled`."""
    if isinstance(loss, LogLink):
        return numbers - np.log(targets.scale)
    return (numbers - targets.centre) / targets.scale


def _of_labels(scores: Tensor, labels: Labels, loss: Loss) -> Outputs:
    second: Outputs = {"scores": (scores, (labels.outputs,))}
    count = len(labels.classes)
    chosen = scores > 0 if labels.several or labels.outputs == 1 else scores.apply("ArgMax", axis=1, dtype=np.int64)
    if hasattr(loss, "probability"):
        shares = through_formula(loss.probability, scores, labels.outputs)
        if labels.outputs == 1:
            shares = scores.graph.side_by_side([1 - shares, shares])
        elif not labels.several:
            shares = shares / shares.reduce("Sum", 1)
        second = {"probabilities": (shares, (count,))}
        if labels.threshold is not None:
            is_below = (shares if labels.several else shares.columns([labels.positive])) < labels.threshold
            chosen = is_below.apply("Not") if labels.several or labels.positive else is_below
    if labels.several:
        return {"prediction": (chosen.cast(np.int64), (count,)), **second}
    classes = labels.classes if labels.classes.dtype.kind in "biuf" else labels.classes.astype(str).astype(object)
    return {"prediction": (chosen.reshape(-1).pick_from(classes), ()), **second}
