"""`slopewise.embed`"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd

from slopewise.assessment import sheets
from slopewise.assessment.sheets import Columns, Sheet
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.encoders.pictures import PictureEncoder
from slopewise.data.encoders.texts import TextEncoder
from slopewise.data.encoding.pixels import as_images, features_of_images
from slopewise.data.forms import UserData
from slopewise.data.names import find_column
from slopewise.data.readers import images
from slopewise.data.readers.picture_lists import holds_pictures
from slopewise.data.readers.pictures import describe_failures
from slopewise.data.schema.inference import guess_kind
from slopewise.docstrings.composing import documented
from slopewise.docstrings.meanings import OPTIONS_OF_EMBED
from slopewise.errors import counted, notify, quietly
from slopewise.host.writing import PathLike, replacing
from slopewise.workflows.outputs import as_path, check_outputs, file_of
from slopewise.workflows.sources import Name, Reading, Source
from slopewise.zoo import configs, hub


@documented(OPTIONS_OF_EMBED)
def embed(
    data: UserData,
    *,
    weights: PathLike,
    column: Name | None = None,
    out: PathLike | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    skip_bad: bool = False,
) -> np.ndarray:
    """A pretrained network's features of some texts or pictures. It needs no labels.

    Args:
        data: A list of texts or of pictures, an array of images, a folder of them, or a table.
        weights: ... Which of the two it is for decides how `data` is read.
        out: Write the array to this .npy file; or to a CSV file, which also names each picture.

    Returns:
        An array of float32, of shape (rows, features), in the order of the data. A gap's row is NaN.

    Examples:
        >>> import slopewise as sw
        >>> texts = ["The parcel came late.", "It works well."]
        >>> features = sw.embed(texts, weights="sentence-transformers/all-MiniLM-L6-v2")
        >>> len(features), features.dtype.name
        (2, 'float32')
    """
    path = as_path(out)
    is_text_model = _is_text_model(str(weights))
    if is_text_model and isinstance(data, str) and not _is_file(data):
        raise FileNotFoundError(f"There is no file {data[:80]}. Give one text as a list: [text].")
    check_outputs({"--out": path}, [file_of(data)])
    reading = Reading(sheet=sheet, header=header, encoding=encoding, skip_rows=skip_rows, skip_bad=skip_bad)
    names: Columns = []
    if is_text_model:
        features = _of_texts(_texts_in(data, reading, column), TextEncoder.named(weights))
    else:
        pictures = _pictures_in(data, reading, column)
        features = _of_pictures(pictures, weights, skip_bad)
        if isinstance(pictures, list) and all(isinstance(picture, str | Path | None) for picture in pictures):
            names = [("path", pd.Series([str(picture or "") for picture in pictures]))]
    if path:
        _write(path, names, features)
    return features


def _is_file(text: str) -> bool:
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):  # a sentence may be too long for a name
        return False


def _is_text_model(weights: str) -> bool:
    return hub.read_json(weights, "config.json", is_needed=False).get("model_type") in configs.TEXT_TYPES


def _table_of(source: Source) -> pd.DataFrame:
    if source.arrays is not None or source.holds_image_files:
        raise ValueError(f"The weights are for text, but {source} holds images or numbers.")
    return next(source.chunks(at_once=True, every_row=True))


def _only(frame: pd.DataFrame, found: list[str], column: Name | None, what: str, source: Source) -> pd.Series:
    if column is not None:
        return frame[find_column(frame, column, source.name)]
    if frame.shape[1] == 1:
        return frame.iloc[:, 0]
    if len(found) != 1:
        raise ValueError(f"{source.name} has {counted(len(found), 'column')} of {what}. Name one with --column.")
    return frame[found[0]]


def _texts_in(data: UserData, reading: Reading, column: Name | None) -> pd.Series:
    if isinstance(data, list | tuple) or getattr(data, "ndim", None) == 1:
        texts = pd.Series(list(data), dtype=object)
        strays = [text for text in texts.dropna() if not isinstance(text, str)]
        if strays:
            raise ValueError(f"The weights are for text, but the data holds a {type(strays[0]).__name__}.")
        return texts
    source = Source.of(data, reading)
    frame = _table_of(source)
    with quietly():
        kinds = {name: guess_kind(Cells(frame[name], Conventions.of(frame))).kind for name in frame}
    found = [name for name in frame if kinds[name] == "text"]
    if not found:  # among a few rows, no kind can be told
        found = [name for name in frame if frame[name].astype(str).str.contains(r"\w \w").any()]
    return _only(frame, found, column, "text", source)


def _of_texts(texts: pd.Series, encoder: TextEncoder) -> np.ndarray:
    is_gap = texts.isna().to_numpy()
    features = np.full((len(texts), encoder.width), np.nan, np.float32)
    features[~is_gap] = encoder.features([str(text) for text in texts[~is_gap]])
    if is_gap.any():
        notify(f"The features are NaN in {counted(int(is_gap.sum()), 'row')} with no text.")
    return features


def _pictures_in(data: UserData, reading: Reading, column: Name | None) -> UserData:
    """An array, or a list in which None is a gap."""
    if isinstance(data, list | tuple | pd.Series) and not any(isinstance(each, np.ndarray) for each in data):
        return [None if each is None or isinstance(each, float) else each for each in data]
    source = Source.of(data, reading)
    if source.path and source.holds_image_files:
        if source.path.is_dir():
            return images.pictures_in(source.path)
        return next(iter(images.find_images(source.path).values())).pictures
    if source.arrays is not None:
        if as_images(source.arrays) is None:
            raise ValueError("The weights are for pictures, but the data is a table of numbers.")
        return source.arrays
    frame = _table_of(source)
    return source.located(
        _only(frame, [name for name in frame if holds_pictures(frame[name])], column, "pictures", source)
    )


def _of_pictures(pictures: UserData, weights: PathLike, skip_bad: bool) -> np.ndarray:
    encoder = PictureEncoder.named(weights)
    if not isinstance(pictures, list):
        return features_of_images(pictures, encoder)
    places = [at for at, picture in enumerate(pictures) if picture is not None]
    given = [pictures[at] for at in places]
    features = np.full((len(pictures), encoder.width), np.nan, np.float32)
    features[places], failures = encoder.features(given)
    if failures and not skip_bad:
        raise ValueError(f"{describe_failures(given, failures)} Give them NaN with --skip-bad.")
    if len(given) - len(failures) < len(pictures):
        notify(f"The features are NaN in {counted(len(pictures) - len(given) + len(failures), 'row')} with no picture.")
    return features


def _write(path: Path, names: Columns, features: np.ndarray) -> None:
    if path.suffix.lower() == ".npy":
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, features)
        return
    columns: Columns = [(f"feature_{at + 1}", values.round(7)) for at, values in enumerate(features.T.astype(float))]
    sheets.write(path, [Sheet.of(names, columns)])
