"""How a model sizes and normalises its images."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from slopewise.data.encoders.pictures import PictureEncoder
from slopewise.data.encoding.contract import ColumnEncoding, Encoding, Settings, numbered_names
from slopewise.data.encoding.flat import FlatEncoding
from slopewise.data.encoding.scaling import SCALINGS, moments
from slopewise.data.forms import Encoded, Table, UserData
from slopewise.data.readers import depths
from slopewise.data.readers.pictures import (
    Decoding,
    Picture,
    choose_decoding,
    choose_size,
    decoded_or_refused,
    is_picture,
)
from slopewise.data.readers.sizes import Size, tell_of_crop
from slopewise.data.schema.parts import as_table
from slopewise.errors import check_choice, check_whole, notify, quietly
from slopewise.files.parts import Part
from slopewise.zoo.pretrained import Framing, Preparation

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

MEASURED_PIXELS = 2**20
FAR_SPANS = 2  # a pixel that lies so many of training's ranges outside it is in other units
FAINT_SHARE = 1 / 32  # and so are images whose peaks are this share of training's usual one


def as_images(X: UserData) -> np.ndarray | list[Picture] | None:
    """An array with four axes, a list of pictures, or None if X is not images."""
    if is_picture(X):
        return [X]
    if sparse.issparse(X) or hasattr(X, "columns"):
        return None
    if isinstance(X, list | tuple | pd.Series) or (isinstance(X, np.ndarray) and X.ndim == 1):
        items = X.tolist() if hasattr(X, "tolist") else list(X)
        if items and all(map(is_picture, items)):
            return items
        if len({np.shape(item) for item in items if isinstance(item, np.ndarray) and item.ndim > 1}) > 1:
            return items
    array = np.asarray(X)
    if array.ndim < 3:
        return None
    if array.ndim > 4 or not array.size or array.dtype.kind not in "biuf":
        raise ValueError(
            f"Images must be numbers of shape (n, height, width[, channels]), not {array.shape} of {array.dtype}."
        )
    if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[2] == array.shape[3] > 4:
        raise ValueError(f"Images of shape {array.shape} seem to have channels first. Pass X.transpose(0, 2, 3, 1).")
    return array[..., None] if array.ndim == 3 else array


def sides_of(size: object, argument: str) -> tuple[int, int] | None:
    """(height, width) from one number or two; or None for "auto"."""
    if size is None or size == "auto":
        return None
    sides = tuple(size) if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    for side in sides:
        check_whole(argument, side)
    return int(sides[0]), int(sides[1])


@dataclass(frozen=True, eq=False)
class ImageEncoding(Part):
    """Images keep their type, so uint8 stays small; the network applies (x - mean) scale as it reads them."""

    example: tuple[int, int, int]
    white: float  # the value of a white pixel in training: 255, or 1 for floats between 0 and 1
    # A model from before these fields has their defaults, which read pictures as it did.
    is_deep: bool = False  # training's pixels were not uint8, so deep pictures keep their own values
    pixel_range: tuple[float, float] | None = None  # the lowest and the highest pixel of training
    usual_peak: float | None = None  # the median, over training's images, of the pixel that is farthest from 0
    framing: Framing | None = None
    schema: ClassVar[None] = None
    levels: ClassVar[tuple[int, ...]] = ()
    numbers: ClassVar[int] = 0

    @classmethod
    def fit(cls, table: Table, settings: Settings) -> tuple[ImageEncoding, np.ndarray]:
        """`table` is a result of `as_images`."""
        images = table
        if isinstance(table, list):
            images = decoded_or_refused(table, decoding_for_training(table, settings))
        count, height, width, channels = images.shape
        if height in (1, 3) and min(width, channels) > 4 and not isinstance(table, list):
            notify(
                f"The images are read as {height} x {width} pixels with {channels} channels. If their channels come "
                "first, pass X.transpose(0, 2, 3, 1)."
            )
        sides = settings.sides or (height, width)
        tell_of_crop([(height, width)] * count, sides, is_for_training=True)
        is_deep = images.dtype != np.uint8
        white = 1.0 if is_deep and images.min() >= 0 and images.max() <= 1 else 255.0
        encoding = cls((sides[0], sides[1], settings.channels or channels), white, is_deep, framing=settings.framing)
        with quietly():
            pixels = encoding.transform(images, "")
        lows, highs, peaks = _extremes(pixels)
        usual_peak = float(np.median(peaks[peaks > 0])) if peaks.any() else 0.0
        return replace(encoding, pixel_range=(float(lows.min()), float(highs.max())), usual_peak=usual_peak), pixels

    @property
    def decoding(self) -> Decoding:
        """How new pictures become pixels like those of training."""
        return Decoding(Size(*self.example), self.is_deep, self.white, is_for_model=True, framing=self.framing)

    @property
    def shades(self) -> tuple[float, float]:
        """The values of black and of white. Deep pixels have no white of their own, so their range stands in."""
        if self.is_deep and self.white != 1 and self.pixel_range and self.pixel_range[0] < self.pixel_range[1]:
            return self.pixel_range
        return 0.0, self.white

    def output_names(self) -> list[str]:
        return numbered_names(math.prod(self.example))

    def transform(self, X: UserData, owner: str) -> np.ndarray:
        images = self._checked(X, owner)
        if isinstance(images, np.ndarray) and images.dtype != np.uint8:
            self._check_values(images)
            return self._in_training_units(self._resized(images, owner))
        if isinstance(images, np.ndarray):
            pixels = self._in_training_units(self._resized(images, owner))
        else:
            pixels = self._in_training_units(decoded_or_refused(images, self.decoding))
        if self.is_deep:
            self._check_values(pixels)
        return pixels

    def blank_rows(self, count: int) -> np.ndarray:
        return np.zeros((count, *self.example), np.uint8)

    def to_onnx(self, graph: Graph) -> Tensor:
        black, white = self.shades
        scale = f"white as {white:g}" if black == 0 else f"black as {black:g} and white as {white:g}"
        return graph.input("input", np.float32, *self.example, about=f"(rows, height, width, channels), with {scale}")

    def _checked(self, X: UserData, owner: str) -> np.ndarray | list[Picture]:
        images = as_images(X)
        height, width, channels = self.example
        is_one_image = isinstance(images, np.ndarray) and images.shape[:3] == self.example and channels > 1
        if images is None or is_one_image:
            raise ValueError(
                f"{owner} was fitted on images, so X must be paths, bytes, Pillow images or an array of shape "
                f"(n, {height}, {width}, {channels}), not {np.shape(X)}. One image is X[None]."
            )
        return images

    def _check_values(self, images: np.ndarray) -> None:
        """Pixels in other units get a notice, and stay as they are: a dark image and a rescaled one look alike."""
        lows, highs, peaks = _extremes(images)
        if not np.isfinite(peaks).all():
            raise ValueError("The images hold NaN or infinity (inf). Every pixel must be a finite number.")
        if self.pixel_range is None and images.dtype.kind != "f":
            return  # an earlier release's model may well have been trained on such numbers
        low, high = self.pixel_range or (0.0, self.white)
        margin = FAR_SPANS * ((high - low) or self.white)
        is_lit = peaks > 0  # zeros are the same in any units
        is_odd = is_lit & ((lows < low - margin) | (highs > high + margin))
        is_faint = is_lit & (peaks < FAINT_SHARE * (high if self.usual_peak is None else self.usual_peak))
        if 2 * is_faint.sum() > is_lit.sum():  # any set may have a few dark images
            is_odd |= is_faint
        if not is_odd.any():
            return
        found = float(lows[is_odd].min()), float(highs[is_odd].max())
        trained = "the model was trained on" if self.pixel_range else "the model seems to expect"
        notify(
            f"The pixel range differs from training: {is_odd.sum():,} of {len(images):,} images have values from "
            f"{found[0]:g} to {found[1]:g}, but {trained} {low:g} to {high:g}. {self._cure(*found)}"
        )

    def _cure(self, low: float, high: float) -> str:
        black, white = self.shades
        if low >= 0 and high <= 1 and black >= 0 and 1 < white <= 255:
            return "If their white is 1, multiply them by 255."
        if low >= 0 and 1 < high <= 255 and self.white == 1:
            return "If their white is 255, divide them by 255."
        if self.is_deep:
            return "Give them in the units of training."
        return "Give them in the units of training, or as picture files."

    def _resized(self, images: np.ndarray, owner: str) -> np.ndarray:
        if images.shape[1:] == self.example:
            return images
        count, height, width, channels = images.shape
        wanted = self.example[2]
        has_plain_channels = channels == wanted or {channels, wanted} == {1, 3}
        if self.is_deep and images.dtype != np.uint8 and has_plain_channels:
            tell_of_crop([(height, width)] * count, self.example[:2], is_for_training=False)
            return np.stack([depths.fitted(image, *self.example) for image in images])
        can_be_pictures = channels <= 4 and wanted in (1, 3)
        if images.dtype != np.uint8 and can_be_pictures and images.min() >= 0 and images.max() <= self.white:
            images = np.round(images * (255 / self.white)).astype(np.uint8)
        if images.dtype != np.uint8 or not can_be_pictures:
            raise ValueError(
                f"The images have shape {images.shape[1:]}, but {owner or 'the model'} needs {self.example}."
            )
        return decoded_or_refused(list(images), self.decoding)

    def _in_training_units(self, images: np.ndarray) -> np.ndarray:
        if images.dtype == np.uint8 and self.white == 1:
            return images * np.float32(1 / 255)
        return np.ascontiguousarray(images, np.uint8 if images.dtype == np.uint8 else np.float32)


def decoding_for_training(pictures: list[Picture], settings: Settings) -> Decoding:
    """The size and the scale that suit these pictures, where the settings leave them open."""
    size = choose_size(pictures, settings.sides)
    return choose_decoding(pictures, size._replace(channels=settings.channels or size.channels), settings.framing)


def _extremes(images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's lowest pixel, its highest, and its peak: the larger of their sizes."""
    lows = images.min(axis=(1, 2, 3)).astype(np.float64)
    highs = images.max(axis=(1, 2, 3)).astype(np.float64)
    return lows, highs, np.maximum(np.abs(lows), np.abs(highs))


def normalization(images: np.ndarray, rows: np.ndarray, scaling: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and scale, in these rows."""
    check_choice("scaling for images", scaling, [each for each in SCALINGS if each != "pca"])
    step = max(1, len(rows) * math.prod(images.shape[1:3]) // MEASURED_PIXELS)
    pixels = images[rows[::step]].reshape(-1, images.shape[3])
    centre, spread, _ = moments(pixels)
    if scaling is None:
        centre = 0 * centre
        spread = 0 * spread
    elif scaling == "minmax":
        centre = pixels.min(axis=0)
        spread = np.ptp(pixels, axis=0)
    elif scaling == "robust":
        low, centre, high = np.quantile(pixels, (0.25, 0.5, 0.75), axis=0)
        spread = np.where(high > low, high - low, spread)
    return centre, 1 / np.where(spread > 0, spread, 1.0)


@dataclass(frozen=True, eq=False)
class PixelRows(Part):
    """Images for a family that reads tables, to which each is a row of pixels, or of an encoder's features."""

    images: ImageEncoding
    table: ColumnEncoding
    encoder: PictureEncoder | None = None
    schema: ClassVar[None] = None
    levels: ClassVar[tuple[int, ...]] = ()

    @classmethod
    def fit(
        cls, table: Table, settings: Settings, inner: type[ColumnEncoding] = FlatEncoding
    ) -> tuple[PixelRows, Encoded]:
        """`table` is a result of `as_images`, and `inner` encodes its rows."""
        encoder = settings.encoders.for_pictures()
        if encoder:
            settings = settings_for(encoder.preparation, settings)
        images, pixels = ImageEncoding.fit(table, settings)
        encoding, inputs = inner.fit(as_table(_rows_of(pixels, images, encoder)), settings)
        return cls(images, encoding, encoder), inputs

    @property
    def numbers(self) -> int:
        return self.encoder.width if self.encoder else math.prod(self.images.example)

    @property
    def example(self) -> tuple[int, int, int]:
        return 1, 1, self.numbers

    def transform(self, X: UserData, owner: str) -> Encoded:
        return self.table.transform(_rows_of(self.images.transform(X, owner), self.images, self.encoder), owner)

    def output_names(self) -> list[str]:
        return self.table.output_names()

    def blank_rows(self, count: int) -> np.ndarray:
        return self.images.blank_rows(count)

    def to_onnx(self, graph: Graph) -> Tensor:
        if self.encoder:
            raise ValueError("A model with a picture_model cannot be exported to ONNX. A network with its weights can.")
        pixels = self.images.to_onnx(graph).apply("Flatten").cast(np.float64)
        return self.table.onnx_from(graph, [pixels], [])


def settings_for(preparation: Preparation, settings: Settings) -> Settings:
    """Those of pictures for a pretrained network. A size that was given wins."""
    return replace(settings, sides=settings.sides or preparation.sides, channels=3, framing=preparation.framing)


def features_of_images(X: np.ndarray, encoder: PictureEncoder) -> np.ndarray:
    images, pixels = ImageEncoding.fit(X, settings_for(encoder.preparation, Settings()))
    return _rows_of(pixels, images, encoder)


def _rows_of(pixels: np.ndarray, images: ImageEncoding, encoder: PictureEncoder | None) -> np.ndarray:
    if encoder is None:
        return pixels.reshape(len(pixels), -1)
    black, white = images.shades
    if images.is_deep:
        pixels = ((pixels - black) * (255 / (white - black))).astype(np.float32)
    return encoder.of_pixels(pixels)


def images_of(encoding: Encoding) -> ImageEncoding | None:
    """How an encoding sizes its pictures, if it reads any."""
    if isinstance(encoding, PixelRows):
        return encoding.images
    return encoding if isinstance(encoding, ImageEncoding) else None
