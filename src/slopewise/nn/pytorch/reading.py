"""Follow a PyTorch module's `forward`, and nest what it does into our containers."""

from __future__ import annotations

import copy
import functools

import torch
from torch import fx

from slopewise import nn
from slopewise.nn.imported import Imported
from slopewise.nn.pytorch.functions import name_of, read_function
from slopewise.nn.pytorch.modules import Axes, Piece, Read, Unknown, as_array, branching, in_turn, read_module, require

SUMS = "add", "iadd"
CONCATENATIONS = "cat", "concat", "concatenate"
CHANNEL_AXES: dict[Axes, tuple[int, ...]] = {
    "flat": (1, -1),
    "first": (1, -3),
    "series": (1, -2),
    "last": (3, -1),
    "steps": (2, -1),
}
KNOWN = (
    "Linear, Conv1d, Conv2d, pooling, BatchNorm, LayerNorm, Dropout, Flatten, Embedding, self-attention with "
    "batch_first, the activations of slopewise.nn, and sums and concatenations of branches"
)


def read(module: torch.nn.Module) -> Imported:
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"from_torch takes a torch.nn.Module, not a {type(module).__name__}.")
    whole = in_turn(_Reader(module).pieces())
    assert isinstance(whole.layer, nn.Sequential)
    return Imported(*whole.layer.layers, arrays=whole.arrays, by_channel=whole.by_channel)


def _is_join(node: fx.Node) -> bool:
    return node.op != "call_module" and name_of(node) in (*SUMS, *CONCATENATIONS)


def _sources(node: fx.Node) -> list[fx.Node]:
    """The tensors that flow into it, without parameters and sizes."""
    inputs = node.all_input_nodes[:1]
    if _is_join(node):
        inputs = node.args[:2] if name_of(node) in SUMS else node.args[0]
    return [each for each in inputs if isinstance(each, fx.Node) and each.op != "get_attr"]


class _Reader:
    def __init__(self, module: torch.nn.Module) -> None:
        # Tracing a copy leaves the module as it was. Within a Sequential, even a single layer is seen as a layer.
        self.root = torch.nn.Sequential(copy.deepcopy(module).eval())
        try:
            self.graph = fx.Tracer().trace(self.root)
        except (fx.proxy.TraceError, RuntimeError, TypeError) as error:
            raise ValueError(
                f"The forward of {type(module).__name__} cannot be followed ({error}). It must take one tensor, and "
                "do the same to every input."
            ) from None
        self.used: set[int] = set()
        # For each node, those that every way to it leads through, from the input on.
        self.spines: dict[fx.Node, list[fx.Node]] = {}
        for node in self.graph.nodes:
            self.spines[node] = [*self._shared_spine(_sources(node)), node]

    def _shared_spine(self, nodes: list[fx.Node]) -> list[fx.Node]:
        spines = [self.spines[node] for node in nodes]
        return [first for first, *others in zip(*spines, strict=False) if all(first is each for each in others)]

    def pieces(self) -> list[Piece]:
        given, *_, output = self.graph.nodes
        if not isinstance(output.args[0], fx.Node):
            raise ValueError("The module's forward must return one tensor.")
        for name, module in self.root.named_modules():
            if module._forward_hooks or module._forward_pre_hooks:  # noqa: SLF001 - PyTorch has no public name for them
                raise ValueError(f"{type(module).__name__} ({name[2:]}) has a hook, which cannot be brought in.")
        for node in self.graph.nodes:
            self._check_in_place(node)
        kinds = torch.nn.MultiheadAttention, torch.nn.Conv1d, torch.nn.Conv2d
        first = next((each for each in self._called() if isinstance(each, kinds)), None)
        axes: Axes = "steps" if isinstance(first, torch.nn.MultiheadAttention) else "given"
        return self._between(given, output.args[0], axes)[0]

    def _called(self) -> list[torch.nn.Module]:
        called = [self.root.get_submodule(node.target) for node in self.graph.nodes if node.op == "call_module"]
        return [inner for module in called for inner in module.modules()]

    def _check_in_place(self, node: fx.Node) -> None:
        """The graph does not show that later readers of a tensor see what was done to it in place."""
        if node.op == "call_module":
            is_in_place = getattr(self.root.get_submodule(node.target), "inplace", False)
        else:
            is_in_place = node.kwargs.get("inplace") or str(getattr(node.target, "__name__", node.target)).endswith("_")
        if is_in_place and node.all_input_nodes and any(user > node for user in node.all_input_nodes[0].users):
            raise self._refusal(node, "in place, on a tensor that is read again")

    def _refusal(self, node: fx.Node, reason: str) -> ValueError:
        what = name_of(node)
        place = str(node.target).removeprefix("0").removeprefix(".")
        if node.op == "call_module":
            what = type(self.root.get_submodule(node.target)).__name__
            what += f" ({place})" if place else ""
        return ValueError(f"Slopewise has no layer for {' '.join(filter(None, (what, reason)))}. It has {KNOWN}.")

    def _between(self, start: fx.Node, end: fx.Node, axes: Axes) -> Read:
        spine = self.spines[end]
        if start not in spine:
            raise self._refusal(end, "of something other than the input")
        pieces = []
        for node in spine[spine.index(start) + 1 :]:
            try:
                more, axes = self._join(node, axes) if _is_join(node) else self._single(node, axes)
            except Unknown as error:
                raise self._refusal(node, str(error)) from None
            pieces += more
        return pieces, axes

    def _use(self, parameters: list[torch.Tensor]) -> None:
        if self.used & set(map(id, parameters)):
            raise Unknown("when its weights are used twice, or its result goes into branches that are not nested")
        self.used |= set(map(id, parameters))

    def _single(self, node: fx.Node, axes: Axes) -> Read:
        source = node.all_input_nodes[0]
        if source.op == "call_module" and isinstance(
            self.root.get_submodule(source.target), torch.nn.MultiheadAttention
        ):
            if name_of(node) == "getitem" and node.args[1] == 0:  # its result comes with the shares
                return [], axes
            raise Unknown("of attention's shares")
        if node.op != "call_module":
            return read_function(name_of(node), node.args[1:], node.kwargs, axes)
        module = self.root.get_submodule(node.target)
        if len(node.all_input_nodes) > 1 or node.kwargs.get("is_causal"):
            raise Unknown("with a mask, or with several inputs")
        self._use(list(module.parameters()))
        return read_module(module, axes)

    def _join(self, node: fx.Node, axes: Axes) -> Read:
        fork = self.spines[node][-2]
        is_sum = name_of(node) in SUMS
        operands = node.args[:2] if is_sum else node.args[0]
        if len(_sources(node)) < len(operands):
            return self._positions(node, axes)
        branches = [self._between(fork, source, axes) for source in _sources(node)]
        ends = {end for _, end in branches} - {"given"} or {"given"}
        end = ends.pop()
        if ends or end == "by channel":
            raise Unknown("of branches whose axes differ")
        if is_sum:
            if node.kwargs:
                raise Unknown("with a factor")
            kept, added = sorted((pieces for pieces, _ in branches), key=len)
            return [branching(nn.Residual, kept, added)], end
        axis = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim", 0)
        if axis not in CHANNEL_AXES.get(end, ()):
            raise Unknown("but along the channels")
        joined = branches[0][0]
        for pieces, _ in branches[1:]:
            joined = [branching(nn.Concatenate, joined, pieces)]
        return joined, end

    def _positions(self, node: fx.Node, axes: Axes) -> Read:
        """A learned vector is added to each step."""
        held = [each for each in node.all_input_nodes if each.op == "get_attr"]
        if name_of(node) not in SUMS or not held or node.kwargs:
            raise Unknown("with a constant")
        require(axes, "steps")
        tensor = functools.reduce(getattr, held[0].target.split("."), self.root)
        self._use([tensor])
        return [Piece(nn.Positions(), {"weight": as_array(tensor).reshape(-1, tensor.shape[-1])})], axes
