"""A trace against hand calculation and finite differences, and the notices that it gives rise to."""

import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import mixed_table
from scipy import sparse

import slopewise as sw
from slopewise import nn, zoo

generator = np.random.default_rng(0)
X = generator.normal(size=(300, 4))
y = X[:, 0] * X[:, 1] + X[:, 2] > 0
IMAGES = generator.normal(size=(20, 6, 5, 2))


def test_a_trace_follows_the_equations_of_backpropagation():
    phi = nn.Sequential(nn.Dense(5), nn.Tanh())
    model = sw.NetworkClassifier(network=phi, alpha=0.1, epochs=2, random_state=0).fit(X, y)
    weights = model.get_weights()
    x = model.encode(X)
    np.testing.assert_allclose(x, (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-5)
    z = np.tanh(x @ weights["network.0.weight"] + weights["network.0.bias"])
    f = z @ weights["output.weight"] + weights["output.bias"]
    last = (1 / (1 + np.exp(-f)) - y[:, None]) / len(X)
    hidden = last @ weights["output.weight"].T * (1 - z**2)
    trace = model.trace(X, y)
    assert list(trace) == ["network.0", "network.1", "output"]
    pairs = [
        (trace["network.1"].output, z),
        (trace["network.1"].slope, 1 - z**2),
        (trace["output"].delta, last),
        (trace["network.0"].delta, hidden),
        (trace["network.0"].gradients["weight"], x.T @ hidden),
        (trace["output"].gradients["bias"], last.sum(axis=0)),
        (trace.loss, np.logaddexp(0, np.where(y, -1, 1) * f[:, 0]).mean()),
    ]
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)
    assert model.trace(X[:1])["network.0"].delta is None
    assert all(np.array_equal(array, weights[name]) for name, array in model.get_weights().items())


@pytest.mark.parametrize("batch_statistics", [False, True])
def test_gradients_are_those_of_the_traced_loss(batch_statistics):
    block = nn.Residual(nn.LayerNorm(), nn.SelfAttention(2))
    phi = nn.Sequential(nn.Conv2d(4, 3), nn.BatchNorm(), nn.Tanh(), block, nn.Dropout(0.3), nn.GlobalAvgPool())
    classes = np.arange(20) % 3
    model = sw.NetworkClassifier(network=phi, random_state=0).initialize(IMAGES, classes)
    trace = model.trace(IMAGES, classes, batch_statistics=batch_statistics)
    np.testing.assert_allclose(trace["input"].output, model.encode(IMAGES), atol=1e-6)
    np.testing.assert_allclose(trace["network.3.1.shares"].output.sum(axis=-1), np.ones((20, 2, 12)), atol=1e-5)
    for name in ("network.0.weight", "network.1.scale", "network.3.1.query.weight"):
        layer, _, part = name.rpartition(".")
        gradient = trace[layer].gradients[part]
        start = model.get_weights()[name]
        losses = []
        for step in (0.02, -0.02, 0):
            model.set_weights({name: start + step * gradient / np.linalg.norm(gradient)})
            losses.append(model.trace(IMAGES, classes, batch_statistics=batch_statistics).loss)
        assert (losses[0] - losses[1]) / 0.04 == pytest.approx(np.linalg.norm(gradient), rel=0.02)


def test_every_member_and_array_of_the_default_network_is_traced():
    table, target = mixed_table(80)
    model = sw.NetworkRegressor(epochs=2, n_members=2, random_state=0).fit(table, target)
    trace = model.trace(table, target)
    for name, array in model.get_weights().items():
        layer, _, part = name.rpartition(".")
        assert trace[layer].gradients[part].shape == array.shape


def test_sparse_rows_and_rows_without_a_target():
    model = sw.NetworkRegressor(network=zoo.mlp(3), epochs=1, scaling=None).fit(sparse.csr_array(X), X[:, 0])
    gappy = np.where(np.arange(300) < 10, X[:, 0], np.nan)
    with pytest.warns(sw.Notice, match="no target"):
        trace = model.trace(sparse.csr_array(X), gappy)
    assert not trace["output"].delta[10:].any()
    assert trace.loss == pytest.approx(model.trace(sparse.csr_array(X[:10]), X[:10, 0]).loss, rel=1e-5)


def test_an_initialized_model_has_the_weights_that_a_fit_starts_from(tmp_path):
    model = sw.NetworkRegressor(network=zoo.mlp(3), random_state=0, checkpoint=tmp_path / "c").initialize(X, X[:, 0])
    assert not list(tmp_path.iterdir())
    model.save(tmp_path / "m")
    with pytest.warns(sw.Notice, match="far too low"):
        still = model.copy_for_fold(learning_rate=1e-12, epochs=5).fit(X, X[:, 0])
    np.testing.assert_allclose(sw.load(tmp_path / "m").predict(X), still.predict(X), atol=1e-6)


def test_the_pictures_of_a_trace():
    plt.switch_backend("agg")
    model = sw.NetworkRegressor(network=nn.Sequential(nn.Conv2d(4, 3), nn.ReLU())).initialize(IMAGES, X[:20, 0])
    model.set_weights({"network.0.bias": [-99, 0, 0, 0]})
    trace = model.trace(IMAGES, X[:20, 0])
    assert sw.plot.dead_units(trace).patches[-1].get_height() == 0.25
    assert sw.plot.activations(trace).lines[0].get_ydata() == [np.median(trace["network.1"].output)]
    assert sw.plot.gradients(trace).get_yscale() == "log"
    assert len(sw.plot.feature_maps(trace, "network.0", row=3).child_axes) == 4
    with pytest.raises(ValueError, match="need the targets"):
        sw.plot.gradients(model.trace(IMAGES))
    with pytest.raises(TypeError, match=r"model\.trace"):
        sw.plot.activations(model)
    plt.close("all")


def stack(activation, depth, **options):
    return nn.Sequential(*[nn.Dense(16, **options), activation] * depth)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"network": stack(nn.Sigmoid(), 10, init="glorot"), "optimizer": "sgd"}, "gradients vanish"),
        ({"network": stack(nn.Tanh(), 2, init="zeros")}, "all zero"),
        ({"network": stack(nn.Tanh(), 4, init=nn.init.Normal(30)), "learning_rate": 1e-3}, "saturated"),
        ({"network": stack(nn.ReLU(), 3, init=lambda _, shape: np.full(shape, -0.1))}, "are dead"),
        ({"network": stack(nn.ReLU(), 2), "learning_rate": 1e-8}, "far too low"),
        ({"network": stack(nn.Tanh(), 2), "learning_rate": 3}, "far too high"),
    ],
)
def test_a_fit_that_did_not_learn_says_why(arguments, cause):
    with pytest.warns(sw.Notice, match=f"did not learn.*{cause}"):
        sw.NetworkClassifier(epochs=10, batch_size=32, random_state=0, **arguments).fit(X, y)


def test_images_are_judged_only_after_enough_steps():
    pictures = np.random.default_rng(1).normal(size=(40, 6, 6, 2))
    network = nn.Sequential(nn.Conv2d(4, 3), nn.ReLU())
    model = sw.NetworkClassifier(network=network, learning_rate=1e-8, batch_size=4, validation_fraction=None)
    model.set_params(random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error", sw.Notice)
        model.set_params(epochs=9).fit(pictures, y[:40])
    with pytest.warns(sw.Notice, match="did not learn.*far too low"):
        model.set_params(epochs=10).fit(pictures, y[:40])


def test_a_network_that_learned_some_of_many_classes_is_not_blamed():
    generator = np.random.default_rng(2)
    labels = np.arange(6000) % 1000
    rows = generator.normal(size=(1000, 8))[labels] + generator.normal(size=(6000, 8))
    model = sw.NetworkClassifier(network=stack(nn.ReLU(), 1), learning_rate=0.03, epochs=10, batch_size=64)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The network did not learn")
        model.set_params(validation_fraction=None, random_state=0).fit(rows, labels)
    assert model.history_["loss"][-1] < 0.9 * np.log(1000)


def test_many_weights_are_judged_only_after_enough_steps():
    model = sw.NetworkClassifier(network=sw.zoo.mlp(1024, 1024), learning_rate=1e-9, batch_size=4, random_state=0)
    model.set_params(validation_fraction=None)
    with warnings.catch_warnings():
        warnings.simplefilter("error", sw.Notice)
        model.set_params(epochs=9).fit(X[:40], y[:40])
    with pytest.warns(sw.Notice, match="did not learn.*far too low"):
        model.set_params(epochs=10).fit(X[:40], y[:40])


def test_a_fit_is_kept_when_its_trace_would_not_fit_in_memory(monkeypatch):
    monkeypatch.setattr("slopewise.families.network.tracing.BYTES_PER_VALUE", 2**40)
    model = sw.NetworkClassifier(network=stack(nn.ReLU(), 2), learning_rate=1e-8, epochs=10, batch_size=32).fit(X, y)
    assert model.predict(X).shape == y.shape
    with pytest.raises(ValueError, match="of memory"):
        model.trace(X)


@pytest.mark.parametrize(
    "target", [y, generator.random(300) < 0.5, np.arange(300) < 9], ids=["signal", "noise", "rare"]
)
def test_a_sound_network_is_not_blamed(target):
    with warnings.catch_warnings():
        warnings.simplefilter("error", sw.Notice)
        model = sw.NetworkClassifier(network=stack(nn.ReLU(), 2), epochs=5, batch_size=32, random_state=0).fit(
            X, target
        )
    assert model.n_iter_ == 5


def test_a_function_is_called_after_each_epoch_and_may_stop_the_fit(tmp_path):
    seen = []

    def watch(model):
        seen.append((len(model.history_["loss"]), model.get_weights()["output.weight"]))
        return len(seen) == 3

    model = sw.NetworkClassifier(network=zoo.mlp(4), epochs=9, on_epoch=watch).fit(X, y)
    assert [epoch for epoch, _ in seen] == [1, 2, 3]
    assert not np.array_equal(seen[0][1], seen[1][1])
    model.save(tmp_path / "m")
    assert sw.load(tmp_path / "m").on_epoch is None
