"""svmlight and Vowpal Wabbit's text."""

import gzip
import random
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from support import as_csv, cli, lines, predictions, progressive, run

from streamlearn import DataError, LinearRegression, load, read_events

MATRIX = sparse.random(80, 30, 0.2, "csr", rng=0) * 10
LABELS = (MATRIX @ np.arange(30.0)).round(3)


def read(text, name="t", **options):
    Path(name).write_text(lines(text))
    with warnings.catch_warnings(record=True, action="always") as caught:
        events = list(read_events(name, unlabelled=True, **options))
    return events, "\n".join(str(warning.message) for warning in caught)


@pytest.fixture
def svm():
    dump_svmlight_file(MATRIX, LABELS, "a.svm", comment="made up", query_id=np.arange(80) // 40)
    return Path("a.svm").read_text()


def test_svmlight_agrees_with_scikit_learn(svm):
    matrix, labels = load_svmlight_file("a.svm", zero_based=True)
    rows = [dict(zip(map(str, row.indices), row.data, strict=True)) for row in matrix]
    assert list(read_events("a.svm")) == list(zip(rows, labels, strict=True))


@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_the_same_rows_give_the_same_predictions_in_any_format(svm, solver):
    events = list(read_events("a.svm"))
    expected = progressive(LinearRegression(solver=solver), *zip(*events, strict=True))
    table = as_csv([{str(j): x.get(str(j)) for j in range(30)} | {"y": y} for x, y in events])
    wabbit = "".join(f"{y} | {' '.join(f'{k}:{v!r}' for k, v in x.items())}\n" for x, y in events)
    for data in svm, gzip.compress(svm.encode()), wabbit, wabbit.replace("\n", "\r\n"), table:
        assert list(map(float, predictions("--solver", solver, stdin=data))) == expected


@pytest.mark.parametrize(
    ("line", "x", "y"),
    [
        ("+1 3:2 10:-1e-2 # 5:5", {"3": 2, "10": -0.01}, 1),
        ("3:2\t4:nan", {"3": 2}, None),
        ("1 |a x:2 y |b:0.5 x:3 z", {"a^x": 2, "a^y": 1, "b^x": 1.5, "b^z": 0.5}, 1),
        ("-1 2 'id | x x #y 7 |", {"x": 2, "#y": 1, "7": 1}, -1),
        ("0.5 id|a city:Zürich |:2 x", {"a^city=Zürich": 1, "x": 2}, 0.5),
        ("|a x:+2", {"a^x": 2}, None),
        ("'id |a x:2", {"a^x": 2}, None),
    ],
)
def test_one_line_is_known_by_its_content(line, x, y):
    assert read(f"\ufeff# A comment | 1 /  / {line}") == ([(x, y)], "")


@pytest.mark.parametrize(("name", "text"), [("a.svm", "1"), ("a.libsvm", "1"), ("a.vw", "1 |")])
def test_known_by_extension(name, text):
    assert read(text, name) == ([({}, 1)], "")


@pytest.mark.parametrize(
    "header", ["a|b|y", "a | b | y", "|b c|y", "1 | 2 | 3", "2024 sales|2025 sales|y"]
)
def test_pipes_between_columns_are_not_vowpal_wabbit(header):
    assert [y for _, y in read(f"{header} / 4|5|6")[0]] == [6]


def test_weights_and_tags():
    table = lines("tag,w,a,y / p,2,1,3 / q,0.5,2,1 / ,,1,1 / p,0,3,9")
    wabbit = lines("3 2 p| a / 1 0.5 'q | a:2 / 1 | a / 9 0 p| a:3")
    svmlight = lines("3 qid:p cost:2 1:1 / 1 qid:q cost:0.5 1:2 / 1 1:1 / 9 qid:p cost:0 1:3")
    arff = "@attribute tag string\n@attribute a real\n@attribute y real\n@data\n"
    arff += lines("p,1,3,{2} / {0 q, 1 2, 2 1} {0.5} / ,1,1 / p,3,9,{0}")
    for role in "--id", "--by":
        options = "--solver", "sgd", "--predictions", "-", role
        expected = run("--weight", "w", *options, "tag", stdin=table).rows
        for text, tag in (wabbit, "tag"), (svmlight, "qid"), (arff, "tag"):
            assert run(*options, tag, stdin=text).rows == expected


def test_labels_are_spelled_as_they_came():
    text = lines("+1 1:1 / -1 1:-1 / +1 1:2")
    assert predictions("--model", "perceptron", stdin=text)[-1] == "+1"


def test_drop_and_missing():
    text = "1 |a x y:-9 |b x z"
    assert read(text, drop=["b^z"], missing=-9) == ([({"a^x": 1, "b^x": 1}, 1)], "")
    events, said = read(text, drop=["a", "c"])
    assert events == [({"b^x": 1, "b^z": 1}, 1)]
    assert said == "t has no feature or namespace 'c' for --drop"


@pytest.mark.parametrize("option", ["--target", "--categorical", "--id"])
def test_options_for_columns_are_refused(option):
    assert f"no column '3' for {option}" in run(option, 3, stdin="1 3:1\n").error(2)


@pytest.mark.parametrize(
    ("good", "bad", "reason"),
    [
        ("1 1:1", "1 2:x", ": '2:x' is not an index with a finite number"),
        ("1 1:1", "1 a:1", ": 'a:1' is not an index"),
        ("1 1:1", "1 2", ": '2' is not an index"),
        ("1 1:1", "1 2:1e999", ": '2:1e999' is not an index with a finite number"),
        ("1 1:1", "oops 2:1", ", column 'label': 'oops' is not a number"),
        ("1 | a", "1 a:1", ": there is no | before the features"),
        ("1 | a", "1 | a:1.2.3", ": 'a:1.2.3' is not a name with a finite number"),
        ("1 | a", "1 | a:", ": 'a:' is not a name"),
        ("1 | a", "1 |n:x a", ": 'n:x' is not a name"),
        ("1 | a", "1 id | a", ": '1 id' is not a label, a weight and a tag"),
        ("1 | a", "1 -2 | a", ", column 'weight': -2.0 cannot be a weight"),
    ],
)
def test_a_bad_line_is_named_skipped_and_kept(good, bad, reason):
    result = run("--rejects", "rejects", stdin=lines(f"{good} / {bad} / {good}"))
    assert f"stdin, line 2{reason}" in result.err
    assert (result.final["events"], result.final["skipped"]) == (2, 1)
    assert Path("rejects").read_text() == lines(bad)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("1:0.5 2:1 |f a", "cost-sensitive"),
        ("1:2:0.4 | a", "contextual bandits"),
        ("shared |user a", "several lines"),
        ("ccb shared |user a", "conditional contextual bandits"),
        ("slates shared 1 |user a", "slates"),
        ("ca 1.5:0.6:0.1 | a", "continuous actions"),
        ("1,3 | a", "several labels"),
        ("1,3 2:1", "several labels"),
    ],
)
def test_other_kinds_of_label_are_refused_by_name(line, kind):
    with pytest.raises(DataError, match=f"line 1: .* {kind}"):
        read(line)


def test_what_may_surprise_gets_a_note():
    assert read("0 1 0 | a") == ([({"a": 1}, 0)], "")
    assert "initial prediction, is not used" in read("0 1 0.5 | a")[1]
    assert "put a space after it" in read("1|f a:1")[1]


def test_a_resumed_run_goes_on_in_the_format_and_its_model_predicts():
    head, tail = lines("1 |f a:2 / 3 |f b"), lines("|f a b / 2 |f a c")
    Path("log").write_text(head)
    run("log", "--checkpoint", "c.json", "--predictions", "p.csv")
    Path("log").write_text(head + tail)
    run("log", "--checkpoint", "c.json", "--predictions", "p.csv")
    assert Path("p.csv").read_text() == run("log", "--predictions", "-").out
    (row,) = cli("predict", "c.json", stdin="|f a:2 c\n").rows
    assert float(row["prediction"]) == load("c.json").predict_one({"f^a": 2, "f^c": 1})


def test_listed_features_in_a_cycle_do_not_free_their_array():
    program = """
import gc, numpy as np
from streamlearn._kernel.features import LISTED_FEATURE, Features

names = {}
groups, starts = np.zeros(8, np.uint64), np.zeros(1, np.intp)
names[0] = Features.listed(names, np.zeros(9, LISTED_FEATURE)[1:], groups, starts)
del names
gc.collect()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_late_labels():
    wabbit, table = (
        lines("1 | a / 2 | b / 3 | a b / 4 | a"),
        lines("a,b,y / 1,,1 / ,1,2 / 1,1,3 / 1,,4"),
    )
    assert predictions("--delay", 1, stdin=wabbit) == predictions("--delay", 1, stdin=table)


@pytest.mark.parametrize("name", ["a.vw", "a.csv"])
def test_short_numbers_are_read_as_python_reads_them(name):
    """Those of up to eight characters have a parser of their own."""
    chance, texts = random.Random(0), []
    for _ in range(4000):
        digits = [*chance.choices("0123456789", k=chance.randint(1, 10))]
        digits.insert(chance.randint(0, len(digits)), chance.choice(["", ".", "."]))
        texts.append(chance.choice(["", "-"]) + "".join(digits))
    rows = [{f"x{j}": texts[i + j] for j in range(20)} for i in range(0, len(texts), 20)]
    if name == "a.vw":
        text = "".join(f"1 | {' '.join(map(':'.join, row.items()))}\n" for row in rows)
    else:
        text = as_csv([row | {"y": 1} for row in rows])
    Path(name).write_text(text)
    expected = [{column: float(cell) for column, cell in row.items()} for row in rows]
    assert [x for x, _ in read_events(name)] == expected
