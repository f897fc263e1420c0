"""What the manual says in words, where no other test shows it."""

import enum

import numpy as np
import pandas as pd
import pytest
from PIL import Image, features
from sklearn.neural_network import MLPRegressor

import slopewise as sw
from slopewise import nn, optim, zoo

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
X = np.random.default_rng(0).normal(size=(120, 3))
Y = X[:, 0] + 0.5 * np.random.default_rng(1).normal(size=120)


@pytest.mark.parametrize(
    ("rows", "members", "width", "batch"),
    [(199, 5, 128, 32), (200, 8, 128, 64), (5_000, 8, 128, 128), (5_001, 6, 128, 128), (30_000, 2, 256, 256)],
)
def test_the_default_network_has_the_sizes_in_the_table(rows, members, width, batch):
    x = np.random.default_rng(0).normal(size=(rows, 1))
    model = sw.NetworkRegressor(derive=None, device="reference").initialize(x, x[:, 0])
    recipe = model.recipe_
    assert (recipe.n_members, recipe.batch_size, bool(recipe.averaging)) == (members, batch, rows < 30_000)
    assert model.get_weights()["member0.output.weight"].shape == (width, 1)


def test_scikit_learns_alpha_is_ours_times_the_size_of_a_batch():
    theirs = MLPRegressor(hidden_layer_sizes=(4,), solver="sgd", momentum=0, alpha=50, batch_size=len(X))
    theirs.set_params(learning_rate_init=0.1, random_state=0).partial_fit(X, Y)
    ours = sw.NetworkRegressor(network=zoo.mlp(4), optimizer=optim.SGD(momentum=0), learning_rate=0.1, scaling=None)
    ours.set_params(alpha=50 / len(X), batch_size=len(X), device="reference").partial_fit(X, Y)
    names = "network.0.weight", "output.weight", "network.0.bias", "output.bias"
    ours.set_weights(dict(zip(names, theirs.coefs_ + theirs.intercepts_, strict=True)))
    theirs.partial_fit(X, Y)
    assert np.allclose(ours.partial_fit(X, Y).predict(X), theirs.predict(X), atol=1e-5)


def test_the_usual_start_has_a_variance_that_suits_the_next_activation():
    x = np.random.default_rng(0).normal(size=(4, 200))
    for activation, variance in ((nn.Identity(), 1 / 200), (nn.ReLU(), 2 / 200)):
        phi = nn.Sequential(nn.Dense(200), activation)
        weights = sw.NetworkRegressor(network=phi, device="reference").initialize(x, x[:, 0]).get_weights()
        assert weights["network.0.weight"].var() == pytest.approx(variance, rel=0.05)
        assert not weights["network.0.bias"].any()


def test_a_threshold_gives_a_kernel_machine_probabilities():
    assert not hasattr(sw.KernelClassifier(), "predict_proba")
    model = sw.KernelClassifier(kernel="rbf", bandwidth=2, alpha=0.01, threshold=0.2).fit(X, Y > 0)
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.2)


def test_only_a_model_from_a_workflow_is_explained_by_copies_on_its_own_rows():
    model = sw.LinearRegressor(alpha=0.1, intervals=False)
    trained = sw.train((X, Y), model=model, folds=1, quick_rivals=False).model
    for fitted, by_copies in ((trained, True), (model.fit(X, Y), False)):
        why = sw.explain(fitted, (X, Y))
        assert np.allclose(why.result.predictions["prediction"], fitted.predict(X)) != by_copies


def test_skip_rows_overrules_the_guess(run, tmp_path):
    (tmp_path / "data.csv").write_text("c,d\n7,8\na,b\n1,2\n3,4\n")
    assert sw.read_table("data.csv", skip_rows=2).to_dict("list") == {"a": [1, 3], "b": [2, 4]}
    assert "data.csv: 2 rows" in run("inspect", "data.csv", "--skip-rows", 2).out


def test_a_column_of_times_in_a_named_zone_is_refused():
    frame = pd.DataFrame({"x": X[:, 0], "when": [f"2024-01-{1 + n % 20:02} 10:00 CST" for n in range(len(X))]})
    with pytest.raises(ValueError, match=r"'when' should hold dates.*several zones, so write its offset"):
        sw.LinearRegressor().fit(frame, Y)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "gif", "tiff", "webp", "ppm", "avif"])
def test_each_format_of_picture_is_read(suffix, tmp_path):
    if suffix in ("webp", "avif") and suffix not in features.get_supported_modules():
        pytest.skip(f"this Pillow has no {suffix}")
    (tmp_path / "red").mkdir()
    Image.new("RGB", (16, 16), (200, 30, 30)).save(tmp_path / "red" / f"1.{suffix}")
    images, _ = sw.read_images(tmp_path)
    assert np.abs(images.astype(int) - (200, 30, 30)).max() < 8


def test_a_label_of_ones_own_class_comes_back_as_text_or_is_refused(tmp_path):
    words, numbers = enum.StrEnum("Side", "low high"), enum.Enum("Side", "low high")
    numbers.__lt__ = lambda one, other: one.value < other.value

    def fitted(kind):
        return sw.LinearClassifier(alpha=0.1).fit(X, np.array([kind.high if y > 0 else kind.low for y in Y], object))

    fitted(words).save(tmp_path / "model")
    assert {(label, type(label)) for label in sw.load(tmp_path / "model").predict(X)} == {("low", str), ("high", str)}
    model = fitted(numbers)
    with pytest.raises(TypeError, match="cannot be saved"):
        model.save(tmp_path / "model")
