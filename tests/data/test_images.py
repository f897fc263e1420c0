import gzip
import struct

import numpy as np
import pytest
from helpers import picture_folder
from PIL import Image

import slopewise as sw
from slopewise import nn

GREY = Image.new("L", (20, 20), 100)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def test_every_mode_keeps_its_brightness(tmp_path):
    for mode, suffix in [("L", "png"), ("RGB", "jpg"), ("RGBA", "png"), ("LA", "png"), ("P", "gif"), ("CMYK", "jpg")]:
        save(GREY.convert(mode), tmp_path / "a" / f"{mode}.{suffix}")
    save(Image.fromarray(np.full((31, 25), 100 * 257, np.uint16)), tmp_path / "a" / "deep.png")
    save(Image.fromarray(np.full((20, 40), 100 / 255, np.float32)), tmp_path / "a" / "float.TIF")
    pixels, _ = sw.read_images(tmp_path)
    assert (pixels.shape, pixels.dtype) == ((8, 20, 20, 3), np.uint8)
    assert np.abs(pixels.astype(int) - 100).max() <= 2


def test_a_rotated_jpeg_gives_the_upright_picture(tmp_path):
    upright = np.kron([[0, 80, 160], [240, 40, 120]], np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(Image.fromarray(np.rot90(upright)), tmp_path / "a" / "turned.jpg", exif=exif, quality=98)
    assert np.abs(sw.read_images(tmp_path)[0][0, ..., 0] - upright.astype(int)).max() <= 3


def test_bad_files_are_named_and_can_be_skipped_and_clutter_is_ignored(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8))
    save(GREY, tmp_path / "a" / "really_png.jpg", format="PNG")
    for name in ("b/good.jpg", "b/cut.jpg", ".ipynb_checkpoints/x.jpg", "__MACOSX/b/x.jpg", "b/._good.jpg"):
        save(noise, tmp_path / name)
    (tmp_path / "b" / "cut.jpg").write_bytes((tmp_path / "b" / "cut.jpg").read_bytes()[:-120])
    for name in ("a/empty.png", "a/Thumbs.db"):
        (tmp_path / name).touch()
    files = set(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match=r"2 of 4 pictures cannot be read.*empty\.png.*cut\.jpg.*--skip-bad"):
        sw.read_images(tmp_path)
    with pytest.warns(sw.Notice, match="skipped"):
        assert sw.read_images(tmp_path, skip_bad=True)[1].tolist() == ["a", "b"]
    assert set(tmp_path.rglob("*")) == files


def test_splits_are_recognised_but_a_class_may_be_called_train(tmp_path):
    for name in ("split/train/a", "split/train/b", "split/valid/b", "vehicles/train", "vehicles/bus"):
        save(GREY, tmp_path / name / "1.png")
    assert sw.read_images(tmp_path / "split")[1].tolist() == ["a", "b"]
    assert sw.read_images(tmp_path / "split", split="val")[1].tolist() == ["b"]
    assert sw.read_images(tmp_path / "vehicles")[1].tolist() == ["bus", "train"]


def test_a_table_lists_pictures_with_labels_or_numbers(tmp_path):
    for name in "ab":
        save(GREY, tmp_path / "photos" / f"{name}.png")
    (tmp_path / "list.csv").write_text("kind;file;weight\ncat;photos\\a.png;1,5\ndog;photos/b.png;2,5\n")
    assert sw.read_images(tmp_path / "list.csv")[1].tolist() == [1.5, 2.5]
    pixels, labels = sw.read_images(tmp_path / "list.csv", target="Kind", size=(4, 6))
    assert (pixels.shape, labels.tolist()) == ((2, 4, 6, 1), ["cat", "dog"])


def test_idx_and_numpy_files(tmp_path):
    x, y = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.array([7, 9], np.uint8)
    images = struct.pack(">4B3I", 0, 0, 8, 3, *x.shape) + x.tobytes()
    (tmp_path / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">4BI", 0, 0, 8, 1, 2) + y.tobytes())
    )
    np.savez(tmp_path / "all.npz", x_train=x[:1], y_train=y[:1], x_test=x, y_test=y)
    np.save(tmp_path / "images.npy", x)
    np.save(tmp_path / "labels.npy", y)
    for name, split in (("", "test"), ("t10k-images-idx3-ubyte.gz", None), ("all.npz", "test"), ("images.npy", None)):
        pixels, labels = sw.read_images(tmp_path / name, split=split)
        assert np.array_equal(pixels[..., 0], x)
        assert labels.tolist() == [7, 9]
    (tmp_path / "train-images.idx3-ubyte").write_bytes(images[:-1])
    with pytest.raises(ValueError, match="cut off"):
        sw.read_images(tmp_path)


def test_a_model_predicts_alike_from_arrays_paths_bytes_and_pillow(tmp_path):
    paths = picture_folder(tmp_path)
    pixels, labels = sw.read_images(tmp_path)
    sw.NetworkClassifier(network=nn.GlobalAvgPool(), epochs=40, learning_rate=0.1).fit(pixels, labels).save(
        tmp_path / "model"
    )
    model, opened = sw.load(tmp_path / "model"), [Image.open(path).copy() for path in paths]
    assert model.score(pixels, labels) == 1
    for form in (
        paths,
        list(map(str, paths)),
        [path.read_bytes() for path in paths],
        opened,
        list(map(np.asarray, opened)),
    ):
        assert np.array_equal(model.predict_proba(form), model.predict_proba(pixels))
    assert model.predict(paths[0]).tolist() == [labels[0]]
