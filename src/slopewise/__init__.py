"""Slopewise trains neural networks on your own tables and images, fast, on an ordinary CPU."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from slopewise.files.old_pickles import install_finder
from slopewise.version import VERSION

if TYPE_CHECKING:
    from slopewise import losses, nn, optim, penalties, plot, rules, schedules, zoo
    from slopewise.assessment.explanation import Explanation
    from slopewise.assessment.inspection import Inspection
    from slopewise.assessment.result import Result
    from slopewise.blend.estimator import AutoClassifier, AutoRegressor
    from slopewise.data.readers.conll import read_conll
    from slopewise.data.readers.images import read_images
    from slopewise.data.readers.scans import scan_table
    from slopewise.data.readers.tables import read_table
    from slopewise.errors import DivergenceError, Notice
    from slopewise.estimator.saving import load
    from slopewise.families.crf.estimator import ChainCRF
    from slopewise.families.kernel.estimator import KernelClassifier, KernelRegressor
    from slopewise.families.linear.estimator import LinearClassifier, LinearRegressor
    from slopewise.families.network.augmentation import Augmentation
    from slopewise.families.network.estimator import NetworkClassifier, NetworkRegressor
    from slopewise.families.network.start import find_learning_rate
    from slopewise.families.sklearn_mlp.estimator import MLPClassifier, MLPRegressor
    from slopewise.families.trees.estimator import BoostedTreesClassifier, BoostedTreesRegressor
    from slopewise.training.range_test import RangeTest
    from slopewise.training.traces import Trace
    from slopewise.workflows.compare import compare
    from slopewise.workflows.embed import embed
    from slopewise.workflows.evaluate import evaluate
    from slopewise.workflows.explain import explain
    from slopewise.workflows.inspect import inspect
    from slopewise.workflows.predict import predict
    from slopewise.workflows.train import train

__version__ = VERSION
__all__ = [
    "Augmentation", "AutoClassifier", "AutoRegressor", "BoostedTreesClassifier", "BoostedTreesRegressor", "ChainCRF",
    "DivergenceError", "Explanation", "Inspection", "KernelClassifier", "KernelRegressor", "LinearClassifier",
    "LinearRegressor", "MLPClassifier", "MLPRegressor", "NetworkClassifier", "NetworkRegressor", "Notice",
    "RangeTest", "Result", "Trace", "compare", "embed", "evaluate", "explain", "find_learning_rate", "inspect", "load",
    "losses", "nn", "optim", "penalties", "plot", "predict", "read_conll", "read_images", "read_table", "rules",
    "scan_table", "schedules", "train", "zoo",
]  # fmt: skip

# Each name is imported when it is first used, so that `slopewise --help` loads no numeric library.
_HOMES = {
    "assessment.explanation": ["Explanation"],
    "assessment.inspection": ["Inspection"],
    "assessment.result": ["Result"],
    "blend.estimator": ["AutoClassifier", "AutoRegressor"],
    "data.readers.conll": ["read_conll"],
    "data.readers.images": ["read_images"],
    "data.readers.scans": ["scan_table"],
    "data.readers.tables": ["read_table"],
    "errors": ["DivergenceError", "Notice"],
    "estimator.saving": ["load"],
    "families.crf.estimator": ["ChainCRF"],
    "families.kernel.estimator": ["KernelClassifier", "KernelRegressor"],
    "families.linear.estimator": ["LinearClassifier", "LinearRegressor"],
    "families.network.augmentation": ["Augmentation"],
    "families.network.estimator": ["NetworkClassifier", "NetworkRegressor"],
    "families.network.start": ["find_learning_rate"],
    "families.sklearn_mlp.estimator": ["MLPClassifier", "MLPRegressor"],
    "families.trees.estimator": ["BoostedTreesClassifier", "BoostedTreesRegressor"],
    "training.range_test": ["RangeTest"],
    "training.traces": ["Trace"],
    "workflows.compare": ["compare"],
    "workflows.embed": ["embed"],
    "workflows.evaluate": ["evaluate"],
    "workflows.explain": ["explain"],
    "workflows.inspect": ["inspect"],
    "workflows.predict": ["predict"],
    "workflows.train": ["train"],
}

install_finder()


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), None)
    module = importlib.import_module(f"slopewise.{home or name}")
    return getattr(module, name) if home else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
