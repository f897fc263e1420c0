"""Pretrained transformers: their features, the columns that they encode, and the heads on them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import picture_folder, real_data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pretrained import WORDS, Plain, real_model, tiny_bert, tiny_vit
from sklearn.linear_model import LogisticRegression, Ridge

import slopewise as sw
from slopewise import zoo
from slopewise.cli import main
from slopewise.data.encoders import memo
from slopewise.data.encoders.pictures import PictureEncoder
from slopewise.data.encoders.texts import TextEncoder, packed
from slopewise.families.network.network import Network
from slopewise.files import container

FAMILIES = "linear", "kernel", "trees", "network", "auto"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    memo.memo_of.cache_clear()


def sentences(count, longest=12):
    generator = np.random.default_rng(0)
    return [" ".join(generator.choice(WORDS[4:], generator.integers(3, longest))) for _ in range(count)]


def counting(monkeypatch, owner, name, size=lambda _, rows, *more, **named: len(rows)):
    counts = []
    original = getattr(owner, name)

    def counted(*arguments, **named):
        counts.append(size(*arguments, **named))
        return original(*arguments, **named)

    monkeypatch.setattr(owner, name, counted)
    return counts


@given(st.lists(st.integers(1, 64), max_size=60))
def test_packing_keeps_every_text_once(lengths):
    rows = list(packed(lengths, range(len(lengths)), 64))
    assert sorted(at for row in rows for at in row) == list(range(len(lengths)))
    assert all(sum(lengths[at] for at in row) <= 64 for row in rows)


@pytest.mark.parametrize(("pooling", "pool"), [("mean_tokens", np.mean), ("max_tokens", np.max), ("cls_token", None)])
def test_texts_of_any_length_are_encoded_as_each_would_be_alone(pooling, pool):
    name = tiny_bert(Path("bert"), pooling)
    texts = [*sentences(150, 30), *sentences(6, 130), "", "Zebra GOOD"]
    with pytest.warns(sw.Notice, match="first 100 tokens"):
        found = sw.embed([*texts, None], weights=name)
    tokens = map(Plain(Path(name)).of_text, texts)
    expected = np.array([pool(each, axis=0) if pool else each[0] for each in tokens])
    assert np.allclose(found[:-1], expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-5)
    assert np.isnan(found[-1]).all()


@pytest.mark.parametrize("kind", ["dinov2", "vit"])
def test_pictures_are_prepared_and_encoded_as_the_files_say(kind):
    name = tiny_vit(Path("model"), kind)
    pixels = np.random.default_rng(0).integers(0, 256, (5, 30, 45, 3), np.uint8)
    pictures = [Image.fromarray(each) for each in pixels]
    if kind == "vit":
        prepared = [each.resize((12, 12), Image.Resampling.BILINEAR) for each in pictures]
    else:
        prepared = [each.resize((22, 15), Image.Resampling.BICUBIC).crop((5, 1, 17, 13)) for each in pictures]
    expected = [Plain(Path(name)).of_pixels(np.asarray(each)) for each in prepared]
    assert np.allclose(sw.embed(pictures, weights=name), expected, atol=1e-4)
    assert np.allclose(sw.embed(pixels, weights=name), expected, atol=1e-4)
    model = sw.NetworkClassifier(network=zoo.vit(weights=name)).fit(pictures, [0, 1, 0, 1, 0])
    assert np.allclose(model.embed(pictures), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mpnet"}, "architecture 'mpnet', which Slopewise lacks"),
        ({"hidden_act": "gelu_new"}, "activation 'gelu_new'"),
        ({"position_embedding_type": "relative_key"}, "relative_key"),
        ({"intermediate_size": 5}, "do not fit its config.json"),
        ({"model_type": "vit"}, "a model of pictures"),
    ],
)
def test_what_we_lack_is_refused_by_name(change, message):
    path = Path(tiny_bert(Path("bert")), "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        sw.LinearClassifier(text_model="bert").fit(pd.DataFrame({"text": sentences(40)}), np.arange(40) % 2)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_takes_a_text_model_once_and_keeps_it(family, monkeypatch):
    name = tiny_bert(Path("bert"))
    texts = sentences(200)
    direction = sw.embed(texts, weights=name)[:, :3].sum(axis=1)
    frame = pd.DataFrame({"review": texts, "y": direction > np.median(direction)})
    frame.loc[3, "review"] = None
    memo.memo_of.cache_clear()
    counts = counting(monkeypatch, TextEncoder, "computed")
    result = sw.train(frame, target="y", model=family, text_model=name, out="model", report="page.html")
    assert result.scores.value.auc > 0.9
    assert sum(counts) == frame.review.nunique()
    assert not [notice for notice in result.notices if "--text-model" in notice]
    shutil.rmtree(name)
    memo.memo_of.cache_clear()
    for copy in (sw.load("model"), pickle.loads(pickle.dumps(result.model))):
        assert np.allclose(copy.decision_function(frame), result.model.decision_function(frame), atol=1e-4)
    assert Path("model").read_bytes().count(b'"[SEP]": 3') == 1


def test_sentences_get_a_notice_that_names_an_encoder():
    frame = pd.DataFrame({"review": sentences(100), "y": np.arange(100) % 2})
    assert [each for each in sw.train(frame, target="y", model="linear").notices if "--text-model sentence-" in each]


def photos(count=80):
    generator = np.random.default_rng(0)
    Path("list/photos").mkdir(parents=True)
    shades, sizes = generator.uniform(0, 1, (2, count))
    for at, shade in enumerate(shades):
        pixels = generator.uniform(0, 10, (15, 15, 3)) + np.array([240 * shade, 100, 30])
        Image.fromarray(pixels.astype(np.uint8)).save(f"list/photos/{at}.png")
    frame = pd.DataFrame({"photo": [f"photos/{at}.png" for at in range(count)], "size": sizes, "price": shades + sizes})
    frame.to_csv("list/photos.csv", index=False)
    return frame


def test_a_frozen_head_is_the_convex_optimum_and_its_features_are_computed_once(monkeypatch):
    network = zoo.vit(weights=tiny_vit(Path("model")))
    frame = photos()
    paths = [f"list/{name}" for name in frame.photo]
    features = sw.embed(paths, weights="model").astype(float)
    scaled = (features - features.mean(axis=0)) / np.sqrt(features.var(axis=0).mean())
    model = sw.NetworkRegressor(network=network, alpha=0.1).fit(paths, frame.price)
    assert np.allclose(model.predict(paths), Ridge(0.1 * 80).fit(scaled, frame.price).predict(scaled), atol=1e-3)
    labels = frame.price > 1
    model = sw.NetworkClassifier(network=network, alpha=0.1).fit(paths, labels)
    peer = LogisticRegression(C=1 / (0.1 * 80), tol=1e-8).fit(scaled, labels)
    assert np.allclose(model.predict_proba(paths), peer.predict_proba(scaled), atol=1e-3)
    assert "solver" not in sw.NetworkClassifier(network=network, epochs=2).fit(paths, labels).recipe_
    memo.memo_of.cache_clear()
    counts = counting(
        monkeypatch, Network, "evaluate", lambda _, inputs, rows=None, start=0, stop=None: len(rows) if stop else 0
    )
    result = sw.train((paths, frame.price), model=sw.NetworkRegressor(network=network), folds=4, interval=0.8)
    assert sum(counts) == 80
    assert result.model.recipe_.alpha in result.model.path_["alpha"]
    assert 0.65 < result.to_dict()["interval"]["coverage"] < 0.97


def test_tuning_starts_from_the_solved_head():
    network = zoo.vit(weights=tiny_vit(Path("model")))
    paths = picture_folder(Path("photos"))
    labels = [path.parent.name for path in paths]
    model = sw.NetworkClassifier(network=network, freeze=1, epochs=1, learning_rate=1e-9).fit(paths, labels)
    frozen = sw.NetworkClassifier(network=network).fit(paths, labels)
    assert model.score(paths, labels) == 1
    assert np.corrcoef(model.decision_function(paths), frozen.decision_function(paths))[0, 1] > 0.99


@pytest.mark.parametrize("family", FAMILIES)
def test_pictures_join_the_other_columns(family, monkeypatch):
    name = tiny_vit(Path("vit"))
    frame = photos()
    counts = counting(monkeypatch, PictureEncoder, "computed")
    result = sw.train("list/photos.csv", target="price", model=family, weights=name, out="model", report="page.html")
    assert result.columns == {"photo": "picture", "size": "number"}
    assert result.scores.value.r2 > 0.7
    assert sum(counts) == 80
    shutil.rmtree(name)
    frame.loc[[0, 1], "photo"] = None, "photos/absent.png"
    frame.loc[1, "size"] = frame["size"][0]
    frame.to_csv("list/new.csv", index=False)
    with pytest.warns(sw.Notice, match="absent.png.*count as gaps"):
        found = sw.predict("model", "list/new.csv")
    assert found.photo[2] == "photos/2.png"
    assert found.prediction[0] == pytest.approx(found.prediction[1])
    with pytest.warns(sw.Notice, match="without 'size'"):
        bare = sw.predict("model", "list/photos").set_index("path").prediction
    blank = result.model.predict(pd.DataFrame({"photo": bare.index, "size": None}))
    assert np.allclose(bare, blank, atol=1e-5)


def test_few_different_texts_give_no_features_of_rounding():
    frame = pd.DataFrame({"review": ["a good buy", "a poor buy", "good"] * 20, "size": np.arange(60) % 7 / 2})
    model = sw.LinearRegressor(text_model=tiny_bert(Path("bert")), kinds={"review": "text"}).fit(frame, frame["size"])
    assert sum(name.startswith("review") for name in model.encoding_.output_names()) <= 2


@pytest.mark.parametrize("others", [{}, {"size": np.arange(60) % 7 / 2}], ids=["alone", "beside"])
def test_texts_that_an_encoder_cannot_tell_apart_do_not_move_a_prediction(others):
    frame = pd.DataFrame({"review": [f"a good buy {number}" for number in range(60)], **others})
    model = sw.LinearRegressor(text_model=tiny_bert(Path("bert")), kinds={"review": "text"})
    with pytest.warns(sw.Notice, match="cannot tell the cells of column 'review' apart"):
        model.fit(frame, np.sin(np.arange(60)))
    assert np.array_equal(model.predict(frame.assign(review=sentences(60))), model.predict(frame))


def test_a_list_is_of_pictures_alone_unless_it_has_weights_and_other_inputs():
    name = tiny_vit(Path("vit"))
    photos(30)
    options = {"target": "price", "folds": 1, "epochs": 1}
    plain = sw.train("list/photos.csv", **options)
    assert plain.model.images_
    assert [notice for notice in plain.notices if "without 'size'" in notice and "--weights" in notice]
    assert sw.train("list/photos.csv", model="vit", weights=name, **options).model.images_
    for apart in ("ignore", "time", "group"):
        result = sw.train("list/photos.csv", weights=name, **options, **{apart: "size"})
        assert result.model.images_
        assert not [notice for notice in result.notices if "without 'size'" in notice]
    with pytest.raises(ValueError, match="need a pretrained network"):
        sw.LinearRegressor(kinds={"photo": "picture"}).fit(pd.read_csv("list/photos.csv"), np.arange(30))


def test_any_family_learns_from_a_folder_through_an_encoder():
    picture_folder(Path("photos"))
    result = sw.compare("photos", weights=tiny_vit(Path("vit")), families=["linear", "network"], out="model")
    assert result.scores.value.accuracy == 1
    assert sw.evaluate("model", "photos").scores.value.accuracy == 1


def test_the_command_writes_features():
    photos(5)
    pd.DataFrame({"number": range(20), "said": sentences(20)}).to_csv("said.csv", index=False)
    for arguments in (
        ["list/photos.csv", "--weights", tiny_vit(Path("vit"))],
        ["said.csv", "--weights", tiny_bert(Path("bert")), "--out", "said.npy"],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(["embed", *arguments])
    written = pd.read_csv("photos.features.csv", index_col="path")
    assert np.allclose(written, sw.embed(list(written.index), weights="vit"), atol=1e-6)
    assert np.array_equal(np.load("said.npy"), sw.embed(sentences(20), weights="bert"))


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_real_picture_models_agree_with_transformers(name):
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    paths = sorted(real_data("jobs/houses").glob("*.jpg"))[:3]
    processor = transformers.AutoImageProcessor.from_pretrained(real_model(name), use_fast=False)
    inputs = processor([Image.open(path).convert("RGB") for path in paths], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state[:, 0].detach().numpy()
    assert np.abs(sw.embed(paths, weights=name) - expected).max() < 1e-3


@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_real_text_models_agree_with_transformers(name):
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    name = real_model(f"sentence-transformers/{name}")
    texts = ["My card has not arrived.", "Où est ma carte ?", "我的卡在哪里", " ".join(sentences(15))]
    inputs = transformers.AutoTokenizer.from_pretrained(name)(texts, padding=True, return_tensors="pt")
    tokens = transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state.detach().numpy()
    means = np.array(
        [each[mask].mean(axis=0) for each, mask in zip(tokens, inputs["attention_mask"].numpy() > 0, strict=True)]
    )
    if "all-" in name:
        means /= np.linalg.norm(means, axis=1, keepdims=True)
    assert np.abs(sw.embed(texts, weights=name) - means).max() < 1e-3


def test_a_file_whose_encoder_was_changed_leaves_other_models_alone():
    paths = picture_folder(Path("photos"))
    model = sw.LinearClassifier(picture_model=tiny_vit(Path("vit"))).fit(paths, [path.parent.name for path in paths])
    model.save("model")
    description, arrays = container.read_file("model")
    changed = {name: 2 * array if name.endswith("input.scale") else array for name, array in arrays.items()}
    container.write_file("changed", description, changed)
    expected = model.decision_function(paths)
    assert not np.allclose(sw.load("changed").decision_function(paths), expected)
    assert np.array_equal(sw.load("model").decision_function(paths), expected)
