"""What each trick buys: the training loss after ten epochs of SGD, with one change at a time."""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import nn, optim, zoo

generator = np.random.default_rng(0)
hidden = generator.normal(size=(4000, 8))
y = hidden[:, 0] * hidden[:, 1] + hidden[:, 2] > 0
X = (hidden + 2 * generator.normal(size=(4000, 1))) * np.geomspace(0.01, 3, 8) + 1  # correlated, and in mixed units

plain = {
    "network": zoo.mlp(32, 32), "optimizer": optim.SGD(momentum=0), "learning_rate": 0.03, "batch_size": 32,
    "epochs": 10, "scaling": "standard", "validation_fraction": None, "random_state": 0,
}  # fmt: skip
fast = {"optimizer": optim.SGD(momentum=0.9), "learning_rate": 0.1}
changes = {
    "no scaling": {"scaling": None},
    "plain, with standard scaling": {},
    "PCA": {"scaling": "pca"},
    "batch norm": {"network": nn.Sequential(*[nn.Dense(32), nn.BatchNorm(), nn.ReLU()] * 2)},
    "momentum": {"optimizer": optim.SGD(momentum=0.9)},
    "momentum, long steps": fast,
    "momentum, long steps that fall": fast | {"schedule": "cosine"},
    "batches of 8": {"batch_size": 8},
    "batches of 256": {"batch_size": 256},
}

figure, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
losses = {}
for name, change in changes.items():
    history = sw.NetworkClassifier(**plain | change).fit(X, y).history_
    ax.plot(history["epoch"], history["loss"], label=name)
    losses[name] = history["loss"][-1]
    print(f"{name:32}{losses[name]:.3f}")
ax.set(xlabel="epoch", ylabel="training loss")
figure.legend(loc="outside right", frameon=False)
figure.savefig("tricks.png")
