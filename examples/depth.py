"""Deeper layers build more complex features from earlier ones."""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import zoo

X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
y = np.sin(np.arctan2(X[:, 1], X[:, 0]) + 7 * np.hypot(*X.T)) > 0  # two spirals
model = sw.NetworkClassifier(
    network=zoo.mlp(24, 24, 24, activation="tanh"), learning_rate=0.02, schedule="cosine", scaling=None, random_state=0
)
weights = model.fit(X, y).get_weights()

grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 100)] * 2), axis=-1).reshape(-1, 2)
figure, axes = plt.subplots(3, 6, figsize=(10, 5), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
accuracies = []
for depth, row in enumerate(axes):
    weight, bias = weights[f"network.{2 * depth}.weight"], weights[f"network.{2 * depth}.bias"]
    grid, X = np.tanh(grid @ weight + bias), np.tanh(X @ weight + bias)
    accuracies.append(sw.LinearClassifier(alpha=1e-3).fit(X[::2], y[::2]).score(X[1::2], y[1::2]))
    for ax, unit in zip(row, np.argsort(-grid.std(axis=0)), strict=False):
        ax.imshow(grid[:, unit].reshape(100, 100), cmap="RdBu", origin="lower")
    row[0].set_ylabel(f"layer {depth + 1}")
    print(f"A linear rule on the features of layer {depth + 1} is right {accuracies[-1]:.0%} of the time.")
figure.savefig("depth.png", dpi=70)
