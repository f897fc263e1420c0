"""`save` and `load`: which of an estimator's arguments and attributes go into its file."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import METHODS
from slopewise.docstrings.meanings import MEANINGS
from slopewise.files import container, names
from slopewise.files.description import Describer, Fields, Rebuilder, blaming
from slopewise.files.parts import Part
from slopewise.host.writing import PathLike

# These belong to one fit. A loaded model must not write to a path that its file names.
OF_ONE_FIT = "checkpoint", "resume", "distributed", "on_epoch"


class Saveable(BaseEstimator):
    """An estimator that `load` can rebuild from its arguments, its fitted attributes and those named in `_saved`."""

    _saved: ClassVar[tuple[str, ...]] = ()  # each class names its own, and has those of its bases too

    @documented(METHODS)
    def save(self, path: PathLike) -> None:
        """Write the model to one file, which `slopewise.load` opens. It holds no code."""
        check_is_fitted(self)
        describer = Describer()
        description = describer.estimator(self)
        container.write_file(path, description, describer.arrays)

    @documented(METHODS)
    def to_onnx(self, path: PathLike, *, dtype: DTypeLike = "float64") -> None:
        """This family has no ONNX form."""
        raise ValueError(f"A {type(self).__name__} cannot be exported to ONNX. Serve it with slopewise.load.")

    @classmethod
    def _is_fitted_name(cls, name: str) -> bool:
        if not name.startswith("_"):
            return name.endswith("_")
        return any(name in vars(base).get("_saved", ()) for base in cls.__mro__)

    def _fitted_attributes(self) -> Fields:
        return {name: value for name, value in vars(self).items() if self._is_fitted_name(name)}

    def __slopewise_fields__(self) -> tuple[Fields, Fields]:
        """A function or a generator is code or a live object. Neither is needed to predict, so neither is kept."""
        saved_name = names.nearest_saved_name(type(self))
        if saved_name is None:
            raise ValueError(f"A file cannot name a {type(self).__name__}. Give it to register_family first.")
        usual = names.class_named(saved_name)().get_params(deep=False)
        arguments = {name: usual[name] if name in OF_ONE_FIT else getattr(self, name) for name in usual}
        arguments |= {name: str(value) for name, value in arguments.items() if isinstance(value, os.PathLike)}
        if callable(arguments.get("scoring")):
            arguments["scoring"] = "auto"
        if isinstance(arguments["random_state"], np.random.RandomState | np.random.Generator):
            arguments["random_state"] = None
        fitted = self._fitted_attributes()
        recipe = fitted.get("recipe_")
        if isinstance(recipe, Bunch) and callable(recipe.get("scoring")):
            fitted["recipe_"] = Bunch(**recipe | {"scoring": "loss"})
        return arguments, fitted

    @classmethod
    def __slopewise_restore__(cls, arguments: Fields, fitted: Fields) -> Self:
        model: Self = cls(**{name: value for name, value in arguments.items() if name not in OF_ONE_FIT})
        for name, value in fitted.items():
            if not cls._is_fitted_name(name):
                raise ValueError(f"it sets {name}")
            setattr(model, name, value)
        check_is_fitted(model)
        model._check_loaded()
        return model

    def __getstate__(self) -> Fields:
        return names.to_saved(type(self), super().__getstate__())

    def __setstate__(self, state: Fields) -> None:
        super().__setstate__(names.from_saved(type(self), state))

    def _check_loaded(self) -> None:
        """Raise if the attributes that a file gave do not fit together."""

    def __slopewise_prepare__(self, device: str, warm: bool) -> None:
        """After loading: move to the device, as only networks can; and if `warm`, compile what prediction needs."""


@documented(MEANINGS)
def load(path: PathLike, *, parts: Iterable[object] = (), device: str = "cpu", warm: bool = False) -> Saveable:
    """Open a model that `save` wrote, or the model in a checkpoint.

    Args:
        path: The file.
        parts: Any activations, losses, layers or kernels of your own that the model uses. A file holds no code.
        device: ... It need not be where it was trained.
        warm: Compile now what the first predictions would wait for.

    Returns:
        The fitted estimator.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> sw.LinearClassifier().fit(X, y).save("iris.slopewise")
        >>> sw.load("iris.slopewise").predict(X[:2]).tolist()
        [0, 0]
    """
    description, arrays = container.read_file(path)
    own = [type(part) if isinstance(part, Part) else part for part in parts]
    with blaming(path):
        model = Rebuilder(arrays, own).estimator(description)
    assert isinstance(model, Saveable)
    model.__slopewise_prepare__(device, warm)
    return model
