"""An event that a model refuses loses nothing else, and stops no run that is under way."""

import resource
from pathlib import Path

import pytest
from support import cli, lines, run

from streamlearn import LateLabels, LinearRegression, load

PERCEPTRON = "a.csv", "--model", "perceptron", "--checkpoint", "run.json"


def saved_report():
    return cli("inspect", "run.json", "--json").reports[0]


@pytest.mark.parametrize("count", [2, 600], ids=["few", "enough to go key by key"])
def test_what_came_before_a_refused_event_is_saved_with_keys_too(count):
    good = "".join(f"{'pq'[i % 2]},{i},{2 * i}\n" for i in range(count))
    options = "--solver", "exact", "--by", "k", "--strict", "--every", 9999, "--checkpoint"
    assert (
        "1e+80" in run(*options, "run.json", stdin=f"k,a,y\n{good}q,1e80,2\np,7,0\nr,1,1\n").error()
    )
    run(*options, "clean.json", stdin=f"k,a,y\n{good}")
    assert Path("run.json").read_bytes() == Path("clean.json").read_bytes()


def test_a_mark_for_missing_may_be_added_on_resuming():
    Path("a.csv").write_text(lines("x,y / 1,yes / 2,no / 3,unknown / 4,no"))
    assert "--model logistic" in run(*PERCEPTRON, "--missing", "-").error()
    final = run(*PERCEPTRON, "--missing", "unknown").final
    assert (final["events"], final["labelled"]) == (4, 3)
    assert saved_report()["settings"]["missing"] == ["-", "unknown"]


@pytest.mark.parametrize("extra", ["", "--delay 3", "--by k", "--every 7"])
@pytest.mark.parametrize(
    ("row", "cause"), [("k,3,unknown", "--model logistic"), ("k,1e80,no", "1e+80")]
)
def test_once_under_way_a_refused_event_is_a_bad_row(row, cause, extra):
    good, options = "k,1,yes\nk,2,no\n" * 200, (*PERCEPTRON, "--solver", "sgd", *extra.split())
    Path("a.csv").write_text(f"k,x,y\n{good}{row}\n{good}")
    result = run(*options, "--rejects", "rejects.csv", "--predictions", "-")
    assert (result.final["events"], result.final["skipped"]) == (800, 1)
    assert "line 402" in result.err and cause in result.err
    assert Path("rejects.csv").read_text() == f"k,x,y\n{row}\n"
    Path("run.json").unlink()
    assert cause in run(*options, "--strict").error()
    Path("run.json").unlink()
    Path("a.csv").write_text(f"k,x,y\n{good}{good}")
    assert run(*options, "--predictions", "-").out == result.out


def test_a_label_that_comes_twice_is_learned_once():
    label = '{"id":"a","y":10,"ts":"2026-01-01T10:00:00Z"}\n'
    options = "-t", "y", "--id", "id", "--join-labels", "--checkpoint", "run.json"
    final = run(*options, stdin='{"id":"a","x":1}\n' + label * 2).final
    assert [final[name] for name in ("events", "labelled", "repeated")] == [1, 1, 1]
    final = run(*options, stdin=label + '{"id":"a","x":2}\n' + label).final
    assert [final[name] for name in ("events", "labelled", "repeated")] == [2, 2, 2]
    late = LateLabels(LinearRegression())
    late.predict_one("a", {"x": 1})
    assert [late.learn_one("a", 10), late.learn_one("a", 10), late.counts["repeated"]] == [
        0,
        None,
        1,
    ]


def test_the_label_of_an_expired_event_is_no_event():
    text = lines("id,a,ts,y / e1,1,, / e2,2,, / e1,,9,10")
    final = run("--id", "id", "--join-labels", "--max-pending", 1, stdin=text).final
    assert [final[name] for name in ("events", "expired", "unmatched")] == [2, 1, 1]


def test_models_that_would_outgrow_the_memory_stop_with_a_whole_checkpoint():
    names, ones = ",".join(f"x{j}" for j in range(500)), ",".join(["1"] * 500)
    Path("a.csv").write_text(f"k,{names},y\n" + "".join(f"{i},{ones},2\n" for i in range(1500)))

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))

    options = "a.csv", "--by", "k", "--solver", "exact", "--checkpoint", "run.json"
    message = run(*options, "--every", 9999, preexec_fn=cap).error()
    assert "outgrow the memory" in message
    events = saved_report()["events"]
    assert events > 20 and f"line {events + 2}:" in message
    assert load("run.json", events - 1).intercept == 2
