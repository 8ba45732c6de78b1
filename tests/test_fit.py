"""`fit`, and the external sort behind it."""

import json
import sys
from datetime import date, timedelta
from pathlib import Path
from signal import SIGINT

import numpy as np
import polars as pl
import pytest
from support import as_csv, cli, lines, live, mixed_rows, predictions, read_rows, run, wait_until

from streamlearn._cli import main
from streamlearn._running import external_sort
from streamlearn._sources.transports import source

SORTED = "x,y\n" + "".join(
    f"{i % 10 + 7 * (i >= 200)},{['no', 'yes'][i >= 200]}\n" for i in range(400)
)


def fit(*arguments, **options):
    return cli("fit", "--json", *arguments, **options)


def shuffled(rows, seed=0):
    return [rows[i] for i in np.argsort(np.random.default_rng(seed).random(len(rows)))]


def varied_rows(count):
    start = date(2024, 1, 1)
    return [
        {
            "id": f"e{i}",
            "day": start + timedelta(i),
            "note": f"word{i % 5} other{i % 3}",
            "w": i % 4,
        }
        | row
        for i, row in enumerate(mixed_rows(count, keys=3))
    ]


def as_vw(rows):
    return "".join(f"{i % 7} |n a:{row['a']} {row['colour']}\n" for i, row in rows)


VARIED = [
    "--id",
    "id",
    "--time",
    "day",
    "--text",
    "note",
    "--weight",
    "w",
    "--by",
    "shop",
    "--interval",
    "0.8",
]


@pytest.fixture
def fit_with_a_tiny_buffer(monkeypatch, capfd):
    """Runs `fit` here, so that a small table is spilled, and merged on more than one level."""
    for name, value in ("BUFFER_BYTES", 20_000), ("PAGE_BYTES", 4000), ("MAX_RUNS", 3):
        monkeypatch.setattr(external_sort, name, value)
    monkeypatch.setattr(source, "CHUNK_BYTES", 300)
    spill, spills = external_sort.ExternalSort._spill, []
    monkeypatch.setattr(external_sort.ExternalSort, "_spill", lambda own: spills.append(spill(own)))

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["", "fit", "--predictions", "out.csv", *arguments])
        assert main._invoke() == 0, capfd.readouterr().err
        assert len(spills) > 3
        return [row["prediction"] for row in read_rows(Path("out.csv").read_text())]

    return invoke


def test_it_equals_a_run_on_the_shuffled_rows(fit_with_a_tiny_buffer):
    rows = varied_rows(600)
    Path("a.csv").write_text(as_csv(rows))
    expected = run(*VARIED, "--predictions", "-", stdin=as_csv(shuffled(rows, 5)))
    result = fit("a.csv", *VARIED, "--seed", 5, "--predictions", "-")
    assert result.final == expected.final
    assert [row | {"event": ""} for row in result.rows] == [
        r | {"event": ""} for r in expected.rows
    ]
    assert all(row["id"] == f"e{int(row['event']) - 1}" for row in result.rows)
    spilled = fit_with_a_tiny_buffer("a.csv", *VARIED, "--seed", "5")
    assert spilled == [row["prediction"] for row in expected.rows]


def test_a_sparse_format(fit_with_a_tiny_buffer):
    rows = list(enumerate(mixed_rows(1500)))
    Path("a.vw").write_text(as_vw(rows))
    assert fit_with_a_tiny_buffer("a.vw") == predictions(
        "--format", "vw", stdin=as_vw(shuffled(rows))
    )


def test_sources_of_several_formats_and_columns():
    rows = mixed_rows(90)
    pl.DataFrame(rows[:30]).write_parquet("a.parquet")
    rows[30:60] = [row | {"a": None} for row in rows[30:60]]
    Path("b.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[30:60]))
    result = fit("a.parquet", "b.jsonl", "-", "-t", "y", stdin=as_csv(rows[60:]))
    assert result.final["metrics"] == run(stdin=as_csv(shuffled(rows))).final["metrics"]


def test_a_forecaster_gets_the_rows_in_time_order(fit_with_a_tiny_buffer):
    rows = [
        {"day": date(2024, 1, 1) + timedelta(i // 3), "shop": f"s{i % 3}", "y": i % 21 + i % 5}
        for i in range(900)
    ]
    Path("a.csv").write_text(as_csv(sorted(shuffled(rows), key=lambda row: row["shop"])))
    options = "--time", "day", "--by", "shop", "--horizon", "2"
    assert fit_with_a_tiny_buffer("a.csv", *options) == predictions(*options, stdin=as_csv(rows))


def test_a_table_sorted_by_its_label():
    options = "--model", "logistic", "--checkpoint", "m.json"
    result = run(*options, stdin=SORTED)
    assert result.final["sorted_by_label"]
    assert "mean nothing" in result.err and "fit" in result.err
    assert "fit" in cli("predict", "m.json", stdin="x\n0\n").error()
    assert "fit" in cli("serve", "--read-only", "--checkpoint", "m.json", "--port", 0).error()
    assert "mean nothing" in cli("compare", stdin=SORTED).err

    result = fit(*options, stdin=SORTED)
    assert 0.8 < result.final["metrics"]["accuracy"] < 0.9  # At best, 85% can be told apart.
    assert not result.err
    predicted = cli("predict", "m.json", stdin=SORTED)
    assert (predicted.rows[0]["prediction"], predicted.rows[-1]["prediction"]) == ("no", "yes")
    assert "mean nothing" not in predicted.err


@pytest.mark.parametrize("labels", ["a" * 90 + "b" * 90 + "a" * 90, "a" * 300 + "b" * 3])
def test_a_stream_with_long_spells_is_not_taken_for_sorted(labels):
    text = "x,y\n" + "".join(f"1,{label}\n" for label in labels)
    assert "sorted_by_label" not in run("--model", "logistic", stdin=text).final


def test_class_one_is_the_rare_label_whatever_the_seed():
    text = "x,y\n" + "1,spam\n" * 20 + "0,ham\n" * 25
    for seed in range(4):
        assert fit("--model", "logistic", "--seed", seed, stdin=text).final["positive"] == "spam"


def test_a_run_goes_on_from_the_checkpoint_which_fit_then_leaves_alone():
    rows = mixed_rows(120)
    Path("a.csv").write_text(as_csv(rows[:100]))
    for _ in range(2):  # It may replace its own model.
        assert fit("a.csv", "--checkpoint", "m.json").final["events"] == 100
    Path("a.csv").write_text(as_csv(rows))
    expected = run(stdin=as_csv(shuffled(rows[:100]) + rows[100:])).final
    assert run("a.csv", "--checkpoint", "m.json").final == expected
    saved = Path("m.json").read_bytes()
    assert "would overwrite" in fit("a.csv", "--checkpoint", "m.json").error(2)
    assert Path("m.json").read_bytes() == saved


def test_several_passes_are_scored_on_rows_that_they_left_out():
    random = np.random.default_rng(0)
    rows = [{"name": f"n{i}", "y": y} for i, y in enumerate(random.normal(size=500).tolist())]
    result = fit("--learning-rate", 0.1, "--epochs", 30, stdin=as_csv(rows) + "bad,row,here\n")
    training = [report for report in result.reports if report["epoch"] == 30]
    final = result.final
    assert training[0]["metrics"]["mse"] < 0.1 < 0.7 < final["metrics"]["mse"]
    counts = [final[name] for name in ("validation", "events", "labelled", "skipped")]
    assert counts == ["holdout", 500, 50, 1]


def test_bad_rows_are_counted_and_kept():
    result = fit("--rejects", "bad.csv", stdin=lines("a,y / 1,2 / 2,x / 3,6 / 4,8"))
    assert (result.final["events"], result.final["skipped"]) == (3, 1)
    assert "line 3" in result.err
    assert Path("bad.csv").read_text() == lines("a,y / 2,x")
    assert "no events" in fit(stdin="a,y\n").error()
    assert "line 4" in fit("--solver", "sgd", stdin=lines("a,y / 1,2 / 1,2 / 1e200,2")).error()


def test_a_signal_saves_nothing():
    with live("fit", "--checkpoint", "m.json", "--rejects", "bad.csv") as program:
        program.send("a,y\n" + "1,2\n" * 200 + "1,2,3\n")
        wait_until(lambda: Path("bad.csv").exists() and Path("bad.csv").read_text())
        result = program.finish(SIGINT)
    assert (result.status, Path("m.json").exists()) == (130, False)
    assert "nothing is saved" in result.err
