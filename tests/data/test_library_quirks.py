"""Files on which the libraries under our readers do something unexpected."""

import struct

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image, ImageOps, features

import slopewise as sw
from slopewise.data import dates
from slopewise.data.readers import pictures

PIXELS = np.random.default_rng(0).integers(0, 255, (20, 40, 3), np.uint8)
EIGHT_IN_GREENWICH = pd.Timestamp("2020-01-04 08:00", tz="UTC").timestamp()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decoded(name):
    return pictures.decode(name, pictures.choose_decoding([name], pictures.measure(name)))[0]


@pytest.mark.parametrize(
    "cell",
    [
        "Sat Jan 04 2020 10:00:00 GMT+0200",
        "Sat Jan 04 2020 10:00:00 GMT+0200 (Eastern European Standard Time)",
        "2020-01-04 13:30:00 UTC+05:30",
        "4 Jan 2020 3:00 AM GMT-5",
        "4 Jan 2020 08:00:00 GMT",
    ],
)
def test_an_offset_from_greenwich_keeps_its_sign(cell):
    assert dates.read_dates([cell], None, dates.USUAL_LAST_YEAR) == [EIGHT_IN_GREENWICH]


def test_a_time_takes_no_zone_from_its_neighbour():
    found = dates.read_dates(["2020-01-04 10:00:00+02:00", "2020-01-04 08:00:00"], None, dates.USUAL_LAST_YEAR)
    assert found.tolist() == [EIGHT_IN_GREENWICH] * 2


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["colour.png", "colour.tif", "grey.tif"])
def test_every_orientation_is_turned_upright(name, orientation):
    image = Image.fromarray(PIXELS[..., 0] if "grey" in name else PIXELS)
    image.getexif()[274] = orientation
    image.save(name, exif=image.getexif().tobytes())
    assert np.array_equal(decoded(name).squeeze(), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("tag", [(282, 2, 3, b"72\0\0"), (271, 3, 1, b"\1\0\0\0"), (305, 11, 1, b"\0\0\x80?")])
def test_a_mistyped_tag_does_not_lose_a_turned_photo(tag):
    entries = b"".join(struct.pack("<HHI4s", *each) for each in ((274, 3, 1, b"\6\0\0\0"), tag))
    Image.fromarray(PIXELS).save("photo.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0\2\0" + entries + bytes(4))
    with Image.open("photo.jpg") as lying:
        assert np.array_equal(decoded("photo.jpg"), np.rot90(lying, -1))


@pytest.mark.parametrize("tags", [b"Exif\0\0garbage!!", b"Exif\0\0II*\0"])
def test_damaged_tags_leave_the_pixels_readable(tags):
    Image.fromarray(PIXELS).save("picture.png", exif=tags)
    assert np.array_equal(decoded("picture.png"), PIXELS)


@pytest.mark.skipif("avif" not in features.get_supported_modules(), reason="this Pillow has no AVIF")
def test_a_damaged_avif_is_named(tmp_path):
    path = tmp_path / "photos" / "cats" / "bad.avif"
    path.parent.mkdir(parents=True)
    Image.fromarray(PIXELS).save(path)
    head, mark, rest = path.read_bytes().partition(b"mdat")
    path.write_bytes(head + mark + bytes(len(rest)))
    with pytest.raises(ValueError, match=r"bad\.avif"):
        sw.read_images("photos")


def test_long_whole_decimals_stay_apart():
    numbers = "SELECT CAST(1234567890123456789 + range AS DECIMAL(38,0)) AS id FROM range(3)"
    duckdb.connect().execute(f"COPY ({numbers}) TO 'ids.parquet'")
    assert list(map(int, sw.read_table("ids.parquet").id)) == [1234567890123456789 + each for each in range(3)]


@pytest.mark.skipif(duckdb.__version__ < "2", reason="older versions of DuckDB have no such types")
def test_shapes_and_variants_become_text():
    duckdb.connect().execute("COPY (SELECT 'POINT (1 2)'::GEOMETRY AS place, 'a'::VARIANT AS note) TO 'odd.parquet'")
    assert sw.read_table("odd.parquet").iloc[0].tolist() == ["POINT (1 2)", "a"]


def test_leading_zeros_cost_no_digits(tmp_path):
    (tmp_path / "small.csv").write_text("x,y\n0.000000000000000012345,1\n0.00012345678901234567,2\n")
    assert sw.read_table("small.csv").x.tolist() == [1.2345e-17, 0.00012345678901234567]


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.Workbook()
    lookups = book.create_sheet("lookups")
    lookups.sheet_state = "veryHidden"
    for sheet, count in ((book.active, 2), (lookups, 9)):
        for row in [["a", "b"], *[[1, 2]] * count]:
            sheet.append(row)
    book.save("book.xlsx")
    assert len(sw.read_table("book.xlsx")) == 2
    assert len(sw.read_table("book.xlsx", sheet="lookups")) == 9


def test_a_date_that_no_calendar_holds_gives_a_message():
    book = openpyxl.Workbook()
    book.active.append(["day", "size"])
    book.active.append([-1e17, 1])
    book.active["A2"].number_format = "yyyy-mm-dd"
    book.save("book.xlsx")
    with pytest.raises(ValueError, match="not a workbook that can be opened"):
        sw.read_table("book.xlsx")
