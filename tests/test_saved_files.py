"""Files as they were really saved are read rightly, or get a message that names the cause."""

import io
import warnings
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import arff
from support import cli, lines, run

from streamlearn import DataError, load, read_events


def read(text, **options):
    """Return the events, and all the warnings as one text."""
    if text is not None:
        Path("t").write_text(lines(text), newline="")
    with warnings.catch_warnings(record=True, action="always") as caught:
        events = list(read_events("t", **options))
    return events, "\n".join(str(warning.message) for warning in caught)


# Headers


@pytest.mark.parametrize(
    ("text", "events", "bad_rows"),
    [
        ("load,power / 1.5,3,0 / 2.5,5,1 / 1.5,3,1", [], 3),
        ("load,power / 1,5,3 / 2,5,5 / 1,5,3", [], 3),
        ("load;power / 1,5;3;0 / 2,5;5;1", [], 2),
        ("load,power / 10,5,3 / 12,5,5 / 7,1", [({"load": 7}, 1)], 2),
        ("city,y / Paris, TX,3 / Athens, GA,4 / Rome,8", [({"city": "Rome"}, 8)], 2),
        ("city,y / Paris,TX,3 / Athens,GA,4 / Rome,GA,8", [], 3),
    ],
)
def test_long_rows_are_not_taken_for_row_names(text, events, bad_rows):
    found, said = read(text)
    assert (found, said.count("expected 2 fields, found 3")) == (events, bad_rows)


@pytest.mark.parametrize(
    "text",
    [
        '"a","y" / "1",5,6 / "2",7,8',
        '"a","y" / "Mazda RX4",5,6 / "Fiat",7,8',
        '"a" "y" / "1" 5 6 / "2" 7 8',
        "a,y / 1,5,6 / 2,7,8",
        "a,y / gene1,5,6 / gene2,7,8",
        "a\ty / 17\t5\t6 / 4\t7\t8",
    ],
)
def test_row_names_are_left_out_with_a_note(text):
    events, said = read(text)
    assert events == [({"a": 5}, 6), ({"a": 7}, 8)]
    assert "taken for row names" in said


@pytest.mark.parametrize(
    ("text", "hinted"),
    [
        ("north,1,2 / south,2,4", True),
        ("north,NA,2 / south,2,4", True),
        ("2025-01-01,$5,ham / 2025-01-02,$6,spam", True),
        ("region,2019,sales / south,2,4", False),
    ],
)
def test_a_header_that_looks_like_a_row(text, hinted):
    assert ("give --no-header" in read(text)[1]) == hinted


@pytest.mark.parametrize(
    ("above", "rivals"),
    [
        ("Meter export,, / Site,north, / Rated kW,4,", "line 2 or line 4"),
        ("Site,north / Rated kW,4 / ", "line 1 or line 4"),
        ("Site,north / Operator,Ann / Model,X", "line 1 or line 4"),
        ("Site,north,hall / Rated,4,kW / Peak,5,kW", "line 1 or line 4"),
    ],
)
def test_keys_and_values_above_the_header(above, rivals):
    text = f"{above} / hour,sun,power / 1,10,20"
    with pytest.raises(DataError, match=f"{rivals}; say which with --header-line"):
        read(text)
    assert read(text, header_line=4) == ([({"hour": 1, "sun": 10}, 20)], "")
    assert read(text, target="power")[0] == [({"hour": 1, "sun": 10}, 20)]


@pytest.mark.parametrize("comment", ["# note {}", "#key{};5", '# "odd quote {}', "#"])
def test_many_comments_above_the_header(comment):
    comments = " / ".join(map(comment.format, range(55)))
    events, said = read(f"{comments} / a;y / 1;2")
    assert (events, "taking line 56" in said) == ([({"a": 1}, 2)], True)


def test_numpys_own_text():
    np.savetxt("t", [[1, 2], [3, 4]], header="made today\na y")
    assert read(None)[0] == [({"a": 1}, 2), ({"a": 3}, 4)]
    assert read(None, header=False) == ([({"1": 1}, 2), ({"1": 3}, 4)], "")


@pytest.mark.parametrize("label", [2, "ham"])
@pytest.mark.parametrize("units", ["kg,kW / Avg,Avg", "[m],", "°C,-", "$,"])
def test_rows_of_units_are_skipped(units, label):
    events, said = read(f"Sensor 1,y / {units} / 1,{label}")
    assert events == [({"Sensor 1": 1}, label)]
    assert said.count("look like units") == len(units.split(" / "))


def test_short_words_are_not_units():
    assert read("size,y / cm,ham / mm,spam") == (
        [({"size": "cm"}, "ham"), ({"size": "mm"}, "spam")],
        "",
    )


@pytest.mark.parametrize("delimiter", [None, " "])
@pytest.mark.parametrize(
    "text", ["1.0   2.0 / 10.0  20.0", "  1 2  /  10   20 ", "1,0  2,0 / 10,0 20", "1 2 / 10 \t20"]
)
def test_columns_aligned_with_spaces(text, delimiter):
    events = [({"1": 1}, 2), ({"1": 10}, 20)]
    assert read(text, header=False, delimiter=delimiter) == (events, "")
    assert read(f"   1    y / {text}", header_line=1, delimiter=delimiter) == (events, "")


def test_a_single_space_can_stand_beside_an_empty_cell():
    events = read('a b y / 1 "x z" 3 / 1  3', delimiter=" ")[0]
    assert events == [({"a": 1, "b": "x z"}, 3), ({"a": 1}, 3)]


def test_a_title_is_not_split_at_its_spaces():
    assert read("Sales report / Year 2024 / c,y / red,ham")[0] == [({"c": "red"}, "ham")]


def test_twin_names_may_be_dropped_or_renamed():
    text = "temp,flag,wind,flag,power / 1,a,2,b,3"
    assert read(text, drop="flag") == ([({"temp": 1, "wind": 2}, 3)], "")
    renamed = read(text, header_line=1, columns=["t", "", "", "f", "y"])
    assert renamed == ([({"t": 1, "f": "b"}, 3)], "")


def test_json_lines_with_old_mac_line_ends():
    Path("t").write_bytes(b'{"a": 1, "y": 2}\r{"a": 3, "y": 4}\r')
    assert read(None) == ([({"a": 1}, 2), ({"a": 3}, 4)], "")


# The decimal mark


@pytest.mark.parametrize("text", ["a;y / 980;2 / 1.234;3 / 1.234,5;4", "a\ty / 1.234\t3 / 1\t0,5"])
def test_a_guess_at_the_decimal_mark_is_held_against_later_numbers(text):
    with pytest.raises(DataError, match="give --decimal"):
        read(text)
    assert ({"a": 1234}, 3) in read(text, decimal=",")[0]


@pytest.mark.parametrize(
    ("shown", "doubtful", "value"),
    [
        ("0,5", "1.234", 1234),
        ("0.5", "1.234", 1.234),
        ("0.5", "1,234", 1234),
        ("0,50 €", "1.234 €", 1234),
    ],
)
def test_the_first_fraction_shows_the_decimal_mark(shown, doubtful, value):
    events, said = read("a;y" + " / 980;2" * 100 + f" / 1;{shown} / {doubtful};3")
    assert (events[-2:], said) == ([({"a": 1}, 0.5), ({"a": value}, 3)], "")


def test_a_doubtful_point_between_semicolons_gets_a_note():
    assert "give --decimal ," in read("a;y / 980;2 / 1.234;3")[1]


# pandas and Parquet

FRIDAY = {"time.hour": "10", "time.weekday": "Fri", "time.month": "03"}


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_an_index_of_times_is_a_column(save):
    frame = pd.DataFrame({"load": [1], "kwh": [2]}, pd.DatetimeIndex(["2024-03-01 10:00"]))
    getattr(frame, save)("t")
    events, said = read(None)
    assert (events, "calling it 'time'" in said) == ([({"load": 1} | FRIDAY, 2)], True)
    assert read(None, time="time")[0] == events
    assert read(None, drop="time")[0] == [({"load": 1}, 2)]


@pytest.mark.parametrize("ids", [[1, 2, 3], [7, 3, 9], ["p", "q", "r"]])
def test_a_stored_index_is_not_the_target(ids):
    pd.DataFrame({"id": ids, "a": [1, 2, 3], "price": [5, 6, 7]}).set_index("id").to_parquet("t")
    assert [y for _, y in read(None)[0]] == [5, 6, 7]
    assert [y for _, y in read(None, target="id")[0]] == ids


def test_a_timestamp_at_an_odd_offset():
    india = timezone(timedelta(hours=5, minutes=30))
    pd.DataFrame({"time": [datetime(2024, 3, 1, 10, tzinfo=india)], "y": [1]}).to_parquet("t")
    assert read(None) == ([(FRIDAY, 1)], "")


@pytest.mark.parametrize(
    "column",
    [
        pa.array([Decimal(1)], pa.decimal256(50, 2)),
        pa.array([0], pa.timestamp("us", "Mars/Base")),
        pa.array([2**60], pa.timestamp("us")),
        pa.array([2**30], pa.date32()),
        pa.array([b"\xff"]),
    ],
)
def test_an_unreadable_column_does_not_cost_the_file(column):
    pq.write_table(pa.table({"a": [1], "odd": column, "y": [2]}), "t")
    events, said = read(None)
    assert (events, "'odd'" in said) == ([({"a": 1}, 2)], True)
    assert read(None, drop="odd") == (events, "")


def test_a_duration_is_its_seconds():
    pl.DataFrame({"took": [timedelta(minutes=1.5)], "y": [1]}).write_parquet("t")
    assert read(None) == ([({"took": 90}, 1)], "")


# ARFF

ARFF = (
    "% A comment, with a 'quote / @RELATION 'my shop' /  / @attribute 'unit price' REAL / "
    "@attribute size {3, 1,'extra, large'} % in order / @attribute y numeric / @data"
)
SHOP = [({"unit price": 1.5, "size": "1"}, 2), ({"unit price": 0, "size": "3"}, 0)]


@pytest.mark.parametrize(
    "data",
    [
        "1.5,1,2 / 0,3,0",
        "1.5,1,2, / 0,3,0,",
        "1.5 1 2 / 0\t3\t0",
        "% first /  / 1.5, '1', 2 % second / 0, \"3\", 0",
        "{0 1.5, 1 1, 2 2} / {}",
        "{2 2,1 '1',0 1.5} / 0,3,0",
        f"1.5,1,2 / {ARFF} / 0,3,0",
    ],
)
def test_arff_rows_dense_and_sparse(data):
    assert read(f"{ARFF} / {data}") == (SHOP, "")


def test_arff_agrees_with_scipy():
    random = np.random.default_rng(0)
    rows = [f"{random.normal():.4g},{random.choice(['0', '1', '?'])},{i}" for i in range(50)]
    text = "@relation r / @attribute a real / @attribute c {0,1} / @attribute y integer / @data / "
    theirs, _ = arff.loadarff(io.StringIO(lines(text + " / ".join(rows))))
    expected = [({"a": a} | ({} if c == b"?" else {"c": c.decode()}), y) for a, c, y in theirs]
    assert read(text + " / ".join(rows)) == (expected, "")


def test_a_model_keeps_arffs_nominal_codes_as_categories():
    text = "@relation r / @attribute K {1,2} / @attribute y real / @data" + " / 1,5 / 2,50" * 2
    run("--solver", "exact", "--checkpoint", "c.json", stdin=lines(text))
    (row,) = cli("predict", "c.json", stdin=lines("k / 2")).rows
    assert float(row["prediction"]) == load("c.json").predict_one({"K": 2}) == pytest.approx(50)


def test_arff_strings_and_dates():
    text = (
        "@relation r / @attribute time date \"dd/MM/yyyy'T'HH:mm\" / @attribute s string / "
        r"@attribute y {no,yes} / @data / 01/03/2024T10:00,'it\'s 5%',yes / ?,007,no"
    )
    assert read(text) == ([(FRIDAY | {"s": "it's 5%"}, "yes"), ({"s": "007"}, "no")], "")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,3", "expected 3 fields, found 2"),
        ("1,'3,2", "a quote opens here"),
        ("{3 1}", "'3' is not an index from 0 to 2"),
        ("{0 1, 2}", "a sparse row is"),
        ("1,3,2,{-1}", "cannot be a weight"),
    ],
)
def test_a_bad_arff_row_is_named_and_skipped(row, reason):
    events, said = read(f"{ARFF} / 1.5,1,2 / {row} / 0,3,0")
    assert (events, "line 9" in said, reason in said) == (SHOP, True, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@relation r / @attribute bag relational", "line 2: 'bag' is relational"),
        ("@relation r / @attribute a float", "line 2: the type of 'a'"),
        ("@relation r / @attribute a real / 1", "line 3: ARFF has @attribute or @data here"),
        ("@relation r / @attribute a real", "ends without @data"),
        (f"{ARFF} / 1,3,2 / @attribute b real", "line 9: the attributes change here"),
    ],
)
def test_a_bad_arff_header_is_refused(text, cause):
    with pytest.raises(DataError, match=cause):
        read(text)


def test_an_arff_header_in_another_encoding():
    Path("t").write_text(lines(f"@attribute é real / {ARFF} / 1,1.5,1,2"), "cp1252")
    with pytest.raises(DataError, match=r"line 1: .*--encoding"):
        read(None)
