"""The operations that layers record and back ends run."""

from slopewise.program.program import Instruction, Program
from slopewise.program.values import Value

__all__ = ["Instruction", "Program", "Value"]
