"""Each kind of table that people really have is read rightly, or with a message that names the cause and the cure."""

import gzip
import json
import re
import warnings

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slopewise as sw

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
COUNT = 48
SIZES = np.random.default_rng(0).permutation(COUNT) + 20
TABLE = pd.DataFrame({"size": SIZES * 1.5, "rooms": SIZES % 5, "town": np.resize(["Oslo", "Bergen", "Moss"], COUNT)})
HEADER, *LINES = TABLE.to_csv(index=False).splitlines()
SPACED = [line.replace(",", "   ") for line in LINES]


def saved(folder, lines, name="table.csv", encoding="utf-8"):
    (folder / name).write_text("\n".join(lines) + "\n", encoding)
    return folder / name


def with_column(folder, name, cells, y=SIZES):
    pd.DataFrame({name: cells, "y": y}).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def trained(path, **options):
    return sw.train(path, **{"target": "y", "model": "ridge", "alpha": 1e-6, "folds": 1} | options)


def told(function, *arguments, **options):
    """The result, and all of its notices."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sw.Notice)
        result = function(*arguments, **options)
    return result, " ".join(str(each.message) for each in caught if each.category is sw.Notice)


def assert_is_the_table(frame):
    assert frame.astype(object).to_dict("list") == TABLE.astype(object).to_dict("list")


# What cells mean


@pytest.mark.parametrize(
    "spell",
    [
        "{} kg".format,
        "{}km/h".format,
        lambda size: f"{size}:30",
        lambda size: f"{size // 60}:{size % 60:02}:15",
        lambda size: f"{size // 60}h {size % 60}m",
    ],
)
def test_an_amount_with_a_unit_and_a_duration_are_numbers(spell, tmp_path):
    path = with_column(tmp_path, "duration", list(map(spell, SIZES)))
    model = trained(path).model
    assert model.schema_.kinds == {"duration": "number"}
    assert np.allclose(sw.predict(model, path).prediction, SIZES, atol=0.01)


@pytest.mark.parametrize("layout", ["%b-%y", "%B %Y", "%Y-%m", "%m/%Y"])
def test_a_month_and_a_year_are_a_date(layout, tmp_path):
    months = pd.date_range("2017-01-01", periods=COUNT, freq="MS")
    found = sw.inspect(with_column(tmp_path, "month", months.strftime(layout)))
    assert re.search(r"month +date +0 +2017-01-01 to 2020-12-01", str(found))


@pytest.mark.parametrize("codes", [["00611", "01420", "02139", "10001"], ["071", "0071", "310.1", "310.10"]])
def test_codes_stay_apart(codes, tmp_path):
    y = np.resize([5.0, 40, 10, 20], COUNT)
    path = with_column(tmp_path, "zone", np.resize(codes, COUNT), y)
    model = trained(path, task="regression").model
    assert model.schema_.kinds == {"zone": "category"}
    assert np.allclose(sw.predict(model, path).prediction, y, atol=0.01)


def test_versions_are_never_dates(tmp_path):
    path = with_column(tmp_path, "version", [f"{size % 3 + 1}.{size % 4 + 1}.{size % 2 + 10}" for size in SIZES])
    assert trained(path).model.schema_.kinds == {"version": "category"}


@pytest.mark.parametrize(
    ("name", "cells", "notice"),
    [
        ("start_date", 44000 + 7 * SIZES, "read as dates.*--kind"),
        ("born", [f"{13 + size % 15}/03/{size + 20}" for size in SIZES], "years of two digits.*all four"),
        ("day", [f"{1 + size % 28}. Oktober {1950 + size}" for size in SIZES], "English names of months"),
    ],
)
def test_a_guess_about_dates_is_told(name, cells, notice, tmp_path):
    assert re.search(notice, told(sw.inspect, with_column(tmp_path, name, cells))[1])


@pytest.mark.parametrize("letters", ["好坏菜吃服务慢快很太不错店价格高低", "กขคงจฉชซญดตถทนบปผ", "абв где жзи клм но"])
def test_text_in_any_script_is_learned_from(letters, tmp_path):
    generator = np.random.default_rng(0)
    pieces = letters.split() if " " in letters else list(letters)
    joiner = " " if " " in letters else ""
    y = np.resize([0, 1], 120)
    texts = [joiner.join([*generator.choice(pieces[2:], 14), pieces[label], pieces[label]]) for label in y]
    result = trained(with_column(tmp_path, "review", texts, y), model="linear", alpha=1e-4)
    assert result.model.schema_.kinds == {"review": "text"}
    assert result.scores.loc["accuracy", "value"] > 0.9


@pytest.mark.parametrize(
    ("labels", "notice"),
    [
        (["NA", "EU", "AS"], "--not-missing NA"),
        (["TT", "Tt", "tt"], "differ only in case"),
        (["rust", "mould", "rust mould"], "several tags"),
        ([101 + 37 * step**2 % 900 for step in range(15)], "--task classification"),
    ],
)
def test_a_doubt_about_labels_is_told(labels, notice, tmp_path):
    path = with_column(tmp_path, "x", np.arange(90) / 7, np.resize(labels, 90))
    assert notice in " ".join(trained(path, model="linear", alpha=0.1).notices)


def test_a_word_for_a_gap_can_be_a_label(tmp_path):
    path = with_column(tmp_path, "x", SIZES / 7, np.resize(["NA", "EU", "AS"], COUNT))
    assert trained(path, model="linear", not_missing="NA").model.classes_.tolist() == ["AS", "EU", "NA"]


def test_new_levels_and_far_values_are_counted_by_column():
    model = sw.LinearRegressor().fit(TABLE[["size", "town"]], TABLE.rooms)
    assert told(model.predict, TABLE)[1] == ""
    new = TABLE.head(3).assign(size=[40, 9000, 9001], town=["Hamar", "OSLO", "Moss"])
    notices = told(model.predict, new)[1]
    assert "'size' has 2 cells far outside" in notices
    assert "'town' has 1 cell never seen" in notices


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
@pytest.mark.parametrize("target", ["rooms", "town", "member"])
def test_nullable_types_equal_their_plain_twins(backend, target):
    if backend == "pyarrow":
        pytest.importorskip("pyarrow")
    plain = TABLE.assign(member=SIZES % 2 == 0, day=pd.Timestamp("2020-01-01") + pd.to_timedelta(SIZES, "D"))
    plain = plain.astype({"member": object})
    for row, name in enumerate(plain):
        plain[name] = plain[name].mask(plain.index == row)
    predictions = []
    for frame in (plain, plain.convert_dtypes(dtype_backend=backend)):
        model = sw.LinearRegressor(alpha=0.1) if target == "rooms" else sw.LinearClassifier(alpha=0.1)
        X = frame.drop(columns=target)
        predictions.append(model.fit(X, frame[target]).answer(X).scores)
    assert np.allclose(*predictions)


def test_masked_cells_are_gaps_and_an_index_in_another_order_is_told():
    X = np.ma.masked_greater(np.where(SIZES % 9, SIZES, 9999.0)[:, None], 100)
    masked = sw.LinearRegressor(alpha=0.1).fit(X, SIZES).predict(X)
    assert np.allclose(masked, sw.LinearRegressor(alpha=0.1).fit(X.filled(np.nan), SIZES).predict(X.filled(np.nan)))
    assert "y.loc[X.index]" in told(sw.LinearRegressor().fit, TABLE[["size"]], TABLE.rooms.sort_values())[1]


# Encodings


@pytest.mark.parametrize(("encoding", "town"), [("cp1250", "Łódź"), ("cp1251", "Москва"), ("shift_jis", "東京都")])
def test_another_encoding_is_named_as_the_cause_and_can_be_given(encoding, town, tmp_path):
    path = saved(tmp_path, [HEADER, *(line.replace("Moss", town) for line in LINES)], encoding=encoding)
    try:
        message = told(sw.read_table, path)[1]
    except ValueError as error:
        message = str(error)
    assert "--encoding" in message
    frame, notices = told(sw.read_table, path, encoding=encoding)
    assert frame.town[2] == town
    assert notices == ""
    path = saved(tmp_path, [f"{town} B", "is O", "", "it O", f"{town} B"] * 9, "words.txt", encoding)
    assert sw.read_conll(path, encoding=encoding)[0][0] == [(town,), ("is",)]
    model = sw.train(path, model="crf", alpha=0.1, encoding=encoding).model
    assert town in sw.predict(model, path, encoding=encoding).to_numpy()


@pytest.mark.parametrize("cell", ["1.5", "é", "±½"])
def test_utf8_is_never_taken_for_another_encoding(cell, tmp_path):
    (tmp_path / "table.csv").write_bytes(("size\r\n" + f"{cell}\r\n" * 50_000).encode())
    frame, notices = told(sw.read_table, tmp_path / "table.csv", header=True)
    assert str(frame["size"][0]) == cell
    assert notices == ""


# Where the table lies

LAYOUTS = {
    "comments": ["# station 7", "# sizes, in metres", HEADER, *LINES],
    "commented names": ["% made by a script", "# size rooms town", *SPACED],
    "prose": ["Homes by town", "All sizes were measured again in May.", "", "size rooms town", *SPACED],
    "banner": ['"TOA5","Field","CR300","1001","Std.9"', HEADER, "m2,count,", "Avg,Max,Smp", *LINES],
    "survey": [HEADER, "How large is it?,How many rooms?,Where is it?", *LINES],
    "repeated header": [HEADER, *LINES[:20], HEADER, *LINES[20:]],
    "spacer": [HEADER, ",,", *LINES],
    "sums and means": [
        HEADER,
        *LINES,
        f"{TABLE['size'].sum()},{TABLE.rooms.sum()},Yhteensä",
        f"{TABLE['size'].mean():.2f},{TABLE.rooms.mean():.2f},Keskiarvo",
    ],
    "sums first": [HEADER, f"{TABLE['size'].sum()},{TABLE.rooms.sum()},Norge", *LINES],
    "notes": [HEADER, *LINES, "", "Source: the land register.", "* Sizes are rounded to half a metre"],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found_among_what_is_not_data(layout, tmp_path):
    path = saved(tmp_path, LAYOUTS[layout])
    frame, notices = told(sw.read_table, path)
    assert_is_the_table(frame.rename(columns=lambda name: name.lstrip("# ")))
    if layout == "spacer":
        assert notices == ""
    else:
        assert "Skipped row" in str(sw.inspect(path))


def test_one_column_may_have_a_unit_and_rows_may_have_names(tmp_path):
    assert sw.read_table(saved(tmp_path, ["size", "(m2)", *map(str, SIZES)]))["size"].tolist() == SIZES.tolist()
    named = [f'"{number}" {line}' for number, line in enumerate(SPACED, 1)]
    assert_is_the_table(sw.read_table(saved(tmp_path, ['"size" "rooms" "town"', *named])).iloc[:, 1:])


@pytest.mark.parametrize("periods", [["2018", "2019"], ["2020", "2015", "2010"], ["Jan-21", "Feb-21", "Mar-21"]])
def test_periods_may_name_the_columns(periods, tmp_path):
    rows = [",".join([f"Town {size}", f"T{size}", "Sales", *[f"{size}.5"] * len(periods)]) for size in SIZES]
    frame = sw.read_table(saved(tmp_path, [",".join(["Town", "Code", "Measure", *periods]), *rows]))
    assert (list(frame)[3:], len(frame)) == (periods, COUNT)
    assert len(sw.read_table(saved(tmp_path, [f"{1990 + size},{1991 + size},{size}" for size in SIZES]))) == COUNT


def test_a_comment_that_does_not_fit_the_columns_names_none(tmp_path):
    frame = sw.read_table(saved(tmp_path, ["#   in metres", *(f"{size} {size % 5} {size * 2}" for size in SIZES)]))
    assert list(frame) == ["column_1", "column_2", "column_3"]


def test_a_word_after_some_rows_of_numbers_is_a_column_of_its_own(tmp_path):
    rows = [f"  {size}  {size % 5}  {size}.5{'  Provisional' * (at > COUNT - 8)}" for at, size in enumerate(SIZES)]
    frame = sw.read_table(saved(tmp_path, ["  size rooms rain", *rows]))
    assert frame["rain"].tolist() == (SIZES + 0.5).tolist()
    assert frame["column_4"].count() == 7


def test_facts_about_each_series_are_left_out(tmp_path):
    facts = ["Unit,Hours,Hours", "Frequency,Day,Day", "Observations,48,48", "Series,A1X,A2X"]
    days = pd.date_range("2020-01-01", periods=COUNT).strftime("%Y-%m-%d")
    rows = [f"{day},{size},{2 * size}" for day, size in zip(days, SIZES, strict=True)]
    frame, notices = told(sw.read_table, saved(tmp_path, [",Shops,Farms", *facts, *rows]))
    assert frame["Shops"].tolist() == SIZES.tolist()
    assert "Rows 2 to 5" in notices


def test_a_survey_may_have_a_single_answer(tmp_path):
    codes = ",".join(f'"{{""ImportId"":""Q{at}""}}"' for at in range(3))
    frame = sw.read_table(saved(tmp_path, [HEADER, "How large?,How many?,Where?", codes, LINES[0]]))
    assert frame.iloc[0].tolist() == TABLE.iloc[0].tolist()
    assert len(frame) == 1


def test_upper_names_footnotes_and_a_total_that_does_not_add_up(tmp_path):
    rows = [f"Town {size},{size},{2 * size},{size % 5}" for size in SIZES]
    head = [",Real,Total,Bond", "Town,Price,Price,Yield"]
    for foot in (["Footnotes:,,,", "1,Without the farms.,,", "Quality:,,,"], ["Account Total,,,0"]):
        frame, notices = told(sw.read_table, saved(tmp_path, ["Prices,,,", *head, *rows, *foot]))
        assert (list(frame), len(frame)) == (["Town", "Real Price", "Total Price", "Bond Yield"], COUNT)
        assert "left out" in notices


def test_lists_of_measurements_are_told_of(tmp_path):
    records = [{"place": [size + 0.5, -1.5], "y": size} for size in SIZES.tolist()]
    path = saved(tmp_path, [json.dumps(records)], "table.json")
    duckdb.sql(f"COPY (FROM '{path}') TO '{tmp_path / 'table.parquet'}'")
    for each in (path, tmp_path / "table.parquet"):
        assert "'place' holds lists of numbers" in told(sw.read_table, each)[1]


def workbook(rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_a_workbook_with_a_stacked_header_and_merged_cells(tmp_path):
    rows = [[town if at % 4 == 0 else None, at * 3, at % 7] for at, town in enumerate(["north"] * 4 + ["south"] * 4)]
    book = workbook([["site", "people", None], [None, "men", "women"], *rows])
    for cells in ("B1:C1", "A3:A6", "A7:A10"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    frame = sw.read_table(tmp_path / "book.xlsx")
    assert list(frame) == ["site", "people men", "people women"]
    assert frame.site.tolist() == ["north"] * 4 + ["south"] * 4


def test_quotes_that_swallow_rows_are_told_but_a_cell_of_several_lines_is_not(tmp_path):
    lines = list(LINES)
    lines[3] = '1,2,"Oslo'
    lines[9] = '1,2,Moss"'
    assert "In row 5, a quote" in told(sw.read_table, saved(tmp_path, [HEADER, *lines]))[1]
    assert told(sw.read_table, saved(tmp_path, [HEADER, *LINES, '1,2,"Oslo,\nNorway"']))[1] == ""


# Formats

ARFF = [
    "% homes",
    "@RELATION homes",
    "@attribute size real",
    "@attribute 'rooms' integer",
    "@attribute town {Oslo, Bergen, 'Moss'}",
    "@data",
    *(line.replace("Moss", "'Moss'") for line in LINES),
]
DOCUMENTS = {
    "arff": "\n".join(ARFF),
    "wrapped": json.dumps({"status": "ok", "result": {"items": TABLE.to_dict("records")}}, indent=1),
    **{orient: TABLE.to_json(orient=orient) for orient in ("columns", "index", "split", "records")},
    "table": TABLE.to_json(orient="table", index=False),
    "lines": TABLE.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("form", DOCUMENTS)
def test_arff_and_json_in_their_usual_forms(form, tmp_path):
    assert_is_the_table(sw.read_table(saved(tmp_path, [DOCUMENTS[form]], "table.txt")))


def test_lists_in_parquet_read_as_they_do_in_json(tmp_path):
    duckdb.sql("SELECT range AS n, ['a', 'b' || range] AS tags FROM range(2)").write_parquet(str(tmp_path / "t.pq"))
    lines = [json.dumps({"n": n, "tags": ["a", f"b{n}"]}) for n in range(2)]
    assert sw.read_table(tmp_path / "t.pq").tags.tolist() == ["a b0", "a b1"]
    assert sw.read_table(saved(tmp_path, lines, "t.jsonl")).tags.tolist() == ["a b0", "a b1"]


# No input takes the process down


def test_what_would_not_fit_is_refused(tmp_path, monkeypatch):
    book = workbook([list(TABLE), *TABLE.to_numpy().tolist()])
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="reaches to XFD1048576"):
        sw.read_table(tmp_path / "book.xlsx")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**18) * 4000)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 10**8}))
    with pytest.raises(ValueError, match=r"its text would need 0\.1 GB"):
        sw.read_table(tmp_path / "t.csv.gz")


def test_a_huge_whole_number_and_names_that_print_alike(tmp_path):
    lines = [f'{{"a": {size if at else "9" * 400}, "y": {size}}}' for at, size in enumerate(SIZES)]
    with pytest.raises(ValueError, match=r"'a' has an infinite value \(inf\) in row 1"):
        trained(saved(tmp_path, lines, "t.jsonl"), kinds={"a": "number"})
    frame = pd.DataFrame({1: SIZES / 7, "1": SIZES % 5 / 7})
    model = sw.LinearRegressor(alpha=1e-9).fit(frame, frame[1] - frame["1"])
    assert np.allclose(model.predict(frame), frame[1] - frame["1"], atol=1e-4)


SAMPLES = ["\n".join(lines) for lines in LAYOUTS.values()] + [*DOCUMENTS.values(), "1 1:2 4:1\n-1 2:-4\n" * 9]


@settings(max_examples=150)
@given(
    text=st.sampled_from(SAMPLES),
    changes=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 300), st.text('",{}[]:@#\n\t 0e-', max_size=3))),
)
def test_a_damaged_file_is_read_or_refused_by_name(text, changes, tmp_path_factory):
    for place, lost, added in changes:
        at = int(place * len(text))
        text = text[:at] + added + text[at + lost :]
    path = saved(tmp_path_factory.getbasetemp(), [text], "damaged.txt")
    try:
        assert len(sw.read_table(path))
    except ValueError as error:
        assert "damaged.txt" in str(error)
