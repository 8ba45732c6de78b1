"""`streamlearn run`: metrics, reports, epochs, errors and pipes."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from river import metrics
from support import PATIENCE, PROGRAM, as_csv, cli, lines, live, mixed_rows, predictions, run

TWO_EVENTS = lines("a,y / 1,2 / 2,4")


def weighted(kind):
    rows = [{"w": i % 4 / 2} | row for i, row in enumerate(mixed_rows(400, kind))]
    options = "--model", kind, "--weight", "w", "--window", 50, "--predictions", "-"
    result = run(*options, stdin=as_csv(rows))
    pairs = zip(result.rows, rows, strict=True)
    said = "prediction" if kind == "linear" else "score"
    return result.final, [(out["y"], float(out[said]), row["w"]) for out, row in pairs if out["y"]]


def by_river(metric, triples):
    for y, prediction, w in triples:
        if w:
            metric.update(y, prediction, w)
    return pytest.approx(metric.get())


def test_regression_metrics_equal_rivers():
    final, texts = weighted("linear")
    triples = [(float(y), prediction, w) for y, prediction, w in texts]
    labelled, triples = len(triples), triples[final["warm_up"] :]
    y, said, w = np.array(triples).T
    assert final["metrics"] == {
        "mse": by_river(metrics.MSE(), triples),
        "rmse": by_river(metrics.RMSE(), triples),
        "mae": by_river(metrics.MAE(), triples),
        "r2": pytest.approx(1 - w @ (y - said) ** 2 / (w @ (y - np.average(y, weights=w)) ** 2)),
    }
    assert final["recent"]["mse"] == by_river(metrics.MSE(), triples[-50:])
    assert (final["events"], final["labelled"], final["skipped"]) == (400, labelled, 0)


def test_r2_equals_rivers():
    result = run("--predictions", "-", stdin=as_csv(mixed_rows(200)))
    triples = [(float(row["y"]), float(row["prediction"]), 1) for row in result.rows if row["y"]]
    assert result.final["metrics"]["r2"] == by_river(metrics.R2(), triples[1:])


def test_class_metrics_equal_rivers():
    final, texts = weighted("perceptron")
    triples = [(y == final["positive"], z >= 0, w) for y, z, w in texts]
    for name, metric in [
        ("accuracy", metrics.Accuracy),
        ("precision", metrics.Precision),
        ("recall", metrics.Recall),
        ("f1", metrics.F1),
    ]:
        assert final["metrics"][name] == by_river(metric(), triples)
    assert final["recent"]["accuracy"] == by_river(metrics.Accuracy(), triples[-50:])


def test_baselines_and_updates_by_hand():
    # After the warm-up, the means before each event are 2, 3 and the last labels 2, 4.
    assert run(stdin=lines("a,y / 0,2 / 0,4 / 0, / 0,9")).final["baselines"] == {
        "mean": {"mse": pytest.approx((4 + 36) / 2)},
        "last": {"mse": pytest.approx((4 + 25) / 2)},
    }
    text = lines("a,y / 1,0 / 1,0 / 1,0 / -3,1 / 1,0")
    final = run("--model", "perceptron", "--solver", "sgd", stdin=text).final
    assert (final["updates"], final["metrics"]["accuracy"]) == (1, 0.8)
    assert [figures["accuracy"] for figures in final["baselines"].values()] == [0.8, 0.6]


def test_a_row_without_a_target_is_only_predicted():
    result = run("--learning-rate", 0.5, "--predictions", "-", stdin=lines("a,y / 1,2 / 3, / 3,1"))
    assert result.out == lines("event,y,prediction / 1,2.0,0.0 / 2,,4.0 / 3,1.0,4.0")
    assert run(stdin=lines("a,y / 1, / 2,")).final["metrics"]["mse"] is None


def test_when_reports_come():
    text = as_csv(mixed_rows(20))
    Path("a.csv").write_text(text)
    assert [report["events"] for report in run("a.csv").reports] == [1, 2, 4, 8, 16, 20]
    assert [report["events"] for report in run("a.csv", "--every", 9).reports] == [9, 18, 20]


def test_plain_reports_name_the_solver_and_target_and_fit_80_columns():
    for kind in "linear", "perceptron":
        out = cli("run", "--model", kind, stdin=as_csv(mixed_rows(50, kind))).out
        assert "auto solver, predicting 'y'" in out
        assert "50 events, 45 labelled, 0 rows skipped" in out
        assert "\x1b" not in out
        assert max(map(len, out.splitlines())) <= 80


@pytest.mark.parametrize("scale", [1e-150, 1e7, 1e150])
def test_the_table_keeps_its_columns_whatever_the_figures(scale):
    text = "a,y\n" + "".join(f"{i},{scale * (-3) ** (i % 5)}\n" for i in range(20))
    _, _, header, *rows = cli("run", stdin=text).out.split("\n\n")[0].splitlines()
    ends = [[cell.end() for cell in re.finditer(r"\S+", row)] for row in (header, *rows)]
    assert ends == [ends[0]] * 7


def test_the_user_is_told_when_a_baseline_wins():
    text = "a,y\n" + "".join(f"1,{i // 50}\n" for i in range(200))
    assert "The model is behind" in cli("run", "--learning-rate", 0.001, stdin=text).out


def test_a_terminal_gets_a_progress_bar_and_no_markup():
    Path("a.csv").write_text(lines("a,[red]y / 1,2 / 2,4"))
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    options = {"stdout": theirs, "stderr": theirs, "env": environment, "timeout": PATIENCE}
    status = subprocess.run([*PROGRAM, "run", "a.csv"], **options).returncode
    shown = b""
    while b"Baselines" not in shown and select.select([ours], [], [], 5)[0]:
        shown += os.read(ours, 1 << 16)
    os.close(theirs)
    os.close(ours)
    assert status == 0, shown
    assert b"Baselines" in shown
    assert b"100%" in shown
    assert b"2 events, " in shown
    assert b"'[red]y'" in shown


@pytest.mark.parametrize("labels", [("1", "-1"), ("1", "2"), ("spam", "ham"), ("TRUE", "FALSE")])
def test_predictions_are_spelled_like_the_labels(labels):
    text = "a,y\n" + "1,{}\n-1,{}\n".format(*labels) * 5 + "1,\n-1,\n"
    assert tuple(predictions("--model", "perceptron", stdin=text)[-2:]) == labels


def test_positive_names_class_one():
    text = lines("a,y / 1,ham / -1,spam")
    options = "--model", "perceptron", "--positive"
    assert run(*options, "HAM", stdin=text).final["positive"].lower() == "ham"
    assert "'spma'" in run(*options, "spma", stdin=text).error()


def test_epochs_equal_the_file_repeated_and_are_called_training():
    Path("a.csv").write_text(as_csv(mixed_rows(30)))
    options = "a.csv", "--solver", "sgd"
    assert predictions(*options, "--epochs", 3) == predictions("a.csv", "a.csv", *options)
    final = run(*options, "--epochs", 3).final
    assert (final["epoch"], final["validation"], final["events"]) == (3, "training", 30)
    assert "Training RMSE" in cli("run", *options, "--epochs", 2).out


def test_batch_steps_once_a_pass():
    Path("a.csv").write_text(TWO_EVENTS)
    options = "a.csv", "--solver", "batch", "--learning-rate", 0.25
    # The mean gradient is 5 for the weight and 3 for the intercept.
    assert predictions(*options, "--epochs", 2) == ["0.0", "0.0", "2.0", "3.25"]
    assert "give --epochs" in run(*options).err


@pytest.mark.parametrize("solver", ["sgd", "averaged", "auto"])
def test_the_perceptron_stops_at_a_clean_pass_or_says_it_found_none(solver):
    options = "--model", "perceptron", "--solver", solver, "--epochs", 200
    Path("and.csv").write_text(lines("a,b,y / 0,0,0 / 0,1,0 / 1,0,0 / 1,1,1"))
    final = run("and.csv", *options).final
    assert final["converged"]
    assert final["epoch"] < 200
    assert final["metrics"]["accuracy"] == 1
    Path("xor.csv").write_text(lines("a,b,y / 0,0,0 / 0,1,1 / 1,0,1 / 1,1,0"))
    assert "Did not converge" in cli("run", "xor.csv", *options).out


@pytest.mark.parametrize(
    ("options", "text", "status", "causes"),
    [
        ("", "", 1, ["no events"]),
        ("", "a,y", 1, ["no events"]),
        ("", "a,y / 1,spam / 2,ham", 1, ["line 2", "'y'", "'spam'", "--model perceptron"]),
        ("", "a,y / 1", 1, ["no row of 1 could be used"]),
        ("-t Prise", "rooms,price / 1,2", 2, ["'rooms', 'price'", "Did you mean 'price'"]),
        ("--drop c", "a,y / 1,2", 2, ["no column 'c' for --drop"]),
        ("--drop a,b", "a,b,y / 1,2,3", 2, ["--drop once for each"]),
        ("--categorical a,b", "a,b,y / 1,2,3", 2, ["--categorical once for each"]),
        ("--model perceptron", "a,y / 1,ok / 2,warn / 3,fail", 1, ["4, column 'y'", "'warn'"]),
        ("--solver sgd", "pa,y" + " / 101000,20" * 9, 1, ["line 3", "event 2", "auto solver"]),
        ("--epochs 2", "a,y / 1,2", 2, ["--epochs"]),
        ("--solver exact --learning-rate 1", "", 2, ["would ignore"]),
        ("--margin 1", "", 2, ["would ignore --margin"]),
        ("--learning-rate fast", "", 2, ["--learning-rate"]),
        ("-t a --drop a", "", 2, ["both"]),
        ("nowhere.csv", "", 1, ["nowhere.csv", "No such file"]),
        (".", "", 1, ["folder"]),
    ],
)
def test_errors_are_one_line_with_the_cause(options, text, status, causes):
    result = cli("run", *options.split(), stdin=text and lines(text))
    message = result.error(status)
    assert [cause for cause in causes if cause not in message] == []
    assert "Baselines" not in result.out


@pytest.mark.parametrize(
    ("option", "status", "cause"),
    [
        ("--predictions", 2, "--predictions would overwrite a source"),
        ("--rejects", 2, "--rejects would overwrite a source"),
        ("--checkpoint", 1, "not a streamlearn file"),
    ],
)
def test_the_input_is_never_overwritten(option, status, cause):
    Path("a.csv").write_text(TWO_EVENTS)
    assert cause in run("a.csv", option, "./a.csv").error(status)
    assert Path("a.csv").read_text() == TWO_EVENTS


def test_a_live_pipe_is_answered_at_once():
    with live("run", "--predictions", "-", "--learning-rate", 0.5) as program:
        program.send(TWO_EVENTS)
        assert [program.line() for _ in range(3)][1:] == ["1,2.0,0.0", "2,4.0,3.0"]
        program.send("1,")
        program.send("\n")
        assert program.line() == "3,,3.5"


def test_a_slow_pipe_gets_a_report_when_there_is_news():
    with live("run", "--json") as program:
        program.send(TWO_EVENTS + "3,6\n")
        assert all(f'"events": {count},' in program.line() for count in (1, 2, 3))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_final_report(ending):
    with live("run", "--json", "--every", 2) as program:
        program.send(TWO_EVENTS + "3,6")  # Half a line is no event.
        program.line()
        assert program.finish(ending).final["events"] == 2


@pytest.mark.parametrize("command", ["run big.csv --predictions -", "generate linear -n 999999"])
def test_head_ends_it_quietly(command):
    Path("big.csv").write_text("a,y\n" + "1,2\n" * 200_000)
    piped = f"set -o pipefail; {shlex.join(PROGRAM)} {command} | head -3"
    done = subprocess.run(["bash", "-c", piped], capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 3)
    assert not Counter(done.stderr.split()).keys() & {"Traceback", "Exception", "error:"}
