from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_agree, gradients_on, make_objective, planned_afresh
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits

import slopewise as sw
from slopewise import nn, zoo
from slopewise.engine.backends.cpu import CpuBackend
from slopewise.engine.backends.reference import ReferenceBackend
from slopewise.engine.jit.target import host_target
from slopewise.engine.program import Program, record
from slopewise.families.network.network import in_batches

needs_pairs = pytest.mark.skipif(not host_target().has_pairs, reason="this CPU has no bfloat16 instructions")
widths = st.sampled_from([16, 17, 32, 46, 64, 99, 144, 258])


def gradients(backend, *arguments):
    """Of a linear network on small whole numbers, where bfloat16 rounds nothing: any difference is a fault."""
    objective, generator = make_objective(backend, *arguments), np.random.default_rng(0)
    network, tape = objective.network, objective._tape("train")
    network.write({name: generator.integers(-2, 3, x.shape) for name, x in network.read().items()})
    tables = {"inputs": np.round(objective.examples.inputs)}
    x = network.architecture.read(tape, tables["inputs"])
    y, backward = network.architecture.embed(tape, x)
    x_gradient = backward(record.broadcast(tape.random(y.shape) < 0.5, y.shape))
    run = network.prepare(
        tape, Program({"y": y, "x": x_gradient, **tape.gradients}, {"step": 1 + record.state("step")})
    )
    feeds = in_batches(objective.examples.rows, objective.batch_size) | {"key": np.ones(1, np.int32)}
    return run(tables, feeds, 1)


def in_pairs(threads=3):
    return CpuBackend(threads, replace(host_target(), in_pairs=True))


def compare(layer, example, batch, tile=None, stored_floats=2**30, tolerance=1e-5):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("slopewise.engine.backends.cpu.algorithms.best_tile", lambda *_: tile)
        patch.setattr("slopewise.engine.backends.cpu.algorithms.CACHED_FLOATS", stored_floats)
        patch.setattr("slopewise.engine.backends.cpu.backend.load_program", planned_afresh)
        found = gradients(in_pairs(), layer, example, batch, batch)
    assert_agree(found, gradients(ReferenceBackend(np.float64), layer, example, batch, batch), tolerance)


@needs_pairs
@settings(max_examples=12)
@given(widths, widths, st.sampled_from([16, 21, 64, 301]))
def test_dense_layers_match_the_reference(inputs, outputs, batch):
    compare(nn.Dense(outputs), (1, 1, inputs), batch)


@needs_pairs
@settings(max_examples=20)
@given(
    st.tuples(st.integers(11, 40), st.integers(11, 30), st.sampled_from([16, 18, 46, 64, 144])),
    st.sampled_from([16, 33, 64]),
    st.sampled_from([1, 3, (2, 5)]),
    st.sampled_from([1, 2, (2, 1)]),
    st.sampled_from([0, "same"]),
    st.sampled_from([1, 2, 5]),
)
def test_convolutions_match_the_reference(example, filters, size, stride, padding, batch):
    compare(nn.Conv2d(filters, size, stride, padding), example, batch)


@needs_pairs
@pytest.mark.parametrize(("tile", "tolerance"), [(2, 1e-5), (4, 0.04)])  # the small tile's halves are exact
@pytest.mark.parametrize("stored_floats", [0, 2**30], ids=["fused", "stored"])
@settings(max_examples=6)
@given(
    st.tuples(st.integers(7, 30), st.integers(7, 30), st.sampled_from([16, 17, 46, 64, 144])),
    st.sampled_from([16, 33, 70]),
    st.sampled_from([0, 1]),
    st.sampled_from([1, 5]),
)
def test_winograd_matches_the_reference(tile, tolerance, stored_floats, example, filters, padding, batch):
    compare(nn.Conv2d(filters, 3, 1, padding), example, batch, tile, stored_floats, tolerance)


@needs_pairs
def test_images_kept_in_bfloat16_give_gradients_within_its_rounding_on_any_threads():
    grow = [nn.Concatenate(nn.BatchNorm(), nn.Tanh(), nn.Conv2d(20, size, padding="same")) for size in (1, 3)]
    block = nn.Residual(nn.Conv2d(77, 3, padding=1), nn.BatchNorm(), nn.Tanh())
    ends = nn.AvgPool(2), nn.Conv2d(32, 3, 2), nn.Tanh(), nn.GlobalAvgPool()
    arguments = nn.Sequential(nn.Conv2d(37, 3), *grow, block, *ends), (30, 33, 3), 12, 6
    found = gradients_on(in_pairs(), *arguments)
    assert_agree(found, gradients_on(ReferenceBackend(np.float64), *arguments), 0.03)
    assert_agree(found, gradients_on(in_pairs(threads=1), *arguments), 0)


@needs_pairs
def test_training_rounds_but_learns_as_well_and_predicts_in_float32():
    X, y = load_digits(return_X_y=True)
    model = sw.NetworkClassifier(network=zoo.mlp(64, 64), epochs=10, random_state=0).fit(X[::2], y[::2])
    exact, score = model.history_["loss"], model.score(X[1::2], y[1::2])
    model.set_params(precision="bfloat16").fit(X[::2], y[::2])
    assert model.history_["loss"] != exact
    assert model.score(X[1::2], y[1::2]) == pytest.approx(score, abs=0.01)
    assert np.array_equal(model.predict_proba(X), model.set_params(precision="float32").predict_proba(X))


def test_a_cpu_without_the_instructions_trains_in_float32(monkeypatch):
    monkeypatch.setenv("SLOPEWISE_ISA", "sse2" if host_target().is_x86 else "neon")
    X, model = np.eye(32), sw.NetworkRegressor(network=zoo.mlp(32), epochs=2, random_state=0)
    expected = model.fit(X, X[0]).predict(X)
    with pytest.warns(sw.Notice, match="float32"):
        assert np.array_equal(model.set_params(precision="bfloat16").fit(X, X[0]).predict(X), expected)
