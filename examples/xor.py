"""Without a non-linearity, stacked layers are one linear map: XOR fails, then succeeds."""

import matplotlib.pyplot as plt
import numpy as np

import slopewise as sw
from slopewise import zoo

X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
y = (X[:, 0] > 0) ^ (X[:, 1] > 0)

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
accuracy = {}
for ax, activation in zip(axes, ("identity", "tanh"), strict=True):
    model = sw.NetworkClassifier(network=zoo.mlp(16, 16, activation=activation), random_state=0).fit(X[:300], y[:300])
    accuracy[activation] = model.score(X[300:], y[300:])
    sw.plot.decision_boundary(model, X, y, ax=ax).set_title(f"{activation}: {accuracy[activation]:.0%} on new points")
print(accuracy)
figure.savefig("xor.png")
