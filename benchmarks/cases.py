"""The networks that are timed, and the data that every contender gets."""

from dataclasses import dataclass, replace

import numpy as np

from slopewise import nn, zoo


@dataclass(frozen=True)
class Case:
    network: nn.Layer
    example: tuple[int, ...]
    classes: int
    batch: int
    rows: int
    epochs: int

    @property
    def is_table(self):
        return len(self.example) == 1

    @property
    def steps(self):
        return self.epochs * self.rows // self.batch

    @property
    def widths(self):
        return [layer.units for layer in self.network.layers if isinstance(layer, nn.Dense)]

    def data(self):
        generator = np.random.default_rng(0)
        x = generator.standard_normal((self.rows, *self.example), np.float32)
        if not self.is_table:
            return x, np.arange(self.rows) % self.classes
        return x, np.einsum("ij,jk", x[:, :8], generator.standard_normal((8, self.classes))).argmax(axis=1)


def mlps(*entries):
    return {
        f"{'-'.join(map(str, sizes))}, {batch}": Case(zoo.mlp(*sizes[1:-1]), sizes[:1], sizes[-1], batch, rows, 5)
        for sizes, batch, rows in entries
    }


MLPS = mlps(
    ((16, 32, 32, 2), 64, 51_200),
    ((54, 100, 7), 200, 51_200),
    ((54, 256, 256, 256, 7), 256, 51_200),
    ((784, 256, 128, 10), 64, 51_200),
)
SHAPES = mlps(
    ((37, 77, 53, 3), 50, 20_000),
    ((129, 333, 111, 11), 97, 9_700),
    ((54, 100, 7), 1, 2_000),
    ((784, 256, 128, 10), 1, 300),
    ((300, 512, 512, 10), 8, 800),
    ((54, 256, 256, 7), 2048, 40_960),
    ((256, 4096, 4096, 10), 32, 320),
    ((256, 4096, 4096, 10), 512, 1024),
    ((100, 64, 1000), 128, 12_800),
)

ODD = nn.Sequential(
    *(
        layer
        for channels, stride in ((23, 1), (45, 2), (45, 1), (77, 2), (99, 1))
        for layer in (nn.Conv2d(channels, 3, stride, 1, bias=False), nn.BatchNorm(), nn.ReLU())
    ),
    nn.GlobalAvgPool(),
)
POOLED = nn.Sequential(
    *(
        layer
        for channels, size in ((13, 5), (35, 3), (70, 3))
        for layer in (nn.Conv2d(channels, size, 1, size // 2), nn.ReLU(), nn.MaxPool(2))
    ),
    nn.Flatten(),
    nn.Dense(90),
    nn.ReLU(),
)
CONVNETS = {
    "LeNet-5, 28x28x1, 64": Case(zoo.lenet5(), (28, 28, 1), 10, 64, 25_600, 1),
    "ResNet-20, 32x32x3, 64": Case(zoo.resnet20(), (32, 32, 3), 10, 64, 1_920, 1),
    "ResNet-18, 224x224x3, 16": Case(zoo.resnet18(), (224, 224, 3), 10, 16, 160, 1),
    "AlexNet, 224x224x3, 32": Case(zoo.alexnet(), (224, 224, 3), 10, 32, 320, 1),
    "VGG-11, 224x224x3, 8": Case(zoo.vgg11(), (224, 224, 3), 10, 8, 64, 1),
    "DenseNet-121, 224x224x3, 8": Case(zoo.densenet121(), (224, 224, 3), 10, 8, 80, 1),
    "23-45-45-77-99 channels, 37x45x3, 32": Case(ODD, (37, 45, 3), 10, 32, 960, 1),
    "13-35-70 channels with max pooling, 51x43x3, 48": Case(POOLED, (51, 43, 3), 10, 48, 1_920, 1),
}
# On a GPU the convolutional networks get more work, so that a fit is not over before it has begun.
ON_GPU = MLPS | {
    "LeNet-5, 28x28x1, 64 (GPU)": Case(zoo.lenet5(), (28, 28, 1), 10, 64, 25_600, 4),
    "ResNet-20, 32x32x3, 64 (GPU)": Case(zoo.resnet20(), (32, 32, 3), 10, 64, 12_800, 2),
    "ResNet-18, 224x224x3, 16 (GPU)": Case(zoo.resnet18(), (224, 224, 3), 10, 16, 320, 12),
}
HALVED = {f"{name} (half)": replace(case, rows=case.rows // 2) for name, case in CONVNETS.items()}
# Fits of about a second, beside which a new process's own costs weigh most.
BRIEF = {
    "ResNet-20, 32x32x3, 64, 10 steps": replace(CONVNETS["ResNet-20, 32x32x3, 64"], rows=640),
    "ResNet-18, 224x224x3, 16, 1 step": replace(CONVNETS["ResNet-18, 224x224x3, 16"], rows=16),
    "DenseNet-121, 224x224x3, 8, 1 step": replace(CONVNETS["DenseNet-121, 224x224x3, 8"], rows=8),
    "DenseNet-121, 32x32x3, 8, 1 step": Case(zoo.densenet121(), (32, 32, 3), 10, 8, 8, 1),
}
CASES = MLPS | SHAPES | CONVNETS | HALVED | ON_GPU | BRIEF
