"""One step of backpropagation by hand, in NumPy, beside the engine's own values."""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import nn

X = np.random.default_rng(0).normal(size=(8, 2))
y = X[:, 0] * X[:, 1]
RATE = 0.1

phi = nn.Sequential(nn.Dense(3), nn.Tanh())
model = sw.NetworkRegressor(network=phi, scaling=None, optimizer="gd", learning_rate=RATE, epochs=1, random_state=0)
weights = model.initialize(X, y).get_weights()
W1, b1 = weights["network.0.weight"], weights["network.0.bias"]
W2, b2 = weights["output.weight"], weights["output.bias"]

# Forward: a = z W + b, and z = sigma(a). Each row is one example.
a1 = X @ W1 + b1
z1 = np.tanh(a1)
f = z1 @ W2 + b2

# Backward: the mean of (f - y)^2 / 2 gives the last delta, and each delta gives the one before.
delta2 = (f - y[:, None]) / len(X)
delta1 = (1 - z1**2) * (delta2 @ W2.T)

trace = model.trace(X, y)
pairs = {
    "z": (z1, trace["network.1"].output),
    "output delta": (delta2, trace["output"].delta),
    "hidden delta": (delta1, trace["network.0"].delta),
    "gradient of W2": (z1.T @ delta2, trace["output"].gradients["weight"]),
    "gradient of W1": (X.T @ delta1, trace["network.0"].gradients["weight"]),
    "W1 after a step": (W1 - RATE * X.T @ delta1, model.fit(X, y).get_weights()["network.0.weight"]),
}

figure, ax = plt.subplots(figsize=(5, 5), layout="constrained")
ax.axline((0, 0), slope=1, color="grey", linewidth=0.5)
differences = {}
for name, (by_hand, engine) in pairs.items():
    differences[name] = np.abs(by_hand - engine).max()
    print(f"{name}: differs by {differences[name]:.0e}")
    ax.plot(by_hand.ravel(), engine.ravel(), ".", label=name)
ax.set(xlabel="by hand", ylabel="the engine")
ax.legend()
figure.savefig("backpropagation.png")
