"""A long table is read in blocks and never copied, and gives what a short one does."""

import csv
import io
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.dummy import DummyRegressor

import slopewise as sw
from slopewise.data.readers.blocks import Splitter
from slopewise.data.readers.joining import join_chunks

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
NAMES = ["a", "b", "c"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("slopewise.data.readers.formats.HEAD_BYTES", 4000)
    monkeypatch.setattr("slopewise.data.readers.formats.CHUNK_CELLS", 300)
    monkeypatch.setattr("slopewise.data.readers.blocks.PIECE", 256)


def split(text, size):
    splitter = Splitter(",", csv.QUOTE_MINIMAL, NAMES, NAMES, first_row=1)
    frame = join_chunks(block.frame for block in splitter.blocks(io.StringIO(text, newline=""), size))
    assert frame.index.tolist() == list(range(len(frame)))
    return frame.fillna("").to_numpy().tolist()


@settings(max_examples=60)
@given(
    rows=st.lists(st.lists(st.text('xé,"\n', max_size=6), min_size=3, max_size=3), min_size=1, max_size=12),
    strays=st.sets(st.integers(0, 11)),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    size=st.integers(1, 40),
)
def test_blocks_give_the_cells_that_the_csv_module_does_wherever_they_are_cut(rows, strays, ending, size):
    lines = []
    for number, row in enumerate(rows):
        cells = ['"' + cell.replace('"', '""') + '"' for cell in row]
        if number in strays:
            cells[0] = '5"pipe'
        lines.append(",".join(cells) + "\n")
    text = "".join(lines)
    assert split(text.replace("\n", ending), size) == list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(("line", "cause"), [("1,2,3,4", "row {} has 4 cells"), ('1,"2,3', "opens in row {} and")])
def test_a_broken_row_is_named_wherever_it_falls_in_a_block(line, cause):
    for row in range(1, 13):
        lines = ["1,2,3"] * 12
        lines[row - 1] = line
        with pytest.raises(ValueError, match=cause.format(row)):
            split("\n".join(lines), 14)


def long_table(rows=3000, seed=0):
    generator = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "count": generator.integers(0, 90, rows),
            "size": generator.normal(size=rows).round(4),
            "town": generator.choice([f"t{number}" for number in range(12)], rows),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 900, rows), "D"),
            "words": [" ".join(generator.choice(list("abcdefghijkl"), 5) + "x") for _ in range(rows)],
        }
    )
    frame["y"] = (frame["count"] / 30 + frame["size"] + generator.normal(size=rows)).round(3)
    frame.loc[rows - 50 :: 7, "size"] = np.nan
    return frame


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_in_many_blocks_reads_as_in_one(encoding, tmp_path, request):
    frame = long_table().astype({"count": object})
    frame.loc[2000, "count"] = 2.5
    frame.loc[2500, "count"] = "n/a"
    text = "Report\n\n" + frame.to_csv(index=False, lineterminator="\n").replace("t11", "Łódź")
    (tmp_path / "table.csv").write_text(text, encoding, newline="\r\n")
    whole = sw.read_table(tmp_path / "table.csv")
    assert whole["count"][2000] == 2.5
    request.getfixturevalue("small_blocks")
    filters = list(warnings.filters)
    pd.testing.assert_frame_equal(sw.read_table(tmp_path / "table.csv"), whole)
    assert warnings.filters == filters


def test_a_nul_far_down_is_named_by_its_row(tmp_path, small_blocks):
    (tmp_path / "table.csv").write_text("a,b\n" + "1,2\n" * 90_000 + "1,\0\n")
    with pytest.raises(ValueError, match="row 90002 holds a NUL"):
        sw.read_table(tmp_path / "table.csv")


def test_chunks_are_joined_as_pandas_joins_them():
    chunks = [
        pd.DataFrame({"whole": [1, 2], "wider": [1, 2], "mixed": [1.5, 2], "early": [1, 2]}),
        pd.DataFrame({"whole": [3], "wider": [0.5], "mixed": ["x"], "late": ["a"]}, index=[5]),
        pd.DataFrame({"whole": [4], "wider": [7], "mixed": [3], "late": ["b"]}, index=[6]),
    ]
    expected = pd.concat(chunks)
    pd.testing.assert_frame_equal(join_chunks(chunks).astype({"late": object}), expected.astype({"late": object}))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "network", "epochs": 2, "n_members": 1},
        {"model": "mlp", "epochs": 2, "scaling": "pca", "refit": False},
        {"model": "trees", "n_trees": 10, "interval": 0.9},
        {"model": "linear", "alpha": 0.01, "scaling": "minmax"},
        {"model": "linear", "alpha": 0.01, "scaling": None},
        {"model": sw.AutoRegressor(families=["linear", "trees"]), "refit": False},
        {"model": DummyRegressor()},
    ],
)
def test_rows_that_are_not_copied_give_the_same_model(options, monkeypatch):
    frame = long_table(500)
    copied = sw.train(frame, target="y", folds=1, **options)
    monkeypatch.setattr("slopewise.data.views.LONG_ROWS", 100)
    viewed = sw.train(frame, target="y", folds=1, **options)
    pd.testing.assert_frame_equal(viewed.scores, copied.scores, rtol=1e-5)
    pd.testing.assert_frame_equal(sw.predict(viewed.model, frame), sw.predict(copied.model, frame), atol=1e-5)
    assert viewed.notices == copied.notices


@pytest.mark.skipif(int(pd.__version__.split(".")[0]) < 3, reason="pandas 2 copies a frame to drop or rename a column")
def test_training_on_a_long_frame_adds_little_but_its_encoding(monkeypatch):
    monkeypatch.setattr("slopewise.assessment.notices.MOST_SUSPECTS", 0)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300_000, 100))).add_prefix("x")
    options = {"target": "x0", "model": "mlp", "layers": [4], "epochs": 1, "refit": False}
    sw.train(frame.head(2000), **options)
    tracemalloc.start()
    try:
        sw.train(frame, **options)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < frame.memory_usage().sum()  # float32 takes half of it


@pytest.mark.parametrize("model", ["linear", "trees"])
def test_a_libsvm_file_is_a_matrix_that_is_matched_by_its_indices(model, tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(200, 8)).round(2) * (generator.random((200, 8)) < 0.6)
    y = X @ np.arange(1, 9)
    files = {"same": X, "fewer": X[:, :5], "more": np.hstack([X, X])}
    for name, matrix in files.items():
        dump_svmlight_file(matrix, y, str(tmp_path / name), zero_based=False)
    with monkeypatch.context() as patch:
        patch.delattr("slopewise.data.readers.libsvm.read_libsvm")  # which makes an object for each column
        fitted = sw.train(tmp_path / "same", model=model, folds=1).model
        found = {name: sw.predict(fitted, tmp_path / name).prediction for name in files}
        assert sw.evaluate(fitted, tmp_path / "fewer").rows == 200
    expected = fitted.predict(load_svmlight_file(str(tmp_path / "same"))[0])
    assert np.corrcoef(expected, y)[0, 1] > 0.9
    assert fitted.feature_names_in_.tolist() == list("12345678")
    assert np.allclose(found["same"], expected)
    assert np.allclose(found["more"], expected)
    assert np.allclose(found["fewer"], fitted.predict(X * (np.arange(8) < 5)))
    assert np.allclose(sw.predict(fitted, tmp_path / "fewer", keep="label").prediction, found["fewer"])
