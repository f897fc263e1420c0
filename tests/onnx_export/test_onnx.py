"""ONNX Runtime is the judge."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from helpers import mixed_table, staff_table
from scipy import sparse

import slopewise as sw
from slopewise import nn, zoo

FAMILIES = {
    "Linear": {},
    "Kernel": {"loss": "auto"},
    "BoostedTrees": {"n_trees": 30, "n_members": 2},
    "Network": {"epochs": 3, "n_members": 2},
    "Auto": {"families": ["linear", "kernel", "trees"], "folds": 2},
}
TYPES = {"tensor(double)": np.float64, "tensor(float)": np.float32, "tensor(string)": object}


def fed(column):
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0)) / pd.Timedelta(seconds=1)).to_numpy()[:, None]
    return (column if column.dtype.kind in "if" else column.fillna("")).to_numpy()[:, None]


@pytest.fixture
def agree(tmp_path):
    def agree(model, X, **options):
        model.to_onnx(tmp_path / "model.onnx", **options)
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        given = {name: fed(X[name]) for name in X} if isinstance(X, pd.DataFrame) else {"input": X}
        feeds = {each.name: given[each.name].astype(TYPES[each.type]) for each in session.get_inputs()}
        found = dict(zip([each.name for each in session.get_outputs()], session.run(None, feeds), strict=True))
        assert found["prediction"].shape == model.predict(X).shape
        if not hasattr(model, "classes_"):
            np.testing.assert_allclose(found["prediction"], model.predict(X), atol=1e-4)
            return
        assert found["prediction"].tolist() == model.predict(X).tolist()
        if hasattr(model, "predict_proba"):
            np.testing.assert_allclose(found["probabilities"], model.predict_proba(X), atol=1e-4)
        else:
            np.testing.assert_allclose(found["scores"].ravel(), model.decision_function(X).ravel(), atol=1e-4)

    return agree


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("task", ["number", "two", "three"])
def test_tables_with_gaps_and_unseen_categories(agree, family, task):
    (X, y), (new, _) = mixed_table(400), mixed_table(300, seed=1)
    y = {"number": y, "two": y > 4, "three": np.array(["low", "mid", "high"])[np.digitize(y, (3, 5))]}[task]
    kind = getattr(sw, family + ("Regressor" if task == "number" else "Classifier"))
    new.loc[:5, "colour"] = ["purple", " dark  RED ", "GRÜN (X+)", "N/A", "-", "dark"]
    new.loc[3:6, "shop"], new.loc[8, "stamp"], new.loc[9, "day"] = ["S99", None, "s3", "S"], np.nan, pd.NaT
    agree(kind(random_state=0, **FAMILIES[family]).fit(X, y), new)


X = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sw.LinearClassifier(loss="hinge", scaling="pca"), X.argmax(axis=1)),
        (sw.LinearClassifier(threshold=0.3, positive=0), (X[:, 0] ** 2 > X[:, 1]).astype(int)),
        (sw.LinearClassifier(threshold=0.7), (X[:, :3] > 0).astype(int)),
        (sw.LinearRegressor(loss="poisson"), np.exp(X[:, :2]).round()),
        *((sw.KernelRegressor(kernel=name), X[:, 0] * X[:, 1]) for name in ("rbf", "laplacian", "polynomial")),
        (sw.BoostedTreesRegressor(n_trees=3), np.ones(200)),
        (sw.NetworkRegressor(network=zoo.mlp(5), output_activation="tanh", epochs=1), X[:, :2]),
        (sw.MLPClassifier((5,), tol=1), X.argmax(axis=1)),
        (sw.MLPRegressor(hidden_layer_sizes=(5, 3), activation="tanh", tol=1), X[:, 0]),
    ],
)
def test_arrays(agree, model, y):
    agree(model.fit(X, y), X, dtype="float32")


@pytest.mark.parametrize("family", ["Linear", "Kernel", "BoostedTrees", "Network"])
def test_a_model_of_sparse_rows_or_of_pixels(agree, family):
    model, dense = getattr(sw, f"{family}Regressor")(**FAMILIES[family]), np.maximum(X, 0)
    agree(model.fit(sparse.csr_array(dense), X[:, 0]), dense)
    if family != "Network":
        agree(model.fit(X.reshape(-1, 2, 2), X[:, 0]), X.reshape(-1, 2, 2, 1))


def test_a_value_on_a_threshold_takes_the_same_branch(agree):
    model = sw.BoostedTreesRegressor(n_trees=20, min_leaf_rows=1).fit(X[:, :1] * np.float64(0.1), X[:, 1])
    edges = model._bins.edges[np.isfinite(model._bins.edges)]
    agree(model, np.hstack([edges, np.nextafter(edges, 9), np.nextafter(edges, -9), np.nan])[:, None])


def test_many_levels_and_numbers_as_categories(agree):
    codes = np.arange(1500) % 300
    X = pd.DataFrame({"code": [f"{code - 5:g}" if code % 2 else f"{code / 8:g}" for code in codes]})
    model = sw.BoostedTreesRegressor(n_trees=20, kinds={"code": "category"}).fit(X, np.sin(codes))
    agree(model, pd.DataFrame({"code": [*X.code[:300], "08", "8.0", "+8", "80", ".250", "0.0", "", "-04"]}))


def test_a_level_is_trimmed_of_all_that_python_takes_for_space(agree):
    towns = np.array(["New York", "Bern", "Oslo"] * 20)
    model = sw.LinearRegressor().fit(pd.DataFrame({"town": towns}), np.arange(60) % 3)
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    agree(model, pd.DataFrame({"town": [f"{space}New{space}York{space}" for space in spaces]}))


ACTIVATIONS = [x() for x in vars(nn).values() if x in nn.Activation.__subclasses__()]
LAYERS = nn.Sequential(
    nn.Conv2d(5, (3, 2), stride=2, padding="same"), nn.BatchNorm(), nn.AvgPool(2, stride=1, padding=1),
    nn.Flatten(), nn.Dropout(0.2),
    nn.Dense(4), nn.Concatenate(*ACTIVATIONS),
)  # fmt: skip


@pytest.mark.parametrize("network", [LAYERS, zoo.lenet5(), zoo.resnet20(width=0.25), zoo.densenet_bc(depth=10)])
def test_convolutional_networks(agree, network):
    images = np.random.default_rng(0).integers(0, 256, (16, 20, 18, 3), np.uint8)
    agree(sw.NetworkClassifier(network=network, epochs=1, random_state=0).fit(images, np.arange(16) % 3), images)


def test_the_default_network_for_images_with_its_mirror_view(agree):
    images = np.random.default_rng(0).integers(0, 256, (16, 12, 14, 3), np.uint8)
    model = sw.NetworkClassifier(augment="flip", epochs=1, random_state=0, device="reference")
    agree(model.fit(images, np.arange(16) % 3), images)


def test_what_cannot_be_exported_is_refused_by_name(tmp_path):
    def cosine(a, b):
        return a @ b.T

    words = pd.DataFrame({"review": ["good film", "bad film"] * 10})
    for model, name in (
        (sw.LinearClassifier(kinds={"review": "text"}).fit(words, [0, 1] * 10), "'review' is free text"),
        (sw.KernelRegressor(kernel=cosine).fit(X, X[:, 0]), "cosine"),
        (sw.ChainCRF(template="words").fit([["a", "b"]], [["x", "y"]]), "ChainCRF"),
    ):
        with pytest.raises(ValueError, match=name):
            model.to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::slopewise.Notice")
@pytest.mark.parametrize("model", [sw.BoostedTreesRegressor(n_members=1), sw.NetworkRegressor(n_members=1, epochs=3)])
def test_derived_columns(model, agree):
    X, parts = staff_table(2000)
    X.loc[:3, "title"] = ["Night Nurse", "the only cook", "x", "chief  CLERK"]
    derived = model.set_params(random_state=0).fit(X, parts.sum(axis=1)).encoding_.derived
    assert all([derived.pairs, derived.pieces, derived.codes, derived.wholes, derived.means])
    new = X[:200].copy()
    new.loc[10:13, "title"] = ["Senior nurses", " deputy  mechanik ", None, "?!"]
    new.loc[20:22, "assets"] = [0, np.nan, -1]
    new["site"] = [101, 107.5, np.nan, *new["site"][3:]]
    agree(model, new)
