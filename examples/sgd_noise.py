"""Does SGD's noise step over the narrow minima where exact methods settle? Three optimisers, from the same starts.

One sine unit must find the frequency of a wave, and its loss has a shallow minimum beside every wrong frequency.
"""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import nn


class Sine(nn.Activation):
    def value(self, xp, a):
        return xp.sin(a)

    def slope(self, xp, a, z):
        return xp.cos(a)


x = np.linspace(-3, 3, 200)[:, None]
y = np.sin(4 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, len(x))
starts = np.linspace(0.25, 8, 20)
methods = {
    "SGD": {"optimizer": "sgd", "batch_size": 1, "learning_rate": 0.3, "schedule": "cosine", "epochs": 30},
    "gradient descent": {"optimizer": "gd", "learning_rate": 0.3, "epochs": 200},
    "L-BFGS": {"optimizer": "lbfgs", "epochs": 50},
}

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
found = {}
for (name, arguments), marker in zip(methods.items(), "osx", strict=True):
    errors = []
    for start in starts:
        model = sw.NetworkRegressor(
            network=nn.Sequential(nn.Dense(1, bias=False), Sine()),
            scaling=None,
            validation_fraction=None,
            random_state=0,
        )
        model.set_params(epochs=1).fit(x, y)
        model.set_weights({"network.0.weight": [[start]], "output.weight": [[1.0]], "output.bias": [0.0]})
        errors.append(np.mean((model.set_params(warm_start=True, **arguments).fit(x, y).predict(x) - y) ** 2))
    found[name] = int(np.sum(np.array(errors) < 0.05))
    ax.semilogy(starts, errors, marker, fillstyle="none", label=name)
    print(f"{name} finds the deep minimum from {found[name]} of {len(starts)} starts.")
ax.set(xlabel="starting frequency (the true one is 4)", ylabel="final squared error")
ax.legend()
figure.savefig("sgd_noise.png")
