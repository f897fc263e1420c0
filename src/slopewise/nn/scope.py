"""What a layer records besides operations: its parameters, their gradients, and its running statistics."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import Shape, matrix
from slopewise.errors import check_choice, is_auto
from slopewise.nn.init import Initializer, resolve

Backward = Callable[[Value], Value]
Recorded = tuple[Value, Backward]
# In "measure", batch norm takes its statistics from the batch, but there is no noise and nothing is learned.
Mode = Literal["train", "measure", "predict"]


def filled(number: float) -> Initializer:
    return lambda generator, shape: np.full(shape, number, np.float32)


def uniform(deviation: float) -> Initializer:
    def draw(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        numbers = generator.random(shape, np.float32)
        numbers -= 0.5
        numbers *= math.sqrt(12) * deviation
        return numbers

    return draw


@dataclass(frozen=True, eq=False)
class Parameter:
    """An array of the model. `shape` is what users see; programs see a matrix with the same last axis."""

    name: str
    shape: tuple[int, ...]
    value: Value
    initializer: Initializer
    role: Literal["weight", "offset", "statistic"]  # only weights are penalised; statistics are not learned
    frozen: bool

    def draw(self, generator: np.random.Generator) -> np.ndarray:
        """Its initial value."""
        try:
            array = np.asarray(self.initializer(generator, self.shape), np.float32)
        except TypeError as error:
            raise TypeError(f"The init of {self.name} must take (generator, shape), and return an array.") from error
        if array.shape != self.shape or not np.isfinite(array).all():
            raise ValueError(
                f"The init of {self.name} must return finite numbers of shape {self.shape}; it gave {array.shape}."
            )
        return array


class Line(NamedTuple):
    """One layer in a summary."""

    path: str
    layer: str
    shape: Shape
    parameters: int
    given: Shape  # of its input


@dataclass
class Tap:
    """What passes one layer of a network that is traced."""

    kind: str
    output: Value
    slope: Value | None = None  # of an activation
    delta: Value | None = None


class Team(Protocol):
    """Processes that each take an equal part of every batch."""

    rank: int
    size: int

    def add(self, array: np.ndarray) -> None: ...


@dataclass
class Tape:
    """Everything that one pass through a network recorded."""

    rows: int
    mode: Mode = "predict"
    frozen: tuple[str, ...] = ()  # the paths of layers that are held fixed
    team: Team | None = None  # `rows` is then this process's part of the batch
    parameters: dict[str, Parameter] = field(default_factory=dict)
    gradients: dict[str, Value] = field(default_factory=dict)
    updates: dict[str, Value] = field(default_factory=dict)
    settings: dict[str, float] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    moments: dict[int, tuple[Value, Value]] = field(default_factory=dict)  # that batch norm took, by serial number
    streams: int = 0
    taps: dict[str, Tap] | None = None  # by path, if the pass is traced
    # For each token, the number of the sequence that it belongs to, or 0 for padding: (rows, 1, steps, 1).
    sequences: Value | None = None

    @property
    def count(self) -> Value:
        """How many of the whole batch's rows are real. The rest repeat real rows, and must not affect any result."""
        return record.feed("count")

    @property
    def all_rows(self) -> int:
        return self.rows * (self.team.size if self.team else 1)

    @property
    def is_real(self) -> Value:
        return record.position(0, self.rows) < (self.count - self.team.rank * self.rows if self.team else self.count)

    def sequences_of(self, x: Value) -> Value | None:
        """Which tokens of x are padding, if an earlier layer has said so and they are still the same tokens."""
        if self.sequences is not None and self.sequences.shape[:3] == x.shape[:3]:
            return self.sequences
        return None

    def shared(self, total: Value, is_final: bool = False) -> Value:
        """A sum over the whole batch, from that over this process's rows."""
        return record.shared(total, self.team.add, is_final) if self.team else total

    def setting(self, name: str, number: float) -> Value:
        """A number that is read at run time, so that changing it compiles nothing."""
        self.settings[name] = number
        return record.state(name)

    def random(self, shape: Shape) -> Value:
        """Fresh numbers in [0, 1) at each step."""
        self.streams += 1
        first = self.team.rank * shape.size if self.team else 0
        return record.uniform(record.feed("key", dtype="int32"), self.streams, shape, first)


@documented()
@dataclass(frozen=True)
class Scope:
    """One layer's place in the network being recorded. A layer's `forward` gets one, and never makes one.

    Args:
        tape: All that this pass through the network has recorded.
        path: The layer's name, such as "network.0".
        gain: How much the next activation shrinks its input. Initial weights make up for it.
    """

    tape: Tape
    path: str = ""
    gain: float = 1.0

    def child(self, name: object, gain: float = 1.0) -> Scope:
        return replace(self, path=self.name(str(name)), gain=gain)

    def name(self, part: str) -> str:
        return f"{self.path}.{part}" if self.path else part

    @property
    def is_frozen(self) -> bool:
        return any(f"{self.path}.".startswith(f"{path}.") for path in self.tape.frozen)

    @property
    def mode(self) -> Mode:
        return "predict" if self.is_frozen else self.tape.mode

    @documented()
    def parameter(
        self,
        name: str,
        shape: tuple[int, ...],
        initializer: Initializer | str = "auto",
        role: Literal["weight", "offset", "statistic"] = "weight",
        is_one_row: bool = False,
    ) -> Value:
        """An array of this layer, as a matrix with the same last axis.

        Args:
            name: What `get_weights` calls it, after the layer's own name.
            shape: Its shape there.
            initializer: How it starts: a part from `nn.init`, its name, or a function of (generator, shape). "auto"
                keeps the size of a signal through this layer and its activation.
            role: A "weight" is learned and penalised, an "offset" is only learned, and a "statistic" is neither.
            is_one_row: Whether the matrix has all of its values in one row.
        """
        check_choice("role", role, ("weight", "offset", "statistic"))
        if is_auto(initializer):
            initializer = uniform(self.gain / math.sqrt(math.prod(shape[:-1])))
        name = self.name(name)
        value = record.state(
            name, matrix(1, math.prod(shape)) if is_one_row else matrix(math.prod(shape[:-1]), shape[-1])
        )
        self.tape.parameters[name] = Parameter(name, tuple(shape), value, resolve(initializer), role, self.is_frozen)
        return value

    def weights(self, shape: tuple[int, ...], init: Initializer | str = "auto") -> Value:
        """The parameter "weight"."""
        return self.parameter("weight", shape, init)

    @documented()
    def gradient(self, name: str, value: Value) -> None:
        """Record the gradient of one of this layer's parameters, summed over the batch.

        Args:
            name: That which `parameter` was given.
            value: The gradient, of the shape that `parameter` returned.
        """
        parameter = self.tape.parameters.get(self.name(name))
        if parameter is None or self.is_frozen:
            return
        if value.shape != parameter.value.shape:
            raise ValueError(
                f"The gradient of {parameter.name} has the shape {tuple(value.shape)}, where "
                f"{tuple(parameter.value.shape)} is needed. Sum over the batch with ops.total(..., PIXELS, ROWS)."
            )
        self.tape.gradients[parameter.name] = value

    def tapped(self, kind: str, recorded: Recorded, slope: Value | None = None) -> Recorded:
        """The same, with its output and its delta noted under this path if the pass is traced."""
        if self.tape.taps is None:
            return recorded
        output, backward = recorded
        tap = Tap(kind, output, slope)
        self.tape.taps[self.path] = tap

        def noting(gradient: Value) -> Value:
            tap.delta = record.broadcast(gradient, output.shape)
            return backward(gradient)

        return output, noting
