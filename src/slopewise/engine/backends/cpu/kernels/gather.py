"""Read a batch from the caller's table. Not one byte outside the table is touched."""

from __future__ import annotations

from slopewise.engine.backends.cpu.kernels.context import Kernel, Place, Work
from slopewise.engine.jit.staging import Integer, larger, loop, smaller
from slopewise.engine.jit.vectors import Memory, Vector, as_index, as_vector

AHEAD = 8  # rows; shuffled rows come from main memory, so they are asked for early
PREFETCHED_BYTES = 4096


def gather(kernel: Kernel) -> Work:
    table, rows, *grid = kernel.operands
    source, shape = kernel.shape_of(table), kernel.shape
    line = 64 if kernel.memory[table].element == "i8" else 16

    def example(row: Integer) -> Memory:
        return kernel.memory[table] + (kernel.memory[rows] + row).integer() * source.size

    def prefetch(row: Integer) -> None:
        start = example(smaller(row, kernel.stop - 1))
        with loop(0, min(source.size + line - 1, PREFETCHED_BYTES // 64 * line), line) as offset:
            (start + offset).prefetch()

    def copy(pixel_at: Memory, row: Integer, pixel: Integer) -> None:
        for column, count in kernel.columns(shape.channels):
            kernel.finish(Place(row, pixel, column, count), (pixel_at + column).load(count))

    def inside(coordinate: Vector, side: int) -> Integer:
        return larger(smaller(as_index(coordinate), side - 1), 0)

    def finish_along(image: Memory, row: Integer) -> None:
        with loop(0, shape.height) as y:
            for x, count in kernel.columns(shape.width):
                pixel = y * shape.width + x
                kernel.finish(Place(row, pixel, 0, count, along=True), (image + pixel).load(count))

    def resample(image: Memory, row: Integer, offsets: Memory) -> None:
        top, left, down, right = (kernel.evaluate(part, Place(row, 0, 0, 1)) for part in grid)
        with loop(0, shape.width) as x:
            (offsets + x).set_integer(inside(left + right * as_vector(x), source.width) * shape.channels)
        with loop(0, shape.height) as y:
            scanline = image + inside(top + down * as_vector(y), source.height) * (source.width * shape.channels)
            with loop(0, shape.width) as x:
                pixel_at = scanline + (offsets + x).integer()
                if moved is None:
                    copy(pixel_at, row, y * shape.width + x)
                else:
                    (moved + (y * shape.width + x)).copy_one(pixel_at)
        if moved is not None:
            finish_along(moved, row)

    ahead = max(1, min(AHEAD, PREFETCHED_BYTES // 64 * line // source.size))
    runs_along = kernel.runs_along(shape)
    offsets = Memory(kernel.scratch(2 * shape.width).name, "i64") if grid else None
    # A grey image is first moved as it is, so that the formula can then take many pixels at a time.
    moved = Memory(kernel.scratch(shape.pixels).name, kernel.memory[table].element) if grid and runs_along else None
    with loop(0, ahead) as distance:
        prefetch(kernel.start + distance)
    with loop(kernel.start, kernel.stop) as row:
        prefetch(row + ahead)
        image = example(row)
        if offsets is not None:
            resample(image, row, offsets)
        elif runs_along:
            finish_along(image, row)
        else:
            with loop(0, shape.pixels) as pixel:
                copy(image + pixel * shape.channels, row, pixel)
    return Work(kernel.finishing_cycles() + 10 * shape.rows, shape.rows)
