"""bfloat16 numbers, in memory and two to each lane of a vector, by AVX-512's instructions for them."""

from __future__ import annotations

from slopewise.engine.jit.staging import current
from slopewise.engine.jit.vectors import Memory, Vector, constant, integers, shuffle

_HALVES = "<32 x bfloat>"


def _halves(x: Vector) -> tuple[str, str]:
    return _HALVES, current().pure(f"bitcast {x.kind()} {x} to {_HALVES}")


def _rounded(first: Vector, second: Vector) -> str:
    operands = ((each.kind(), str(each)) for each in (second, first))
    return current().call("llvm.x86.avx512bf16.cvtne2ps2bf16.512", _HALVES, *operands)


def along(first: Vector, second: Vector) -> Vector:
    """Neighbours in pairs: those of `first`, then those of `second`."""
    return Vector(current().pure(f"bitcast {_HALVES} {_rounded(first, second)} to {Vector.kind()}"))


def between(first: Vector, second: Vector) -> Vector:
    """Each lane of `first` with the same lane of `second`."""
    words, order = "<32 x i16>", integers(lane // 2 + 16 * (lane % 2) for lane in range(32))
    both = current().pure(f"bitcast {_HALVES} {_rounded(first, second)} to {words}")
    mixed = current().pure(f"shufflevector {words} {both}, {words} poison, <32 x i32> {order}")
    return Vector(current().pure(f"bitcast {words} {mixed} to {Vector.kind()}"))


def add_products(total: Vector, a: Vector, b: Vector) -> Vector:
    """The total, in float32, plus both products of each lane."""
    kind = total.kind()
    return Vector(current().call("llvm.x86.avx512bf16.dpbf16ps.512", kind, (kind, str(total)), _halves(a), _halves(b)))


class HalvedMemory(Memory):
    """A run of bfloat16 numbers, which are the upper halves of floats. Stores round to the nearest."""

    def load(self, count: int | None = None) -> Vector:
        """Always a whole vector: such a run lies in the arena, which has room after it."""
        function = current()
        halves = function.emit(f"load <16 x i16>, ptr {self}, align 2")
        wide = function.pure(f"zext <16 x i16> {halves} to <16 x i32>")
        raised = function.pure(f"shl <16 x i32> {wide}, {constant('i32', 16)}")
        return Vector(function.pure(f"bitcast <16 x i32> {raised} to {Vector.kind()}"))

    def broadcast(self) -> Vector:
        numbers = self.load()
        return shuffle(numbers, numbers, [0] * 16)

    def store(self, value: Vector, count: int | None = None) -> None:
        function = current()
        count = count or 16
        rounded = function.call("llvm.x86.avx512bf16.cvtneps2bf16.512", "<16 x bfloat>", (value.kind(), str(value)))
        halves = function.pure(f"bitcast <16 x bfloat> {rounded} to <16 x i16>")
        if count < 16:
            order = f"<{count} x i32> {integers(range(count))}"
            halves = function.pure(f"shufflevector <16 x i16> {halves}, <16 x i16> poison, {order}")
        function.lines.append(f"store <{count} x i16> {halves}, ptr {self}, align 2")
