"""A pretrained model's files: in a folder, beside a safetensors file, or on the Hugging Face hub."""

from __future__ import annotations

import json
import re
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from slopewise.files.migrations import Json

WEIGHTS = "model.safetensors"


def find(model: str, name: str) -> Path | None:
    """None if the model has no such file. A download shows its progress, and is kept in the hub's own cache."""
    path = Path(model).expanduser()
    if path.is_file() and name == WEIGHTS:
        return path
    if path.exists():
        file = (path if path.is_dir() else path.parent) / name
        return file if file.is_file() else None
    if path.suffix == ".safetensors" or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        raise FileNotFoundError(f"There is no file {model}, nor is it a Hugging Face name like timm/resnet18.a1_in1k.")
    try:
        import huggingface_hub
        from huggingface_hub import errors
    except ImportError as error:
        raise ImportError(f"Downloading {model} needs the hub extra: pip install 'slopewise[hub]'") from error
    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # the hub's client raises errors of several unrelated families
        is_unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        if isinstance(error, errors.EntryNotFoundError) and not is_unreachable:
            return None
        cached = huggingface_hub.try_to_load_from_cache(model, name)
        if cached is not None:  # the file, or a mark that it is known to be absent
            return Path(cached) if isinstance(cached, str) else None
        raise OSError(f"{model} could not be downloaded from Hugging Face: {str(error).splitlines()[0]}") from error


def require(model: str, name: str) -> Path:
    path = find(model, name)
    if path is None:
        raise FileNotFoundError(f"{model} has no {name}.")
    return path


def read_json(model: str, name: str, is_needed: bool = True) -> Json:
    """An empty dict, for one that is absent and not needed."""
    path = require(model, name) if is_needed else find(model, name)
    try:
        return json.loads(path.read_text("utf-8")) if path else {}
    except ValueError as error:
        raise ValueError(f"The {name} of {model} is no JSON ({error}).") from error


def read_arrays(model: str) -> dict[str, np.ndarray]:
    path = require(model, WEIGHTS)
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is not a safetensors file of float32 or float16 weights ({error}).") from error
