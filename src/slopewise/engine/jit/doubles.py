"""Registers of float64, which hold half as many numbers. They have just what a product needs."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.engine.jit.staging import current
from slopewise.engine.jit.vectors import Memory


def lanes() -> int:
    return current().target.lanes // 2


@dataclass(frozen=True)
class Doubles:
    name: str

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def kind() -> str:
        return f"<{lanes()} x double>"

    @staticmethod
    def load(memory: Memory) -> Doubles:
        return Doubles(current().emit(f"load {Doubles.kind()}, ptr {memory}, align 8"))

    @staticmethod
    def broadcast(memory: Memory) -> Doubles:
        function = current()
        kind = Doubles.kind()
        number = function.emit(f"load double, ptr {memory}, align 8")
        first = function.pure(f"insertelement {kind} poison, double {number}, i32 0")
        return Doubles(function.pure(f"shufflevector {kind} {first}, {kind} poison, <{lanes()} x i32> zeroinitializer"))

    def store(self, memory: Memory) -> None:
        current().lines.append(f"store {self.kind()} {self}, ptr {memory}, align 8")

    def __add__(self, other: Doubles) -> Doubles:
        return Doubles(current().pure(f"fadd contract {self.kind()} {self}, {other}"))

    def __mul__(self, other: Doubles) -> Doubles:
        return Doubles(current().pure(f"fmul contract {self.kind()} {self}, {other}"))
