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
from slopewise.data.encoding.pixels import ImageEncoding, PixelRows, decoding_for_training, settings_for, sides_of
from slopewise.data.encoding.series import SeriesEncoding, is_series
from slopewise.data.forms import Encoded, UserData
from slopewise.data.inputs import are_images, as_inputs
from slopewise.data.readers.images import stream_pictures
from slopewise.data.readers.pictures import Picture, decoded_or_refused
from slopewise.data.readers.streams import Stream, as_stream, is_too_large
from slopewise.data.schema.kinds.encoded import Encoders
from slopewise.data.schema.schema import Kinds
from slopewise.errors import given_or, is_auto
from slopewise.zoo.pretrained import Pretrained

NetworkEncoding: TypeAlias = TableEncoding | SparseEncoding | ImageEncoding | SeriesEncoding | PixelRows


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
    encoders: Encoders

    @property
    def first_layer(self) -> nn.Layer:
        return self.network.first if isinstance(self.network, nn.Layer) else nn.Identity()

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.network, Pretrained)

    def scaling_for(self, is_images: bool) -> str | None:
        if self.first_layer.takes_tokens:
            return None
        if is_images:
            return given_or(self.scaling, "imagenet" if self.is_pretrained else "standard")
        return given_or(self.scaling, "robust" if is_auto(self.network) else "standard")

    def fit(
        self, inputs: UserData, is_incremental: bool, counts: np.ndarray | None = None, goal: Goal | None = None
    ) -> tuple[NetworkEncoding, Encoded]:
        """`inputs` is a result of `as_inputs`. `counts` says of each row whether it does."""
        if self.encoders.picture and not isinstance(inputs, Stream) and are_images(inputs):
            settings = Settings(scaling=self.scaling_for(is_images=False), encoders=self.encoders)
            return PixelRows.fit(inputs, settings, TableEncoding)
        if isinstance(inputs, list):
            inputs = self._decoded(inputs)
        if isinstance(inputs, Stream):
            encoding, _ = self.fit(as_inputs(inputs.sample), is_incremental)
            return encoding, encode_all(encoding, inputs, "")
        weights = None if counts is None or counts.all() else counts.astype(np.float64)
        first = self.first_layer
        if first.takes_sequences and is_series(inputs):
            tokens = first.tokens if isinstance(first, nn.Embedding) else None
            return SeriesEncoding.fit(inputs, Settings(kinds=self.kinds, weights=weights), tokens)
        if are_images(inputs):
            return ImageEncoding.fit(inputs, self._image_settings())
        kinds = self.kinds
        if is_incremental and isinstance(inputs, pd.DataFrame):  # what is constant in the first chunk may vary later
            kinds = dict.fromkeys(inputs.select_dtypes("floating"), "number") | dict(kinds or {})
        scaling = self.scaling_for(is_images=False)
        return TableEncoding.fit(
            inputs, Settings(kinds=kinds, scaling=scaling, weights=weights, goal=goal, encoders=self.encoders)
        )

    def _image_settings(self) -> Settings:
        sides = sides_of(self.image_size, "image_size")
        if isinstance(self.network, Pretrained):
            return settings_for(self.network.preparation, Settings(sides=sides))
        return Settings(sides=sides)

    def _decoded(self, pictures: list[Picture]) -> Stream | np.ndarray:
        """In memory, or on disk if they are many."""
        decoding = decoding_for_training(pictures, self._image_settings())
        if not is_too_large(decoding.picture_bytes * len(pictures)):
            return decoded_or_refused(pictures, decoding)
        stream, _ = stream_pictures(pictures, decoding, skip_bad=False)
        return stream
