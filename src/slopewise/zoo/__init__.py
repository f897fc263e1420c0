"""Known architectures. Each returns a `phi`: the estimator adds the output layer."""

from slopewise.zoo.architectures import (
    alexnet,
    densenet121,
    densenet_bc,
    lenet5,
    mlp,
    resnet18,
    resnet20,
    resnet34,
    resnet50,
    vgg11,
    vgg13,
    vgg16,
    vgg19,
)
from slopewise.zoo.transformers import transformer, vit

__all__ = [
    "alexnet", "densenet121", "densenet_bc", "lenet5", "mlp", "resnet18", "resnet20", "resnet34", "resnet50",
    "transformer", "vgg11", "vgg13", "vgg16", "vgg19", "vit",
]  # fmt: skip
