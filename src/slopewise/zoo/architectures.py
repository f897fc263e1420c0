"""The architectures, from the multi-layer perceptron to DenseNet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import ZOO
from slopewise.errors import check_number, check_whole
from slopewise.nn import (
    Activation,
    AvgPool,
    BatchNorm,
    Concatenate,
    Conv2d,
    Dense,
    Dropout,
    Flatten,
    GlobalAvgPool,
    Layer,
    MaxPool,
    ReLU,
    Residual,
    Sequential,
)
from slopewise.zoo.pretrained import Pretrained

Weights = str | PathLike[str] | None


def _widener(width: float) -> Callable[[int], int]:
    check_number("width", width, ends="()")
    return lambda channels: max(1, round(channels * width))


def _finish(layers: Sequence[Layer], weights: Weights, width: float, small_images: bool) -> Sequential:
    if weights is None:
        return Sequential(*layers)
    if width != 1 or small_images:
        raise ValueError("Pretrained weights fit only the published architecture. Leave out width and small_images.")
    return Pretrained(*layers, weights=str(weights))


@documented(ZOO)
def mlp(
    *widths: int, activation: Activation | str = "relu", batch_norm: bool = False, dropout: float = 0.0
) -> Sequential:
    """Dense layers, each followed by the activation.

    Args:
        *widths: How many units each has.
        batch_norm: Whether batch norm comes before each activation, in the place of the bias.
        dropout: The probability that training zeroes a value after each activation.

    Examples:
        >>> zoo.mlp(64, 32, activation="tanh")
        Sequential(Dense(64), Tanh(), Dense(32), Tanh())
    """
    activation = Activation.resolve(activation, "activation")
    after: list[Layer] = [BatchNorm(), activation] if batch_norm else [activation]
    if dropout:
        after.append(Dropout(dropout))
    return Sequential(*(layer for width in widths for layer in (Dense(width, bias=not batch_norm), *after)))


@documented(ZOO)
def lenet5(*, activation: Activation | str = "relu", pooling: str = "max") -> Sequential:
    """LeNet-5, for 28x28 images. The network of 1998 had `activation="tanh"` and `pooling="average"`.

    Args:
        pooling: "max" or "average".

    Examples:
        >>> zoo.lenet5().count_parameters((28, 28))
        60856
    """
    if pooling not in ("max", "average"):
        raise ValueError(f"pooling must be 'max' or 'average', not {pooling!r}.")
    sigma = Activation.resolve(activation, "activation")
    pool = MaxPool(2) if pooling == "max" else AvgPool(2)
    return Sequential(
        Conv2d(6, 5, padding=2), sigma, pool, Conv2d(16, 5), sigma, pool,
        Flatten(), Dense(120), sigma, Dense(84), sigma,
    )  # fmt: skip


@documented(ZOO)
def alexnet(*, width: float = 1.0, small_images: bool = False, weights: Weights = None) -> Sequential:
    """AlexNet, as in torchvision, for 224x224 images.

    Examples:
        >>> zoo.alexnet(width=0.25, small_images=True).count_outputs((32, 32, 3))
        1024
    """
    wide = _widener(width)
    stem = Conv2d(wide(64), 3, padding=1) if small_images else Conv2d(wide(64), 11, stride=4, padding=2)
    pool = MaxPool(3, stride=2)
    layers = [stem, ReLU(), pool, Conv2d(wide(192), 5, padding=2), ReLU(), pool]
    layers += [layer for channels in (384, 256, 256) for layer in (Conv2d(wide(channels), 3, padding=1), ReLU())]
    layers += [pool, Flatten(), *[Dropout(), Dense(wide(4096)), ReLU()] * 2]
    return _finish(layers, weights, width, small_images)


def _vgg(depths: Sequence[int], batch_norm: bool, width: float, small_images: bool, weights: Weights) -> Sequential:
    wide = _widener(width)
    layers = list[Layer]()
    for channels, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        layers += [Conv2d(wide(channels), 3, padding=1), *[BatchNorm()] * batch_norm, ReLU()] * depth
        layers.append(MaxPool(2, padding="same" if small_images else 0))
    layers += [Flatten(), *[Dense(wide(4096)), ReLU(), Dropout()] * 2]
    return _finish(layers, weights, width, small_images)


@documented(ZOO)
def vgg11(
    *, batch_norm: bool = False, width: float = 1.0, small_images: bool = False, weights: Weights = None
) -> Sequential:
    """VGG with 8 convolutions, for 224x224 images.

    Examples:
        >>> zoo.vgg11().count_outputs((224, 224, 3))
        4096
    """
    return _vgg((1, 1, 2, 2, 2), batch_norm, width, small_images, weights)


@documented(ZOO)
def vgg13(
    *, batch_norm: bool = False, width: float = 1.0, small_images: bool = False, weights: Weights = None
) -> Sequential:
    """VGG with 10 convolutions, for 224x224 images.

    Examples:
        >>> zoo.vgg13(batch_norm=True).count_outputs((224, 224, 3))
        4096
    """
    return _vgg((2, 2, 2, 2, 2), batch_norm, width, small_images, weights)


@documented(ZOO)
def vgg16(
    *, batch_norm: bool = False, width: float = 1.0, small_images: bool = False, weights: Weights = None
) -> Sequential:
    """VGG with 13 convolutions, for 224x224 images.

    Examples:
        >>> zoo.vgg16(width=0.25, small_images=True).count_outputs((32, 32, 3))
        1024
    """
    return _vgg((2, 2, 3, 3, 3), batch_norm, width, small_images, weights)


@documented(ZOO)
def vgg19(
    *, batch_norm: bool = False, width: float = 1.0, small_images: bool = False, weights: Weights = None
) -> Sequential:
    """VGG with 16 convolutions, for 224x224 images.

    Examples:
        >>> zoo.vgg19(width=0.5).count_outputs((224, 224, 3))
        2048
    """
    return _vgg((2, 2, 4, 4, 4), batch_norm, width, small_images, weights)


def normalized(channels: int, size: int, stride: int = 1, scale: float = 1.0) -> list[Layer]:
    """A padded convolution and its batch norm."""
    return [Conv2d(channels, size, stride, padding=size // 2, bias=False), BatchNorm(initial_scale=scale)]


def _stem(channels: int, small_images: bool) -> list[Layer]:
    if small_images:
        return [*normalized(channels, 3), ReLU()]
    return [*normalized(channels, 7, stride=2), ReLU(), MaxPool(3, stride=2, padding=1)]


def _residual_stages(widths: Sequence[int], depths: Sequence[int], bottleneck: bool) -> list[Layer]:
    stages: list[Layer] = []
    for stage, (channels, depth) in enumerate(zip(widths, depths, strict=True)):
        blocks: list[Layer] = []
        for block in range(depth):
            stride = 2 if stage and not block else 1
            out = channels * (4 if bottleneck else 1)
            body = [*normalized(channels, 1), ReLU()] if bottleneck else []
            body += [*normalized(channels, 3, stride), ReLU(), *normalized(out, 1 if bottleneck else 3, scale=0.0)]
            reshapes = not block and (stage or bottleneck)
            blocks += [Residual(*body, shortcut=Sequential(*normalized(out, 1, stride)) if reshapes else None), ReLU()]
        stages.append(Sequential(*blocks))
    return [*stages, GlobalAvgPool()]


def _resnet(depths: Sequence[int], bottleneck: bool, width: float, small_images: bool, weights: Weights) -> Sequential:
    widths = list(map(_widener(width), (64, 128, 256, 512)))
    layers = [Sequential(*_stem(widths[0], small_images)), *_residual_stages(widths, depths, bottleneck)]
    return _finish(layers, weights, width, small_images)


@documented(ZOO)
def resnet18(*, width: float = 1.0, small_images: bool = False, weights: Weights = None) -> Sequential:
    """ResNet-18, for 224x224 images. Like each ResNet here, its layers are the stem, the stages, and global pooling.

    Examples:
        >>> zoo.resnet18().count_parameters((224, 224, 3))
        11176512
        >>> phi = zoo.resnet18(weights="timm/resnet18.a1_in1k")  # it is downloaded when a fit needs it
    """
    return _resnet((2, 2, 2, 2), False, width, small_images, weights)


@documented(ZOO)
def resnet34(*, width: float = 1.0, small_images: bool = False, weights: Weights = None) -> Sequential:
    """ResNet-34, for 224x224 images.

    Examples:
        >>> zoo.resnet34(width=0.5, small_images=True).count_outputs((32, 32, 3))
        256
    """
    return _resnet((3, 4, 6, 3), False, width, small_images, weights)


@documented(ZOO)
def resnet50(*, width: float = 1.0, small_images: bool = False, weights: Weights = None) -> Sequential:
    """ResNet-50, for 224x224 images, with the stride in each bottleneck's 3x3 convolution.

    Examples:
        >>> zoo.resnet50().count_outputs((224, 224, 3))
        2048
    """
    return _resnet((3, 4, 6, 3), True, width, small_images, weights)


@documented(ZOO)
def resnet20(*, width: float = 1.0) -> Sequential:
    """The ResNet for 32x32 images, with 1x1 convolutions as the shortcuts that change shape.

    Examples:
        >>> zoo.resnet20().count_outputs((32, 32, 3))
        64
    """
    widths = list(map(_widener(width), (16, 32, 64)))
    return Sequential(Sequential(*_stem(widths[0], True)), *_residual_stages(widths, (3, 3, 3), False))


def _dense_blocks(growth: int, depths: Sequence[int]) -> list[Layer]:
    def activated(channels: int, size: int) -> list[Layer]:
        return [BatchNorm(), ReLU(), Conv2d(channels, size, padding=size // 2, bias=False)]

    channels = 2 * growth
    layers = list[Layer]()
    for number, depth in enumerate(depths):
        if number:
            channels //= 2
            layers.append(Sequential(*activated(channels, 1), AvgPool(2)))
        layers.append(Sequential(*[Concatenate(*activated(4 * growth, 1), *activated(growth, 3))] * depth))
        channels += depth * growth
    return [*layers, Sequential(BatchNorm(), ReLU(), GlobalAvgPool())]


@documented(ZOO)
def densenet121(*, width: float = 1.0, small_images: bool = False, weights: Weights = None) -> Sequential:
    """DenseNet-121, for 224x224 images.

    Examples:
        >>> zoo.densenet121().count_outputs((224, 224, 3))
        1024
    """
    growth = _widener(width)(32)
    layers = [Sequential(*_stem(2 * growth, small_images)), *_dense_blocks(growth, (6, 12, 24, 16))]
    return _finish(layers, weights, width, small_images)


@documented(ZOO)
def densenet_bc(*, depth: int = 100, growth: int = 12) -> Sequential:
    """DenseNet with bottlenecks and compression, for 32x32 images.

    Args:
        depth: 6 n + 4, for n layers in each of the three blocks.
        growth: How many channels each layer adds.

    Examples:
        >>> zoo.densenet_bc(depth=40).count_outputs((32, 32, 3))
        132
    """
    check_whole("growth", growth)
    check_whole("depth", depth, 10)
    if depth % 6 != 4:
        raise ValueError(f"depth must be 6 n + 4, such as 40 or 100, not {depth}.")
    return Sequential(Conv2d(2 * growth, 3, padding=1, bias=False), *_dense_blocks(growth, [(depth - 4) // 6] * 3))
