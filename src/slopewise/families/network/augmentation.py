"""Random changes to training images, made while each batch is gathered."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from slopewise.docstrings.composing import documented
from slopewise.engine.program import Value, record
from slopewise.engine.program import namespace as xp
from slopewise.engine.program.operations import matrix
from slopewise.engine.program.values import Operand
from slopewise.errors import check_choice, check_number, check_whole
from slopewise.files.parts import Part
from slopewise.nn.scope import Tape

USUAL = {"shift": 2, "crop": 0.6, "flip": True, "erase": 0.25}


@documented()
@dataclass(frozen=True, kw_only=True)
class Augmentation(Part):
    """How each training image is changed, anew in every epoch.

    A network's `augment` also takes the names of the changes. They then have the strengths `shift=2`, `crop=0.6`,
    `flip=True` and `erase=0.25`.

    Args:
        shift: It is moved by up to this many pixels each way. The edge pixels fill the gap.
        crop: A random part of at least this share of the area is enlarged to the whole. 1 is off.
        flip: Whether it is mirrored left to right, half of the time.
        alternates: With `flip`, each image is mirrored in every second epoch, and not at random.
        erase: The probability that a rectangle of a fifth to a half of each side is set to the mean colour.

    Examples:
        >>> import slopewise as sw
        >>> model = sw.NetworkClassifier(augment=sw.Augmentation(shift=4, flip=True))
        >>> model.set_params(augment__erase=0.25).augment
        Augmentation(shift=4, crop=1.0, flip=True, erase=0.25, alternates=False)
    """

    shift: int = 0
    crop: float = 1.0
    flip: bool = False
    erase: float = 0.0
    alternates: bool = False

    def __post_init__(self) -> None:
        check_whole("shift", self.shift, 0)
        check_number("crop", self.crop, 0, 1, "(]")
        check_number("erase", self.erase, 0, 1, "[]")

    @classmethod
    def resolve(cls, value: Any, argument: str) -> Self:
        """Also takes the names of the changes, in a list or separated by commas, each at its usual strength."""
        if isinstance(value, cls):
            return value
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        for name in names if isinstance(names, list | tuple) else [names]:
            check_choice(argument, name, USUAL)
        return cls.from_fields({name: USUAL[name] for name in names})

    def gather(self, tape: Tape, images: Value, rows: Value) -> Value:
        """The batch's images, shifted, cropped and flipped."""
        if not self.shift and self.crop == 1 and not self.flip:
            return record.gather(images, rows)
        _, height, width, _ = images.shape
        zoom: Operand = 1.0 if self.crop == 1 else xp.sqrt(self.crop + (1 - self.crop) * _draw(tape))
        starts: list[Operand] = []
        for side in (height, width):
            start = 0.5 * zoom  # each pixel is sampled at its centre
            if self.crop < 1:
                start += (1 - zoom) * side * _draw(tape)
            if self.shift:
                start += xp.floor(_draw(tape) * (2 * self.shift + 1)) - self.shift
            starts.append(start)
        top, left = starts
        right = zoom
        if self.flip:
            mirrored = record.feed("mirrored", matrix(tape.rows, 1)) > 0 if self.alternates else _draw(tape) < 0.5
            left = xp.where(mirrored, left + zoom * (width - 1), left)
            right = xp.where(mirrored, -zoom, zoom)
        return record.resample(images, rows, (top, left, zoom, right), height, width)

    def erased(self, tape: Tape, x: Value) -> Value:
        """Normalised images, some with a rectangle of zeros."""
        if not self.erase:
            return x
        chosen = _draw(tape) < self.erase
        inside = []
        for axis in (1, 2):
            side = x.shape[axis]
            reach = xp.where(chosen, (0.1 + 0.15 * _draw(tape)) * side, 0.0)
            inside.append(abs(record.position(axis, side) - _draw(tape) * (side - 1)) < reach)
        return xp.where(inside[0] & inside[1], 0.0, x)


def _draw(tape: Tape) -> Value:
    return tape.random(matrix(tape.rows, 1))
