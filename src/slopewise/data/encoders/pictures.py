"""Pictures to features."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from slopewise.data.encoders.frozen import Encoder
from slopewise.data.encoders.memo import digest_of_arrays
from slopewise.data.readers.pictures import Decoding, Picture, decode_all
from slopewise.data.readers.sizes import Size
from slopewise.engine.program import Value
from slopewise.host.cores import available_cores
from slopewise.nn.scope import Scope, Tape, filled
from slopewise.zoo.naming import pretrained
from slopewise.zoo.pretrained import Preparation

PICTURES_AT_ONCE = 256
PICTURES_PER_THREAD = 2  # in one step


def _key_of(picture: Picture) -> Hashable:
    """The same only for the same picture."""
    if isinstance(picture, bytes):
        return digest_of_arrays([np.frombuffer(picture, np.uint8)])
    if not isinstance(picture, str | os.PathLike):
        return object()
    try:
        facts = Path(picture).stat()
    except (OSError, ValueError):
        return object()
    return Path(picture).absolute(), facts.st_size, facts.st_mtime_ns


@dataclass(frozen=True, eq=False, repr=False)
class PictureEncoder(Encoder):
    preparation: Preparation = Preparation()  # noqa: RUF009 - it is frozen

    @classmethod
    def _read(cls, name: str) -> Self:
        layers = pretrained(name)
        preparation = layers.preparation
        example = *preparation.sides, 3
        arrays = layers.load(layers.parameters(example))
        arrays["input.mean"] = 255 * np.array(preparation.mean)
        arrays["input.scale"] = 1 / (255 * np.array(preparation.deviation))
        return cls(name, layers, arrays, layers.count_outputs(example), preparation)

    @property
    def decoding(self) -> Decoding:
        return Decoding(Size(*self.preparation.sides, 3), is_for_model=True, framing=self.preparation.framing)

    def features(self, pictures: Sequence[Picture]) -> tuple[np.ndarray, dict[int, str]]:
        """(pictures, width), with NaN for those that cannot be read; and what went wrong with them."""
        failures = {}

        def compute(places: list[int]) -> np.ndarray:
            parts = []
            for start in range(0, len(places), PICTURES_AT_ONCE):
                some = places[start : start + PICTURES_AT_ONCE]
                pixels, failed = decode_all([pictures[at] for at in some], self.decoding)
                failures.update({some[at]: cause for at, cause in failed.items()})
                parts.append(np.full((len(some), self.width), np.nan, np.float32))
                read = [at for at in range(len(some)) if at not in failed]
                if read:
                    parts[-1][read] = self.computed(pixels[read])
            return np.vstack(parts)

        return self._remembered(list(map(_key_of, pictures)), compute), failures

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """For images of its own size, with white as 255."""
        keys = [digest_of_arrays([image]) for image in pixels]
        return self._remembered(keys, lambda places: self.computed(pixels[places]))

    def computed(self, pixels: np.ndarray) -> np.ndarray:
        """`of_pixels`, with nothing remembered."""
        batch = PICTURES_PER_THREAD * available_cores()
        return self._run({"inputs": pixels}, batch if 2 * len(pixels) > batch else 1).reshape(len(pixels), -1)

    def _prepared(self, tape: Tape, tables: dict[str, Value]) -> Value:
        scope = Scope(tape, "input")
        centred = tables["inputs"] - scope.parameter("mean", (3,), filled(0), "statistic")
        return centred * scope.parameter("scale", (3,), filled(1), "statistic")
