"""Layers: immutable descriptions without weights. Input sizes are inferred, and reusing a layer shares nothing."""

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
from slopewise.nn.checking import check_gradients
from slopewise.nn.containers import Concatenate, Residual, Sequential
from slopewise.nn.convolution import Conv2d
from slopewise.nn.dense import Dense, Flatten
from slopewise.nn.dropout import Dropout
from slopewise.nn.layer import Layer
from slopewise.nn.normalization import BatchNorm
from slopewise.nn.pooling import AvgPool, GlobalAvgPool, MaxPool

__all__ = [
    "GELU", "SELU", "Activation", "AvgPool", "BatchNorm", "Concatenate", "Conv2d", "Dense", "Dropout", "Flatten",
    "Gaussian", "GlobalAvgPool", "Identity", "Layer", "LeakyReLU", "MaxPool", "Mish", "ReLU", "Residual",
    "Sequential", "SiLU", "Sigmoid", "Softplus", "Tanh", "check_gradients",
]  # fmt: skip
