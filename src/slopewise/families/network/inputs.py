"""Choose and fit the encoding that a network reads its table or its images through."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from slopewise import nn
from slopewise.data.derived.search import Goal
from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.features import SparseEncoding, TableEncoding
from slopewise.data.encoding.pixels import ImageEncoding, decoding_for_training, sides_of
from slopewise.data.forms import Encoded, UserData
from slopewise.data.inputs import are_images, as_inputs
from slopewise.data.readers.images import stream_pictures
from slopewise.data.readers.pictures import Picture, decoded_or_refused
from slopewise.data.readers.streams import Stream, as_stream, is_too_large
from slopewise.data.schema.schema import Kinds
from slopewise.errors import given_or, is_auto
from slopewise.zoo.pretrained import IMAGENET_SIDE, Pretrained

NetworkEncoding: TypeAlias = TableEncoding | SparseEncoding | ImageEncoding


def encode_all(encoding: NetworkEncoding, X: UserData, owner: str) -> Encoded:
    """In memory; or for rows that are read in chunks, on disk."""
    stream = as_stream(X)
    if stream is None:
        return encoding.transform(X, owner)
    return stream.encoded(lambda chunk: encoding.transform(chunk, owner))


@dataclass(frozen=True)
class InputRules:
    """The estimator's arguments that bear on its inputs."""

    network: nn.Layer | str
    scaling: str | None
    kinds: Kinds | None
    image_size: int | tuple[int, int] | str

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.network, Pretrained)

    def scaling_for(self, is_images: bool) -> str | None:
        if is_images:
            return given_or(self.scaling, "imagenet" if self.is_pretrained else "standard")
        return given_or(self.scaling, "robust" if is_auto(self.network) else "standard")

    def fit(
        self, inputs: UserData, is_incremental: bool, counts: np.ndarray | None = None, goal: Goal | None = None
    ) -> tuple[NetworkEncoding, Encoded]:
        """`inputs` is a result of `as_inputs`. `counts` says of each row whether it does."""
        if isinstance(inputs, list):
            inputs = self._decoded(inputs)
        if isinstance(inputs, Stream):
            encoding, _ = self.fit(as_inputs(inputs.sample), is_incremental)
            return encoding, encode_all(encoding, inputs, "")
        if are_images(inputs):
            return ImageEncoding.fit(inputs, self._image_settings())
        kinds = self.kinds
        if is_incremental and isinstance(inputs, pd.DataFrame):  # what is constant in the first chunk may vary later
            kinds = dict.fromkeys(inputs.select_dtypes("floating"), "number") | dict(kinds or {})
        weights = None if counts is None or counts.all() else counts.astype(np.float64)
        return TableEncoding.fit(
            inputs, Settings(kinds=kinds, scaling=self.scaling_for(is_images=False), weights=weights, goal=goal)
        )

    def _image_settings(self) -> Settings:
        sides = sides_of(self.image_size, "image_size")
        if self.is_pretrained:
            return Settings(sides=sides or (IMAGENET_SIDE, IMAGENET_SIDE), channels=3)
        return Settings(sides=sides)

    def _decoded(self, pictures: list[Picture]) -> Stream | np.ndarray:
        """In memory, or on disk if they are many."""
        decoding = decoding_for_training(pictures, self._image_settings())
        if not is_too_large(decoding.picture_bytes * len(pictures)):
            return decoded_or_refused(pictures, decoding)
        stream, _ = stream_pictures(pictures, decoding, skip_bad=False)
        return stream
