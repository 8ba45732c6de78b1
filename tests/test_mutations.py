"""Damaged text ends in events or in one of our errors, however it is cut, and in linear time.

`make test-mutations` tries many more than `make test` does.
"""

import csv
import io
import json
import os
import random
import re
import subprocess
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
from support import PATIENCE, as_csv, lines

from streamlearn import StreamlearnError, read_events
from streamlearn._sources.cells.columns import FEATURE_ROLES
from streamlearn._sources.cells.rule import BadCell, CellRule
from streamlearn._sources.cells.schema import Schema

ROUNDS = int(os.environ.get("MUTATIONS", "100"))
SAMPLES = {
    "csv": 'a,"b c",y / 1,"x, ""z""",2.5 / -3e2,"two\nlines",4 / ,2025-01-02 03:04,$5 / 7,red,8',
    "semicolons": "Report /  / a;b;y / kg;m;kW / 980;2;1 / 1.234;NA;3 / 1,5;1 Jan 2025;(4)",
    "spaces": '# note / a   b  y /  1  "x z"  2 / 10  red  20 / 3 4 5',
    "jsonl": '{"a": 1, "b": {"c": "x"}, "y": 2} / {"a": -3e2, "y": "4"} / {"b": [null], "y": 5}',
    "arff": "@relation r / @attribute a real / @attribute b {x,'z w'} / @attribute d date 'yy-MM' "
    "/ @attribute y real / @data / 1,x,25-01,2 / {0 3, 1 'z w'}, {2} / % note / ?,x,?,4,",
    "svmlight": "1 qid:3 1:2.5 7:-1e-3 # note / # comment / -1 cost:2 2:1 / +1 / 0.5 1:1 2:2 3:3",
    "vw": "1 2 'id |a:0.5 x:2 y city:ely |b z / -1 tag|a x:-1e-3 / | x / 0.5 1 0 | x y z",
}
CELLS = [
    *("-1.5e3", "1,234.5", "1 234", "$(1,200.50)", "12,5 %", "12,34,567", "true", "NA", "9.0"),
    *("2025-01-02T03:04:05.5+01:00", "Tue, 31 Dec 2024 24:00 GMT", "Jan 5th, 2025 3:00 PM"),
    *("01/Jan/25:10:00:00 -0130", "9999-12-31 23:59:60", "23:59", "Feb 29 10:00", "1735693200"),
]
PIECES = [
    *",;\t|\"' \n\n\r#%{}[]():\\.-+eE$@019\0",
    *("\ufeff", "é", "\u0301", "\u0663", "²", "1e999", "nan", "9" * 30, "24:00"),
]


def mutated(text, chance):
    for _ in range(chance.randint(1, 4)):
        start, other = chance.randrange(len(text) + 1), chance.randrange(len(text) + 1)
        new = chance.choice(["", chance.choice(PIECES), text[other : other + chance.randrange(12)]])
        text = text[:start] + new + text[start + chance.choice([0, 0, 1, 1, 5]) :]
    return text


def outcome(**options):
    """Return the events, or None after an error, and the number of rows that were named."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            events = list(read_events("input", unlabelled=True, **options))
        except StreamlearnError:
            return None, 0
    assert {warning.category for warning in caught} <= {UserWarning}
    return events, sum(", line " in str(warning.message) for warning in caught)


@pytest.mark.parametrize("form", SAMPLES)
def test_damaged_files(form, monkeypatch):
    chance, read, readable = random.Random(form), os.read, 0
    for _ in range(ROUNDS):
        text = mutated(lines(SAMPLES[form]), chance)
        Path("input").write_bytes(text.encode())
        whole = outcome()
        with monkeypatch.context() as patch:
            patch.setattr(os, "read", lambda descriptor, _: read(descriptor, 16))
            assert outcome() == whole, repr(text)
        readable += bool(whole[0])
    assert readable > ROUNDS / 5


def test_damaged_cells_are_read_as_pythons_own_readers_have_them():
    """The compiled parser takes the plain numbers of CSV, and the cell rule takes all of JSON's."""
    chance = random.Random(0)
    cells = [mutated(chance.choice(CELLS), chance) for _ in range(20 * ROUNDS)]
    rows = [{"k": 0.5, "a": cell, "y": 1} for cell in cells if "\ufeff" not in cell]
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    Path("input").write_bytes(text.getvalue().encode())
    from_csv, _ = outcome()
    Path("input").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert from_csv == outcome(decimal=".")[0]
    for (x, _), row in zip(from_csv, rows, strict=True):
        with suppress(ValueError):
            if row["a"].isascii() and abs(number := float(row["a"])) < 1e308:
                assert x["a"] == number


def test_short_fields_in_long_rows_are_read_as_they_are_alone():
    """Fields of up to eight bytes have a parser of their own, where a row of numbers goes on."""
    chance, names = random.Random(0), [f"c{i}" for i in range(30)]

    def field():
        signs = "0123456789" * 12 + "." * 8 + "-+e/: x" * (chance.random() < 0.1)
        return chance.choice(["", "-"]) + "".join(chance.choices(signs, k=chance.randint(1, 9)))

    rows = [dict.fromkeys(names, "0.5")]
    rows += [{name: field() for name in names} for _ in range(5 * ROUNDS)]
    rows = [row | {"y": "1"} for row in rows]
    Path("input").write_text(as_csv(rows))
    from_csv, _ = outcome()
    Path("input").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert from_csv == outcome(decimal=".")[0]
    for (x, _), row in zip(from_csv, rows, strict=True):
        for name in filter(lambda name, row=row: re.fullmatch(r"-?\d+\.?\d*", row[name]), names):
            assert x[name] == float(row[name])


@pytest.mark.parametrize("pattern", [(), ("%s",), ("%b %d %H:%M",), ("%Y-%m-%dT%H:%M:%S.%f%z",)])
def test_damaged_cells_are_values_or_bad_cells(pattern):
    chance, rule = random.Random(1), CellRule(Schema(time=("a",), time_format=pattern), None)
    read = 0
    for _ in range(20 * ROUNDS):
        cell = mutated(chance.choice(CELLS), chance)
        for role in FEATURE_ROLES:
            with suppress(BadCell):
                values = [pair[-1] for pair in rule.pairs("a", role, cell)]
                assert all(isinstance(value, str) or abs(value) < float("inf") for value in values)
                read += bool(values)
    assert read > 20 * ROUNDS


LONG_CELLS = """
import warnings
from pathlib import Path
from streamlearn import StreamlearnError, read_events

warnings.simplefilter("ignore")
for run in {runs!r}:
    cell = run * (300_000 // len(run)) + "x"
    Path("input").write_text({template!r}.replace("CELL", cell))
    try:
        list(read_events("input", **{options!r}))
    except StreamlearnError:
        pass
"""
RUNS = ["1", " ", "1,", "1.", "1,000", "1 ", "$", "(", "1:", "1-", '""', "\\'", "\u0315\u0300", "{"]


@pytest.mark.parametrize(
    ("template", "options"),
    [
        ('a,b,t,y\n"CELL","1CELL","CELL",1\n', {"categorical": "b", "time": "t"}),
        ('t,y\n"2025-01-01 10:00CELL",1\n', {"time": "t", "time_format": "%Y-%m-%d %H:%M %Z"}),
        ("CELL\nCELL\n", {"target": "y"}),
        ('{"a": "CELL", "y": 1}\n{"CELL": {"a": CELL}}\n', {}),
        ("@relation r\n@attribute a {CELL}\n@attribute y real\n@data\nCELL,1\n{CELL}\n", {}),
        ("1 1:1\n1 1:CELL\nCELL\n", {}),
        ("1 | a\n1 |n CELL\n1 |CELL a\n1:CELL | a\nCELL | a\n", {}),
    ],
)
def test_long_cells_do_not_hang(template, options):
    """Any of these would take minutes in quadratic time."""
    program = LONG_CELLS.format(runs=RUNS, template=template, options=options)
    subprocess.run([sys.executable, "-c", program], check=True, timeout=2 * PATIENCE)


def test_a_whole_number_of_any_length_in_json():
    Path("input").write_text('{"a": ' + "1" * 100_000 + ', "y": 2}\n')
    assert outcome() == ([({}, 2)], 1)
