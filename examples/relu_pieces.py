"""A ReLU network's regression curve is a sum of linear pieces that switch on and off."""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import zoo

x = np.linspace(-3, 3, 300)[:, None]
y = np.sin(1.5 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, len(x))
model = sw.NetworkRegressor(network=zoo.mlp(16), scaling=None, learning_rate=0.03, schedule="cosine", random_state=0)
weights = model.fit(x, y).get_weights()

pieces = model.embed(x) * weights["output.weight"][:, 0]
total = pieces.sum(axis=1) + weights["output.bias"]
print(f"R² is {model.score(x, y):.3f}. The pieces give the curve within {np.abs(total - model.predict(x)).max():.0e}.")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.plot(x, pieces)
left.set_title("Each unit, times its weight")
right.plot(x, y, ".", color="silver")
right.plot(x, total)
right.set_title("Their sum, plus the bias")
figure.savefig("relu_pieces.png")
