"""Every operation that a program may hold. The reference back end defines what each one means.

All values have four axes, (rows, height, width, channels), and broadcast as in NumPy. A table's rows and a
weight matrix have height and width 1; a bias has one row too.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Shape(NamedTuple):
    rows: int
    height: int
    width: int
    channels: int

    @property
    def pixels(self) -> int:
        return self.height * self.width

    @property
    def size(self) -> int:
        return self.rows * self.pixels * self.channels


SCALAR = Shape(1, 1, 1, 1)


def matrix(rows: int, columns: int) -> Shape:
    return Shape(rows, 1, 1, columns)


@dataclass(frozen=True)
class Window:
    """A sliding window. Each pair is (vertical, horizontal); `before` and `after` are the padding."""

    size: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)

    @property
    def taps(self) -> int:
        return self.size[0] * self.size[1]

    def output(self, x: Shape, channels: int) -> Shape:
        height, width = (
            (side + self.before[axis] + self.after[axis] - self.size[axis]) // self.stride[axis] + 1
            for axis, side in enumerate((x.height, x.width))
        )
        return Shape(x.rows, height, width, channels)


@dataclass(frozen=True)
class Operation:
    """What an instruction does. Its operands and the shape of its result are kept by the instruction."""


@dataclass(frozen=True)
class Constant(Operation):
    """One number throughout."""

    number: float


@dataclass(frozen=True)
class State(Operation):
    """An array that the back end keeps between steps: weights, moments, statistics and settings."""

    name: str


@dataclass(frozen=True)
class Feed(Operation):
    """An array that the caller supplies for each step, as float32 or int32."""

    name: str
    dtype: str = "float32"


@dataclass(frozen=True)
class Table(Operation):
    """Examples, as float32 or uint8, with any number of rows. Its shape describes one row."""

    name: str
    dtype: str = "float32"


@dataclass(frozen=True)
class Elementwise(Operation):
    """The NumPy function of this name."""

    function: str


CONDITIONS = frozenset({"less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"})


@dataclass(frozen=True)
class Position(Operation):
    """Each element's index along an axis."""

    axis: int


@dataclass(frozen=True)
class Uniform(Operation):
    """(key) -> random numbers in [0, 1): a hash of the key, the stream and each element's place in C order."""

    stream: int
    first: int = 0  # the place of the first element, where this process has only a part of the batch

    @property
    def salt(self) -> int:
        """What is added to the key, modulo 2^32."""
        return self.stream * 0x9E3779B9 % 2**32


# Each round is: xor with the key, xor with the bits shifted right by the first number, multiply by the second.
MIXING = (16, 0x7FEB352D), (15, 0x846CA68B), (16, 0x9E3779B1)


@dataclass(frozen=True)
class Reduce(Operation):
    """(x) -> its "sum" or "max" over `ROWS`, `PIXELS` or `CHANNELS`, keeping those axes at length 1."""

    function: str
    axes: tuple[int, ...]


ROWS, PIXELS, CHANNELS = (0,), (1, 2), (3,)


@dataclass(frozen=True)
class Shared(Operation):
    """(matrix) -> its sum over all processes, which `add` makes in place for a flat array.

    All final ones are recorded before any of them is used, so they can travel together.
    """

    add: Callable[[Any], None]
    is_final: bool


@dataclass(frozen=True)
class Product(Operation):
    """(a, b) -> a b, for matrices of which at most one is transposed first."""

    transpose_left: bool = False
    transpose_right: bool = False


@dataclass(frozen=True)
class Convolution(Operation):
    """(x, filters) -> y. The filters are a matrix with one row per (tap, input channel), and are not flipped."""

    window: Window


@dataclass(frozen=True)
class ConvolutionInputGradient(Operation):
    """(gradient of y, filters) -> gradient of x."""

    window: Window


@dataclass(frozen=True)
class ConvolutionFilterGradient(Operation):
    """(x, gradient of y) -> gradient of the filters."""

    window: Window


@dataclass(frozen=True)
class Compare(Operation):
    """(a, b) -> the product of each pixel of a with each pixel of b: (rows, heads, pixels, pixels).

    The heads take equal parts of the channels.
    """

    heads: int


@dataclass(frozen=True)
class Mix(Operation):
    """(shares, x) -> for each head, its matrix of shares times its channels of x's pixels."""

    transposed: bool = False


@dataclass(frozen=True)
class Lookup(Operation):
    """(numbers, matrix) -> for each pixel, the matrix's row of that number, held inside the matrix."""


@dataclass(frozen=True)
class LookupGradient(Operation):
    """(numbers, gradient of y) -> gradient of the matrix."""


@dataclass(frozen=True)
class Pool(Operation):
    """(x) -> each window's "sum", "max", or "choice": the number of the first tap that holds the maximum."""

    function: str
    window: Window


@dataclass(frozen=True)
class PoolGradient(Operation):
    """(gradient of y[, choice]) -> gradient of x: each window passes its gradient to the chosen tap, or to all."""

    window: Window


@dataclass(frozen=True)
class Slice(Operation):
    """(x) -> its channels from `start` on."""

    start: int


@dataclass(frozen=True)
class Concatenate(Operation):
    """(x, ...) -> their channels side by side."""


@dataclass(frozen=True)
class Reshape(Operation):
    """(x) -> the same elements in C order: images flattened to rows, or rows folded back into images."""


@dataclass(frozen=True)
class Gather(Operation):
    """(table, row numbers[, top, left, down, right]) -> those rows, as floats.

    With the four extra values per row, pixel (y, x) is read from (top + y down, left + x right), rounded down
    and held inside the image. That is how shifts, crops and flips are made.
    """
