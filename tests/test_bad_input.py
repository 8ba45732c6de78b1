"""Every row is accounted for, and what cannot be read ends in one clear line."""

import gzip
import json
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import lines, live, predictions, run

from streamlearn import DataError, read_events
from streamlearn._cli import main

GOOD = lines("a,b,y / 1,2,3 / 6,7,8")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("4,5", "line 3: expected 3 fields, found 2"),
        ("4,5,6,7", "line 3: expected 3 fields, found 4"),
        ("4,5,oops", "line 3, column 'y': 'oops' is not a number"),
        ("4,5,inf", "line 3, column 'y': 'inf' is not finite"),
        ('"4,5,6', "line 3: a quote opens here"),
    ],
)
def test_a_bad_row_is_named_skipped_and_kept(row, reason):
    text = GOOD.replace("6,7,8", f"{row}\n6,7,8")
    result = run("--rejects", "rejects.csv", "--predictions", "-", stdin=text)
    assert f"warning: stdin, {reason}" in result.err
    assert (result.final["events"], result.final["skipped"]) == (2, 1)
    assert [row["prediction"] for row in result.rows] == predictions(stdin=GOOD)
    assert Path("rejects.csv").read_text() == f"a,b,y\n{row}\n"
    assert reason in run("--strict", stdin=text).error()


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "2025-02-30"])
def test_a_bad_cell_is_missing(cell):
    result = run("--predictions", "-", stdin=GOOD + f"1,{cell},2\n3,4,5\n")
    assert "line 4, column 'b'" in result.err
    assert (result.final["skipped"], result.final["bad_cells"]) == (0, 1)
    assert [row["prediction"] for row in result.rows] == predictions(stdin=GOOD + "1,,2\n3,4,5\n")


def test_bad_json():
    text = lines('{"a": 1, "y": 2} / {"a": 1, / [1] /  / {"a": [1], "y": 2} / {"a": 1, "y": "x"}')
    result = run("--rejects", "rejects", stdin=text)
    assert [result.final[name] for name in ("events", "skipped", "bad_cells")] == [2, 3, 1]
    assert "line 2: the JSON is broken" in result.err
    assert Path("rejects").read_text() == lines('{"a": 1, / [1] / {"a": 1, "y": "x"}')


def test_a_weight_that_cannot_be_one():
    text = lines("w,a,y / 1,1,1 / -1,1,1 / heavy,1,1 / ,1,1")
    assert run("--weight", "w", stdin=text).final["skipped"] == 2


def test_only_the_first_few_get_warnings():
    result = run(stdin=GOOD + "1\n" * 500)
    assert (result.err.count("warning"), result.final["skipped"]) == (6, 500)


def test_an_open_quote_swallows_nothing():
    result = run(stdin=lines('a,y / 1,2 / "3,4 / 5,6') + "7,8\n" * 1_000_000)
    assert "line 3: a quote opens here" in result.err
    assert (result.final["events"], result.final["skipped"]) == (1_000_002, 1)


def test_two_stray_quotes_swallow_nothing():
    final = run(stdin=lines('a,b,y / 1,2,3 / "1,2,3 / 4,5,6 / 7,8",9 / 1,2,3')).final
    assert final["events"] + final["skipped"] == 5


def test_short_rows_under_the_header_are_not_taken_for_it():
    final = run(stdin=lines("a,c,y / 1,x / 2,z / 3,x,4")).final
    assert (final["target"], final["events"], final["skipped"]) == ("y", 1, 2)


def test_a_bad_row_that_arrives_alone_is_counted():
    with live("run", "--json", "--every", 2) as program:
        program.send(GOOD)
        program.line()
        program.send("oops\n")
        assert program.finish().final["skipped"] == 1


def test_files_joined_by_cat():
    final = run(stdin=lines("a,y / 1,2 / a,y / 2,4")).final
    assert (final["events"], final["skipped"]) == (2, 0)


def test_the_library_warns_or_raises():
    Path("a.csv").write_text(GOOD + "1\n")
    with pytest.warns(UserWarning, match="a.csv, line 4"):
        assert len(list(read_events("a.csv"))) == 2
    with pytest.raises(DataError, match="line 4"):
        list(read_events("a.csv", strict=True))


REFUSED = {
    "line 3: this is not utf-8 text; name its encoding": "a,y\n1,2\né,3\n".encode("cp1252"),
    "--encoding": GOOD.encode("utf-16"),
    "if it is UTF-16": GOOD.encode("utf-16-le"),
    "two columns are named 'a'": lines("a,a,y / 1,2,3"),
    "line 3: the columns change order": lines("a,y / 1,2 / y,a / 2,4"),
    "ends too soon": gzip.compress(GOOD.encode())[:-9],
    "cannot be read as a workbook": b"PK\x03\x04rest",
    "the JSON is broken": '[{"a": 1, "y": 2}',
    "cannot be read as Parquet": b"PAR1\x15rest",
    "limit of 20,000": lines(" / ".join([",".join(f"c{i}" for i in range(20_001))] * 2)),
    "20,000 keys": json.dumps(dict.fromkeys(range(20_001), 1)),
    "32 levels": '{"a":' * 33 + "1" + "}" * 33,
    "levels of nesting": '{"a":' + "[" * 100_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(cause):
    assert cause in run(stdin=REFUSED[cause]).error()


@pytest.mark.parametrize("start", ["", "a,y\n1,2\n", '{"a": "'])
def test_an_endless_record_is_refused_before_it_ends(start):
    with live("run") as program:
        with pytest.raises(BrokenPipeError):
            for piece in [start, *["x" * (1 << 20)] * 32]:
                program.send(piece)
        assert "limit of 4 MiB" in program.finish().error()


def test_too_many_features_are_refused():
    text = "a,y\n" + "".join(f"id{i},1\n" for i in range(1001))
    assert "line 1002: 'a=id1000' is past" in run("--solver", "exact", stdin=text).error()


PIECES = [
    *(b",", b";", b"\t", b'"', b"\n", b"\n", b"\r", b" ", b"\0", b"\xef\xbb\xbf", b"\xc3", b"#"),
    *(b"a", b"y", b"1", b"0", b"-2.5", b"1e308", b"inf", b"NA", b"2025-01-01", b"1,234", b"true"),
    *(b"{", b"}", b":", b"[", b"]", b'{"a":', b'"y":', b'"\\ud800"', b"null", b"\x1f\x8b"),
]
STARTS = [b"", b"a,y\n", b"a;b;y\n1;2;1\n", b'{"a":1,"y":0}\n', b"PAR1\x15"]
COMMANDS = [
    "run",
    "run --model perceptron --predictions out.csv --rejects rejects.csv",
    "run --no-header --solver exact --json",
    "run --by a --delay 1",
    "run --id a --join-labels --solver sgd",
    "run --weight a --trace",
    "compare",
]


@settings(max_examples=700)
@given(
    start=st.sampled_from(STARTS),
    rest=st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join),
    command=st.sampled_from(COMMANDS),
)
def test_any_bytes_end_in_a_result_or_one_line(start, rest, command, capsys, monkeypatch):
    Path("input").write_bytes(start + rest)
    monkeypatch.setattr(sys, "argv", ["streamlearn", *command.split(), "input"])
    with warnings.catch_warnings(action="error"):
        status = main._invoke()
    errors = [line for line in capsys.readouterr().err.split("\n") if line.startswith("error: ")]
    assert len(errors) == (status != 0)
