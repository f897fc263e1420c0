"""Initial weights, layers of a user's own, and habits from other libraries."""

import pickle
import warnings

import numpy as np
import onnxruntime
import pytest

import slopewise as sw
from slopewise import nn, zoo
from slopewise.nn import ops

generator = np.random.default_rng(0)
X = generator.normal(size=(200, 4))
y = X[:, 0] * X[:, 1] > 0


def drawn(layer, shape):
    return layer.parameters(shape)["network.weight"].draw(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("init", "variance"),
    [("he", 2 / 270), ("glorot", 2 / (270 + 450)), ("lecun", 1 / 270), ("normal", 0.05**2), ("uniform", 0.05**2 / 3)],
)
def test_a_start_has_its_published_variance(init, variance):
    assert np.mean(drawn(nn.Conv2d(50, 3, init=init), (5, 5, 30)) ** 2) == pytest.approx(variance, rel=0.05)


def test_an_orthogonal_start_keeps_lengths():
    tall = drawn(nn.Dense(5, init="orthogonal"), 9)
    wide = drawn(nn.Dense(9, init=nn.init.Orthogonal(2)), 5)
    np.testing.assert_allclose(tall.T @ tall, np.eye(5), atol=1e-6)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(5), atol=1e-5)


def test_a_function_starts_the_weights_and_is_not_needed_to_load_them(tmp_path):
    phi = nn.Sequential(nn.Dense(4, init=lambda _, shape: np.eye(*shape)), nn.Tanh())
    model = sw.NetworkClassifier(network=phi).initialize(X, y)
    np.testing.assert_array_equal(model.get_weights()["network.0.weight"], np.eye(4))
    model.save(tmp_path / "m")
    loaded = sw.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    with pytest.raises(ValueError, match="was a function"):
        loaded.fit(X, y)


def test_a_bad_start_is_refused():
    with pytest.raises(ValueError, match="glorot"):
        nn.Dense(3, init="glorott")
    with pytest.raises(ValueError, match=r"shape \(4, 3\)"):
        drawn(nn.Dense(3, init=lambda _, shape: np.ones(3)), 4)
    with pytest.raises(TypeError, match="generator, shape"):
        drawn(nn.Dense(3, init=lambda shape: np.ones(shape)), 4)


class Squares(nn.Layer):
    def __init__(self, units):
        self.units = units

    def forward(self, scope, x):
        weight = scope.parameter("weight", (x.shape.channels, self.units), "glorot")
        a = ops.product(x, weight)

        def backward(delta):
            inner = np.float32(2) * a * delta
            x_delta = ops.product(inner, weight, transpose_right=True)
            scope.gradient("weight", ops.product(x, inner, transpose_left=True))
            return x_delta

        return ops.square(a), backward


def test_a_layer_of_ones_own_is_checked_trained_saved_and_exported(tmp_path):
    assert nn.check_gradients(Squares(3), 4) < 1e-6
    model = sw.NetworkClassifier(network=Squares(6), epochs=80, learning_rate=0.03, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(sw.load(tmp_path / "m", parts=[Squares]).predict_proba(X), model.predict_proba(X))
    model.to_onnx(tmp_path / "m.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["probabilities"], {"input": X})
    np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-4)


class Doing(nn.Layer):
    def __init__(self, function):
        self.function = function

    def forward(self, scope, x):
        return self.function(scope, x), lambda delta: delta


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda _, x: ops.cumsum(x), "cumsum"),
        (lambda _, x: np.arctan(x), "arctan"),
        (lambda _, x: np.sort(x), "sort"),
        (lambda _, x: x.mean(), "mean"),
        (lambda _, x: x[0], "Indexing"),
        (lambda _, x: x @ x, "@"),
    ],
)
def test_a_missing_operation_is_named_with_those_that_exist(function, name):
    with pytest.raises((AttributeError, TypeError), match=name) as caught:
        nn.check_gradients(Doing(function), 3)
    assert all(each in str(caught.value) for each in ops.__all__ if each.islower())


def test_a_forgotten_gradient_fails_the_check():
    with pytest.raises(AssertionError, match=r"network\.shift has no gradient"):
        nn.check_gradients(Doing(lambda scope, x: x + scope.parameter("shift", (3,), "zeros")), 3)


@pytest.mark.parametrize(
    ("write", "advice"),
    [
        (lambda: nn.Dense(64, 32), "size is inferred"),
        (lambda: nn.Dense(64, "relu"), "layer of its own"),
        (lambda: nn.Dense(64, activation="relu"), "layer of its own"),
        (lambda: nn.Conv2d(3, 16, 3, 1, 2), "size is inferred"),
        (lambda: nn.Conv2d(32, kernel_size=3), "Write size"),
        (lambda: nn.BatchNorm(64), "size is inferred"),
        (lambda: nn.Linear(4, 3), "Dense"),
        (lambda: nn.Softmax(), "leave it out"),
    ],
)
def test_a_habit_is_answered_with_what_to_write(write, advice):
    with pytest.raises((ValueError, TypeError, AttributeError), match=advice):
        write()


def test_a_saved_model_with_a_size_for_its_bias_opens(tmp_path):
    layer = nn.Dense(3, np.True_)
    vars(layer)["bias"] = 32
    model = sw.NetworkClassifier(network=layer, epochs=1).fit(X, y)
    model.save(tmp_path / "m")
    for opened in (sw.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(opened.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("phi", "shape", "target", "notice"),
    [
        (zoo.mlp(4), (4,), np.eye(3)[np.arange(12) % 3], "one-hot"),
        (nn.Sequential(zoo.mlp(4), nn.Dense(3)), (4,), np.arange(12) % 3, "output layer"),
        (nn.Sequential(nn.Dense(1), nn.Sigmoid()), (4,), np.arange(12) % 2, "output layer"),
        (nn.Conv2d(3, 16, 3), (16, 16, 3), np.arange(12) % 2, r"Conv2d\(16, 3\)"),
        (zoo.mlp(4), (3, 8, 10), np.arange(12) % 2, "channels come first"),
        (nn.Conv1d(2, 3), (3, 40), np.arange(12) % 2, "channels come first"),
        (nn.Conv2d(2, (1, 3)), (1, 20, 6), np.arange(12) % 2, "channels come first"),
    ],
)
def test_a_valid_habit_gets_a_notice_in_fitting_only(phi, shape, target, notice):
    rows = generator.normal(size=(12, *shape))
    with pytest.warns(sw.Notice, match=notice):
        model = sw.NetworkClassifier(network=phi, epochs=1).fit(rows, target)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(model.predict(rows)) == 12
