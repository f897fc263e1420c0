"""Deep networks, trained from scratch, learn."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import zoo
from slopewise.engine.jit.target import host_target

SMALL = {"width": 0.125, "small_images": True}
OPTIONS = {"mlp": None, "lenet5": {}, "resnet20": {"width": 0.5}, "densenet_bc": {"depth": 16, "growth": 8}}
OPTIONS |= {"vit": {"depth": 1, "width": 24, "patch": 4}, "transformer": {"depth": 1, "width": 24}}


@pytest.mark.parametrize("name", zoo.__all__)
def test_each_architecture_learns(name):
    x, y = load_digits(return_X_y=True)
    x, y = np.kron(x[y < 3].reshape(-1, 8, 8), np.ones((2, 2))).astype(np.uint8), y[y < 3]
    network = zoo.mlp(32) if name == "mlp" else getattr(zoo, name)(**OPTIONS.get(name, SMALL))
    model = sw.NetworkClassifier(network=network, epochs=8, batch_size=16, validation_fraction=None, random_state=0)
    assert model.fit(x[:400], y[:400]).score(x[400:], y[400:]) > 0.85


@pytest.mark.skipif(not host_target().has_pairs, reason="this CPU has no bfloat16 instructions")
def test_a_convolutional_network_learns_as_well_in_bfloat16():
    X, y = load_digits(return_X_y=True)
    images = np.kron(X.reshape(-1, 8, 8), np.ones((2, 2)))
    scores = []
    for precision in ("float32", "bfloat16"):
        model = sw.NetworkClassifier(network=zoo.resnet20(), epochs=8, precision=precision, random_state=0)
        scores.append(model.fit(images[::2], y[::2]).score(images[1::2], y[1::2]))
    assert min(scores) > 0.96
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
