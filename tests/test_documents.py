"""Workbooks, JSON documents, and the types that pandas stores in Parquet."""

import io
import json
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import lines, predictions, run

from streamlearn import DataError, LinearRegression, read_events

FRAME = pd.DataFrame({"shop": ["p", "q", None], "a": [1.5, None, 3], "y": [2, 4, 7]})
RECORDS = json.loads(FRAME.to_json(orient="records"))
EVENTS = [({"shop": "p", "a": 1.5}, 2), ({"shop": "q"}, 4), ({"a": 3}, 7)]
COLUMNS = {name: [row[name] for row in RECORDS] for name in FRAME}
ROWS = [list(row.values()) for row in RECORDS]
TYPED = [{"name": name, "type": "any"} for name in FRAME]


def events(name, **options):
    return list(read_events(name, strict=True, **options))


def workbook(name="a.xlsx", **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "document",
    [
        *(
            json.loads(FRAME.to_json(orient=orient))
            for orient in ("columns", "records", "index", "split", "table")
        ),
        json.loads(pl.DataFrame(RECORDS).write_json()),
        COLUMNS,
        {"count": 3, "next": None, "results": RECORDS},
        {"help": "x", "result": {"records": RECORDS, "box": {"x": [0, 1], "y": [0, 1]}}},
        {"latitude": 52, "units": {"a": "mm"}, "daily": COLUMNS},
        [list(FRAME), *ROWS],
        {"values": [list(FRAME), *ROWS]},
        {"range": "A1:C4", "majorDimension": "ROWS", "values": [list(FRAME), *ROWS]},
        {"columns": list(FRAME), "rows": ROWS},
        {"headers": list(FRAME), "rows": ROWS},
        {"columns": TYPED, "rows": ROWS},
        {"columns": TYPED, "data": ROWS},
        {"columns": TYPED, "rows": RECORDS},
        {"result": {"fields": [{"id": name} for name in FRAME], "records": RECORDS}},
        {"tables": {"first": {"columns": TYPED, "rows": ROWS}}},
        {"tables": [{"name": "first", "columns": TYPED, "rows": ROWS}]},
    ],
)
def test_json_documents_in_their_usual_shapes(document, indent):
    for ending in ("", "\n"):
        Path("a.json").write_text(json.dumps(document, indent=indent) + ending)
        assert events("a.json") == events("a.json", target="y", format="json") == EVENTS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_an_index_of_times_is_kept(orient):
    frame = FRAME.set_index(pd.date_range("2025-01-01 09:00", periods=3))
    frame.to_csv("a.csv")
    frame.to_json("a.json", orient=orient, date_format="iso")
    with pytest.warns(UserWarning, match="calling it 'time'"):
        assert events("a.json") == events("a.csv")


def test_an_array_is_read_whatever_its_extension():
    Path("a.jsonl").write_text(json.dumps(RECORDS))
    assert events("a.jsonl") == EVENTS


def test_json_lines_that_resemble_a_document_stay_events():
    Path("a.json").write_text('{"a": {"p": 1}, "y": {"p": 2}}\n' * 2)
    assert events("a.json") == [({"a.p": 1}, 2)] * 2
    Path("a.json").write_text('{"a": 1, "items": [{"b": 1}], "y": 2}\n')
    assert events("a.json", target="y", drop="items") == [({"a": 1}, 2)]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("nested", "target"),
    [
        ([[1, 2], [3, 4]], None),
        ([["p", "q"], ["r", "s"]], None),
        ([["p", 1], ["q", 2]], None),
        ([["p", "q"], [1, 2]], "y"),
    ],
)
def test_an_event_with_a_nested_list_stays_an_event(nested, target, count):
    Path("a.json").write_text((json.dumps({"a": 1, "values": nested, "y": 2}) + "\n") * count)
    assert events("a.json", target=target, drop="values") == [({"a": 1}, 2)] * count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"a": 1, "y": 2},\n{"a": 1,', "line 3: the JSON is broken"),
        ('// Exported today\n[{"a": 1, "y": 2}]', "line 1: the JSON is broken"),
        ('{\n"a": 1\n}\n{\n"a": 2\n}', "a second value begins"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "several tables: 'train', 'test'"),
        ("[[" * 100_000, "levels of nesting"),
    ],
    ids=["broken", "comment", "two values", "two tables", "deep"],
)
def test_a_bad_document_is_refused_with_its_cause(text, message):
    Path("a.json").write_text(text)
    with pytest.raises(DataError, match=message):
        events("a.json")


def test_a_document_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("streamlearn._sources.formats.json_document.MAX_JSON_BYTES", 1 << 20)
    Path("a.json").write_text(json.dumps(RECORDS * 20_000))
    with pytest.raises(DataError, match="past the limit of 1 MiB"):
        events("a.json")


def test_a_sheet_is_read_as_its_csv():
    start = datetime(2025, 1, 1, 22)
    rows = [
        [start + timedelta(hours=i), start.date() + timedelta(i), i > 1, i / 8 or None, 1000 + i, i]
        for i in range(4)
    ]
    header = ["at", "day", "open", "a", "code", "y"]
    total = ["Total", None, None, 0.75, None, 6]
    table = [["Sales by hour"], [], header, *rows, total, [], ["Source: the till"]]
    workbook(Notes=[["Ask Finance"]], Sales=[[None, *row] for row in table], Empty=[])
    pd.DataFrame(rows, columns=header).to_csv("a.csv", index=False)
    with pytest.warns(UserWarning) as caught:
        assert list(read_events("a.xlsx", categorical="code")) == events(
            "a.csv", categorical="code"
        )
    notes = " ".join(str(warning.message) for warning in caught)
    assert "taking line 3 as the header" in notes
    assert "line 8: this row is the sum" in notes
    piped = predictions("--solver", "sgd", "--drop", "code", stdin=Path("a.xlsx").read_bytes())
    assert piped[:4] == predictions("a.csv", "--solver", "sgd", "--drop", "code")


def test_several_sheets_need_a_choice():
    workbook(Jan=[["a", "y"], [1, 2], [2, 4]], Feb=[["a", "y"], [3, "#N/A"], ["#DIV/0!", 8]])
    with pytest.raises(DataError, match="sheets 'Jan', 'Feb'; name one with --sheet"):
        events("a.xlsx")
    with pytest.raises(DataError, match="no sheet 'Mar'; it has 'Jan', 'Feb'"):
        events("a.xlsx", sheet="Mar")
    assert events("a.xlsx", sheet="feb") == [({}, 8)]
    for sheet, count in ("Jan", 2), ("Feb", 4), ("Feb", 4):
        assert run("a.xlsx", "--sheet", sheet, "--checkpoint", "c").final["events"] == count


@pytest.mark.parametrize("name", ["a.json", "a.xlsx"])
def test_a_document_is_resumed_where_it_stopped(name):
    rows = [{"a": "x" if i == 5 else i, "y": "oops" if i == 5 else 2 * i} for i in range(9)]
    Path("a.json").write_text(json.dumps(rows, indent=1))
    workbook(Data=[["a", "y"], *(list(row.values()) for row in rows)])
    assert "'oops'" in run(name, "--strict", "--checkpoint", "c").error()
    assert predictions(name, "--checkpoint", "c") == predictions(name)[5:]


def test_a_small_workbook_that_would_be_huge_is_refused(monkeypatch):
    book = workbook(Data=[["a", "y"], [1, 2]])
    book["Data"]["CV900000"] = 1
    book.save("far.xlsx")
    with pytest.raises(DataError, match="stray cells far from the table"):
        events("far.xlsx")
    monkeypatch.setattr("streamlearn._sources.formats.workbook.MAX_WORKBOOK_BYTES", 1 << 20)
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(3 << 20))
    with pytest.raises(DataError, match="unpacks to 3 MiB"):
        events("a.xlsx")


def test_other_archives_are_named():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", lines("a,y / 1,2"))
    with pytest.raises(DataError, match="a zip archive, and not a workbook"):
        events("a.zip")
    Path("a.xlsx").write_bytes(Path("a.zip").read_bytes()[:40])
    with pytest.raises(DataError, match="cannot be read as a workbook"):
        events("a.xlsx")


def test_a_mark_for_missing_matches_its_float32():
    frame = pd.DataFrame({"a": np.float32([1, -999.9, 2]), "y": np.float32([2, 3, -999.9])})
    frame.to_parquet("a.parquet")
    assert events("a.parquet", missing=-999.9) == [({"a": 1}, 2), ({}, 3)]
    expected = LinearRegression(solver="sgd")
    expected.learn_many(pd.DataFrame({"a": [1, None, 2]}), [2, 3, 4])
    for rows in frame[["a"]], pl.from_pandas(frame[["a"]]), frame[["a"]].to_records(index=False):
        model = LinearRegression(solver="sgd", missing=-999.9)
        model.learn_many(rows, [2, 3, 4])
        assert model.weights == expected.weights
    Path("a.csv").write_text(lines("a,y / 100000000,1"))
    assert events("a.csv", missing=99999999) == [({"a": 1e8}, 1)]


def test_pandas_categoricals_are_categories():
    pd.DataFrame({"c": pd.Categorical([10, 20, None]), "y": [1, 2, 3]}).to_parquet("a.parquet")
    assert events("a.parquet") == [({"c": "10"}, 1), ({"c": "20"}, 2), ({}, 3)]


@pytest.mark.parametrize("unit", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-TUE", "D", "h", "15min"])
def test_a_period_is_its_start(unit):
    for start in "1961-03-05", "2024-01-03":
        periods = pd.period_range(start, periods=9, freq=unit)
        pd.DataFrame({"t": periods, "y": 1}).to_parquet("a.parquet")
        starts = periods.start_time if unit[-1] in "hn" else periods.start_time.date
        pd.DataFrame({"t": starts, "y": 1}).to_parquet("b.parquet")
        assert events("a.parquet") == events("b.parquet")


def test_an_int96_time_out_of_range_is_missing():
    times = pa.array([datetime(9999, 12, 31), datetime(2025, 1, 1, 9)], pa.timestamp("us"))
    table = pa.table({"t": times, "y": [1, 2]})
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    expected = {"t.hour": "09", "t.weekday": "Wed", "t.month": "01"}
    assert events("a.parquet") == [({}, 1), (expected, 2)]


def test_svmlight_has_nan_as_scikit_learn_reads_it():
    from sklearn.datasets import load_svmlight_file

    text = b"1 1:NaN 2:3\n2 1:-nan 2:NAN\n3 1:4\n"
    Path("a.svm").write_bytes(text)
    matrix, ys = load_svmlight_file(io.BytesIO(text), zero_based=True)
    rows = [{str(j): v for j, v in enumerate(row) if v == v and v} for row in matrix.toarray()]
    assert events("a.svm") == list(zip(rows, ys, strict=True))


def test_vowpal_wabbits_unnamed_features_nan_and_tabs():
    """The expected values are those of Vowpal Wabbit 9.11's own parser."""
    Path("a.vw").write_text("1 |a :2 x:NaN :3 y\n2 | :4\nid7\t3 |a x\n4\t|a x\n")
    with pytest.warns(UserWarning, match="line 3: what comes before a tab is ignored"):
        assert events("a.vw", unlabelled=True) == [
            ({"a^0": 2, "a^1": 3, "a^y": 1}, 1),
            ({"0": 4}, 2),
            ({"a^x": 1}, 3),
            ({"a^x": 1}, None),
        ]


def test_arffs_declared_values_are_never_missing():
    header = "@relation r\n@attribute c {null,n/a,b}\n@attribute y {null,hit}\n@data\n"
    Path("a.arff").write_text(header + lines("null,hit / n/a,null / ?,hit / b,?"))
    assert events("a.arff") == [({"c": "null"}, "hit"), ({"c": "n/a"}, "null"), ({}, "hit")]
