"""Stopping, crashing and resuming."""

import gzip
import json
import resource
import signal
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from support import SOLVERS, as_csv, late_rows, lines, live, mixed_rows, run, wait_until

from streamlearn import LinearRegression, load

SAVING = "--checkpoint", "run.json", "--predictions", "out.csv"
TWO_EVENTS = lines("a,y / 1,2 / 2,4")


def outputs():
    return Path("out.csv").read_bytes(), Path("run.json").read_bytes()


def afresh():
    Path("out.csv").unlink()
    Path("run.json").unlink()


def saved_events():
    with suppress(FileNotFoundError):
        return json.loads(Path("run.json").read_text())["content"]["run"]["validation"]["events"]
    return 0


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
@pytest.mark.parametrize(
    "extra",
    ["", "--by shop", "--delay 5", "--by shop --delay 9", "--by shop --id id --join-labels"],
)
def test_resuming_is_bit_identical(kind, solver, extra):
    rows = mixed_rows(300, kind, keys=3)
    records = as_csv(late_rows(rows) if "join" in extra else rows).splitlines(keepends=True)
    options = "a.csv", "--model", kind, "--solver", solver, "--window", 40, *extra.split(), *SAVING
    Path("a.csv").write_text("".join(records))
    expected = run(*options).final, outputs()

    afresh()
    stop = 2 + len(kind + solver + extra) ** 3 % 250
    Path("a.csv").write_text("".join(records[:stop]))
    run(*options)
    Path("a.csv").write_text("".join(records))
    resumed = run("a.csv", *SAVING)  # The checkpoint knows the other options.
    assert f"going on with a.csv from line {stop + 1}" in resumed.err
    assert (resumed.final, outputs()) == expected


@pytest.mark.parametrize("form", ["csv", "csv.gz", "jsonl", "parquet"])
def test_sigkill_at_several_moments_loses_and_repeats_nothing(form):
    frame, path = pl.DataFrame(mixed_rows(3000)), f"a.{form}"
    frame.write_csv("a.csv")
    frame.write_ndjson("a.jsonl")
    frame.write_parquet("a.parquet")
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    expected = run(path, *SAVING).final, outputs()

    afresh()
    for moment in 1, 400, 1100, 1900:
        with live("run", path, *SAVING, "--checkpoint-every", 7, "--every", 3) as program:
            wait_until(lambda moment=moment: saved_events() >= moment)
            program.finish(signal.SIGKILL)
    assert (run(path, *SAVING).final, outputs()) == expected
    assert list(Path().glob(".*")) == []


def test_what_was_written_after_the_checkpoint_is_written_once():
    options = "a.csv", *SAVING, "--rejects", "bad.csv"
    Path("a.csv").write_text(TWO_EVENTS + "x\n")
    run(*options)
    early = Path("run.json").read_bytes()
    Path("a.csv").write_text(TWO_EVENTS + "x\n3,6\nz\n")
    expected = run(*options).final, outputs()
    Path("run.json").write_bytes(early)
    assert (run(*options).final, outputs()) == expected
    assert Path("bad.csv").read_text() == lines("a,y / x / z")


def test_a_finished_file_is_not_learned_again():
    Path("a.csv").write_text(TWO_EVENTS)
    assert [run("a.csv", *SAVING).final["events"] for _ in range(2)] == [2, 2]


def test_a_last_line_without_an_end_is_not_joined_to_the_next():
    Path("a.csv").write_text(TWO_EVENTS[:-1])
    run("a.csv", *SAVING)
    Path("a.csv").write_text(TWO_EVENTS + "3,6\n")
    final = run("a.csv", *SAVING).final
    assert (final["events"], final["skipped"]) == (3, 0)


def test_other_input_is_learned_from_its_start():
    Path("a.csv").write_text(TWO_EVENTS)
    run("a.csv", *SAVING)
    Path("a.csv").write_text(lines("y,a / 6,3 / 8,4 / 10,5"))
    assert "learning from the start of a.csv" in run("a.csv", *SAVING).err
    assert "learning from the start of stdin" in run(*SAVING, stdin=TWO_EVENTS).err
    model = LinearRegression()
    for a in 1, 2, 3, 4, 5, 1, 2:
        model.learn_one({"a": a}, 2 * a)
    assert load("run.json").weights == model.weights
    assert pl.read_csv("out.csv")["event"].to_list() == [1, 2, 3, 4, 5, 6, 7]


def test_epochs_resume():
    Path("a.csv").write_text(as_csv(mixed_rows(20)))
    options = "a.csv", "--solver", "batch", *SAVING, "--epochs"
    expected = run(*options, 5).final, outputs()
    afresh()
    run(*options, 2)
    assert (run(*options, 5).final, outputs()) == expected


def test_a_run_goes_on_from_a_model_saved_in_python():
    model = LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 1}, 2)
    model.save("run.json")
    run(*SAVING, stdin=lines("a,y / 2,4"))
    assert Path("out.csv").read_text().endswith(",4.0,3.0\n")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_on_a_quiet_pipe_saves(ending):
    with live("run", "--json", "--every", 2, *SAVING, "--solver", "exact") as program:
        program.send(TWO_EVENTS)
        program.line()
        assert program.finish(ending).final["events"] == 2
    assert load("run.json").weights == {"a": 2}


def test_a_second_process_is_refused():
    with live("run", *SAVING, "--checkpoint-every", 1) as program:
        program.send(TWO_EVENTS)
        wait_until(lambda: saved_events() == 2)
        before = outputs()
        assert "in use" in run(*SAVING, stdin=TWO_EVENTS).error()
        assert outputs() == before


@pytest.mark.parametrize(
    "option", ["--model perceptron", "--solver exact", "--learning-rate 1", "-t a", "--by a"]
)
def test_options_may_not_contradict_it(option):
    run(*SAVING, stdin=TWO_EVENTS)
    before = outputs()
    assert "contradicts run.json" in run(*SAVING, *option.split(), stdin=TWO_EVENTS).error(2)
    assert outputs() == before


def test_a_failing_write_leaves_the_last_checkpoint_intact():
    run("--checkpoint", "run.json", stdin=TWO_EVENTS)
    before = Path("run.json").read_bytes()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = run("--checkpoint", "run.json", stdin=TWO_EVENTS, preexec_fn=fill_the_disk)
    assert "cannot save" in result.error()
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"run.json": before}


def test_a_divergence_leaves_the_last_checkpoint_intact():
    run(*SAVING, "--solver", "sgd", stdin=TWO_EVENTS)
    before = Path("run.json").read_bytes()
    assert "diverged" in run(*SAVING, stdin="a,y\n" + "101000,20\n" * 9).error()
    assert Path("run.json").read_bytes() == before


def test_bad_data_keeps_what_came_before_and_a_corrected_file_goes_on():
    Path("a.csv").write_text(TWO_EVENTS + "3\n4,8\n")
    run("a.csv", *SAVING, "--strict").error()
    assert saved_events() == 2
    Path("a.csv").write_text(TWO_EVENTS + "3,6\n4,8\n")
    assert run("a.csv", *SAVING, "--strict").final["events"] == 4


@pytest.mark.parametrize("rotation", ["renamed", "renamed, no header", "cut short"])
def test_follow_goes_through_half_lines_and_rotation(rotation):
    log = Path("log.csv")
    log.write_text("a,y\n1,10\n2,2")

    def next_label():
        return program.line().split(",")[1]

    with live("run", log, "--follow", "--json", "--predictions", "-", *SAVING[:2]) as program:
        assert (next_label(), next_label()) == ("y", "10.0")
        with log.open("a") as file:
            file.write("0\n")
        assert next_label() == "20.0"
        if rotation != "cut short":
            log.rename("log.1.csv")
        log.write_text("3,30\n" if "no header" in rotation else "a,y\n3,30\n")
        assert next_label() == "30.0"
        final = program.finish(signal.SIGTERM).final
    assert (final["events"], final["skipped"]) == (3, 0)
    assert run(log, *SAVING[:2]).final["events"] == 3
