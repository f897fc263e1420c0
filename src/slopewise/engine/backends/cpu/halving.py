"""Which values are stored as bfloat16, where products round to it anyway. Their traffic to memory then halves."""

from __future__ import annotations

from collections.abc import Mapping

from slopewise.engine.backends.cpu.fusion import Fusion
from slopewise.engine.backends.cpu.layout import Layout
from slopewise.engine.program import operations as op

LEAST_HALVED = 2**17  # numbers; fewer stay in the second-level cache as they are
LEAST_CHANNELS = 16
EXACT_WHOLE_NUMBERS = 256


def find_halved(fusion: Fusion, layouts: Mapping[int, Layout]) -> set[int]:
    """Large images, but for the inputs. A value that lies within another is halved only together with it."""
    read_singly: set[int] = set()  # attention's products take one number at a time, and would have to widen each
    for operation, operands, _ in fusion.instructions:
        if isinstance(operation, op.Compare | op.Mix):
            read_singly.update(operands)

    def suits(value: int) -> bool:
        operation, _, shape = fusion.instructions[value]
        root = fusion.home[value].root
        if value in read_singly or (root is not None and isinstance(fusion.instructions[root].operation, op.Gather)):
            return False
        if isinstance(operation, op.Pool) and operation.window.taps > EXACT_WHOLE_NUMBERS:
            return False  # the number of the chosen tap would be rounded
        return shape.height > 1 and shape.channels >= LEAST_CHANNELS

    together: dict[int, list[int]] = {}
    for value in fusion.home:
        together.setdefault(layouts[value].host or value, []).append(value)
    halved = set()
    for host, values in together.items():
        if layouts[host].shape.size >= LEAST_HALVED and all(map(suits, values)):
            halved.update(values)
    return halved
