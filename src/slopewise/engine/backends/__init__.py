"""Back ends run recorded programs: the reference, the compiled CPU back end, and XLA."""

from __future__ import annotations

import warnings
from dataclasses import replace

from slopewise.engine.backends.base import Backend
from slopewise.engine.backends.reference import ReferenceBackend
from slopewise.engine.jit.target import CodeGenerationError, Target, host_target
from slopewise.errors import check_choice, notify
from slopewise.host.forks import import_late

__all__ = ["DEVICES", "Backend", "ReferenceBackend", "count_lanes", "create_backend"]

DEVICES = "cpu", "cuda", "xla", "reference"


def count_lanes() -> int:
    """How many numbers this CPU takes in one instruction: a rough guide to its speed."""
    try:
        return host_target().lanes
    except CodeGenerationError:
        return 1


def _target_for(precision: str) -> Target:
    target = host_target()
    if precision == "bfloat16" and not target.has_pairs:
        if "+avx512bf16" in target.features:
            notify("bfloat16 needs llvmlite 0.45 or later, so training is in float32. Upgrade: pip install -U numba")
        else:
            notify("This CPU has no AVX-512 instructions for bfloat16, so training is in float32.")
    return replace(target, in_pairs=precision == "bfloat16" and target.has_pairs)


def create_backend(device: str = "cpu", threads: int = 1, precision: str = "float32") -> Backend:
    """A back end with empty state. Where no code can be generated, "cpu" falls back to the reference."""
    check_choice("device", device, DEVICES)
    check_choice("precision", precision, ("float32", "bfloat16"))
    if precision != "float32" and device != "cpu":
        notify(f"The device {device!r} trains in float32, whatever the precision.")
    if device == "reference":
        return ReferenceBackend()
    if device != "cpu":
        try:
            from slopewise.engine.backends.xla import XlaBackend
        except ImportError as error:
            raise ImportError(f"device={device!r} needs JAX: pip install 'slopewise[{device}]'") from error
        return XlaBackend(device)
    try:
        import_late("slopewise.engine.backends.cpu")
        from slopewise.engine.backends.cpu import CpuBackend

        return CpuBackend(threads, _target_for(precision))
    except (ImportError, OSError, RuntimeError) as error:
        message = f"Slopewise cannot generate machine code here: {error}. It runs on NumPy instead, many times slower."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return ReferenceBackend()
