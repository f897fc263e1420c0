import numpy as np
import pytest
from helpers import assert_agree, gradients_on, planned_afresh
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from strategies import image_layers, smooth, widths

from slopewise import nn, zoo
from slopewise.engine.backends import create_backend
from slopewise.engine.backends.cpu import CpuBackend
from slopewise.engine.backends.reference import ReferenceBackend
from slopewise.engine.formulas import losses
from slopewise.engine.jit.target import CodeGenerationError, runnable_targets
from slopewise.engine.program import Program, record
from slopewise.engine.program.operations import matrix
from slopewise.families.network.augmentation import Augmentation
from slopewise.nn.tabular import TableEmbedding

TARGETS = pytest.mark.parametrize("target", runnable_targets().values(), ids=runnable_targets())


def compare(target, *arguments, threads=3, **options):
    expected = gradients_on(ReferenceBackend(np.float64), *arguments, **options)
    assert_agree(gradients_on(CpuBackend(threads, target), *arguments, **options), expected)


@st.composite
def dense_blocks(draw):
    width, activation = draw(widths), draw(smooth)
    extra = [
        [],
        [nn.Dropout(0.3)],
        [nn.BatchNorm(epsilon=0.1)],
        [nn.Residual(nn.Dense(draw(widths)), activation, nn.Dense(width))],
        [nn.Concatenate(nn.Dense(draw(widths)), activation)],
    ]
    return nn.Sequential(nn.Dense(width, bias=draw(st.booleans())), activation, *draw(st.sampled_from(extra)))


@TARGETS
@settings(max_examples=25)
@given(st.lists(dense_blocks(), max_size=2), widths, st.sampled_from([1, 2, 5, 8, 13, 64, 300]), widths, st.booleans())
def test_dense_networks_match_the_reference(target, blocks, features, batch, outputs, classify):
    loss = (losses.Softmax(0.1) if outputs > 1 else losses.Logistic(0.1)) if classify else losses.Huber()
    compare(target, nn.Sequential(*blocks), (1, 1, features), batch + batch // 2, batch, outputs, loss)


@TARGETS
@settings(max_examples=25)
@given(
    st.lists(image_layers(), min_size=2, max_size=2),
    st.tuples(st.integers(3, 19), st.integers(3, 33), st.sampled_from([1, 3, 4, 17])),
    st.sampled_from([1, 2, 5, 19]),
    st.sampled_from([nn.Flatten(), nn.GlobalAvgPool()]),
)
def test_convolutional_networks_match_the_reference(target, layers, example, batch, last):
    phi = nn.Sequential(*layers, last)
    try:
        phi.count_parameters(example)
    except ValueError:
        assume(False)
    compare(target, phi, example, batch + batch // 2, batch)


@TARGETS
@pytest.mark.parametrize("tile", [2, 4])
@pytest.mark.parametrize("stored_floats", [0, 2**30], ids=["fused", "stored"])
@settings(max_examples=12)
@given(
    st.tuples(st.integers(5, 30), st.integers(5, 30), st.sampled_from([1, 3, 17])),
    st.tuples(*[widths.filter(lambda n: n < 200)] * 2),
    st.sampled_from([0, 1, (2, 1), (0, 2)]),
    st.sampled_from([1, 2, 7]),
)
def test_winograd_matches_the_reference(target, tile, stored_floats, example, channels, padding, batch):
    first, second = (nn.Conv2d(count, 3, padding=padding) for count in channels)
    arguments = nn.Sequential(first, nn.BatchNorm(epsilon=0.1), nn.Tanh(), second, nn.Tanh()), example, batch + 1, batch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("slopewise.engine.backends.cpu.algorithms.best_tile", lambda *_: tile)
        patch.setattr("slopewise.engine.backends.cpu.algorithms.CACHED_FLOATS", stored_floats)
        patch.setattr("slopewise.engine.backends.cpu.backend.load_program", planned_afresh)
        found = gradients_on(CpuBackend(3, target), *arguments)
    assert_agree(found, gradients_on(ReferenceBackend(np.float64), *arguments), 1e-4)


@TARGETS
@settings(max_examples=20)
@given(
    st.tuples(st.integers(13, 40), st.integers(13, 40), st.sampled_from([1, 2, 3, 6])),
    st.tuples(*[st.integers(1, 8)] * 2),
    st.sampled_from([2, 3, 5, (1, 4), (3, 2)]),
    st.sampled_from([1, 1, 2, (2, 1), (3, 1)]),
    st.sampled_from([0, "same", 3]),
    st.sampled_from([1, 5]),
)
def test_narrow_layers_match_the_reference(target, example, channels, size, stride, padding, batch):
    first, second = channels
    phi = nn.Sequential(nn.Conv2d(first, size, 1, "same"), nn.Tanh(), nn.Conv2d(second, size, stride, padding))
    compare(target, phi, example, batch + 1, batch)


@TARGETS
def test_narrow_layers_in_strips_and_in_a_dense_block_match_the_reference(target):
    grow = [nn.Concatenate(nn.Tanh(), nn.Conv2d(channels, 3, padding=1)) for channels in (1, 2)]
    ends = nn.Tanh(), nn.Conv2d(2, 5, 2, 2), nn.GlobalAvgPool()
    compare(target, nn.Sequential(nn.Conv2d(1, 3, padding=1), *grow, *ends), (301, 200, 1), 3, 2)


@TARGETS
def test_wide_layers_match_the_reference(target):
    compare(target, zoo.mlp(1030, 520, activation="tanh"), (1, 1, 1030), 100, 70, 1100, losses.Softmax())
    phi = nn.Sequential(nn.Conv2d(256, 3), nn.Tanh(), nn.Conv2d(150, 1), nn.Conv2d(40, 3, 2, 1), nn.GlobalAvgPool())
    compare(target, phi, (22, 21, 3), 5, 3)


@TARGETS
def test_large_images_in_strips_and_dense_blocks_in_place_match_the_reference(target):
    def grow(channels, size):
        return nn.Concatenate(nn.BatchNorm(), nn.Tanh(), nn.Conv2d(channels, size, padding="same"))

    block = grow(12, 1), grow(7, 3), nn.Residual(grow(5, 2), shortcut=grow(5, 1))
    ends = nn.Tanh(), nn.AvgPool(3, 2, 1), nn.Conv2d(9, (1, 5), (2, 1), 3), nn.GlobalAvgPool()
    compare(target, nn.Sequential(nn.Conv2d(40, 5, padding=2), *block, *ends), (53, 60, 3), 3, 2)


@TARGETS
@pytest.mark.parametrize("channels", [1, 3])
def test_augmented_pixels_match_the_reference(target, channels):
    phi = nn.Sequential(nn.Conv2d(4, 3), nn.Tanh())
    compare(
        target,
        phi,
        (9, 11, channels),
        20,
        8,
        augmentation=Augmentation(shift=2, crop=0.5, flip=True, erase=0.5),
        pixels=True,
    )


@pytest.mark.parametrize(
    ("phi", "example", "batch"),
    [
        (zoo.mlp(300, 70, batch_norm=True, dropout=0.2), (1, 1, 200), 100),
        (zoo.lenet5(), (28, 28, 1), 21),
        (zoo.resnet20(width=0.5), (20, 20, 3), 7),
        (nn.Sequential(nn.Conv2d(200, 1), nn.Conv2d(170, 3, padding=1), nn.GlobalAvgPool()), (9, 8, 3), 7),
    ],
    ids=["mlp", "lenet5", "resnet20", "wide"],
)
def test_any_thread_count_gives_the_same_bits(phi, example, batch):
    one, *others = (gradients_on(CpuBackend(threads), phi, example, 3 * batch - 2, batch) for threads in (1, 2, 5))
    for other in others:
        assert_agree(other, one, tolerance=0)


def test_a_row_number_outside_the_table_is_refused():
    rows = record.feed("rows", matrix(2, 1), "int32")
    run = CpuBackend().prepare(Program({"x": record.gather(record.table("table", (1, 1, 3)), rows)}))
    table = np.zeros((4, 3), np.float32)
    for bad in (4, -1):
        with pytest.raises(IndexError, match="outside"):
            run({"table": table}, {"rows": np.array([[0, bad]], np.int32)}, 1)
    for wrong in (table[:, :2], table.astype(np.float64)):
        with pytest.raises(ValueError, match="must be"):
            run({"table": wrong}, {"rows": np.zeros((1, 2), np.int32)}, 1)


def test_state_is_read_as_it_was_before_the_step():
    a, b = record.state("a", matrix(3, 2)), record.state("b", matrix(3, 2))
    backend = CpuBackend()
    backend.write("a", a.shape, np.arange(6))
    backend.prepare(Program({}, {"a": b + 1, "b": a * 2}))({}, {}, 1)
    assert backend.read("a").ravel().tolist() == [1] * 6
    assert backend.read("b").ravel().tolist() == [0, 2, 4, 6, 8, 10]


def test_the_reference_takes_over_where_code_cannot_be_generated(monkeypatch):
    def refuse(target):
        raise CodeGenerationError("memory may not be executable")

    monkeypatch.setattr("slopewise.engine.backends.cpu.backend.dispatcher", refuse)
    with pytest.warns(RuntimeWarning, match="may not be executable"):
        assert create_backend().name == "reference"


@TARGETS
@pytest.mark.parametrize("levels", [(5, 4), (50, 17)])
def test_a_slice_may_be_broadcast_to_any_width(target, levels):
    model, generator = nn.Sequential(nn.ReLU(), TableEmbedding(3, levels)), np.random.default_rng(0)
    inputs = np.column_stack([generator.random((200, 3)), *(generator.integers(0, each, 200) for each in levels)])
    compare(target, model, (1, 1, 5), 200, 64, inputs=inputs.astype(np.float32))
