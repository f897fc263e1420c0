"""Read a set of images with their labels: folders, a list in a table, IDX, or NumPy files."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.pixels import ImageEncoding, as_images, sides_of
from slopewise.data.readers.folders import SUFFIXES, find_splits, is_clutter, pictures_in, split_of
from slopewise.data.readers.formats import read_bytes
from slopewise.data.readers.picture_lists import any_exists, describe_absence, listed_paths, path_column
from slopewise.data.readers.pictures import (
    Decoding,
    Picture,
    choose_decoding,
    choose_size,
    decode_all,
    describe_failures,
)
from slopewise.data.readers.streams import CHUNK_NUMBERS, LEAST_MAPPED_BYTES, Stream
from slopewise.data.readers.tables import find_column, read_cells, read_table
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import READER
from slopewise.errors import check_choice, notify
from slopewise.host.writing import PathLike

_IDX_IMAGES = re.compile(r"(.*)images([-_.]idx)[34](.*)")
_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


class ImageSet(NamedTuple):
    pictures: Any  # a list of paths, or an array
    labels: Any  # an array, a frame of several targets, or None


@documented(READER)
def read_images(
    path: PathLike,
    *,
    split: str | None = None,
    size: int | tuple[int, int] | None = None,
    target: str | list[str] | None = None,
    skip_bad: bool = False,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Read a set of images, and their labels if there are any.

    Pictures are turned upright, cropped centrally, resized and kept as uint8. A set of 16-bit, signed or float
    pictures keeps its own values, as float32.

    Args:
        path: A folder with a folder for each class; a table with a column of paths; an IDX file, or a folder of them;
            or a .npy or .npz file.
        split: "train", "val" or "test", where the data has such parts. Unless given, "train".
        size: A side in pixels, or (height, width). Unless given, small pictures of one size keep it, photos become
            224, and strips keep their proportions.
        target: The table's column of labels or numbers, or a list of several. Unless given, its last other column.
        skip_bad: ... A notice counts them.

    Returns:
        An array of shape (rows, height, width, channels); and an array of the labels, or None.

    Examples:
        >>> import slopewise as sw
        >>> from pathlib import Path
        >>> from PIL import Image
        >>> for colour in ("blue", "red"):
        ...     Path("photos", colour).mkdir(parents=True)
        ...     Image.new("RGB", (40, 30), colour).save(f"photos/{colour}/1.png")
        >>> images, labels = sw.read_images("photos", size=16)
        >>> images.shape, labels.tolist()
        ((2, 16, 16, 3), ['blue', 'red'])
    """
    parts = find_images(path, target)
    if split is not None:
        check_choice(f"split of {path}", split, parts)
    pictures, labels = parts.get(split or "train") or next(iter(parts.values()))
    sides = sides_of(size, "size")
    if isinstance(pictures, np.ndarray):
        if sides is not None:
            _, pictures = ImageEncoding.fit(pictures, Settings(sides=sides))
        return pictures, labels
    decoding = choose_decoding(pictures, choose_size(pictures, sides))
    pixels, kept = load_pictures(pictures, decoding, skip_bad)
    return pixels, None if labels is None else np.asarray(labels)[kept]


def load_pictures(paths: Sequence[Picture], decoding: Decoding, skip_bad: bool) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of the pictures that can be read, and their positions."""
    pixels, failures = decode_all(paths, decoding)
    kept = np.setdiff1d(np.arange(len(paths)), list(failures))
    if not failures:
        return pixels, kept
    if not skip_bad or not len(kept):
        raise ValueError(f"{describe_failures(paths, failures)} Leave them out with --skip-bad (skip_bad=True).")
    notify(f"{describe_failures(paths, failures)} They are skipped.")
    return pixels[kept], kept


def stream_pictures(paths: Sequence[Picture], decoding: Decoding, skip_bad: bool) -> tuple[Stream, np.ndarray]:
    """Like `load_pictures`, but the pixels wait on disk."""
    kept = []
    step = max(16, CHUNK_NUMBERS // math.prod(decoding.size))

    def chunks() -> Iterator[np.ndarray]:
        for start in range(0, len(paths), step):
            pixels, positions = load_pictures(paths[start : start + step], decoding, skip_bad)
            kept.append(start + positions)
            yield pixels

    return Stream.on_disk(chunks()), np.hstack(kept)


def is_image_source(path: Path) -> bool:
    """Whether the path holds images themselves, rather than a table."""
    return path.is_dir() or path.suffix.lower() in (".npy", ".npz", *SUFFIXES) or bool(_IDX_IMAGES.fullmatch(path.name))


def find_images(path: PathLike, target: str | list[str] | None = None) -> dict[str, ImageSet]:
    """The parts of a source, by split. One that is not split has only "train". No picture is decoded yet."""
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if not is_image_source(path):
        return {"train": _listed(path, target)}
    if path.is_dir():
        return _folder(path)
    if path.suffix.lower() in SUFFIXES:
        return {"train": ImageSet([path], None)}
    return _numpy(path) if path.suffix.lower() in (".npy", ".npz") else {"train": _idx_pair(path)}


def _folder(folder: Path) -> dict[str, ImageSet]:
    entries = sorted(entry for entry in folder.iterdir() if not is_clutter(entry.name))
    packed = [entry for entry in entries if _IDX_IMAGES.fullmatch(entry.name) and entry.is_file()]
    if packed:
        return {split_of(entry.name) or "train": _idx_pair(entry) for entry in packed}
    return {split: _classes(folders) for split, folders in find_splits(folder).items()}


def _classes(folders: list[Path]) -> ImageSet:
    """The pictures of one split, each labelled by the first folder that it is in."""
    labelled = []
    labels = []
    loose = []
    for folder in folders:
        for path in pictures_in(folder):
            if path.parent == folder:
                loose.append(path)
            else:
                labelled.append(path)
                labels.append(path.relative_to(folder).parts[0].strip())
    if not labelled and not loose:
        raise ValueError(f"{folders[0]} holds no pictures. Put each class's pictures in a folder named after it.")
    if not labelled:
        return ImageSet(loose, None)
    if loose:
        notify(f"{len(loose):,} pictures, such as {loose[0]}, are in no class's folder, and are left out.")
    return ImageSet(labelled, np.array(labels))


def _listed(path: Path, target: str | list[str] | None) -> ImageSet:
    cells = read_cells(path)
    frame = read_table(path)
    column = path_column(cells)
    if column is None:
        raise ValueError(f"{path.name} has no column of picture files, such as cats/001.jpg.")
    names = _label_columns(frame, column, target, path.name)
    known = frame[names].notna().all(axis=1).to_numpy()
    if not known.any():
        raise ValueError(
            f"No row of {path.name} has a label in {' and '.join(map(repr, names))}. Fill them in, or choose another "
            "column with target=. A list of paths alone is read without labels."
        )
    if not known.all():
        notify(f"{(~known).sum():,} rows of {path.name} have no target, and are left out.")
    files = cells[column][known]
    paths = listed_paths(files, path)
    if not any_exists(paths):
        raise ValueError(describe_absence(files, path))
    if not names:
        return ImageSet(paths, None)
    labels = frame[names][known].to_numpy()
    return ImageSet(paths, labels[:, 0] if len(names) == 1 else labels)


def _label_columns(
    frame: pd.DataFrame, listed: Hashable, target: str | list[str] | None, source: str
) -> list[Hashable]:
    given = [target] if isinstance(target, str) else target
    if given:
        return [find_column(frame, name, source) for name in given]
    others = [name for name in frame if name != listed]
    if len(others) > 1:
        notify(f"The labels come from {others[-1]!r}, the last column of {source}. Choose another with target=.")
    return others[-1:]


def _idx(path: Path) -> np.ndarray:
    try:
        data = read_bytes(path)
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from error
    if len(data) < 8 or data[:2] != b"\0\0" or data[2] not in _IDX_TYPES or len(data) < 4 + 4 * data[3]:
        raise ValueError(f"{path.name} is not an IDX file.")
    shape = np.frombuffer(data, ">u4", data[3], 4).tolist()
    dtype = np.dtype(_IDX_TYPES[data[2]])
    if len(data) != 4 + 4 * len(shape) + math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{path.name} is cut off or damaged: its length does not fit its shape, {tuple(shape)}.")
    return np.frombuffer(data, dtype, offset=4 + 4 * len(shape)).reshape(shape).astype(dtype.newbyteorder("="))


def _idx_pair(path: Path) -> ImageSet:
    labels = path.with_name(_IDX_IMAGES.sub(r"\1labels\g<2>1\3", path.name))
    return _paired(path, _idx(path), _idx(labels) if labels.exists() else None)


def _paired(path: Path, array: np.ndarray, labels: np.ndarray | None) -> ImageSet:
    images = as_images(array)
    if not isinstance(images, np.ndarray):
        raise ValueError(f"{path.name} holds an array of shape {array.shape}, not (n, height, width[, channels]).")
    if labels is not None and labels.shape[:1] != images.shape[:1]:
        raise ValueError(f"{path.name} has {len(images):,} images, but its labels have the shape {labels.shape}.")
    images = array.reshape(images.shape)  # which stays memory-mapped, if it was
    return ImageSet(images, labels[:, 0] if labels is not None and labels.shape[1:] == (1,) else labels)


def _load_numpy(path: Path) -> dict[str, np.ndarray]:
    try:
        is_large = path.suffix.lower() == ".npy" and path.stat().st_size >= LEAST_MAPPED_BYTES
        loaded = np.load(path, "r") if is_large else np.load(io.BytesIO(path.read_bytes()))
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path.name} is not a whole NumPy file of plain arrays.") from error


def _numpy(path: Path) -> dict[str, ImageSet]:
    """In a .npz file the images are the arrays with three or four axes. A .npy file's labels lie beside it."""
    arrays = _load_numpy(path)
    if "" in arrays:
        stems = [
            re.sub(*change, path.stem) for change in (("images", "labels"), (r"(?<![a-zA-Z])[xX](?![a-zA-Z])", "y"))
        ]
        beside = [path.with_stem(stem) for stem in (*stems, f"{path.stem}_labels") if stem != path.stem]
        labels = next((_load_numpy(each).get("") for each in beside if each.exists()), None)
        return {"train": _paired(path, arrays[""], labels)}
    parts = {}
    for name, images in arrays.items():
        if images.ndim > 2:
            fitting = [
                key
                for key, x in arrays.items()
                if x.ndim < 3 and split_of(key) == split_of(name) and x.shape[:1] == images.shape[:1]
            ]
            named = [key for key in fitting if re.search(r"label|target|(?<![a-z])y(?![a-z])", key.lower())] or fitting
            if len(named) > 1:
                raise ValueError(f"In {path.name}, any of {named} could be the labels. Name one of them 'labels'.")
            parts[split_of(name) or "train"] = _paired(path, images, arrays[named[0]] if named else None)
    if not parts:
        raise ValueError(f"{path.name} holds no array of shape (n, height, width[, channels]).")
    return parts
