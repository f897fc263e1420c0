"""Turn a picture upright, as its EXIF tag says."""

from __future__ import annotations

import struct

from PIL import ExifTags, Image

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:
        found = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # damaged tags do not make the pixels unreadable
        return 1
    return found if isinstance(found, int) else 1


def lies_on_its_side(image: Image.Image) -> bool:
    return _orientation(image) in (5, 6, 7, 8)


def upright(image: Image.Image) -> Image.Image:
    """A decoded copy. Pillow's `exif_transpose` also writes the tags anew, and fails on those that cameras mistype."""
    image.load()
    turn = TURNS.get(_orientation(image))
    return image.copy() if turn is None else image.transpose(turn)
