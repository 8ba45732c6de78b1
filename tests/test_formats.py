"""One table gives the same predictions however it is saved, and however it arrives."""

import csv
import gzip
import io
import json
import os
import threading
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from river import evaluate, metrics
from support import as_csv, cli, features, lines, make, mixed_rows, predictions, progressive, run

from streamlearn import LinearRegression, read_events

NAMES = {"c0": "red", "c1": "dark, blue", "c2": 'say "é"', "c3": "two\nlines", "c4": "a;b|c"}
ROWS = [row | {"colour": NAMES[row["colour"]]} for row in mixed_rows(60)]
CLEAN = as_csv(ROWS)
HEADER = "b,a,colour,y\n"
BODY = CLEAN.removeprefix(HEADER)
EXPECTED = progressive(LinearRegression(), map(features, ROWS), [row["y"] for row in ROWS])


def cells(change, **dialect):
    return as_csv([{name: change(value) for name, value in row.items()} for row in ROWS], **dialect)


def comma(value):
    return str(value).replace(".", ",") if isinstance(value, float) else value


def each_row(change, header):
    records = [as_csv([row]).removeprefix(HEADER)[:-1] for row in ROWS]
    return "\n".join([header, *(change(i, record) for i, record in enumerate(records, 1)), ""])


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def parquet(frame):
    data = io.BytesIO()
    frame.write_parquet(data) if isinstance(frame, pl.DataFrame) else frame.to_parquet(data)
    return data.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": as_csv(ROWS, delimiter=";"),
    "tabs": as_csv(ROWS, delimiter="\t"),
    "pipes": as_csv(ROWS, delimiter="|"),
    "colons": (as_csv(ROWS, delimiter=":"), {"delimiter": ":"}),
    "decimal commas": cells(comma, delimiter=";"),
    "quoted decimal commas": (cells(comma), {"decimal": ","}),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "CRLF": as_csv(ROWS, lineterminator="\r\n"),
    "no last line end": CLEAN[:-1],
    "byte-order mark": "\ufeff" + as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "spaces": cells(lambda v: f" {'' if v is None else v} ").replace(HEADER, " b , a,colour , y\n"),
    "empty rows": "\n" + each_row(lambda i, row: row + "\n\n,,,\n  " * (i % 9 == 1), HEADER),
    "empty columns": each_row(lambda _, row: f",{row},,", ",b,a,colour,y,,"),
    "title": "Readings from the east hall\n" + CLEAN,
    "padded title": "Readings,,,\nExported: 2025-01-01,,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Readings,east hall,week 9,final\n" + CLEAN,
    "group names above the header": "Inputs,,,Result\n" + CLEAN,
    "comment": "# made by logger, v2\n" + CLEAN,
    "repeated header": each_row(lambda i, row: HEADER * (i % 20 == 0) + row, HEADER[:-1]),
    "R's row names": each_row(lambda i, row: f'"{i}",{row}', '"b","a","colour","y"'),
    "pandas' index": pd.DataFrame(ROWS).to_csv(),
    "letter case": ("b,a,colour,Y\n" + BODY, {"target": "y"}),
    "missing marks": cells(lambda value: "N/A" if value is None else value),
    "own missing mark": (cells(lambda v: "-200.0" if v is None else v), {"missing": "-200"}),
    "named columns": (BODY, {"columns": ["b", "a", "colour", "y"]}),
    "Windows text": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (as_csv(ROWS, delimiter="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined gzips": gzip.compress(CLEAN.encode()[:99]) + gzip.compress(CLEAN.encode()[99:]),
    "JSON Lines": jsonl(ROWS),
    "sparse JSON Lines": (
        jsonl({k: v for k, v in reversed(row.items()) if v is not None} for row in ROWS),
        {"target": "y"},
    ),
    "gzipped JSON Lines": gzip.compress(jsonl(ROWS).encode()),
    "JSON Lines with CR": jsonl(ROWS).replace("\n", "\r"),
    "ARFF": "@relation r\n@attribute b real\n@attribute a real\n@attribute colour string\n"
    + "@attribute y real\n@data\n"
    + "".join(",".join(repr(v).replace("None", "?") for v in r.values()) + "\n" for r in ROWS),
    "Parquet": parquet(pl.DataFrame(ROWS)),
}
each_way = pytest.mark.parametrize("way", SAVED)


def saved(way):
    data, options = SAVED[way] if isinstance(SAVED[way], tuple) else (SAVED[way], {})
    return data.encode() if isinstance(data, str) else data, options


@each_way
def test_from_a_file(way):
    data, options = saved(way)
    Path("table").write_bytes(data)
    flags = [f"--{k}={v if isinstance(v, str) else ','.join(v)}" for k, v in options.items()]
    result = run("table", *flags, "--strict", "--predictions", "-")
    assert [float(row["prediction"]) for row in result.rows] == EXPECTED


@each_way
@pytest.mark.filterwarnings("ignore:.*(as the header|is left out)")
def test_dripped_through_a_pipe(way, monkeypatch):
    data, options = saved(way)
    os.mkfifo("pipe")
    read = os.read
    monkeypatch.setattr(os, "read", lambda descriptor, _: read(descriptor, 3))
    threading.Thread(target=Path("pipe").write_bytes, args=[data], daemon=True).start()
    events = read_events("pipe", strict=True, unlabelled=True, **options)
    assert progressive(LinearRegression(), *zip(*events, strict=True)) == EXPECTED


@pytest.mark.parametrize("way", ["semicolons", "gzipped JSON Lines", "Parquet"])
def test_from_stdin(way):
    assert list(map(float, predictions(stdin=saved(way)[0]))) == EXPECTED


def test_sources_in_a_row_may_differ_in_format_order_and_case():
    Path("1.csv").write_text(as_csv(ROWS[:15]))
    turned = [{name.upper(): value for name, value in reversed(row.items())} for row in ROWS]
    Path("2.tsv").write_text(as_csv(turned[15:30], delimiter="\t"))
    Path("3.parquet").write_bytes(parquet(pl.DataFrame(ROWS[30:45])))
    said = predictions("1.csv", "2.tsv", "3.parquet", "-", stdin=jsonl(turned[45:]))
    assert list(map(float, said)) == EXPECTED


def test_a_wordy_header_over_nothing_but_text_is_no_title():
    final = run("--model", "perceptron", stdin=lines("Question 1,y / red,ham / blue,spam")).final
    assert (final["target"], final["events"]) == ("y", 2)


def test_without_a_header_columns_are_numbered():
    assert run("--no-header", stdin=BODY).final["target"] == "4"
    assert "give --no-header" in run(stdin=lines("1,2 / 3,4")).err


def test_nested_objects_get_dotted_names():
    nested = [{"at": {"gps": {"lat": 1.5}, "town": "Ely"}, "y": 2}]
    Path("a.jsonl").write_text(jsonl(nested))
    pl.DataFrame(nested).write_parquet("a.parquet")
    for path in "a.jsonl", "a.parquet":
        assert list(read_events(path)) == [({"at.gps.lat": 1.5, "at.town": "Ely"}, 2)]
        assert list(read_events(path, drop="at.town")) == [({"at.gps.lat": 1.5}, 2)]


def test_format_overrides_what_is_detected():
    Path("a.jsonl").write_text(CLEAN)
    assert list(map(float, predictions("a.jsonl", "--format", "csv"))) == EXPECTED


@pytest.mark.parametrize("kind", ["linear", "perceptron"])
def test_the_reader_plugs_into_river(kind):
    Path("a.csv").write_text(cli("generate", "sensors" if kind == "linear" else "phishing").out)
    name, metric = ("mse", metrics.MSE()) if kind == "linear" else ("accuracy", metrics.Accuracy())
    events, model = read_events("a.csv"), make(kind, "auto")
    if kind == "linear":  # `run` does not score the warm-up event, and river would.
        model.learn_one(*next(events))
    evaluate.progressive_val_score(events, model, metric)
    assert metric.get() == pytest.approx(run("a.csv", "--model", kind).final["metrics"][name])
