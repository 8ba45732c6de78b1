"""`--delay` with a span of time."""

from datetime import datetime, timedelta
from pathlib import Path

import pytest
from support import as_csv, run

START = datetime(2025, 1, 1)


def events(minutes):
    times = [None if m is None else START + timedelta(minutes=m) for m in minutes]
    return [{"at": at, "y": i + 1} for i, at in enumerate(times)]


def last_labels(minutes, span):
    """Return the label that the model had last learned at each event, from the baseline's MSE."""
    reports = run(
        "--time", "at", "--delay", span, "--every", 1, stdin=as_csv(events(minutes))
    ).reports
    scored = [0] + [report["events"] - report["warm_up"] for report in reports]
    means = [0] + [report["baselines"]["last"]["mse"] or 0 for report in reports]
    totals = [count * mean for count, mean in zip(scored, means, strict=True)]
    return [
        round(i + 1 - (totals[i + 1] - totals[i]) ** 0.5) if scored[i + 1] > scored[i] else 0
        for i in range(len(minutes))
    ]


def test_a_label_is_known_once_the_span_has_passed():
    assert last_labels([0, 10, 59, 60, 61, 70, 500, 501], "1h") == [0, 0, 0, 1, 1, 2, 6, 6]


def test_one_old_time_reveals_nothing_and_a_clock_set_back_does_not_stall():
    assert last_labels([1000, 1010, 0, 1020], "1h") == [0, 0, 0, 0]
    assert last_labels([1000, 1010, 0, None, 1020], "1h") == [0, 0, 0, 0, 0]
    assert last_labels([1000, 1010, 0, 10, 70], "1h") == [0, 0, 0, 2, 4]


def test_on_a_regular_clock_it_is_a_delay_of_events_and_resumes_exactly():
    text = as_csv(events(range(0, 3000, 10)))
    by_events = run("--time", "at", "--delay", 5, "--predictions", "-", stdin=text)
    for end, span in ((text.index("\n", 2000) + 1, "1h"), (len(text), "60min")):
        Path("a.csv").write_text(text[:end])
        options = "--time", "at", "--delay", span, "--checkpoint", "c.json"
        assert run("a.csv", *options, "--predictions", "p.csv").final["pending"] == 6
    assert Path("p.csv").read_text() == by_events.out


def test_the_labels_that_wait_are_bounded():
    options = "--time", "at", "--delay", "1d", "--max-pending", 10
    report = run(*options, stdin=as_csv(events(range(25)))).final
    assert (report["pending"], report["expired"]) == (10, 15)


@pytest.mark.parametrize(
    ("span", "message"), [("2h", "needs --time"), ("soon", "such as 30min"), ("-1", "from 0 up")]
)
def test_a_span_that_cannot_be_used(span, message):
    assert message in run("--delay", span, stdin="a,y\n1,2\n").error(2)
