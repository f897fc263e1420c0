"""Describe a value as JSON and arrays, and rebuild it. docs/model-file.md lists the forms.

Anything but a plain value is an object with a single key, its tag. Rebuilding runs nothing that a file holds.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from slopewise.files import labels, names
from slopewise.files.migrations import Json
from slopewise.files.parts import Part
from slopewise.host.writing import PathLike

MOST_NESTING = 200
Fields = dict[str, object]


@runtime_checkable
class SavedEstimator(Protocol):
    """An estimator as a file sees it: its arguments, and its fitted attributes."""

    def __slopewise_fields__(self) -> tuple[Fields, Fields]: ...

    @classmethod
    def __slopewise_restore__(cls, arguments: Fields, fitted: Fields) -> Self: ...


@runtime_checkable
class SavedNetwork(Protocol):
    def state(self) -> Fields: ...

    @staticmethod
    def from_state(state: Fields) -> object: ...


class Describer:
    """It collects the arrays. A `path` says where a value lies in the model, and is an array's name in the file."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._constants: dict[int, str] = {}  # the path of each array that cannot change, by its id

    def estimator(self, model: SavedEstimator, prefix: str = "") -> dict[str, Json]:
        arguments, fitted = model.__slopewise_fields__()
        return {
            "estimator": names.nearest_saved_name(type(model)),
            "arguments": self.fields(type(model), arguments, prefix),
            "fitted": self.fields(type(model), fitted, prefix),
        }

    def fields(self, kind: type, fields: Fields, prefix: str = "") -> dict[str, Json]:
        return {name: self.value(value, prefix + name) for name, value in names.to_saved(kind, fields).items()}

    def value(self, value: object, path: str) -> Json:
        if isinstance(value, np.datetime64 | np.timedelta64 | np.longdouble):  # Python's own types hold less
            return self._label(value, path)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return self._items(enumerate(value), path)
        if isinstance(value, tuple):
            return {"tuple": self._items(enumerate(value), path)}
        if isinstance(value, Mapping):
            keys = self._items(enumerate(value), path)
            pairs = list(zip(keys, self._items(value.items(), path), strict=True))
            return {"bunch" if isinstance(value, Bunch) else "dict": pairs}
        if isinstance(value, np.ndarray):
            return self._array(value, path)
        return self._object(value, path)

    def _array(self, array: np.ndarray, path: str) -> Json:
        dtype = array.dtype
        if dtype.type is np.longdouble:  # its bytes mean different things on different machines
            return {"long floats": array.astype(str).tolist()}
        if dtype.kind in "biuf" and dtype.isnative:
            if not array.flags.writeable:  # a blend's members share one pretrained encoder, which is written once
                path = self._constants.setdefault(id(array), path)
            self.arrays[path] = array
            return {"array": path}
        if array.ndim == 1 and dtype.kind == "O":
            return {"objects": [self._label(item, f"{path}/{at}") for at, item in enumerate(array)]}
        if array.ndim == 1 and dtype.kind == "U" and dtype == np.array(array.tolist(), str).dtype:  # no spare width
            return {"texts": array.tolist()}
        if dtype.kind == "T":
            return {"strings": array.tolist()}
        if dtype.hasobject:
            return self._object(array, path)
        self.arrays[path] = np.frombuffer(array.tobytes(), np.uint8)
        return {"packed": [self.value(np.lib.format.dtype_to_descr(dtype), path), list(array.shape), path]}

    def _label(self, value: object, path: str) -> Json:
        """Among labels, a NumPy scalar keeps its type. Elsewhere it becomes Python's own."""
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.array([value]), path)}
        return self.value(value, path)

    def _object(self, value: object, path: str) -> Json:
        if form := labels.taken_apart(value):
            tag, pieces = form
            return {tag: self._items(enumerate(pieces), path)}
        if isinstance(value, Part):
            fields = self.fields(type(value), value.saved_fields(), f"{path}/")
            if value.is_built_in():
                return {"part": [names.saved_name(type(value)), fields]}
            return {"own part": [type(value).__name__, fields]}
        if isinstance(value, sparse.sparray | sparse.spmatrix):
            return {"sparse": self.value([value.data, value.indices, value.indptr, value.shape], path)}
        if not isinstance(value, type):
            if isinstance(value, SavedEstimator):
                return {"model": self.estimator(value, f"{path}/")}
            if isinstance(value, SavedNetwork):
                return {"network": self.value(value.state(), path)}
            if callable(value):
                return {"own function": own_name(value)}
        kind = type(value).__name__
        raise TypeError(f"{path} cannot be saved: a model file holds numbers, text, dates and parts, not {kind}.")

    def _items(self, items: Iterable[tuple[object, object]], path: str) -> list[Json]:
        return [self.value(item, f"{path}/{name}") for name, item in items]


def own_name(value: object) -> str:
    """What a file calls a class or a function of its author's own."""
    return getattr(value, "__name__", type(value).__name__)


class _MissingPartError(Exception):
    pass


class Rebuilder:
    """`own` holds the classes and functions of the user's own that a file may name."""

    def __init__(self, arrays: Mapping[str, np.ndarray], own: Iterable[object]) -> None:
        self.arrays = arrays
        self.own = {own_name(each): each for each in own}
        self._depth = 0

    def estimator(self, description: Json) -> SavedEstimator:
        kind = names.class_named(description["estimator"])
        if not issubclass(kind, SavedEstimator):
            raise ValueError(f"{kind.__name__} is no estimator")
        arguments = self._fields(kind, description["arguments"])
        return kind.__slopewise_restore__(arguments, self._fields(kind, description["fitted"]))

    def value(self, description: Json) -> Any:
        if self._depth > MOST_NESTING:
            raise ValueError(f"it is nested past the limit of {MOST_NESTING} levels")
        self._depth += 1
        try:
            if isinstance(description, list):
                return list(map(self.value, description))
            if isinstance(description, dict):
                ((tag, content),) = description.items()
                return self._tagged(tag, content)
            return description
        finally:
            self._depth -= 1

    def _tagged(self, tag: str, content: Json) -> object:
        match tag:
            case "float":
                return float(content)
            case "tuple":
                return tuple(self.value(content))
            case "array":
                return self.arrays[content]
            case "objects":
                return np.fromiter(self.value(content), object)
            case "texts":
                return np.array(self.value(content), str)
            case "strings":
                return np.array(self.value(content), np.dtypes.StringDType())
            case "long floats":
                return np.array(self.value(content), np.longdouble)
            case "packed":
                layout, shape, name = self.value(content)
                # NumPy refuses to make objects of bytes, so a file cannot plant a pointer.
                return np.frombuffer(self.arrays[name], np.lib.format.descr_to_dtype(layout)).reshape(shape).copy()
            case "scalar":
                return self.value(content)[0]
            case "dict":
                return dict(self.value(content))
            case "bunch":
                return Bunch(**dict(self.value(content)))
            case "part":
                name, fields = content
                return self._part(names.class_named(name), fields)
            case "own part":
                name, fields = content
                return self._part(self._own(name), fields)
            case "own function":
                return self._own(content)
            case "sparse":
                values, indices, starts, shape = self.value(content)
                matrix = sparse.csr_array((values, indices, starts), shape)
                matrix.check_format(full_check=True)
                return matrix
            case "network":
                network = names.class_named("Network")
                assert issubclass(network, SavedNetwork)
                return network.from_state(self.value(content))
            case "model":
                return self.estimator(content)
        if tag in labels.FORMS:
            return labels.FORMS[tag].put_together(*self.value(content))
        raise ValueError(f"it holds a {tag!r}")

    def _part(self, kind: object, fields: Json) -> Part:
        if not isinstance(kind, type) or not issubclass(kind, Part):
            raise ValueError(f"{own_name(kind)} is no part")
        return kind.from_fields(self._fields(kind, fields))

    def _fields(self, kind: type, fields: Json) -> Fields:
        return {name: self.value(value) for name, value in names.from_saved(kind, fields).items()}

    def _own(self, name: str) -> object:
        if name not in self.own:
            raise _MissingPartError(name)
        return self.own[name]


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong with what a file holds is that file's fault."""
    try:
        yield
    except _MissingPartError as error:
        raise ValueError(
            f"{path} uses {error}, a part of its author's own. Pass it: load(path, parts=[{error}])."
        ) from None
    except names.NotRegisteredError as error:
        raise ValueError(f"{path} uses {error}, which is not Slopewise's. Import the code that registers it.") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError(f"{path} is damaged, or from a newer Slopewise: {error!r}.") from error
