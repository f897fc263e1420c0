"""A model of one column of text, and the ways in which people hand it new messages."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import real_data
from hypothesis import given, settings
from hypothesis import strategies as st

import slopewise as sw

pytestmark = pytest.mark.filterwarnings("ignore::slopewise.Notice")
WORDS = {"ham": "see you at eight late home ok thanks", "spam": "win free prize call now claim cash today"}
NEW = [
    ["Running late, see you at eight", "win a free prize! call now", "ok thanks"],
    ["late, see you at eight"],
    ["see you", "free prize", "call now"],
    ["ok, thanks", "win, now", "late, home"],
    ["#win a free prize", "see you; ok", '"free" cash, she said', "thanks | ok"],
    [*["ok, thanks"] * 4, *["see you at eight"] * 5, "win a free prize and call now to claim your cash today or never"],
]


def messages(count=200):
    generator = np.random.default_rng(0)
    labels = generator.choice(list(WORDS), count)
    texts = [" ".join(generator.choice(WORDS[label].split(), 7)) for label in labels]
    return pd.DataFrame({"label": labels, "message": texts})


@pytest.fixture(scope="module", params=[False, True], ids=["no header", "header"])
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("messages") / "messages.tsv"
    messages().to_csv(path, sep="\t", index=False, header=request.param)
    return sw.train(path, target=1, model="linear", quick_rivals=False).model


def name_of(model):
    return model.schema_.columns[0].name


def assert_predicts(model, data, texts, **options):
    expected = model.predict_proba(pd.DataFrame({name_of(model): texts}))[:, 1]
    np.testing.assert_allclose(sw.predict(model, data, **options).probability_spam, expected, atol=1e-6)


@pytest.mark.parametrize("texts", NEW)
def test_each_line_is_one_message(model, texts):
    Path("new.txt").write_text("\n".join(texts) + "\n")
    assert_predicts(model, "new.txt", texts, header=False if model.schema_.has_header else None)
    Path("named.txt").write_text("\n".join([name_of(model), *texts]) + "\n")
    assert_predicts(model, "named.txt", texts)
    Path("titled.txt").write_text("\n".join(["Messages, as received", "", name_of(model), "", *texts, "", "", ""]))
    assert_predicts(model, "titled.txt", ["", *texts])


@pytest.mark.parametrize("texts", NEW)
@pytest.mark.parametrize("label", ["ham", None])
def test_a_table_with_its_labels_is_still_a_table(model, texts, label):
    table = pd.DataFrame({"label": label, name_of(model): [text.lstrip("#") for text in texts]})
    table.to_csv("new.csv", index=False, header=model.schema_.has_header)
    assert_predicts(model, "new.csv", texts)


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(["win", "late", "free", "ok", *',;|"']), min_size=1), min_size=1, max_size=6))
def test_a_column_that_pandas_wrote_gets_a_prediction_for_each_row(model, lines):
    texts = [" ".join(["call", *words]) for words in lines]
    pd.DataFrame({name_of(model): texts}).to_csv("new.csv", index=False)
    assert_predicts(model, "new.csv", texts)


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_names_that_we_gave_are_a_header_when_they_come_back(name):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
    table.to_csv("old.csv", index=False, header=False)
    fitted = sw.train("old.csv", model="linear", quick_rivals=False).model
    read = sw.read_table("old.csv")
    (read.to_csv if name.endswith("csv") else read.to_excel)(name, index=False)
    np.testing.assert_allclose(sw.predict(fitted, name).prediction, fitted.predict(read.iloc[:, :2]), atol=1e-6)


def test_texts_and_records_may_come_in_a_list(model):
    texts = NEW[0]
    records = [{name_of(model): text, "other": 1} for text in texts]
    for data in (texts, pd.Series(texts), records):
        assert_predicts(model, data, texts)
        assert model.predict(data).tolist() == ["ham", "spam", "ham"]


def test_one_record_is_told_how_to_come():
    table = pd.DataFrame({"size": np.arange(40.0), "plan": ["basic", "plus"] * 20})
    fitted = sw.LinearRegressor().fit(table, np.arange(40.0))
    for record in (table.iloc[0], table.iloc[0].to_dict()):
        with pytest.raises(ValueError, match="or a list of records"):
            fitted.predict(record)
    np.testing.assert_array_equal(fitted.predict(table[:2].to_dict("records")), fitted.predict(table[:2]))


def test_sentences_are_one_column_without_a_model_too():
    lines = sw.read_table(real_data("sparse/sms_spam.tsv.gz")).column_2.tolist()
    for start in range(0, 5_000, 250):
        Path("new.txt").write_text("\n".join(lines[start : start + 250]), "utf-8")
        assert sw.read_table("new.txt", header=False).shape == (250, 1)


def test_a_short_typed_table_among_sentences_is_still_a_table():
    rows = ["name, age, home town", "Ann Lee, 34, New York", "Bo Chan, 51, San Jose", "Cy Diaz, 29, El Paso"]
    Path("typed.csv").write_text("\n".join(["Those who came to the meeting", "It was held in the hall", *rows]))
    assert sw.read_table("typed.csv").age.tolist() == [34, 51, 29]


def test_copies_of_a_text_are_named_and_can_be_kept_together():
    table = pd.concat([messages(100)] * 2, ignore_index=True)
    result = sw.train(table, target="label", model="linear", quick_rivals=False)
    pair = re.search(r"Rows (\d+) and (\d+) are such a pair", " ".join(map(str, result.notices))).groups()
    first, second = (sorted(table.message[int(row)].split()) for row in set(pair))
    assert first == second
    result = sw.train(table, target="label", model="linear", group="message", quick_rivals=False)
    assert result.scores.value.accuracy > 0.95
    assert not any("exact copy" in str(notice) for notice in result.notices)


def test_an_encoder_is_advised_for_sentences_and_not_for_names():
    table = messages()
    names = table.assign(message=[f"Mr. First{number} Second{number} Last{number % 9}" for number in range(200)])
    for data, is_advised in ((table, True), (names, False)):
        result = sw.train(data, target="label", model="linear", kinds={"message": "text"}, quick_rivals=False)
        assert any("bag of words" in str(notice) for notice in result.notices) == is_advised
