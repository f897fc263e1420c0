"""Find the picture files that a table's column lists. `images.py` and the workflows use it."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path, PurePath

import pandas as pd
from PIL import Image

from slopewise.data.forms import is_sparse_frame
from slopewise.data.readers.folders import SUFFIXES, is_clutter, name_folders, split_of
from slopewise.data.readers.pictures import is_picture
from slopewise.errors import notify, quietly

# The table may lie in a home folder, so the search has bounds.
MOST_LEVELS = 3
MOST_FOLDERS = 5_000
SAMPLE = 20  # rows that show what a column holds

Homes = dict[str, list[Path]]  # for each listed name that was found, the folders that it may be relative to


def path_column(frame: pd.DataFrame) -> Hashable | None:
    """The name of the column that lists picture files, or None."""
    if is_sparse_frame(frame):
        return None
    for name, column in frame.head(SAMPLE).items():
        if _are_paths(column.dropna().tolist()):
            label: Hashable = name
            return label
    return None


def _are_paths(cells: list[object]) -> bool:
    return bool(cells) and all(isinstance(cell, str) and cell.strip().lower().endswith(SUFFIXES) for cell in cells)


def holds_pictures(column: pd.Series) -> bool:
    """Whether its first filled cells are paths of pictures, or pictures themselves."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    cells = [cell for cell in column.dropna().head(10 * SAMPLE).tolist() if not isinstance(cell, str) or cell.strip()]
    are_pictures = [
        isinstance(cell, Image.Image) or _are_paths([os.fspath(cell)]) for cell in cells if is_picture(cell)
    ]
    return 2 * sum(are_pictures) > len(cells) and "://" not in str(cells[0])


def listed_paths(column: pd.Series, table: Path) -> list[Path]:
    """Paths in a table are relative to the table's folder; or if none is found there, to folders inside it."""
    names = [str(cell).strip().replace("\\", "/") for cell in column]
    direct = [table.parent / name for name in names]
    if any_exists(direct):
        return direct
    homes = _narrowed(_find_homes(names, table.parent), table)
    if not homes:
        return direct
    # A missing picture is named where its neighbours are.
    usual = next(iter(homes.values()))
    return [homes.get(name, usual)[0] / name for name in names]


def any_exists(paths: Iterable[Path]) -> bool:
    # `Path.exists` raises for a cell that is too long to be a file's name.
    return any(map(os.path.exists, paths))


def describe_absence(column: pd.Series, table: Path) -> str:
    """What to tell the user when none of the listed pictures exists."""
    return (
        f"None of the {len(column):,} pictures in the column {column.name!r}, such as {column.iloc[0]}, is in "
        f"{table.parent.resolve()} or a folder inside it. Put them there, or list their whole paths."
    )


def lists_pictures(column: pd.Series, table: Path) -> bool:
    """Whether a `path_column` leads to any picture. If not, a notice says that the table is read without them."""
    cells = column.dropna()
    if "://" in str(cells.iloc[0]):  # addresses on the web are only text
        return False
    with quietly():  # whoever goes on to read the pictures is told which folder they come from
        paths = listed_paths(cells, table)
    if any_exists(paths):
        return True
    notify(f"{describe_absence(cells, table)} Until then, the model learns from the other columns alone.")
    return False


def _files_below(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files, the nearest first."""
    waiting = deque([(top, 0)])
    seen = set()
    while waiting:
        folder, level = waiting.popleft()
        _, folders, files = next(os.walk(folder), ("", [], []))
        if not (folders or files) or folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        yield folder, files
        if level < MOST_LEVELS:
            waiting.extend((folder / name, level + 1) for name in sorted(folders) if not is_clutter(name))


def _find_homes(names: list[str], top: Path) -> Homes:
    by_file: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if "://" not in name and not PurePath(name).is_absolute():
            by_file.setdefault(PurePath(name).name, []).append(name)
    homes: Homes = {}
    if not by_file:
        return homes
    for folder, files in itertools.islice(_files_below(top), MOST_FOLDERS):
        inside = folder.relative_to(top).parts
        for file in sorted(by_file.keys() & set(files)):
            for name in by_file[file]:
                own_folders = PurePath(name).parts[:-1]
                depth = len(inside) - len(own_folders)
                if depth > 0 and inside[depth:] == own_folders:
                    homes.setdefault(name, []).append(top.joinpath(*inside[:depth]))
    return homes


def _narrowed(homes: Homes, table: Path) -> Homes:
    """One folder for each name. Of several, it is the one named like the table, or else the one that has them all."""
    doubtful = [name for name, folders in homes.items() if len(folders) > 1]
    if not doubtful:
        return homes
    candidates = {folder for folders in homes.values() for folder in folders}
    chosen = {folder for folder in candidates if _is_named_like(folder, table)}
    if not chosen:
        chosen = candidates.intersection(*homes.values())
    narrowed = {name: [folder for folder in folders if folder in chosen] for name, folders in homes.items()}
    if not chosen or any(len(folders) > 1 for folders in narrowed.values()):
        places = [folder.relative_to(table.parent).as_posix() for folder in homes[doubtful[0]]]
        raise ValueError(
            f"{table.name} lists {doubtful[0]}, which is in more than one folder: {name_folders(places)}. Put the "
            f"folder in each path, as in {places[0]}/{doubtful[0]}, or move the list into that folder."
        )
    places = sorted(folder.relative_to(table.parent).as_posix() for folder in chosen)
    notify(
        f"{len(doubtful):,} pictures that {table.name} lists are in more than one folder. Those in "
        f"{name_folders(places)} are used. To choose others, put the folder in each path."
    )
    return {name: folders for name, folders in narrowed.items() if folders}


def _is_named_like(folder: Path, table: Path) -> bool:
    """As train_images is like train.csv."""
    split = split_of(table.stem)
    return split is not None and split in map(split_of, folder.relative_to(table.parent).parts)
