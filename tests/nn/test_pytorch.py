"""To PyTorch and back, and the trace against its autograd."""

import copy
import io

import numpy as np
import pytest
from helpers import mixed_table

import slopewise as sw
from slopewise import nn, zoo

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
F = torch.nn.functional
T = torch.nn
generator = np.random.default_rng(0)
CLASSES = np.arange(6) % 3


def tensor(array):
    return torch.tensor(np.asarray(array), dtype=torch.float32)


def assert_close(found, expected):
    found = found.detach().numpy() if isinstance(found, torch.Tensor) else found
    expected = expected.detach().numpy() if isinstance(expected, torch.Tensor) else expected
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=2e-4 * np.abs(expected).max() + 1e-8)


def started(phi, X, **arguments):
    """No bias is 0 and no scale is 1, so that one that is lost shows."""
    model = sw.NetworkClassifier(network=phi, random_state=0, device="reference", **arguments).initialize(X, CLASSES)
    vectors = {name: x for name, x in model.get_weights().items() if x.ndim == 1 and name.startswith(("net", "out"))}
    return model.set_weights({name: x + generator.uniform(0.01, 0.2, x.shape) for name, x in vectors.items()})


class Wave(nn.Activation):
    def value(self, xp, a):
        return xp.where((a > 0) & ~(a == 1), xp.sin(a), xp.expm1(-abs(a)))

    def slope(self, xp, a, z):
        return xp.where(a > 0, xp.cos(a), z + 1)


class Wrapping(nn.Layer):
    def __init__(self, inner):
        self.inner = inner

    def forward(self, scope, x):
        return self.inner.apply(scope.child("inner"), x)


ACTIVATIONS = [kind() for kind in nn.Activation.built_in_kinds()]
UNEVEN = nn.Sequential(
    nn.Conv2d(4, (2, 3), 2, "same"), nn.MaxPool(2, 1, "same"), nn.AvgPool(3, 1, 2), nn.LayerNorm(), nn.SelfAttention(2)
)
RETURNING = {
    "dense": (nn.Sequential(nn.Dense(5, False), nn.BatchNorm(), nn.Dropout(), nn.Concatenate(nn.Dense(2))), (4,)),
    "dense on images": (zoo.mlp(5), (4, 5, 3)),
    "series": (nn.Sequential(nn.Conv1d(4, 3, 2, 1), nn.BatchNorm(), nn.MaxPool(2), nn.SelfAttention(2)), (12, 3)),
    "lenet5": (zoo.lenet5(pooling="average"), (28, 28, 1)),
    "alexnet": (zoo.alexnet(width=0.05, small_images=True), (32, 32, 3)),
    "vgg11": (zoo.vgg11(width=0.05, batch_norm=True), (32, 32, 3)),
    "resnet18": (zoo.resnet18(width=0.05), (32, 40, 3)),
    "resnet50": (zoo.resnet50(width=0.05, small_images=True), (8, 8, 3)),
    "densenet": (zoo.densenet_bc(depth=10, growth=3), (8, 8, 3)),
}
NETWORKS = RETURNING | {
    "activations": (nn.Sequential(*(nn.Residual(nn.Dense(4), each) for each in [*ACTIVATIONS, Wave()])), (4,)),
    "uneven": (UNEVEN, (6, 7, 2)),
    "own layer": (Wrapping(UNEVEN), (6, 7, 2)),
    "vit": (zoo.vit(patch=4, depth=1, width=8, heads=2), (8, 8, 3)),
    "masking": (nn.Sequential(nn.Masking(), nn.ClassToken(), nn.Scale(), nn.SelfAttention(1), nn.FirstToken()), (5, 2)),
    "tokens": (nn.Sequential(nn.Embedding(9, 4, 0), nn.Positions(), nn.SelfAttention(2), nn.GlobalAvgPool()), (5,)),
}


def rows_for(name):
    phi, shape = NETWORKS[name]
    if not phi.first.takes_tokens:
        return generator.normal(size=(6, *shape))
    X = generator.integers(1, 9, (6, *shape))
    X[::2, 3:] = 0
    return X


@pytest.mark.parametrize("name", NETWORKS)
def test_a_module_gives_the_same_outputs_and_autograd_the_same_deltas(name):
    X = rows_for(name)
    model = started(NETWORKS[name][0], X)
    x = tensor(model.encode(X)).requires_grad_()
    module = model.to_torch()
    assert_close(module(x), model.decision_function(X))
    assert_close(module(x[:1]), model.decision_function(X[:1]))
    F.cross_entropy(module(x), torch.tensor(CLASSES)).backward()
    trace = model.trace(X, CLASSES)
    if "input" in trace and not NETWORKS[name][0].first.takes_tokens:
        assert_close(trace["input"].delta, x.grad)
    ours = [layer.gradients.values() for layer in trace.innermost().values()]
    length = np.sqrt(sum(np.sum(each**2) for gradients in ours for each in gradients))
    assert length == pytest.approx(
        torch.cat([each.grad.ravel() for each in module.parameters()]).norm().item(), rel=1e-3
    )


@pytest.mark.parametrize("name", RETURNING)
def test_a_network_comes_back(name):
    X = rows_for(name)
    model = started(NETWORKS[name][0], X)
    phi = nn.from_torch(model.to_torch().network)
    assert_close(sw.NetworkClassifier(network=phi, device="reference").initialize(X, CLASSES).embed(X), model.embed(X))


def test_the_engines_trace_agrees_with_autograd():
    X = generator.normal(size=(6, 7, 6, 3))
    phi = nn.Sequential(nn.Conv2d(4, 3), nn.ReLU(), nn.MaxPool(2), nn.SelfAttention(2), nn.Dense(5))
    model = started(phi, X).set_params(device="cpu")
    weights = {name: tensor(array).requires_grad_() for name, array in model.get_weights().items()}

    def affine(layer, x):
        return x @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]

    x = tensor(model.encode(X)).permute(0, 3, 1, 2)
    a = F.conv2d(x, weights["network.0.weight"].permute(3, 2, 0, 1), weights["network.0.bias"])
    tokens = F.max_pool2d(a.relu(), 2).flatten(2).transpose(1, 2)
    heads = [affine(f"network.3.{each}", tokens).view(6, 4, 2, 2).transpose(1, 2) for each in ("query", "key", "value")]
    attended = affine("network.3.output", F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
    a.retain_grad()
    attended.retain_grad()
    F.cross_entropy(affine("output", affine("network.4", attended.flatten(1))), torch.tensor(CLASSES)).backward()
    trace = model.trace(X, CLASSES)
    assert_close(trace["network.0"].output, a.permute(0, 2, 3, 1))
    assert_close(trace["network.0"].delta, a.grad.permute(0, 2, 3, 1))
    assert_close(trace["network.3"].delta, attended.grad.view(6, 2, 2, 4))
    for name, weight in weights.items():
        layer, _, part = name.rpartition(".")
        if layer != "input" and name != "network.3.key.bias":  # which has no effect
            assert_close(trace[layer].gradients[part], weight.grad)


@pytest.mark.parametrize("arguments", [{}, {"loss": "gamma"}, {"log_target": True}, {"output_activation": "softplus"}])
def test_a_regressors_module_predicts_in_the_units_of_y(arguments):
    X, y = mixed_table(60)
    model = sw.NetworkRegressor(epochs=1, n_members=2, device="reference", **arguments).fit(X, 5 + np.abs(y))
    assert_close(model.to_torch()(tensor(model.encode(X))), model.predict(X))


def test_the_default_network_for_images_keeps_its_mirror_view():
    images = generator.integers(0, 256, (6, 12, 14, 3), np.uint8)
    model = sw.NetworkClassifier(augment="flip", epochs=1, device="reference").fit(images, CLASSES)
    assert_close(model.to_torch()(tensor(model.encode(images))), model.decision_function(images))


def test_the_module_is_an_ordinary_one():
    X, y = mixed_table(200)
    model = sw.NetworkClassifier(epochs=2, n_members=2, device="reference").fit(X, y > 4)
    state = torch.get_rng_state()
    module = model.to_torch()
    assert torch.equal(state, torch.get_rng_state())
    file = io.BytesIO()
    torch.save(copy.deepcopy(module).double(), file)
    assert b"slopewise" not in file.getvalue()
    opened = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert_close(opened(tensor(model.encode(X)).double()), model.decision_function(X))


class Forward(T.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = T.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def tutorial(x, first, norm, inner, shortcut, dense):
    x = F.max_pool2d(F.relu(first(x)), 2)
    out = norm(inner(x))
    out += shortcut(x)
    x = torch.cat([x, torch.tanh(out), F.dropout(x.sigmoid(), 0.2, False)], dim=1)
    return dense(x.view(x.size(0), -1))


def encoder(**options):
    return T.TransformerEncoderLayer(4, 2, 6, batch_first=True, **options)


MODULES = {
    "tutorial": lambda: Forward(
        tutorial, T.Conv2d(3, 4, 3), T.BatchNorm2d(5), T.Conv2d(4, 5, 3, padding=1), T.Conv2d(4, 5, 1), T.Linear(78, 7)
    ),
    "flat first": lambda: T.Sequential(T.Flatten(), T.BatchNorm1d(144), T.Linear(144, 5), T.LeakyReLU(0.2, True)),
    "pooled": lambda: T.Sequential(T.Conv2d(3, 4, 2), T.AdaptiveAvgPool2d(1), T.Flatten(), T.Linear(4, 5, bias=False)),
    "series": lambda: T.Sequential(T.Conv1d(3, 4, 3), T.AvgPool1d(2), T.Flatten(), T.LayerNorm(12), T.Linear(12, 5)),
    "transformer": lambda: Forward(
        lambda x, first, one, two: two(one(first(x))).mean(dim=1),
        T.Linear(3, 4),
        encoder(),
        encoder(norm_first=True, activation="gelu"),
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_a_module_comes_in_with_its_weights(name, tmp_path):
    torch.manual_seed(0)
    module = MODULES[name]()
    X = generator.normal(size=(6, 8, 3) if name in ("series", "transformer") else (6, 8, 6, 3))
    x = tensor(X if name == "transformer" else np.moveaxis(X, -1, 1)).contiguous()
    module(x)  # moves the running statistics
    phi = nn.Sequential(nn.from_torch(module)) if name == "pooled" else nn.from_torch(module)
    assert module.training
    model = sw.NetworkClassifier(network=phi, scaling=None, freeze=True).fit(X, CLASSES)
    assert_close(model.embed(X), module.eval()(x))
    model.save(tmp_path / "m")
    assert_close(sw.load(tmp_path / "m").fit(X, CLASSES).embed(X), module(x))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: T.LSTM(3, 3), "LSTM"),
        (lambda: T.Sequential(T.Linear(3, 3), T.Softmax(1)), r"Softmax \(1\)"),
        (lambda: T.Conv2d(4, 4, 3, groups=2), "groups=2"),
        (lambda: T.Conv2d(4, 4, 3, dilation=2), "dilation"),
        (lambda: T.MaxPool2d(2, ceil_mode=True), "ceil_mode"),
        (lambda: T.GELU("tanh"), "approximate"),
        (lambda: T.AdaptiveAvgPool2d(6), "output_size"),
        (lambda: T.Sequential(T.Conv2d(3, 3, 1), T.Linear(5, 5)), "Linear"),
        (lambda: T.Sequential(*[T.Linear(3, 3)] * 2), "used twice"),
        (lambda: Forward(lambda x: x * x), "mul"),
        (lambda: Forward(lambda x: x + 1), "constant"),
        (lambda: Forward(lambda x: x if x.sum() > 0 else -x), "cannot be followed"),
        (lambda: Forward(lambda x, f: f(x) + x, T.ReLU(inplace=True)), "in place"),
        (lambda: Forward(lambda x, f: torch.cat([f(x), x], 2), T.Conv2d(3, 3, 1)), "along the channels"),
    ],
)
def test_anything_else_is_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        nn.from_torch(make())


def test_a_module_for_other_inputs_says_so():
    with pytest.raises(ValueError, match="made for other inputs"):
        sw.NetworkClassifier(network=nn.from_torch(T.Linear(5, 4))).fit(generator.normal(size=(6, 4)), CLASSES)
