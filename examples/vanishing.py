"""Gradients vanish through ten sigmoid layers. ReLU loses less, and He's start or batch norm keeps them whole."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import nn

X, y = load_digits(return_X_y=True)
BLOCKS = {
    "sigmoid": [nn.Dense(64, init="glorot"), nn.Sigmoid()],
    "ReLU": [nn.Dense(64, init="glorot"), nn.ReLU()],
    "ReLU, He's start": [nn.Dense(64, init="he"), nn.ReLU()],
    "sigmoid, batch norm": [nn.Dense(64, init="glorot"), nn.BatchNorm(), nn.Sigmoid()],
}

figure, axes = plt.subplots(1, 4, figsize=(13, 4), sharey=True, layout="constrained")
kept = {}
accuracy = {}
for ax, (name, block) in zip(axes, BLOCKS.items(), strict=True):
    phi = nn.Sequential(*block * 10)
    model = sw.NetworkClassifier(
        network=phi, optimizer="sgd", learning_rate=0.05, epochs=10, batch_size=32, random_state=0
    )
    trace = model.initialize(X, y).trace(X[:256], y[:256], batch_statistics=True)
    kept[name] = np.std(trace["network.0"].delta) / np.std(trace[f"network.{9 * len(block)}"].delta)
    accuracy[name] = model.fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    print(f"{name}: the first layer's deltas start at {kept[name]:.1g} of the tenth's; {accuracy[name]:.0%} right")
    sw.plot.gradients(trace, ax=ax).set_title(f"{name}: {accuracy[name]:.0%} right")
figure.savefig("vanishing.png")
