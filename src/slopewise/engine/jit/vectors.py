"""SIMD registers, and the memory that they are loaded from."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.engine.jit.staging import Index, Integer, current, loop
from slopewise.engine.jit.target import LLVM_VERSION


def vector_of(element: str, count: int | None = None) -> str:
    return f"<{count or current().target.lanes} x {element}>"


def _literal(number: float) -> str:
    with np.errstate(over="ignore"):
        return "0x" + struct.pack(">d", float(np.float32(number))).hex()


def constant(element: str, number: object) -> str:
    """A vector with this number in every lane."""
    if LLVM_VERSION >= 18:
        return f"splat ({element} {number})"
    return "<" + ", ".join([f"{element} {number}"] * current().target.lanes) + ">"


def integers(numbers: Iterable[int]) -> str:
    return "<" + ", ".join(f"i32 {number}" for number in numbers) + ">"


@dataclass(frozen=True)
class Vector:
    """One register of float32. Its operators emit instructions; a product and a sum may fuse."""

    name: str

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def kind() -> str:
        return vector_of("float")

    def apply(self, instruction: str, other: Operand) -> Vector:
        return Vector(current().pure(f"{instruction} contract {self.kind()} {self}, {vector(other)}"))

    def __add__(self, other: Operand) -> Vector:
        return self.apply("fadd", other)

    def __sub__(self, other: Operand) -> Vector:
        return self.apply("fsub", other)

    def __mul__(self, other: Operand) -> Vector:
        return self.apply("fmul", other)

    def __truediv__(self, other: Operand) -> Vector:
        return self.apply("fdiv", other)

    def __rsub__(self, other: float) -> Vector:
        return vector(other) - self

    def __rtruediv__(self, other: float) -> Vector:
        return vector(other) / self

    def __neg__(self) -> Vector:
        return Vector(current().pure(f"fneg {self.kind()} {self}"))

    def compare(self, predicate: str, other: Operand) -> str:
        """A mask: the name of a vector of bits."""
        return current().pure(f"fcmp {predicate} {self.kind()} {self}, {vector(other)}")

    def __gt__(self, other: Operand) -> str:
        return self.compare("ogt", other)

    def __lt__(self, other: Operand) -> str:
        return self.compare("olt", other)

    __radd__, __rmul__ = __add__, __mul__


Operand = Vector | float


def vector(value: Operand) -> Vector:
    return value if isinstance(value, Vector) else Vector(constant("float", _literal(value)))


def lane_numbers() -> Vector:
    return Vector("<" + ", ".join(f"float {_literal(lane)}" for lane in range(current().target.lanes)) + ">")


def spread(element: str, scalar: str) -> str:
    """A vector with `scalar` in every lane."""
    kind = vector_of(element)
    first = current().pure(f"insertelement {kind} poison, {element} {scalar}, i32 0")
    return current().pure(f"shufflevector {kind} {first}, {kind} poison, {vector_of('i32')} zeroinitializer")


def as_vector(index: Integer) -> Vector:
    if isinstance(index, int):
        return vector(index)
    return Vector(spread("float", current().pure(f"sitofp i64 {index} to float")))


def as_index(value: Vector) -> Index:
    """The first lane, rounded towards zero. NaN and huge values give some integer; clamp it before use."""
    first = current().pure(f"extractelement {value.kind()} {value}, i32 0")
    return Index(current().pure(f"freeze i64 {current().pure(f'fptosi float {first} to i64')}"))


def shuffle(a: Vector, b: Vector, lanes: Sequence[int]) -> Vector:
    order = f"{vector_of('i32', len(lanes))} {integers(lanes)}"
    return Vector(current().pure(f"shufflevector {a.kind()} {a}, {a.kind()} {b}, {order}"))


def across(x: Vector, combine: Callable[[Vector, Vector], Vector], count: int) -> Vector:
    """Combine the first `count` lanes, and the neutral ones up to a power of two, into lane 0."""
    lanes = current().target.lanes
    for bit in range((min(count, lanes) - 1).bit_length()):
        x = combine(x, shuffle(x, x, [lane ^ (1 << bit) for lane in range(lanes)]))
    return x


def transposed(square: list[Vector]) -> list[Vector]:
    """Transpose as many vectors as there are lanes, by swapping ever larger blocks."""
    lanes, square = len(square), list(square)
    for bit in (1 << power for power in range(lanes.bit_length() - 1)):
        low = [lanes + lane - bit if lane & bit else lane for lane in range(lanes)]
        high = [lanes + lane if lane & bit else lane + bit for lane in range(lanes)]
        for row in range(lanes):
            if not row & bit:
                pair = square[row], square[row + bit]
                square[row], square[row + bit] = shuffle(*pair, low), shuffle(*pair, high)
    return square


@dataclass(frozen=True)
class Memory:
    """A run of elements of one LLVM type. Adding an offset gives the run that starts there."""

    name: str
    element: str = "float"
    offset: int = 0

    @staticmethod
    def at(address: Index, element: str = "float") -> Memory:
        return Memory(current().pure(f"inttoptr i64 {address} to ptr"), element)

    @staticmethod
    def on_stack(count: int, element: str = "float") -> Memory:
        return Memory(current().allocate(element, count), element)

    def __add__(self, offset: Integer) -> Memory:
        if isinstance(offset, int):
            return type(self)(self.name, self.element, self.offset + offset)
        return type(self)(self._element_at(offset.name), self.element, self.offset + offset.offset)

    def _element_at(self, offset: object) -> str:
        return current().pure(f"getelementptr {self.element}, ptr {self.name}, i64 {offset}")

    def __str__(self) -> str:
        return self._element_at(self.offset) if self.offset else self.name

    def load(self, count: int | None = None) -> Vector:
        """A vector of floats. With `count`, only that many elements are read and the other lanes are zero."""
        function, lanes = current(), current().target.lanes
        kind, count = vector_of(self.element, count), count or lanes
        value = function.emit(f"load {kind}, ptr {self}, align 1")
        if count < lanes:
            order = integers(min(lane, count) for lane in range(lanes))
            value = function.pure(f"shufflevector {kind} {value}, {kind} zeroinitializer, {vector_of('i32')} {order}")
        if self.element != "float":
            value = function.pure(f"uitofp {vector_of(self.element)} {value} to {Vector.kind()}")
        return Vector(value)

    def store(self, value: Vector, count: int | None = None) -> None:
        """Write a vector, or only its first `count` lanes."""
        if count and count < current().target.lanes:
            value = shuffle(value, value, range(count))
        current().lines.append(f"store {vector_of('float', count)} {value}, ptr {self}, align 4")

    def fill(self, size: Integer, value: Operand = 0.0) -> None:
        """Write whole vectors of the value, until they cover `size` elements."""
        if size:
            with loop(0, size, current().target.lanes) as offset:
                (self + offset).store(vector(value))

    def broadcast(self) -> Vector:
        return Vector(spread("float", current().emit(f"load float, ptr {self}, align 4")))

    def integer(self) -> Index:
        value = current().emit(f"load {self.element}, ptr {self}")
        return Index(value if self.element == "i64" else current().pure(f"sext {self.element} {value} to i64"))

    def copy_one(self, source: Memory) -> None:
        value = current().emit(f"load {self.element}, ptr {source}, align 1")
        current().lines.append(f"store {self.element} {value}, ptr {self}, align 1")

    def set_integer(self, value: Integer) -> None:
        current().lines.append(f"store i64 {value}, ptr {self}")

    def prefetch(self, near: bool = True) -> None:
        """Ask for this cache line, in the first-level cache if `near`. The address need not be valid."""
        locality = "3" if near else "2"
        current().call("llvm.prefetch.p0", "void", ("ptr", str(self)), ("i32", "0"), ("i32", locality), ("i32", "1"))
