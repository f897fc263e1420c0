"""Layers: immutable descriptions without weights. Input sizes are inferred, and reusing a layer shares nothing.

Images have their channels last: (rows, height, width, channels). A sequence is (rows, steps, channels).

Examples:
    >>> from slopewise import nn
    >>> phi = nn.Sequential(nn.Conv2d(8, 3), nn.ReLU(), nn.MaxPool(2), nn.Dense(32), nn.ReLU())
    >>> phi.count_parameters((28, 28, 1)), phi.count_outputs((28, 28, 1))
    (43376, 32)
"""

from typing import TYPE_CHECKING, NoReturn

from slopewise.errors import suggestion
from slopewise.nn import habits, init, ops
from slopewise.nn.activations import (
    GELU,
    SELU,
    Activation,
    Gaussian,
    Identity,
    LeakyReLU,
    Mish,
    ReLU,
    Sigmoid,
    SiLU,
    Softplus,
    Tanh,
)
from slopewise.nn.attention import SelfAttention
from slopewise.nn.checking import check_gradients
from slopewise.nn.containers import Concatenate, Residual, Sequential
from slopewise.nn.convolution import Conv1d, Conv2d
from slopewise.nn.dense import Dense, Flatten
from slopewise.nn.dropout import Dropout
from slopewise.nn.imported import from_torch
from slopewise.nn.layer import Layer
from slopewise.nn.normalization import BatchNorm, LayerNorm, Scale
from slopewise.nn.pooling import AvgPool, GlobalAvgPool, MaxPool
from slopewise.nn.scope import Scope
from slopewise.nn.tokens import ClassToken, Embedding, FirstToken, Masking, Positions
from slopewise.nn.whitening import Whitening

__all__ = [
    "GELU", "SELU", "Activation", "AvgPool", "BatchNorm", "ClassToken", "Concatenate", "Conv1d", "Conv2d", "Dense",
    "Dropout", "Embedding", "FirstToken", "Flatten", "Gaussian", "GlobalAvgPool", "Identity", "Layer", "LayerNorm",
    "LeakyReLU", "Masking", "MaxPool", "Mish", "Positions", "ReLU", "Residual", "Scale", "Scope", "SelfAttention",
    "Sequential", "SiLU", "Sigmoid", "Softplus", "Tanh", "Whitening", "check_gradients", "from_torch", "init", "ops",
]  # fmt: skip

if not TYPE_CHECKING:  # or the checker would allow any name

    def __getattr__(name: str) -> NoReturn:
        raise AttributeError(f"slopewise.nn has no {name}. {habits.LAYERS.get(name) or suggestion(name, __all__)}")
