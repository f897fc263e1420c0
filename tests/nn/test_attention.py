"""The layers of transformers: against finite differences, the reference, PyTorch and ONNX Runtime."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import assert_agree, gradients_on, make_objective, real_data
from hypothesis import given, settings
from hypothesis import strategies as st

import slopewise as sw
from slopewise import nn, zoo
from slopewise.engine.backends import ReferenceBackend, create_backend
from slopewise.engine.backends.cpu import CpuBackend
from slopewise.engine.jit.target import runnable_targets

TARGETS = pytest.mark.parametrize("target", runnable_targets().values(), ids=runnable_targets())


def with_class_token(first, width, heads):
    block = nn.Residual(nn.LayerNorm(), nn.SelfAttention(heads), nn.Scale(0.5))
    return nn.Sequential(first, nn.Positions(), nn.ClassToken(), block, nn.FirstToken(), nn.Dense(width))


def padded_tokens(rows, steps, seed=0):
    generator = np.random.default_rng(seed)
    is_real = np.arange(steps) < generator.integers(0, steps + 1, (rows, 1))
    return generator.integers(1, 9, (rows, steps)) * is_real


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.LayerNorm(), 7),
        (nn.LayerNorm(), (3, 2, 5)),
        (nn.SelfAttention(2), (5, 6)),
        (nn.SelfAttention(3), (2, 3, 6)),
        (nn.Sequential(nn.Conv1d(4, 3, 2, "same"), nn.MaxPool(2), nn.Conv1d(2, 2)), (13, 3)),
        (nn.Sequential(nn.Masking(), nn.Positions(), nn.SelfAttention(1), nn.GlobalAvgPool()), (4, 2)),
        (with_class_token(nn.Embedding(5, 4, padding=0), 3, 2), 6),
        (zoo.transformer(tokens=5, width=4, heads=2, dropout=0.2), 6),
        (zoo.vit(depth=1, width=6, patch=2), (4, 6, 3)),
    ],
    ids=repr,
)
def test_gradients_are_finite_differences(layer, shape):
    assert nn.check_gradients(layer, shape) < 1e-4


@TARGETS
@settings(max_examples=8)
@given(
    st.sampled_from([1, 2, 7, 19, 37]),
    st.sampled_from([1, 3, 16, 40]),
    st.integers(1, 3),
    st.integers(1, 5),
    st.booleans(),
)
def test_attention_on_the_cpu_matches_the_reference(target, steps, size, heads, batch, has_class_token):
    width = size * heads
    phi = zoo.transformer(tokens=9, depth=1, width=width, heads=heads)
    if has_class_token:
        phi = with_class_token(nn.Embedding(9, width, padding=0), 3, heads)
    inputs = padded_tokens(batch + 2, steps).astype(np.float32)[:, None, :, None]
    found, expected = (
        gradients_on(backend, phi, (1, steps, 1), batch + 2, batch, inputs=inputs)
        for backend in (CpuBackend(3, target), ReferenceBackend(np.float64))
    )
    assert_agree(found, expected, 2e-4 if width > 2 else 0.05)  # the norm of two numbers magnifies rounding


@TARGETS
def test_a_wide_vision_transformer_matches_the_reference(target):
    arguments = with_class_token(nn.Sequential(nn.Conv2d(600, 2, 2), nn.Conv2d(70, 1)), 5, 2), (34, 30, 3), 4, 3
    assert_agree(
        gradients_on(CpuBackend(2, target), *arguments), gradients_on(ReferenceBackend(np.float64), *arguments)
    )


def test_no_number_leads_a_lookup_outside_its_matrix():
    inputs = np.array([-1e30, -1, 0, 4, 5, 1e9, 3e38], np.float32).reshape(1, 1, 7, 1)
    found, expected = (
        gradients_on(backend, nn.Embedding(5, 3), (1, 7, 1), 1, 1, inputs=inputs)
        for backend in (create_backend(), ReferenceBackend(np.float64))
    )
    assert_agree(found, expected)


def test_attention_under_xla_matches_the_reference():
    pytest.importorskip("jax")
    inputs = padded_tokens(6, 5).astype(np.float32)[:, None, :, None]
    found, expected = (
        gradients_on(backend, with_class_token(nn.Embedding(9, 8, padding=0), 3, 2), (1, 5, 1), 6, 4, inputs=inputs)
        for backend in (create_backend("xla"), ReferenceBackend(np.float64))
    )
    assert_agree(found, expected)


def test_the_layers_agree_with_pytorch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    functional = torch.nn.functional
    tokens = padded_tokens(5, 7)
    tokens[:, 0] = 1
    layers = nn.Embedding(9, 6, padding=0), nn.Conv1d(8, 3, padding=1), nn.LayerNorm(), nn.SelfAttention(2)
    inputs = tokens.astype(np.float32)[:, None, :, None]
    network = make_objective(create_backend(), nn.Sequential(*layers), (1, 7, 1), 5, 5, inputs=inputs).network
    own = {name.removeprefix("network."): torch.tensor(array) for name, array in network.read().items()}
    x = functional.embedding(torch.tensor(tokens), own["0.weight"])
    x = functional.conv1d(x.mT, own["1.weight"].permute(2, 1, 0), own["1.bias"], padding=1).mT
    x = functional.layer_norm(x, (8,), own["2.scale"], own["2.shift"])
    attention = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    attention.load_state_dict(
        {
            "in_proj_weight": torch.cat([own[f"3.{part}.weight"].T for part in ("query", "key", "value")]),
            "in_proj_bias": torch.cat([own[f"3.{part}.bias"] for part in ("query", "key", "value")]),
            "out_proj.weight": own["3.output.weight"].T,
            "out_proj.bias": own["3.output.bias"],
        }
    )
    expected = attention(x, x, x, key_padding_mask=torch.tensor(tokens == 0))[0].detach().numpy()
    assert np.allclose(network.evaluate(inputs, stop=4)[:, 0][tokens > 0], expected[tokens > 0], atol=1e-5)


def exported(model, X, folder):
    model.to_onnx(folder / "model.onnx", dtype="float32")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return session.run(["probabilities"], {"input": X.astype(np.float32)})[0]


def test_a_transformer_learns_an_order_and_ignores_padding(tmp_path):
    X = padded_tokens(1500, 8)
    X[:, :2] = np.random.default_rng(1).integers(1, 9, (1500, 2))
    y = X[:, 0] > X[:, 1]
    network = zoo.transformer(tokens=9, depth=1, width=16, heads=2)
    model = sw.NetworkClassifier(network=network, epochs=25, random_state=0).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.95
    before = model.predict_proba(X)
    model.save(tmp_path / "model")
    assert np.allclose(sw.load(tmp_path / "model").predict_proba(X), before)
    assert np.allclose(exported(model, X, tmp_path), before, atol=1e-4)
    vectors = model.get_weights()["network.0.0.weight"]
    vectors[0] = np.arange(16)
    assert np.allclose(model.set_weights({"network.0.0.weight": vectors}).predict_proba(X), before, atol=1e-6)
    with pytest.raises(ValueError, match="whole numbers from 0 to 8, not 9"):
        model.predict(X + 1)


@pytest.mark.parametrize("network", [zoo.vit(depth=1, width=12, patch=3), with_class_token(nn.Conv2d(8, 3, 3), 8, 2)])
def test_a_vision_transformer_learns_and_is_exported(network, tmp_path):
    X = np.random.default_rng(0).integers(0, 200, (400, 6, 9, 1)).astype(np.uint8)
    y = np.arange(400) % 2
    X[y == 1, :3, :3] += 55
    model = sw.NetworkClassifier(network=network, epochs=30, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.85
    assert np.allclose(exported(model, X, tmp_path), model.predict_proba(X), atol=1e-4)


def test_three_axes_are_steps_and_channels_only_to_a_network_for_sequences(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 20, 3)) * [1, 100, 1]
    y = np.arange(300) % 2
    X[y == 1, :, 2] += np.sin(np.arange(20) * 2.0) * 2
    network = nn.Sequential(nn.Conv1d(8, 5), nn.ReLU(), nn.MaxPool(2), nn.GlobalAvgPool())
    result = sw.train(
        (X, y), model=sw.NetworkClassifier(network=network, epochs=30), folds=1, report=tmp_path / "a.html"
    )
    model = result.model
    assert result.scores.value.accuracy > 0.9
    assert model.get_weights()["network.0.weight"].shape == (5, 3, 8)
    assert np.array_equal(model.predict_proba(X[:, None]), model.predict_proba(X))
    assert np.allclose(exported(model, X, tmp_path), model.predict_proba(X), atol=1e-4)
    with pytest.raises(ValueError, match=r"\(20, 3\), not \(3, 20\)"):
        model.predict(X.transpose(0, 2, 1))
    grey = sw.NetworkClassifier(network=nn.Conv2d(2, 3), epochs=1).fit(X, y)
    assert grey.get_weights()["network.0.weight"].shape == (3, 3, 1, 2)
    with pytest.raises(ValueError, match="'b' is of the kind category"):
        sw.NetworkClassifier(network=nn.Conv1d(2, 1)).fit(pd.DataFrame({"a": X[:, 0, 0], "b": ["x", "y"] * 150}), y)


def test_heartbeats_in_a_table_are_a_series():
    network = nn.Sequential(nn.Conv1d(16, 7), nn.ReLU(), nn.MaxPool(4), nn.Conv1d(16, 5), nn.ReLU(), nn.MaxPool(4))
    model = sw.NetworkClassifier(network=network, epochs=30)
    result = sw.train(real_data("jobs/ecg5000_train.csv.gz"), target="beat", model=model)
    assert result.scores.value.accuracy > 0.92
