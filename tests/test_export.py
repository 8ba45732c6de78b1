"""The exported JSON, through the manual's scorer, and the SQL, through two databases."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from support import ROOT, as_csv, cli, lines, read_rows

from streamlearn import LinearRegression

ODD = 'it\'s "x"=; --'  # A column's name.
TOWNS = ["Bath", "O'Neill", "'); DROP TABLE events; --", 'a"b=c\\', "Zürich", "10-20"]
WORDS = ["free", "Prize!", "don\u2019t", "東京", "£5", "café"]


def table(count, labels=0, far=False):
    random, rows = np.random.default_rng(count), []
    for i in range(count):
        a, b, c = (random.normal(size=3) * (10 ** (i % 6) if far else 1)).round(3).tolist()
        town, code = random.integers(len(TOWNS)), random.integers(3)
        at = datetime(2025, 1, 1) + timedelta(hours=int(random.integers(2000)))
        y = 5 * a + abs(b) + town / 2 + code + at.hour / 9 + random.normal(0, 0.3)
        rows.append(
            {
                "shop": ["p", "q/r", "new"][i % (2 + far)],
                "a": a,
                "years": i % 4 / 2,
                ODD: ["NA", "", "-999"][i % 3] if i % 7 == 3 else b + 50,
                "rare": c if i % 9 == 0 else "",
                "flat": c if far else 0,
                "flag": ["true", "false"][i % 5 == 0],
                "town": "Unseen" if far and i % 4 == 0 else TOWNS[town],
                "code": "" if i % 13 == 0 else code,
                "at": "" if i % 17 == 0 else at.isoformat(" "),
                "note": " ".join(random.choice(WORDS, 3)),
                "y": ["ham", "it's", "egg"][int(y // 6) % labels] if labels else abs(y + 30),
            }
        )
    return rows


def exported(options, labels=0, when=()):
    """Return rows that go far beyond the learned ones, and `predict`'s output for them."""
    options += " --categorical code --missing -999" + " --drop note" * ("--text" not in options)
    train = as_csv(table(300, labels))
    done = cli("run", "--checkpoint", "m.json", *options.split(), stdin=train)
    assert done.status == 0, done.err
    text = as_csv(table(60, labels, far=True))
    Path("rows.csv").write_text(text)
    return read_rows(text), cli("predict", "m.json", "rows.csv", *when).rows


def export(*arguments):
    done = cli("export", "m.json", *arguments)
    assert done.status == 0, done.err
    return done.out


def scorer():
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S):
        assert "streamlearn" not in code
        exec(code, names)
    return names["predict"]


def in_databases(sql, frame):
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("events", database, index=False)
        yield pd.read_sql(sql, database)
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("events", frame)
        yield database.sql(sql).df()


def numbers(rows, name):
    """An empty cell is NaN, as are `None` and NULL in an array of floats."""
    expected = np.array([row[name] or "nan" for row in rows], float)
    return pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ("", 0),
        ("--nonlinear --cross a,town --cross at.weekday,code,town --cross a,a", 0),
        ("--solver exact --by shop", 0),
        ("--loss poisson --exposure years --nonlinear", 0),
        ("--loss quantile --exposure years", 0),
        ("--by shop --by flag --interval 0.9", 0),
        ("--model logistic --nonlinear --threshold 0.3", 2),
        ("--model logistic --by shop", 2),
        ("--model logistic", 3),
        ("--model logistic --by shop --by flag", 3),
        ("--by shop --nonlinear", 0),
        ("--by shop --loss gamma --exposure years --nonlinear", 0),
        ("--model logistic --learning-rate 0.0001 --by shop", 3),
        ("--model perceptron --by shop", 2),
    ],
)
def test_json_and_sql_give_the_numbers_of_predict(options, labels):
    rows, expected = exported(options, labels)
    described, predict = json.loads(export()), scorer()
    scored = [predict(described, row) for row in rows]
    if labels == 3:
        known = [i for i, row in enumerate(expected) if row["confidence"]]
        assert [max(scored[i]) for i in known] == numbers(
            [expected[i] for i in known], "confidence"
        )
    else:
        field = "score" if "perceptron" in options else "probability" if labels else "prediction"
        assert np.array(scored, float) == numbers(expected, field)

    sql = export("--format", "sql")
    for frame in pd.DataFrame(rows), pd.read_csv("rows.csv", parse_dates=["at"]):
        if "--by flag" in options:
            frame["flag"] = [row["flag"] for row in rows]
        for found in in_databases(sql, frame.assign(row=range(len(rows)))):
            found = found.sort_values("row")
            if labels:
                assert [*found.prediction.fillna("")] == [row["prediction"] for row in expected]
            else:
                assert found.prediction.to_numpy(float) == numbers(expected, "prediction")
            if "probability" in found:
                assert found.probability.to_numpy(float) == numbers(expected, "probability")
            assert ("probability" in found) == (described["link"] == "logit")


@pytest.mark.parametrize("options", ["--text note --cross note,town", "--text note --hash 6"])
def test_words_and_hashes_are_in_the_json_and_refused_in_sql(options):
    rows, expected = exported(options + " --cross a,code")
    described, predict = json.loads(export()), scorer()
    assert [predict(described, row) for row in rows] == numbers(expected, "prediction")
    error = cli("export", "m.json", "--format", "sql").error(2)
    assert "--text" in error
    assert ("--hash" in error) == ("--hash" in options)


def test_columns_that_were_not_kept_are_not_hashed():
    rows, expected = exported("--keep a --keep town --keep code --hash 4")
    described, predict = json.loads(export()), scorer()
    assert [predict(described, row) for row in rows] == numbers(expected, "prediction")


def test_the_recent_correction_is_exported_on_request():
    cli("run", ROOT / "streams/drifting.csv", "--checkpoint", "m.json")
    text = "".join((ROOT / "streams/drifting.csv").read_text().splitlines(True)[:5])
    scored = {}
    for flag in "--recent", "--long-run":
        described = json.loads(export(flag))
        scored[flag] = [scorer()(described, row) for row in read_rows(text)]
        assert scored[flag] == numbers(
            cli("predict", "m.json", flag, stdin=text).rows, "prediction"
        )
    assert scored["--recent"] != scored["--long-run"]


def test_sql_gives_null_for_a_notation_that_it_cannot_read():
    model = LinearRegression(solver="exact")
    for a in 1, 2:
        model.learn_one({"a": a, "at": datetime(2025, 1, 1)}, 10 * a)
    model.save("m.json")
    frame = pd.DataFrame({"a": ["$1,200", "3", "2e+1", "none"], "at": [None, "1 Jan 2025", "", ""]})
    for found in in_databases(export("--format", "sql"), frame):
        assert [*found.prediction.fillna(-1)] == pytest.approx([-1, -1, 200, 0])


def test_sql_reads_yes_and_no_after_duckdb_has_made_them_booleans():
    Path("rows.csv").write_text(lines("paid,y / Yes,5 / No,2"))
    cli("run", "rows.csv", "--solver", "exact", "--checkpoint", "m.json")
    with duckdb.connect() as database:
        database.execute("CREATE TABLE events AS FROM 'rows.csv'")
        assert database.sql(export("--format", "sql")).fetchall() == [(True, 5, 5), (False, 2, 2)]


def test_what_cannot_be_exported_is_named():
    cli("run", "--checkpoint", "m.json", "--horizon", 1, stdin=lines("y / 1 / 2"))
    assert "--horizon" in cli("export", "m.json").error(2)
    assert "json or sql" in cli("export", "m.json", "--format", "xml").error(2)
    options = "--time at --time-format %d/%m/%Y --checkpoint t.json"
    cli("run", *options.split(), stdin=lines("at,y / 01/02/2025,1"))
    assert "--time-format" in cli("export", "t.json", "--format", "sql").error(2)
