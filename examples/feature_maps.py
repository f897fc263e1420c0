"""A fixed kernel map against a learned one, and against trees, as columns of noise join two that matter."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

import slopewise as sw
from slopewise import zoo

X, y = make_moons(2000, noise=0.2, random_state=0)
noise, counts = np.random.default_rng(0).normal(size=(len(X), 30)), [0, 10, 30]
models = {
    "kernel": sw.KernelClassifier(),
    "network": sw.NetworkClassifier(network=zoo.mlp(32, 32), penalty="l1", alpha=1e-3, random_state=0),
    "trees": sw.BoostedTreesClassifier(random_state=0),
}

figure, axes = plt.subplots(1, 4, figsize=(14, 3.5), layout="constrained")
accuracies = {name: [] for name in models}
for ax, (name, model) in zip(axes, models.items(), strict=False):
    for count in counts:
        wide = np.hstack([X, noise[:, :count]])
        accuracies[name].append(model.fit(wide[:800], y[:800]).score(wide[800:], y[800:]))
        if not count:
            sw.plot.decision_boundary(model, X[:300], y[:300], ax=ax).set_title(name)
    axes[3].plot(counts, accuracies[name], "o-", label=name)
    print(name, np.round(accuracies[name], 3))
axes[3].set(xlabel="columns of noise", ylabel="accuracy on new rows")
axes[3].legend()
figure.savefig("feature_maps.png")
