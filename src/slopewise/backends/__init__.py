"""Back ends run recorded programs: the reference, the compiled CPU back end, and XLA."""

from __future__ import annotations

import warnings

from slopewise.backends.base import Backend
from slopewise.backends.reference import ReferenceBackend
from slopewise.errors import check_choice

__all__ = ["DEVICES", "Backend", "ReferenceBackend", "create_backend"]

DEVICES = "cpu", "cuda", "xla", "reference"


def create_backend(device: str = "cpu", threads: int = 1) -> Backend:
    """A back end with empty state. Where no code can be generated, "cpu" falls back to the reference."""
    check_choice("device", device, DEVICES)
    if device == "reference":
        return ReferenceBackend()
    if device != "cpu":
        try:
            from slopewise.backends.xla import XlaBackend
        except ImportError as error:
            raise ImportError(f"device={device!r} needs JAX: pip install 'slopewise[{device}]'") from error
        return XlaBackend(device)
    try:
        from slopewise.backends.cpu import CpuBackend

        return CpuBackend(threads)
    except (ImportError, OSError, RuntimeError) as error:
        message = f"Slopewise cannot generate machine code here: {error}. It runs on NumPy instead, many times slower."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return ReferenceBackend()
