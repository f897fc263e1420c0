"""Deep pictures, which have more than 8 bits: their own values, and how those fit in 8. `pictures.py` uses it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFile, ImageOps

from slopewise.data.readers.orientation import upright

WHITE_OF_16_BITS = 65_535
WHITE_OF_14_BITS = 16_383
LARGEST_VALUE = 1e30  # float files mark a missing pixel with NaN, or with the largest number that they can hold
LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
# Pillow keeps one byte of 16-bit colour. Told that the bytes are in the other order, it keeps the other.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_SWAPPED = {f"{mode};16{own}": f"{mode};16{other}" for mode in ("RGB", "RGBA") for own, other in _OTHER_ORDER.items()}


class Depth(Enum):
    BYTES = "8 bits"
    WHOLE = "larger whole numbers"
    FLOAT = "floats"


class Extent(NamedTuple):
    """The values of one deep picture, or of several."""

    depth: Depth
    low: float
    high: float

    @property
    def suits_eight_bits(self) -> bool:
        """Whether they run from black at 0 to about their type's white, so that 8 bits keep their contrast."""
        if self.low < 0:
            return False
        if self.depth is Depth.FLOAT:
            return self.high <= 1
        return WHITE_OF_14_BITS < self.high <= WHITE_OF_16_BITS


def depth_of(image: Image.Image) -> Depth:
    if image.mode == "F":
        return Depth.FLOAT
    if image.mode.startswith("I"):
        return Depth.WHOLE
    return Depth.BYTES


def has_deep_colour(image: Image.Image) -> bool:
    """It can be told only of a file that has not been decoded yet."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in ("PNG", "TIFF") or not image.tile:
        return False
    return all(_layout(tile[3]) in _SWAPPED for tile in image.tile)


def _layout(arguments: object) -> str:
    """Pillow's name for the order of a file's bytes, from a decoder's arguments."""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def deep_colour(open_file: Callable[[], Image.Image]) -> np.ndarray:
    """All 16 bits of a file that `has_deep_colour`, upright, and laid on white."""
    with open_file() as image:
        high = np.asarray(upright(image), np.float32)
    with open_file() as image:
        assert isinstance(image, ImageFile.ImageFile)
        for at, tile in enumerate(image.tile):
            layout = _SWAPPED[_layout(tile.args)]
            arguments = (layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout
            image.tile[at] = tile._replace(args=arguments)
        low = np.asarray(upright(image), np.float32)
    values = 256 * high + low
    if values.shape[2] == 3:
        return values
    opacity = values[..., 3:] / WHITE_OF_16_BITS
    return opacity * values[..., :3] + (1 - opacity) * WHITE_OF_16_BITS


def without_gaps(values: np.ndarray) -> np.ndarray:
    """A missing pixel becomes as dark as the picture's darkest, so that it stretches no scale."""
    is_known = np.abs(values) < LARGEST_VALUE
    if is_known.all():
        return values
    darkest = values[is_known].min() if is_known.any() else np.float32(0)
    return np.where(is_known, values, darkest)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """A deep picture for a model of 8-bit ones. Saved models depend on this rule, so it must not change."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode.startswith("I;") or values.max() > 255:
        white = WHITE_OF_16_BITS
    elif values.max() > 1:
        white = 255
    else:
        white = 1
    return Image.fromarray(np.clip(np.round(values * (255 / white)), 0, 255).astype(np.uint8))


def fitted(values: np.ndarray, height: int, width: int, channels: int) -> np.ndarray:
    """(height, width, channels) of float32: the largest central part with those proportions, in the same units."""
    values = np.asarray(values, np.float32)
    if channels == 1 and values.shape[2] == 3:
        values = (values @ LUMINANCE)[..., None]
    if values.shape[:2] != (height, width):
        planes = []
        for channel in range(values.shape[2]):
            plane = values[..., channel]
            resized = ImageOps.fit(Image.fromarray(plane), (width, height), Image.Resampling.BICUBIC)
            planes.append(np.clip(np.asarray(resized), plane.min(), plane.max()))  # a cubic overshoots at edges
        values = np.stack(planes, axis=2)
    return np.broadcast_to(values, (height, width, channels))
