"""Decode pictures, by their content, into upright pixels of one size and one scale."""

from __future__ import annotations

import io
import math
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageOps

from slopewise.data.readers import depths, sizes
from slopewise.data.readers.depths import Depth, Extent
from slopewise.data.readers.orientation import lies_on_its_side, upright
from slopewise.data.readers.sizes import Sides, Size
from slopewise.errors import notify
from slopewise.host.cores import available_cores
from slopewise.host.memory import check_memory
from slopewise.zoo.pretrained import Framing

# Others are left out because Pillow hands them to outside programs, or they are seldom pictures.
FORMATS = "JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF"
MOST_PIXELS = 120_000_000
USUAL_SIDE = sizes.USUAL_SIDE
PICTURES_PER_TASK = 16
# Pillow's warning of a huge picture is an error to a user who has made all warnings so.
UNREADABLE = (
    OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error,
    Image.DecompressionBombError, Image.DecompressionBombWarning,
)  # fmt: skip
Picture = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
Result = TypeVar("Result")


@dataclass(frozen=True)
class Decoding:
    """All that settles a picture's pixels, so that they never depend on the pictures that are decoded with it."""

    size: Size
    # With this, deep pictures keep their own values, as float32. Without, every picture is brought to uint8.
    is_deep: bool = False
    white: float = 255.0  # of an 8-bit picture among deep ones: 255, or 1 for a model of floats between 0 and 1
    is_for_model: bool = False  # the size was chosen for other pictures, so a notice says if it cuts these
    framing: Framing | None = None  # a pretrained network's own way to its size

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.is_deep else np.uint8)

    @property
    def picture_bytes(self) -> int:
        return math.prod(self.size) * self.dtype.itemsize


class Original(NamedTuple):
    """What a picture was before it was decoded."""

    sides: Sides
    lost_values: Extent | None = None  # of a deep picture that was brought to 8 bits


def is_picture(item: object) -> bool:
    return isinstance(item, str | os.PathLike | bytes | Image.Image)


def _open(picture: Picture) -> Image.Image:
    if isinstance(picture, Image.Image):
        return picture
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture[..., 0] if picture.shape[2:] == (1,) else picture)
    Image.init()
    known = [name for name in FORMATS if name in Image.OPEN]
    image = Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture, formats=known)
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise ValueError(f"it has {image.width}x{image.height} pixels, and the limit is {MOST_PIXELS:,}")
    if image.format == "TIFF":
        image.filename = ""  # or Pillow would map the file into memory, which scrambles a picture that is turned
    return image


@contextmanager
def _opened(picture: Picture) -> Iterator[Image.Image]:
    """An image that the user opened stays open."""
    image = _open(picture)
    try:
        yield image
    finally:
        if image is not picture:
            image.close()


def measure(picture: Picture) -> Size:
    """The upright size, from the header alone."""
    with _opened(picture) as image:
        is_turned = lies_on_its_side(image)
        is_grey = image.mode in ("1", "L", "LA") or depths.depth_of(image) is not Depth.BYTES
        channels = 1 if is_grey else 3
        if is_turned:
            return Size(image.width, image.height, channels)
        return Size(image.height, image.width, channels)


def _depth(picture: Picture) -> Depth:
    """From the header alone."""
    with _opened(picture) as image:
        return _depth_of_opened(picture, image)


def _depth_of_opened(picture: Picture, image: Image.Image) -> Depth:
    if image is not picture and depths.has_deep_colour(image):  # it takes a file that can be opened twice
        return Depth.WHOLE
    return depths.depth_of(image)


def _own_values(picture: Picture) -> np.ndarray:
    """A deep picture as upright float32 of shape (height, width, channels)."""
    with _opened(picture) as image:
        if depths.has_deep_colour(image):
            return depths.deep_colour(lambda: _open(picture))
        values = np.asarray(upright(image), np.float32)
    return depths.without_gaps(values)[..., None]


def _extent(picture: Picture, depth: Depth) -> Extent:
    values = _own_values(picture)
    return Extent(depth, float(values.min()), float(values.max()))


def _framed(image: Image.Image, size: Size, framing: Framing) -> Image.Image:
    """To the pixel as the transformers library does it."""
    if framing.margin is None:
        return image.resize((size.width, size.height), framing.resampling)
    factor = framing.margin * max(size.width / image.width, size.height / image.height)
    width, height = (int(factor * side + 1e-6) for side in image.size)
    if width * height > MOST_PIXELS:
        raise ValueError(f"at {image.width}x{image.height} pixels, it is too long and thin")
    left = (width - size.width) // 2
    top = (height - size.height) // 2
    return image.resize((width, height), framing.resampling).crop((left, top, left + size.width, top + size.height))


def _as_bytes(picture: Picture, size: Size, framing: Framing | None) -> tuple[np.ndarray, Original]:
    with _opened(picture) as opened:
        depth = _depth_of_opened(picture, opened)
        if opened is not picture and framing is None:
            opened.draft(None, (2 * max(size[:2]),) * 2)  # a large JPEG decodes much faster at a fraction of its size
        image = upright(opened)
    lost_values = None if depth is Depth.BYTES else _extent(picture, depth)
    original = Original((image.height, image.width), lost_values)
    if depths.depth_of(image) is not Depth.BYTES:  # Pillow would clip these to white
        image = depths.to_eight_bits(image)
    elif image.has_transparency_data:  # what is transparent shows the white of a page
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if size.channels == 1 else "RGB")
    if framing:
        image = _framed(image, size, framing)
    elif image.size != (size.width, size.height):
        image = ImageOps.fit(image, (size.width, size.height), Image.Resampling.BICUBIC)
    return np.asarray(image).reshape(size), original


def decode(picture: Picture, decoding: Decoding) -> tuple[np.ndarray, Original]:
    """The largest central part that has the wanted proportions, resized."""
    if not decoding.is_deep:
        return _as_bytes(picture, decoding.size, decoding.framing)
    depth = _depth(picture)
    if depth is Depth.BYTES:
        pixels, original = _as_bytes(picture, decoding.size, decoding.framing)
        return pixels * np.float32(decoding.white / 255), original
    values = _own_values(picture)
    if decoding.white == 1 and depth is Depth.WHOLE and values.max() > 1:
        values = values / depths.WHITE_OF_16_BITS
    return depths.fitted(values, *decoding.size), Original((values.shape[0], values.shape[1]))


def for_each(pictures: Sequence[Picture], work: Callable[[int], Result]) -> tuple[list[Result], dict[int, str]]:
    """Do the work for each position on all cores. Returns its results, and what went wrong with the others."""

    def attempt(start: int) -> tuple[list[Result], dict[int, str]]:
        results = []
        failures = {}
        for at in range(start, min(start + PICTURES_PER_TASK, len(pictures))):
            try:
                results.append(work(at))
            except Image.UnidentifiedImageError:
                failures[at] = "it is empty, or not a picture"
            except UNREADABLE as error:
                failures[at] = getattr(error, "strerror", None) or str(error)
        return results, failures

    all_results = []
    all_failures = {}
    with ThreadPoolExecutor(available_cores()) as pool:
        for results, failures in pool.map(attempt, range(0, len(pictures), PICTURES_PER_TASK)):
            all_results.extend(results)
            all_failures.update(failures)
    return all_results, all_failures


def describe_failures(pictures: Sequence[Picture], failures: dict[int, str], most: int = 10) -> str:
    def name(at: int) -> str:
        return str(pictures[at]) if isinstance(pictures[at], str | os.PathLike) else f"picture {at}"

    listed = "; ".join(f"{name(at)} ({cause})" for at, cause in list(failures.items())[:most])
    more = f"; and {len(failures) - most:,} more" if len(failures) > most else ""
    return f"{len(failures):,} of {len(pictures):,} pictures cannot be read: {listed}{more}."


def choose_size(pictures: Sequence[Picture], sides: Sides | None = None) -> Size:
    """The size to train at: these sides, or the usual ones. A notice says if it cuts off much of the pictures."""
    measured, failures = for_each(pictures, lambda at: measure(pictures[at]))
    if not measured:
        raise ValueError(describe_failures(pictures, failures))
    shapes = [(size.height, size.width) for size in measured]
    sides = sides or sizes.usual_sides(shapes)
    sizes.tell_of_crop(shapes, sides, is_for_training=True)
    return Size(*sides, max(size.channels for size in measured))


def choose_decoding(pictures: Sequence[Picture], size: Size, framing: Framing | None = None) -> Decoding:
    """One scale for a set to train on. Deep pictures keep their values, unless the set's types agree only on white."""
    found, _ = for_each(pictures, lambda at: (pictures[at], _depth(pictures[at])))
    deep = [(picture, depth) for picture, depth in found if depth is not Depth.BYTES]
    if len({depth for _, depth in found}) <= 1:
        return Decoding(size, is_deep=bool(deep), framing=framing)
    extents, _ = for_each([picture for picture, _ in deep], lambda at: _extent(*deep[at]))
    unsuited = [extent for extent in _by_depth(extents) if not extent.suits_eight_bits]
    if unsuited and len(deep) < len(found):
        notify(
            f"{len(found) - len(deep):,} of {len(found):,} pictures have 8 bits, and others have values from "
            f"{unsuited[0].low:g} to {unsuited[0].high:g}. Each keeps its own values. If their units differ, save them "
            "all at one depth."
        )
    return Decoding(size, is_deep=bool(unsuited), framing=framing)


def _by_depth(extents: Sequence[Extent]) -> list[Extent]:
    """For each depth that occurs, the extent of all its pictures."""
    joined = []
    for depth in Depth:
        own = [extent for extent in extents if extent.depth is depth]
        if own:
            joined.append(Extent(depth, min(extent.low for extent in own), max(extent.high for extent in own)))
    return joined


def decode_all(pictures: Sequence[Picture], decoding: Decoding | Size) -> tuple[np.ndarray, dict[int, str]]:
    """(pictures, height, width, channels), and what went wrong with any that are left black. A size means 8 bits."""
    chosen = decoding if isinstance(decoding, Decoding) else Decoding(decoding)
    size = chosen.size
    what = f"{len(pictures):,} images of {size.height}x{size.width} pixels"
    check_memory(len(pictures) * chosen.picture_bytes, what, "Use a smaller --image-size.")
    pixels = np.zeros((len(pictures), *size), chosen.dtype)

    def work(at: int) -> Original:
        pixels[at], original = decode(pictures[at], chosen)
        return original

    originals, failures = for_each(pictures, work)
    if chosen.is_for_model and not (chosen.framing and chosen.framing.margin is None):
        shapes = [original.sides for original in originals]
        sizes.tell_of_crop(shapes, (size.height, size.width), is_for_training=False)
    _tell_of_lost_contrast([original.lost_values for original in originals if original.lost_values])
    return pixels, failures


def decoded_or_refused(pictures: Sequence[Picture], decoding: Decoding) -> np.ndarray:
    pixels, failures = decode_all(pictures, decoding)
    if failures:
        raise ValueError(describe_failures(pictures, failures))
    return pixels


def _tell_of_lost_contrast(extents: Sequence[Extent]) -> None:
    for extent in _by_depth(extents):
        if not extent.suits_eight_bits:
            count = sum(each.depth is extent.depth for each in extents)
            notify(
                f"{count:,} pictures have values from {extent.low:g} to {extent.high:g}, and may lose their contrast: "
                "the model reads 8 bits. Save them at 8 bits as training's were, or train on pictures like these."
            )
