"""Read a matrix's rows by number, and add gradients back into them. No number can lead outside the matrix."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.jit import maths
from slopewise.engine.jit.staging import Integer, larger, loop, smaller
from slopewise.engine.jit.vectors import as_index, vector


def _number(kernel: Kernel, row: Integer, pixel: Integer, rows: int) -> Integer:
    number = maths.minimum(kernel.evaluate(kernel.operands[0], Place(row, pixel, 0, 1)), float(rows))
    return larger(smaller(as_index(number), rows - 1), 0)


def lookup(kernel: Kernel) -> Work:
    shape, vectors = kernel.shape, kernel.operands[1]
    with loop(kernel.start, kernel.stop) as row, loop(0, shape.pixels) as pixel:
        number = _number(kernel, row, pixel, kernel.shape_of(vectors).rows)
        for column, count in kernel.columns(shape.channels):
            kernel.finish(Place(row, pixel, column, count), kernel.load(vectors, Place(number, 0, column, count)))
    return Work(kernel.finishing_cycles() + 10 * shape.rows * shape.pixels, shape.rows)


def lookup_gradient(kernel: Kernel) -> Work:
    """Threads divide the columns, so each sum is taken in the order of the rows."""
    ((_, result, layout),), shape, gradient = kernel.results, kernel.shape, kernel.operands[1]
    source = kernel.shape_of(gradient)
    for first, width in kernel.panels(shape.channels):
        with loop(0, shape.rows) as number:
            for column, _ in kernel.vectors(first, width):
                (result + layout.offset(number, 0, column)).store(vector(0.0))
        with loop(0, source.rows) as row, loop(0, source.pixels) as pixel:
            number = _number(kernel, row, pixel, shape.rows)
            for column, count in kernel.vectors(first, width):
                at = result + layout.offset(number, 0, column)
                at.store(at.load() + kernel.evaluate(gradient, Place(row, pixel, column, count)))
    cycles = kernel.vectors_in(shape) + 5 * kernel.vectors_in(source)
    return Work(cycles, 1, panels=-(-shape.channels // kernel.target.panel), chains=False)
