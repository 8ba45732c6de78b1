"""What a cell means, and how numbers and text are written back."""

import json
import struct
import warnings
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import as_csv, cli, lines, predictions, run

from streamlearn import DataError, load, read_events
from streamlearn._sources.cells.rule import BadCell, CellRule
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage.upgrades.version_2_cells import upgraded_schema

NEW_YEAR = {"a.weekday": "Wed", "a.month": "01"}
MIDNIGHTS = [
    "2025-01-01 00:04:05 UTC",
    "2025-01-01 00:04:05 +0100 CET",
    "2025-01-01T00:04:05+01:00[Europe/Paris]",
    "2024-12-31 24:00",
    "2025-01-01 0:04",
    "1 Jan 2025 00:00",
    "Jan 1, 2025 12:04 AM",
    "Wed, 01 Jan 2025 00:04:05 GMT",
    "Wed Jan  1 00:04:05 EST 2025",
    "01/Jan/2025:00:04:05 -0700",
]


def read(*cells, delimiter=",", **options):
    rows = [{"a": cell, "y": 1} for cell in cells]
    Path("a.csv").write_text(as_csv(rows, delimiter=delimiter))
    Path("a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    xs = [x for x, _ in read_events("a.csv", strict=True, **options)]
    if delimiter == ",":
        assert [x for x, _ in read_events("a.jsonl", strict=True, **options)] == xs
    return xs


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((text, {}) for text in ("", " ", "NA", "n/a", "NaN", "NULL", "?")),
        *((text, {"a": 1}) for text in ("1", "+1.", " 1e0 ", "001", "true", "TRUE")),
        ("False", {"a": 0}),
        ("-.5", {"a": -0.5}),
        ("\u22120.5", {"a": -0.5}),
        ("\uff11\uff12", {"a": 12}),
        ("cafe\u0301", {"a": "café"}),
        ("1,5", {"a": 1.5}),
        ("1,234.5", {"a": 1234.5}),
        ("1.234.567,5", {"a": 1234567.5}),
        ("1 234", {"a": 1234}),
        ("12,34,567.5", {"a": 1234567.5}),
        ("1\u2019234.5", {"a": 1234.5}),
        *((text, {"a": 1200.5}) for text in (" $1,200.50 ", "1.200,50 €", "EUR 1200,5", "£1200.5")),
        *((text, {"a": -300}) for text in ("$(300.00)", "($300)", "(300)", "-$300", "$-300")),
        *((text, {"a": -300}) for text in ("300.00-", "\u2212300\xa0€", "(300 kr)")),
        ("$1,200", {"a": 1200}),
        ("$ -", {"a": 0}),
        *((text, {}) for text in ("\\N", "#N/A", "#DIV/0!", "---", "***", "n.a.", "..", "\u2014")),
        *((text, {"a": 73_400}) for text in ("73.40K", "73.4k", "0.0734M", "$73.4K", "73,40K")),
        *((text, {"a": -1.2e9}) for text in ("-1.2B", "($1.2bn)", "-1200M")),
        *((text, {"a": text}) for text in ("12B", "293 K", "5m", "K", "1K2")),
        *(
            (text, NEW_YEAR | {"a.hour": "10"})
            for text in ("2025-01-01t10:00:00z", "2025-01-01T10:00z", "20250101T100405Z")
        ),
        *((text, {"a": text}) for text in ("2015Q1", "2024-W05", "20250101T1004_b")),
        ("1.1%", {"a": 0.011}),
        ("-12,5 %", {"a": -0.125}),
        *(
            (text, {"a": text})
            for text in ("-", "18-", "65+", "(3", "$5%", "-$-5", "$5-10", "5 kg")
        ),
        ("None", {"a": "None"}),
        ("red", {"a": "red"}),
        ("2025-01-01", NEW_YEAR),
        ("2025/01/01", NEW_YEAR),
        ("2025-01-01T09:30:00+02:00", NEW_YEAR | {"a.hour": "09"}),
        ("2025-01-01 23:59", NEW_YEAR | {"a.hour": "23"}),
        *(
            (text, NEW_YEAR)
            for text in ("1 Jan 2025", "January 1st, 2025", "01-JAN-25", "2025-1-1")
        ),
        *((text, NEW_YEAR | {"a.hour": "00"}) for text in MIDNIGHTS),
        ("Jan 2025", {"a.month": "01"}),
        ("Feb 29 10:00:01", {"a.hour": "10", "a.month": "02"}),
        ("9:30", {"a.hour": "09"}),
        ("9:30:01 pm", {"a.hour": "21"}),
        ("24:00", {"a.hour": "00"}),
        *((text, {"a": text}) for text in ("May", "May 5", "45:10", "09:00-17:00", "1234-56-7")),
    ],
)
def test_one_cell(cell, expected):
    assert read(cell) == [expected]


def test_a_comma_before_three_digits_is_never_guessed():
    with pytest.raises(DataError, match="--decimal"):
        read("1,234")
    assert read("1,234", decimal=".") == [{"a": 1234}]
    assert read("1,234", decimal=",") == read("1,234", delimiter=";") == [{"a": 1.234}]
    assert read("0,5", "1.234", delimiter=";") == [{"a": 0.5}, {"a": 1234}]


def test_missing_matches_numbers_by_value():
    found = read("-200", "-200,0", "-2e2", "Gap", "-20", delimiter=";", missing=[-200, "gap"])
    assert found == [{}, {}, {}, {}, {"a": -20}]


def test_pandas_marks_for_missing_are_ours():
    from pandas._libs.parsers import STR_NA_VALUES

    marks = sorted(STR_NA_VALUES - {"None"})  # That one is often a real category.
    assert read(*marks) == [{}] * len(marks)


def test_grades_are_labels_and_codes():
    assert read("--", "***", "---", categorical="a") == [{"a": "--"}, {"a": "***"}, {}]
    Path("a.csv").write_text(lines("a,y / 1,-- / 2,*** / 3,#N/A / 4,-"))
    assert [y for _, y in read_events("a.csv")] == ["--", "***", "-"]


@pytest.mark.parametrize(
    ("names", "cells", "following"),
    [
        ("t", "2015Q3 2015Q4 2016Q1", "2016-04-01"),
        ("t", "1998_Q2 1998_Q3 Q4_1998", "1999-01-01"),
        ("t", "2020-W52 2020-W53 2021-W01", "2021-01-11"),
        ("t", "1968 1969 1970", "1971-01-01"),
        ("t", "202411 202412 2025M01", "2025-02-01"),
        ("t", "20240227 20240228 20240229", "2024-03-01"),
        ("t", "1700000000 1700000060 1700000120", "2023-11-14 22:16:20"),
        ("t", "1700000000000 1700003600000 1700007200000", "2023-11-15 01:13:20"),
        ("year,month", "2023,11 2023,12 2024,1", "2024-02-01"),
        ("Jahr,Monat", "2023,Dec 2024,Jan 2024,Feb", "2024-03-01"),
        ("quarter,year", "3,2023 4,2023 1,2024", "2024-04-01"),
        ("year,week", "2020,52 2020,53 2021,1", "2021-01-11"),
        ("year,month,day", "2024,2,28 2024,2,29 2024,3,1", "2024-03-02"),
        ("date,hr", "2024-01-01,22 2024-01-01,23 2024-01-02,0", "2024-01-02 01:00"),
    ],
)
def test_periods_unix_times_and_times_in_several_columns(names, cells, following):
    rows = "".join(f"{cell.replace('_', ' ')},{i}\n" for i, cell in enumerate(cells.split()))
    times = [f"--time={name}" for name in names.split(",")]
    run(*times, "--horizon", 1, "--strict", "--checkpoint", "c", stdin=f"{names},y\n{rows}")
    (row,) = cli("forecast", "c").rows
    assert row["time"].replace("T", " ").startswith(following)


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_model_reads_cells_as_it_did(version):
    old = {"parse_strings": True, "missing": [], "time": ["t"], "plain_cells": version == 1}
    rule = CellRule(Schema.restored(upgraded_schema(old)), "")
    for text in "#N/A", "---", "1.2M", "20250102T030405Z", "2025-02-03t10:00:00z":
        assert rule.features("a", text) == (("a", text),)
    assert rule.features("a", "$5") == (("a", "$5" if version == 1 else 5),)
    assert rule.category("a", "NA") == (() if version == 1 else (("a", "NA"),))
    with pytest.raises(BadCell):
        rule.calendar("t", "2015Q1")


def test_categorical_keeps_codes_as_written():
    found = read("01234", "NA", "", "?", "$5", categorical="A")
    assert found == [{"a": "01234"}, {"a": "NA"}, {}, {}, {"a": "$5"}]
    assert read("NA", categorical="a", missing="NA") == [{}]


@pytest.mark.parametrize(
    ("cell", "pattern", "expected"),
    [
        ("01/02/2025", "%d/%m/%Y", {"a.weekday": "Sat", "a.month": "02"}),
        ("01/02/2025", "%m/%d/%Y", {"a.weekday": "Thu", "a.month": "01"}),
        ("31/12/2024 24:00", "%d/%m/%Y %H:%M", NEW_YEAR | {"a.hour": "00"}),
        ("01/01/25 09 EST", "%d/%m/%y %H %Z", NEW_YEAR | {"a.hour": "09"}),
        ("11/2023", "%m/%Y", {"a.month": "11"}),
        ("02/29 10:00", "%m/%d %H:%M", {"a.hour": "10", "a.month": "02"}),
        ("Sat 10:00", "%a %H:%M", {"a.hour": "10", "a.weekday": "Sat"}),
        ("2025 01 3", "%G %V %u", NEW_YEAR),
        ("18.00.00", "%H.%M.%S", {"a.hour": "18"}),
        ("3600", "%s", {"a.weekday": "Thu", "a.month": "01", "a.hour": "01"}),
    ],
)
def test_other_spellings_of_time(cell, pattern, expected):
    assert read(cell, time="a", time_format=pattern) == [expected]
    with pytest.raises(DataError, match="--time-format"):
        read(cell, time="a")


@pytest.mark.parametrize("formatted", [False, True])
def test_a_time_has_the_parts_that_it_holds_and_no_others(formatted):
    for cell, pattern, expected in [
        ("2023-11", "%Y-%m", {"a.month": "11"}),
        ("Mar 05 10:00", "%b %d %H:%M", {"a.hour": "10", "a.month": "03"}),
    ]:
        assert read(cell, time="a", time_format=pattern if formatted else None) == [expected]


@pytest.mark.parametrize(
    ("row", "patterns"),
    [
        ("2025-01-01,09:30:00", []),
        ("01/01/2025,9:30 AM", ["%d/%m/%Y"]),
        ("20250101,093012", ["%Y%m%d", "%H%M%S"]),
        ("01/01/2025,09.30.00", ["%d/%m/%Y %H.%M.%S"]),
    ],
)
def test_a_date_and_a_clock_in_two_columns(row, patterns):
    Path("a.csv").write_text(f"a,clock,y\n{row},1\n")
    expected = [(NEW_YEAR | {"clock.hour": "09"}, 1)]
    options = {"time": ["A", "clock"], "time_format": patterns, "strict": True}
    assert list(read_events("a.csv", **options)) == expected
    assert patterns or list(read_events("a.csv")) == expected
    flags = [f"--time-format={pattern}" for pattern in patterns]
    run("a.csv", "--time", "a", "--time", "clock", *flags, "--solver", "sgd", "--checkpoint", "c")
    assert set(load("c").weights) == {"a.weekday=Wed", "a.month=01", "clock.hour=09"}


def test_parquets_own_types():
    columns = {"a": [datetime(2025, 1, 1, 9)], "d": [date(2025, 1, 1)], "on": [True], "y": [1]}
    pl.DataFrame(columns).write_parquet("a.parquet")
    day = {"d.weekday": "Wed", "d.month": "01"}
    assert list(read_events("a.parquet")) == [(NEW_YEAR | day | {"a.hour": "09", "on": 1}, 1)]


def test_labels_match_across_case_and_spaces():
    text = "a,y\n" + "1,Spam\n-1, ham\n1,SPAM \n-1,HAM\n" * 3
    result = run("--model", "perceptron", "--predictions", "-", stdin=text)
    assert [(row["y"], row["prediction"]) for row in result.rows[-2:]] == [
        ("Spam", "Spam"),
        ("ham", "ham"),
    ]


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        ([f"order-{i}" for i in range(300)], "looks like an id"),
        (["12 kg", "15 kg"], "looks like numbers"),
        (["1.2 mi", "900 yd"], "looks like numbers"),
        (["12kg", "12kg", "unknown", "15kg"], "looks like numbers"),
        (["1Fam", "1Fam", "2fmCon", "Duplex", "Twnhs"], None),
        (["1Fam"] * 3, None),
        (["3G", "4G", "5G", "wifi", "cable", "fibre"], None),
        (["01/02/2025", "02/02/2025"], "looks like dates"),
        (["5.3.2025 10:00", "6.3.2025 10:00"], "looks like dates"),
        (["1", "2", "err", "oops"], "mixes numbers with text such as 'err'"),
        (["red", "green", "Red", "RED"], "'red' and 'Red', which count as two"),
        (["2025-01-01", "Total"], "adds up the others"),
        (["red", "green"] * 200, None),
        ([i / 7 for i in range(300)], None),
    ],
)
def test_one_warning_for_a_doubtful_column(cells, advice):
    Path("a.csv").write_text(as_csv([{"a": cell, "y": 1} for cell in cells]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(read_events("a.csv"))
    assert [advice in str(warning.message) for warning in caught] == [True] * bool(advice)


@pytest.mark.parametrize("name", ["OrderDate", "time"])
def test_a_spreadsheets_day_numbers_get_a_warning(name):
    Path("a.csv").write_text(lines(f"{name},update,y / 45292,45292,1"))
    with pytest.warns(UserWarning, match=f"'{name}' looks like a spreadsheet's") as caught:
        list(read_events("a.csv"))
    assert len(caught) == 1


def test_numbers_are_read_and_written_exactly():
    random = np.random.default_rng(0)
    any_bits = [n for (n,) in struct.iter_unpack("d", random.bytes(40_000)) if np.isfinite(n)]
    usual = (random.normal(size=5000) * 10.0 ** random.integers(-20, 20, 5000)).tolist()
    texts = [*map(repr, any_bits + usual), *(f"{n:.6f}" for n in usual), *(f"{n:E}" for n in usual)]
    texts += ["9007199254740993", "0." + "0" * 400 + "1", "1" * 40, "5e-324", "1e23", "-0.0"]
    rows = run("--predictions", "-", stdin="a,y\n" + "".join(f"1,{text}\n" for text in texts)).rows
    assert [float(row["y"]) for row in rows] == list(map(float, texts))


def test_users_text_stays_text():
    ids = ['a,"b"', "two\nlines", "\x1b[31mred", "[bold]x", "007"]
    text = as_csv([{"id": id, "a": 1, "y\x1b[2J": 2} for id in ids])
    assert [row["id"] for row in run("--id", "id", "--predictions", "-", stdin=text).rows] == ids
    shown = cli("run", "--by", "id", stdin=text * 2 + "\x1b[2J,1,\x1b]0;x\n")
    assert "\x1b" not in shown.out + shown.err
    assert "[bold]x" in shown.out


def test_a_gap_is_missing_and_not_zero():
    text = lines("t,h,y / 20,,1 / 21,40,2")
    Path("a.csv").write_text(text)
    assert list(read_events("a.csv")) == [({"t": 20}, 1), ({"t": 21, "h": 40}, 2)]
    assert len(predictions(stdin=text)) == 2


@pytest.mark.parametrize("form", ['="{}"', '"=""{}"""'])
@pytest.mark.parametrize("options", [{}, {"categorical": "code"}, {"time": "day"}])
def test_a_protected_cell_reads_as_the_text_inside(form, options):
    rows = [
        ["1.234", "00123", "2025-01-01", "red", "2603,66"],
        ["", "00124", "2025-01-02", "N/A", "-3 €"],
    ]
    for name, each in ("a.csv", form), ("b.csv", "{}"):
        body = [";".join(map(each.format, row)) for row in rows]
        Path(name).write_text("\n".join(["a;code;day;colour;y", *body, ""]))
    events = list(read_events("a.csv", strict=True, **options))
    assert events == list(read_events("b.csv", **options))
    assert [(x.get("a"), y) for x, y in events] == [(1234, 2603.66), (None, -3)]


def test_protected_ids_keys_and_labels_lose_their_wrapping():
    text = lines('id,k,a,y / ="01",="07",1,="yes" / ="02",07,2,="no" / 03,="07",3,yes')
    options = "run", "--model", "logistic", "--id", "id", "--by", "k", "--predictions", "-"
    plain = text.replace('="', "").replace('"', "")
    assert cli(*options, stdin=text).rows == cli(*options, stdin=plain).rows


def test_an_older_model_keeps_a_protected_cell_as_a_category():
    rule = CellRule(Schema(notations=("money", "written dates")), "")
    assert rule.features("a", '="12"') == (("a", '="12"'),)
