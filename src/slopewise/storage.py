"""Arrays and JSON in one checked, atomically written file."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

FORMAT_VERSION = 1
MOST_HEADER_BYTES = 10**8  # as in safetensors
_START = b'{"__metadata__"'  # how the JSON header begins, after eight bytes of length
PathLike = str | os.PathLike[str]


def _temporary_beside(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission is denied.")
    if path.is_file() or not path.exists():
        try:  # permissions do not show a disk that is read-only
            (probe := _temporary_beside(path)).touch()
            probe.unlink()
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block succeeds. A failure leaves `path` whole."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or a device must not be replaced
        yield path
        return
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    temporary = _temporary_beside(path)
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_file(path: PathLike, description: Any, arrays: Mapping[str, np.ndarray]) -> None:
    # safetensors would silently scramble an array that is not in C order.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = json.dumps(description, allow_nan=False)
    header = {"slopewise": str(FORMAT_VERSION), "description": text, "sha256": _checksum(text, arrays)}
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, header))


def looks_like_model(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix == ".slopewise" or file.read(32)[8:].startswith(_START)


def read_file(path: PathLike) -> tuple[Any, dict[str, np.ndarray]]:
    """The description and the arrays. A `ValueError` says whether the file is foreign, newer, cut off or damaged."""
    with Path(path).open("rb") as file:
        start = file.read(32)
    if not start[8:].startswith(_START):
        raise ValueError(f"{path} is not a Slopewise model file{'' if len(start) == 32 else ', or is cut off'}.")
    if int.from_bytes(start[:8], "little") > MOST_HEADER_BYTES:
        raise ValueError(f"{path} is damaged: its header would be past the limit of {MOST_HEADER_BYTES:,} bytes.")
    try:
        with safetensors.safe_open(path, "numpy") as opened:
            header = opened.metadata() or {}
            arrays = {name: opened.get_tensor(name) for name in opened.keys()} if "slopewise" in header else {}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is cut off or damaged ({error}). Copy it again.") from error
    version = header.get("slopewise")
    if version is None:
        raise ValueError(f"{path} is a safetensors file, but not a Slopewise model file.")
    if version.isdecimal() and float(version) > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}, from a newer Slopewise. Upgrade Slopewise to open it.")
    text = header.get("description", "")
    if version != str(FORMAT_VERSION) or header.get("sha256") != _checksum(text, arrays):
        raise ValueError(f"{path} is damaged: its checksum does not match. Copy it again.")
    try:
        return dict(json.loads(text)), arrays
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: its description is no JSON object, or is nested too deeply.") from error
