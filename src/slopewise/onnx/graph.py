"""An ONNX graph that is written with Python's operators."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from slopewise.host.writing import PathLike, replacing
from slopewise.version import VERSION

try:
    import onnx
except ImportError as error:
    raise ImportError("Export needs the package onnx. Install it: pip install 'slopewise[onnx]'") from error

OPSETS = {"": 20, "ai.onnx.ml": 5}  # the first with regular expressions, and with trees in float64
IR_VERSION = 10
MOST_BYTES = 2**31 - 2**24  # a protocol buffer holds no more
_GIVE_TRUTHS = {"Less", "LessOrEqual", "Greater", "Equal", "IsNaN", "RegexFullMatch"}


def _operator(kind: str, swapped: bool = False) -> Callable[[Tensor, Any], Tensor]:
    return (lambda a, b: a.graph.add(kind, b, a)) if swapped else (lambda a, b: a.graph.add(kind, a, b))


class Tensor:
    __array_ufunc__ = None  # so that an array on the left defers to the operators below

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph = graph
        self.name = name
        self.dtype = np.dtype(dtype)

    __add__ = _operator("Add")
    __radd__ = _operator("Add", swapped=True)
    __sub__ = _operator("Sub")
    __rsub__ = _operator("Sub", swapped=True)
    __mul__ = _operator("Mul")
    __rmul__ = _operator("Mul", swapped=True)
    __truediv__ = _operator("Div")
    __matmul__ = _operator("MatMul")
    __lt__ = _operator("Less")
    __gt__ = _operator("Greater")

    def apply(self, kind: str, *others: Any, **attributes: Any) -> Tensor:
        return self.graph.add(kind, self, *others, **attributes)

    def cast(self, dtype: Any) -> Tensor:
        return self if self.dtype == dtype else self.apply("Cast", to=type_number(dtype), dtype=dtype)

    def reshape(self, *shape: int) -> Tensor:
        return self.apply("Reshape", self.graph.whole(shape))

    def columns(self, chosen: Any) -> Tensor:
        return self.apply("Gather", self.graph.whole(chosen), axis=1)

    def reduce(self, kind: str, *axes: int) -> Tensor:
        return self.apply(f"Reduce{kind}", self.graph.whole(axes))

    def choose(self, if_so: Any, if_not: Any) -> Tensor:
        dtype = next((each.dtype for each in (if_so, if_not) if isinstance(each, Tensor)), np.float64)
        return self.apply("Where", *(self.graph.tensor(each, dtype) for each in (if_so, if_not)), dtype=dtype)

    def pick_from(self, table: np.ndarray) -> Tensor:
        """table[self]; -1 is the last entry."""
        return self.graph.tensor(table, table.dtype).apply("Gather", self.cast(np.int64))


def type_number(dtype: Any) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """`numbers` is the type of the inputs that hold numbers."""

    def __init__(self, numbers: Any) -> None:
        self.numbers = np.dtype(numbers)
        self._count = itertools.count()
        self._inputs: dict[str, Any] = {}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def _fresh(self, dtype: Any) -> Tensor:
        return Tensor(self, f"slopewise/{next(self._count)}", dtype)

    def input(self, name: str, dtype: Any, *shape: int, about: str = "") -> Tensor:
        """The models of a blend ask for the same inputs."""
        if name in ("prediction", "probabilities", "scores"):
            raise ValueError(f"The column {name!r} cannot be exported: an output has that name. Rename it.")
        self._inputs[name] = onnx.helper.make_tensor_value_info(name, type_number(dtype), ["rows", *shape], about)
        return Tensor(self, name, dtype)

    def optional_input(self, name: str, usual: float, about: str) -> Tensor:
        """One number a row, which a caller may leave out. It gives way to a column of the same name."""
        while name in self._inputs:
            name += "_"
        helper = onnx.helper
        given = helper.make_optional_type_proto(helper.make_tensor_type_proto(type_number(self.numbers), ["rows", 1]))
        self._inputs[name] = helper.make_value_info(name, given, about)
        default = onnx.numpy_helper.from_array(np.full((1, 1), usual, self.numbers))
        branches = {}
        for branch, kind, inputs, attributes in (
            ("then_branch", "OptionalGetElement", [name], {}),
            ("else_branch", "Constant", [], {"value": default}),
        ):
            result = self._fresh(self.numbers).name
            output = helper.make_tensor_value_info(result, type_number(self.numbers), [None, 1])
            node = helper.make_node(kind, inputs, [result], **attributes)
            branches[branch] = helper.make_graph([node], branch, [], [output])
        is_given = self.add("OptionalHasElement", Tensor(self, name, self.numbers), dtype=bool)
        return self.add("If", is_given, dtype=self.numbers, **branches)

    def tensor(self, value: Any, dtype: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        result = self._fresh(dtype)
        self._constants.append(onnx.numpy_helper.from_array(np.asarray(value, dtype), result.name))
        return result

    def whole(self, value: Any) -> Tensor:
        return self.tensor(value, np.int64)

    def add(self, kind: str, *operands: Any, dtype: Any = None, **attributes: Any) -> Tensor:
        """A node. Numbers and arrays among its operands take the type of the first tensor, as its result does."""
        usual = next(each.dtype for each in operands if isinstance(each, Tensor))
        result = self._fresh(bool if kind in _GIVE_TRUTHS else usual if dtype is None else dtype)
        attributes = {
            name: onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for name, value in attributes.items()
        }
        names = [self.tensor(each, usual).name for each in operands]
        self._nodes.append(onnx.helper.make_node(kind, names, [result.name], **attributes))
        return result

    def side_by_side(self, parts: Sequence[Any]) -> Tensor:
        return parts[0] if len(parts) == 1 else self.add("Concat", *parts, axis=1)

    def write(self, path: PathLike, outputs: Mapping[str, tuple[Tensor, tuple[int, ...]]], notes: Any) -> None:
        """Each output comes with the shape of one row."""
        helper = onnx.helper
        described = []
        if sum(len(constant.raw_data) for constant in self._constants) > MOST_BYTES:
            raise ValueError("The model is too large for one ONNX file, which holds at most 2 GB.")
        for name, (tensor, shape) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [tensor.name], [name]))
            described.append(helper.make_tensor_value_info(name, type_number(tensor.dtype), ["rows", *shape]))
        domains = {node.domain for node in self._nodes}
        model = helper.make_model(
            helper.make_graph(self._nodes, "slopewise", list(self._inputs.values()), described, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items() if opset[0] in domains],
            ir_version=IR_VERSION, producer_name="slopewise", producer_version=VERSION,
        )  # fmt: skip
        helper.set_model_props(model, notes)
        with replacing(path) as temporary:
            temporary.write_bytes(model.SerializeToString())
