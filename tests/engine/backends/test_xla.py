import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_agree, gradients_on
from scipy import sparse

import slopewise as sw
from slopewise import nn, optim, zoo
from slopewise.engine.backends import ReferenceBackend, create_backend
from slopewise.nn.tabular import TableEmbedding

jax = pytest.importorskip("jax")
DEVICE = os.environ.get("SLOPEWISE_TEST_DEVICE", "xla")
ACTIVATIONS = [kind() for kind in nn.Activation.__subclasses__() if kind.is_built_in()]
NETWORKS = {
    "activations": (nn.Sequential(*(nn.Concatenate(nn.Dense(3), each) for each in ACTIVATIONS)), (1, 1, 5)),
    "blocks": (
        nn.Sequential(nn.Dense(9), nn.BatchNorm(), nn.Dropout(), nn.Residual(nn.Dense(9), nn.Tanh())),
        (1, 1, 4),
    ),
    "embedding": (TableEmbedding(3), (1, 1, 5)),
    "strides": (nn.Sequential(nn.Conv2d(5, (3, 2), (2, 3), (1, 0)), nn.Conv2d(4, 4, 2, "same")), (13, 14, 3)),
    "pooling": (
        nn.Sequential(nn.Conv2d(4, 3), nn.MaxPool(3, 2, 1), nn.BatchNorm(), nn.AvgPool((2, 3), 2), nn.GlobalAvgPool()),
        (14, 17, 2),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_every_layer_matches_the_reference(name):
    arguments = *NETWORKS[name], 14, 8
    assert_agree(
        gradients_on(create_backend(DEVICE), *arguments), gradients_on(ReferenceBackend(np.float64), *arguments)
    )


def test_levels_are_looked_up_as_in_the_reference():
    inputs = np.random.default_rng(0).integers(-1, 40, (60, 3)).astype(np.float32)
    found, expected = (
        gradients_on(x, TableEmbedding(1, (40, 40)), (1, 1, 3), 60, 32, inputs=inputs)
        for x in (create_backend(DEVICE), ReferenceBackend(np.float64))
    )
    assert_agree(found, expected)


def test_augmentation_draws_the_same_random_numbers_as_the_cpu():
    options = {"augmentation": sw.Augmentation(shift=2, crop=0.5, flip=True, erase=0.5), "pixels": True}
    found, expected = (
        gradients_on(create_backend(x), nn.Conv2d(3, 3), (9, 8, 3), 20, 8, **options) for x in (DEVICE, "cpu")
    )
    assert_agree(found, expected)


def problem():
    x = np.random.default_rng(0).standard_normal((300, 6))
    return x, (x[:, 0] * x[:, 1] > 0) + (x[:, 2] > 1).astype(int)


@pytest.mark.parametrize(
    "optimizer",
    [
        optim.SGD(),
        optim.SGD(0.9, clip_norm=0.5),
        optim.Nesterov(),
        optim.Adam(clip_value=0.01),
        optim.AdamW(),
        "gd",
        "lbfgs",
    ],
    ids=str,
)
def test_every_optimizer_trains_as_on_the_cpu(optimizer):
    batch = {} if isinstance(optimizer, str) else {"batch_size": 4}  # enough steps for whole scans and a remainder
    options = {
        "network": zoo.mlp(8, activation="tanh", dropout=0.2),
        "optimizer": optimizer,
        "epochs": 3,
        "alpha": 0.01,
    }
    found, expected = (
        sw.NetworkClassifier(device=device, random_state=0, **options, **batch).fit(*problem())
        for device in (DEVICE, "cpu")
    )
    assert_agree(found.get_weights(), expected.get_weights(), 1e-3)


def test_a_model_moves_between_devices(tmp_path):
    x, y = problem()
    for trained_on, loaded_on in ((DEVICE, "cpu"), ("cpu", DEVICE)):
        model = sw.NetworkClassifier(epochs=2, n_members=2, device=trained_on).fit(x, y)
        model.save(tmp_path / "model")
        loaded = sw.load(tmp_path / "model", device=loaded_on)
        assert np.allclose(loaded.predict_proba(x), model.predict_proba(x), atol=1e-5)
        assert loaded._networks[0].backend.name == loaded_on


def test_data_that_does_not_stay_on_the_device_gives_the_same_model(monkeypatch):
    (x, y), options = problem(), {"network": zoo.mlp(8), "epochs": 2, "scaling": None, "random_state": 0}
    resident = sw.NetworkClassifier(device=DEVICE, **options).fit(x, y).get_weights()
    assert_agree(sw.NetworkClassifier(device=DEVICE, **options).fit(sparse.csr_array(x), y).get_weights(), resident)
    monkeypatch.setattr("slopewise.engine.backends.xla.backend.XlaBackend.hold", lambda self, tables: None)
    assert_agree(sw.NetworkClassifier(device=DEVICE, **options).fit(x, y).get_weights(), resident)


def test_members_share_the_data_and_predict_from_other_threads_while_they_train(monkeypatch):
    X = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    copies = []
    put = jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda array, device: copies.append(array.shape) or put(array, device))
    with ThreadPoolExecutor(2) as pool:
        asked = []

        def ask(model):
            asked.extend(pool.submit(model.predict, X[:3]) for _ in range(4))

        model = sw.NetworkRegressor(network=zoo.mlp(8), n_members=3, epochs=10, device=DEVICE, on_epoch=ask)
        model.fit(X, X[:, 0])
    assert all(np.isfinite(each.result()).all() for each in asked)
    assert copies.count(X.shape) == 1


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="this machine has a GPU")
def test_without_a_gpu_cuda_says_what_is_missing():
    with pytest.raises(OSError, match=r"no NVIDIA GPU.*slopewise\[cuda\]"):
        sw.NetworkClassifier(device="cuda").fit(*problem())
