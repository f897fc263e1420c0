"""A convolutional network against an MLP, on digits that may lie anywhere in the picture."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import nn, zoo

digits = load_digits()
images, labels = np.zeros((len(digits.images), 16, 16), np.float32), digits.target
for image, digit, (top, left) in zip(
    images, digits.images, np.random.default_rng(0).integers(0, 9, (len(images), 2)), strict=True
):
    image[top : top + 8, left : left + 8] = digit

networks = {
    "MLP": zoo.mlp(128, 64),
    "convolutional": nn.Sequential(
        nn.Conv2d(16, 5), nn.ReLU(), nn.Conv2d(64, 5), nn.ReLU(), nn.MaxPool(8), nn.Flatten()
    ),
}
accuracy = {}
for name, network in networks.items():
    model = sw.NetworkClassifier(network=network, epochs=15, random_state=0).fit(images[::2], labels[::2])
    accuracy[name] = model.score(images[1::2], labels[1::2])
    print(f"{name}: {network.count_parameters((16, 16, 1)):,} parameters, {accuracy[name]:.1%} on new digits")

figure, axes = plt.subplots(2, figsize=(8, 5), layout="constrained")
sw.plot.filters(model, ax=axes[0]).set_title("The first layer's filters")
sw.plot.saliency(model, images[1::2], ax=axes[1])
figure.savefig("convolution.png")
