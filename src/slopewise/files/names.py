"""The table that stands between the classes and the file.

A file holds saved names, which never change. So a class may move or be renamed, and a field may be renamed, with a
change here and none to the format. An address is a string, since this package lies below the classes: each is imported
when a file first needs it, and nothing else is ever imported for a file.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")

ADDRESSES = {
    # Estimators
    "AutoClassifier": "slopewise.blend.estimator:AutoClassifier",
    "AutoRegressor": "slopewise.blend.estimator:AutoRegressor",
    "ChainCRF": "slopewise.families.crf.estimator:ChainCRF",
    "KernelClassifier": "slopewise.families.kernel.estimator:KernelClassifier",
    "KernelRegressor": "slopewise.families.kernel.estimator:KernelRegressor",
    "LinearClassifier": "slopewise.families.linear.estimator:LinearClassifier",
    "LinearRegressor": "slopewise.families.linear.estimator:LinearRegressor",
    "MLPClassifier": "slopewise.families.sklearn_mlp.estimator:MLPClassifier",
    "MLPRegressor": "slopewise.families.sklearn_mlp.estimator:MLPRegressor",
    "NetworkClassifier": "slopewise.families.network.estimator:NetworkClassifier",
    "NetworkRegressor": "slopewise.families.network.estimator:NetworkRegressor",
    "BoostedTreesClassifier": "slopewise.families.trees.estimator:BoostedTreesClassifier",
    "BoostedTreesRegressor": "slopewise.families.trees.estimator:BoostedTreesRegressor",
    # A network with its weights
    "Network": "slopewise.families.network.network:Network",
    # Parts
    "init.Glorot": "slopewise.nn.init:Glorot",
    "init.He": "slopewise.nn.init:He",
    "init.LeCun": "slopewise.nn.init:LeCun",
    "init.Normal": "slopewise.nn.init:Normal",
    "init.Orthogonal": "slopewise.nn.init:Orthogonal",
    "init.Uniform": "slopewise.nn.init:Uniform",
    "init.Zeros": "slopewise.nn.init:Zeros",
    "init.Dirac": "slopewise.nn.init:Dirac",
    "Muon": "slopewise.engine.formulas.optim:Muon",
    "Whitening": "slopewise.nn.whitening:Whitening",
    "Imported": "slopewise.nn.imported:Imported",
    "RangeTest": "slopewise.training.range_test:RangeTest",
    "BinEncoding": "slopewise.families.trees.bins:BinEncoding",
    "CategoryColumn": "slopewise.data.schema.kinds.category:CategoryColumn",
    "Column": "slopewise.data.schema.columns:Column",
    "DateColumn": "slopewise.data.schema.kinds.date:DateColumn",
    "IgnoredColumn": "slopewise.data.schema.columns:IgnoredColumn",
    "NumberColumn": "slopewise.data.schema.kinds.number:NumberColumn",
    "TextColumn": "slopewise.data.schema.kinds.text:TextColumn",
    "Derived": "slopewise.data.derived.columns:Derived",
    "Combination": "slopewise.data.derived.arithmetic:Combination",
    "Ranking": "slopewise.data.derived.arithmetic:Ranking",
    "Code": "slopewise.data.derived.levels:Code",
    "Commonest": "slopewise.data.derived.levels:Commonest",
    "Cross": "slopewise.data.derived.levels:Cross",
    "Means": "slopewise.data.derived.means:Means",
    "Signal": "slopewise.data.derived.means:Signal",
    "Pieces": "slopewise.data.derived.pieces:Pieces",
    "Conventions": "slopewise.data.conventions:Conventions",
    "SparseEncoding": "slopewise.data.encoding.features:SparseEncoding",
    "TableEncoding": "slopewise.data.encoding.features:TableEncoding",
    "FlatEncoding": "slopewise.data.encoding.flat:FlatEncoding",
    "FlatSparseEncoding": "slopewise.data.encoding.flat:FlatSparseEncoding",
    "ImageEncoding": "slopewise.data.encoding.pixels:ImageEncoding",
    "Scaler": "slopewise.data.encoding.scaling:Scaler",
    "Schema": "slopewise.data.schema.schema:Schema",
    "SequenceEncoding": "slopewise.data.encoding.sequences:SequenceEncoding",
    "Labels": "slopewise.data.encoding.targets:Labels",
    "Quantities": "slopewise.data.encoding.quantities:Quantities",
    "Unencoded": "slopewise.blend.unencoded:Unencoded",
    "Provenance": "slopewise.validation.provenance:Provenance",
    "PixelRows": "slopewise.data.encoding.pixels:PixelRows",
    "Absolute": "slopewise.engine.formulas.losses:Absolute",
    "ExponentialLoss": "slopewise.engine.formulas.losses:Exponential",
    "Gamma": "slopewise.engine.formulas.losses:Gamma",
    "Tweedie": "slopewise.engine.formulas.losses:Tweedie",
    "Hinge": "slopewise.engine.formulas.losses:Hinge",
    "Huber": "slopewise.engine.formulas.losses:Huber",
    "Logistic": "slopewise.engine.formulas.losses:Logistic",
    "Perceptron": "slopewise.engine.formulas.losses:Perceptron",
    "Poisson": "slopewise.engine.formulas.losses:Poisson",
    "Quantile": "slopewise.engine.formulas.losses:Quantile",
    "Softmax": "slopewise.engine.formulas.losses:Softmax",
    "Squared": "slopewise.engine.formulas.losses:Squared",
    "SquaredHinge": "slopewise.engine.formulas.losses:SquaredHinge",
    "Adam": "slopewise.engine.formulas.optim:Adam",
    "AdamW": "slopewise.engine.formulas.optim:AdamW",
    "GradientDescent": "slopewise.engine.formulas.optim:GradientDescent",
    "LBFGS": "slopewise.engine.formulas.optim:LBFGS",
    "Nesterov": "slopewise.engine.formulas.optim:Nesterov",
    "SGD": "slopewise.engine.formulas.optim:SGD",
    "ElasticNet": "slopewise.engine.formulas.penalties:ElasticNet",
    "L1": "slopewise.engine.formulas.penalties:L1",
    "L2": "slopewise.engine.formulas.penalties:L2",
    "Constant": "slopewise.engine.formulas.schedules:Constant",
    "Cosine": "slopewise.engine.formulas.schedules:Cosine",
    "Exponential": "slopewise.engine.formulas.schedules:Exponential",
    "InverseTime": "slopewise.engine.formulas.schedules:InverseTime",
    "OneCycle": "slopewise.engine.formulas.schedules:OneCycle",
    "Plateau": "slopewise.engine.formulas.schedules:Plateau",
    "Step": "slopewise.engine.formulas.schedules:Step",
    "GELU": "slopewise.nn.activations:GELU",
    "Gaussian": "slopewise.nn.activations:Gaussian",
    "Identity": "slopewise.nn.activations:Identity",
    "LeakyReLU": "slopewise.nn.activations:LeakyReLU",
    "Mish": "slopewise.nn.activations:Mish",
    "ReLU": "slopewise.nn.activations:ReLU",
    "SELU": "slopewise.nn.activations:SELU",
    "SiLU": "slopewise.nn.activations:SiLU",
    "Sigmoid": "slopewise.nn.activations:Sigmoid",
    "Softplus": "slopewise.nn.activations:Softplus",
    "Tanh": "slopewise.nn.activations:Tanh",
    "Concatenate": "slopewise.nn.containers:Concatenate",
    "Residual": "slopewise.nn.containers:Residual",
    "Sequential": "slopewise.nn.containers:Sequential",
    "Conv2d": "slopewise.nn.convolution:Conv2d",
    "Dense": "slopewise.nn.dense:Dense",
    "Flatten": "slopewise.nn.dense:Flatten",
    "Dropout": "slopewise.nn.dropout:Dropout",
    "BatchNorm": "slopewise.nn.normalization:BatchNorm",
    "AvgPool": "slopewise.nn.pooling:AvgPool",
    "GlobalAvgPool": "slopewise.nn.pooling:GlobalAvgPool",
    "MaxPool": "slopewise.nn.pooling:MaxPool",
    "SelfAttention": "slopewise.nn.attention:SelfAttention",
    "Conv1d": "slopewise.nn.convolution:Conv1d",
    "LayerNorm": "slopewise.nn.normalization:LayerNorm",
    "Scale": "slopewise.nn.normalization:Scale",
    "ClassToken": "slopewise.nn.tokens:ClassToken",
    "Embedding": "slopewise.nn.tokens:Embedding",
    "FirstToken": "slopewise.nn.tokens:FirstToken",
    "Masking": "slopewise.nn.tokens:Masking",
    "Positions": "slopewise.nn.tokens:Positions",
    "Framing": "slopewise.zoo.pretrained:Framing",
    "Preparation": "slopewise.zoo.pretrained:Preparation",
    "PretrainedTransformer": "slopewise.zoo.vision:PretrainedTransformer",
    "PictureEncoder": "slopewise.data.encoders.pictures:PictureEncoder",
    "TextEncoder": "slopewise.data.encoders.texts:TextEncoder",
    "EncodedTextColumn": "slopewise.data.schema.kinds.encoded:EncodedTextColumn",
    "PictureColumn": "slopewise.data.schema.kinds.encoded:PictureColumn",
    "SeriesEncoding": "slopewise.data.encoding.series:SeriesEncoding",
    "TableEmbedding": "slopewise.nn.tabular:TableEmbedding",
    "Chain": "slopewise.families.crf.chain:Chain",
    "Expansion": "slopewise.families.kernel.functions:Expansion",
    "Kernel": "slopewise.families.kernel.functions:Kernel",
    "Forest": "slopewise.families.trees.forest:Forest",
    "Architecture": "slopewise.families.network.architecture:Architecture",
    "Augmentation": "slopewise.families.network.augmentation:Augmentation",
    "Intervals": "slopewise.validation.intervals:Intervals",
    "Spread": "slopewise.validation.intervals:Spread",
    "Clock": "slopewise.families.network.network:Clock",
    "Pretrained": "slopewise.zoo.pretrained:Pretrained",
}

# By a class's saved name: the saved name of each field, argument or fitted attribute that is called otherwise today.
RENAMED: dict[str, dict[str, str]] = {}

_names = {address: name for name, address in ADDRESSES.items()}
_registered: dict[str, type] = {}
REGISTERED = "registered "  # begins the saved name of a class from outside, so that it never meets one of ours


class NotRegisteredError(Exception):
    """A file names a family or a kind of column from outside, which this process has not been told of."""


def register(kind: type) -> None:
    """Let files hold a class from outside this package, under its own name."""
    name = REGISTERED + kind.__name__
    _registered[name] = kind
    _names[f"{kind.__module__}:{kind.__qualname__}"] = name


def class_named(name: str) -> type:
    """Today's class for a saved name. An unknown name raises a KeyError."""
    if name in _registered:
        return _registered[name]
    if name.startswith(REGISTERED):
        raise NotRegisteredError(name.removeprefix(REGISTERED))
    module, _, attribute = ADDRESSES[name].partition(":")
    kind: type = getattr(importlib.import_module(module), attribute)
    return kind


def saved_name(kind: type) -> str | None:
    """None for a class that is not ours, even if it derives from one that is."""
    return _names.get(f"{kind.__module__}:{kind.__qualname__}")


def nearest_saved_name(kind: type) -> str | None:
    """That of the class, or else of the nearest of its bases that has one."""
    return next(filter(None, map(saved_name, kind.__mro__)), None)


def to_saved(kind: type, fields: Mapping[str, Value]) -> dict[str, Value]:
    """The same values, under the names that a file gives them."""
    renamed = RENAMED.get(nearest_saved_name(kind) or "", {})
    saved = {today: name for name, today in renamed.items()}
    return {saved.get(name, name): value for name, value in fields.items()}


def from_saved(kind: type, fields: Mapping[str, Value]) -> dict[str, Value]:
    """The same values, under the names that the class gives them today."""
    renamed = RENAMED.get(nearest_saved_name(kind) or "", {})
    return {renamed.get(name, name): value for name, value in fields.items()}
