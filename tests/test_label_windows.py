"""Logs of clicks: labels that come early, late or never, and from a source of their own."""

import json
import pickle
import random
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from servers import as_lines, learned, serving, started
from support import as_csv, cli, lines, predictions, read_rows, run, wait_until

from streamlearn import LateLabels, LinearRegression, LogisticRegression, SettingsError

JOINING = "-t", "y", "--id", "id", "--join-labels"
CLICKS = *JOINING, "--model", "logistic", "--default-label", 0
HOUR = *CLICKS, "--time", "at", "--label-window", "1h"
COUNTS = "events", "labelled", "defaulted", "pending", "expired", "unmatched", "repeated"


def at(seconds):
    return (datetime(2025, 3, 3) + timedelta(seconds=seconds)).isoformat()


def click_log(count, gap=5):
    """Return impressions, their clicks in order of time, and the impressions labelled at once."""
    chance, shown, clicks, whole = random.Random(0), [], [], []
    for i in range(count):
        x, ad = round(chance.gauss(0, 1), 2), chance.randrange(3)
        y = int(chance.random() < 1 / (1 + np.exp(4.2 - x - 0.3 * ad)))
        shown.append({"id": f"e{i}", "at": at(gap * i), "x": x, "ad": f"a{ad}"})
        whole.append(shown[-1] | {"y": y})
        if y:
            when = at(gap * i + chance.randrange(3601))
            clicks.append({"id": f"e{i}", "at": when, "source": "app", "y": 1})
    return shown, sorted(clicks, key=lambda row: row["at"]), whole


def write(**files):
    for name, rows in files.items():
        Path(f"{name}.csv").write_text(as_csv(rows))
    return [f"{name}.csv" for name in files]


def counts(report):
    return {name: report[name] for name in COUNTS if report.get(name)}


def test_a_window_learns_what_labels_delayed_by_as_much_would():
    shown, clicks, whole = click_log(4000)
    expected = predictions(
        *write(whole=whole),
        "--model",
        "logistic",
        "--id",
        "id",
        "--time",
        "at",
        "--delay",
        "3601s",
        "--checkpoint",
        "delayed.json",
    )
    files = write(shown=shown, clicks=clicks)
    done = run(*files, *HOUR, "--predictions", "-", "--checkpoint", "model.json")
    assert [row["prediction"] for row in done.rows][800:] == expected[800:]
    assert done.final["labelled"] + done.final["pending"] == 4000
    closed = whole[: done.final["labelled"]]
    assert done.final["defaulted"] == sum(not row["y"] for row in closed)
    assert (done.final["unmatched"], "warning" in done.err) == (0, False)


def test_labels_are_learned_in_the_order_of_their_events():
    text = lines("id,a,y / p,1, / q,1, / q,,8 / q,,9 / r,1, / s,1, / p,,4 / t,1,")
    options = "--label-window", 2, "--default-label", 0, "--learning-rate", 0.25, "--label-rows"
    done = run(*JOINING, *options, "--predictions", "-", stdin=text)
    assert [(row["id"], row["y"], row["prediction"]) for row in done.rows] == [
        ("p", "", "0.0"),
        ("q", "", "0.0"),
        ("r", "", "0.0"),
        ("s", "", "0.0"),
        ("p", "0.0", "0.0"),
        ("t", "", "4.0"),
        ("q", "8.0", "0.0"),
    ]
    expected = {"events": 5, "labelled": 2, "defaulted": 1, "pending": 3}
    assert counts(done.final) == expected | {"unmatched": 1, "repeated": 1}


def test_without_a_default_an_event_expires_with_its_window():
    text = lines(f"id,at,a,y / p,{at(0)},1, / q,{at(1)},1, / p,{at(61)},,1 / q,{at(61)},,2")
    final = run(*JOINING, "--time", "at", "--label-window", "1min", stdin=text).final
    assert counts(final) == {"events": 2, "labelled": 1, "expired": 1, "unmatched": 1}


def test_one_wrong_time_does_not_keep_windows_open():
    rows = [{"id": i, "at": at(600 * i), "x": 1, "y": None} for i in range(30)]
    rows[3]["at"] = "2099-01-01T00:00:00"
    assert run(*HOUR, stdin=as_csv(rows)).final["pending"] == 7


def redated(rows, indices, seconds):
    def moved(text):
        return (datetime.fromisoformat(text) + timedelta(seconds=seconds)).isoformat()

    return [row | {"at": moved(row["at"])} if i in indices else row for i, row in enumerate(rows)]


def n_clicks(report):
    return report["labelled"] - report["defaulted"]


@pytest.mark.parametrize("wrong", [-7200, 3500, 86_400])
def test_a_wrong_time_closes_no_window_unless_it_is_the_first_from_the_future(wrong):
    times = [-900, 86_400, *range(-800, 0, 100)] if wrong > 0 else []
    rows = "".join(f"d{i},{at(seconds)},1, / " for i, seconds in enumerate(times))
    rows += f"a,{at(0)},1, / w,{at(wrong)},1, / b,{at(60)},2, / c,{at(200)},2, / a,{at(300)},,1"
    later = "".join(f" / e{i},{at(400 + 300 * i)},1," for i in range(15))
    final = run(*HOUR, stdin=lines(f"id,at,x,y / {rows}{later}")).final
    assert (n_clicks(final), final["unmatched"], final["pending"]) == (1, 0, 13)


@pytest.mark.parametrize(
    ("seconds", "indices"),
    [
        (-4000, range(50, 2000, 100)),
        (-20_000, range(1000, 1200)),
        (3000, range(50, 2000, 100)),
        (86_400, range(1000, 1003)),
        (86_400, [0]),
    ],
)
def test_misdated_impressions_cost_no_clicks(seconds, indices):
    shown, clicks, _ = click_log(3000)
    if len(indices) > 100:  # Nothing says when the windows of so many should have opened.
        clicks = [row for row in clicks if int(row["id"][1:]) not in indices]
    if seconds > 0 and indices[0]:  # The first jump ahead is believed.
        shown = redated(shown, [1], 86_400)
    expected = run(*write(shown=shown, clicks=clicks), *HOUR).final
    final = run(*write(shown=redated(shown, indices, seconds), clicks=clicks), *HOUR).final
    assert counts(final) == counts(expected)
    assert final["unmatched"] <= (seconds > 0)


def test_one_later_row_closes_every_window_where_times_have_been_right():
    shown, clicks, _ = click_log(3000)
    last = redated([shown[-1] | {"id": "last"}], [0], 86_400)
    assert run(*write(shown=shown + last, clicks=clicks), *HOUR).final["pending"] == 1


@pytest.mark.parametrize("seconds", [1800, 86_400])
def test_a_click_from_the_future_holds_back_no_other(seconds):
    shown, clicks, _ = click_log(3000)
    expected = run(*write(shown=shown, clicks=clicks), *HOUR).final
    final = run(*write(shown=shown, clicks=redated(clicks, [20], seconds)), *HOUR).final
    assert n_clicks(expected) - n_clicks(final) == final["unmatched"] <= 1


@pytest.mark.parametrize("seconds", [-86_400, 86_400])
def test_the_clock_follows_a_real_jump_and_resumes_within_it(seconds):
    shown, clicks, _ = click_log(1500, gap=20)
    first = in_one_stream(shown, clicks)
    second = [row | {"id": f"n{row['id']}"} for row in redated(first, range(len(first)), seconds)]
    alone = run(*HOUR, stdin=as_lines(first)).final
    final = run(*HOUR, "--checkpoint", "unbroken.json", stdin=as_lines(first + second)).final
    assert (final["unmatched"], final["pending"]) == (0, alone["pending"])
    assert n_clicks(final) == len(clicks) + n_clicks(alone)
    for part in first + second[:5], second[5:]:
        run(*HOUR, "--checkpoint", "model.json", stdin=as_lines(part))
    assert learned("model.json") == learned("unbroken.json")


def test_a_label_after_a_pause_is_too_late():
    final = run(*HOUR, stdin=lines(f"id,at,x,y / a,{at(0)},1, / a,{at(9000)},,1")).final
    assert final["unmatched"] == 1


def test_an_impression_that_comes_again_after_its_window_is_not_learned_again():
    rows = in_one_stream(*click_log(1500, gap=20)[:2])
    again = [row for row in rows[:600] if "y" not in row]
    expected = counts(run(*HOUR, stdin=as_lines(rows)).final)
    for part in rows[:1000], again + rows[1000:]:
        final = run(*HOUR, "--checkpoint", "model.json", stdin=as_lines(part)).final
    assert counts(final) == expected | {"events": 1500 + len(again), "repeated": len(again)}

    late = LateLabels(LinearRegression(time="at"), label_window="1h", default_label=0)
    for id, seconds in [*enumerate(range(0, 6000, 300)), (0, 0), (1, 6000)]:
        late.predict_one(id, {"at": at(seconds)})
    assert (late.counts["repeated"], late.counts["pending"]) == (1, 13)


def test_clicks_on_their_events_own_rows_keep_their_place():
    _, _, whole = click_log(3000)
    inline = [row | {"y": row["y"] or None} for row in whole]
    final = run(*CLICKS, "--drop", "at", "--label-window", 50, stdin=as_csv(inline)).final
    assert final["positive_share"] == np.mean([row["y"] for row in whole[:2949]])


def test_files_without_times_give_their_labels_first():
    shown, clicks, whole = click_log(3000)
    files = write(
        shown=[{"id": row["id"], "x": row["x"]} for row in shown],
        clicks=[{"id": row["id"], "source": "app", "y": 1} for row in clicks],
    )
    final = run(*files, *CLICKS, "--label-window", 50).final
    assert final["positive_share"] == np.mean([row["y"] for row in whole[:2949]])


def test_a_full_queue_drops_events_whatever_their_labels():
    shown, clicks, whole = click_log(6000)
    options = "--max-pending", 200, "--predictions", "-", "--label-rows"
    done = run(*write(shown=shown, clicks=clicks), *HOUR, *options)
    truth = {row["id"]: str(row["y"]) for row in whole}
    labelled = [row for row in done.rows if row["y"]]
    assert len(labelled) > 1000 < done.final["expired"]
    assert all(row["y"] == truth[row["id"]] for row in labelled)
    assert "raise --max-pending" in done.err
    assert "too short" not in done.err


def test_a_window_that_is_too_short_is_named():
    files = write(**dict(zip(["shown", "clicks"], click_log(3000), strict=False)))
    assert "too short" in run(*files, *CLICKS, "--time", "at", "--label-window", "5min").err


def test_a_short_window_is_named_after_events_have_expired():
    shown, clicks, _ = click_log(3000)
    burst = [shown[0] | {"id": f"b{i}"} for i in range(1100)]
    options = *CLICKS, "--time", "at", "--label-window", "5min", "--max-pending", 1000
    done = run(*write(shown=burst + shown, clicks=clicks), *options)
    assert (done.final["expired"] > 0, "too short" in done.err) == (True, True)


@pytest.mark.parametrize("options", [HOUR, (*JOINING, "--time", "at")])
def test_labels_that_never_match_are_named(options):
    shown, clicks, _ = click_log(3000)
    files = write(shown=shown, clicks=[row | {"id": row["id"].upper()} for row in clicks])
    assert run(*files, *options).err.count("no label has matched") == 1


def test_initial_weights_are_kept_whatever_the_first_row_of_json_has():
    shown, clicks, _ = click_log(3000)
    Path("shown.jsonl").write_text(as_lines(shown))
    Path("clicks.jsonl").write_text(as_lines(clicks))
    options = "shown.jsonl", "clicks.jsonl", *HOUR
    run(*options, "--checkpoint", "model.json")
    assert json.loads(cli("inspect", "model.json", "--json").out)["columns"] == ["ad", "at", "x"]
    Path("shown.jsonl").write_text(as_lines([shown[0] | {"ad": None}, *shown[1:]]))
    assert "and dropped 0" in run(*options, "--init", "model.json").err


def test_clicks_alone_stop_the_run():
    shown, clicks, _ = click_log(3000, gap=60)
    options = *write(shown=shown, clicks=clicks), *JOINING, "--model", "logistic", "--time", "at"
    assert "--label-window and --default-label" in run(*options, "--max-pending", 500).error()
    assert "--label-window and --default-label" in run(*options).err


def test_a_label_waits_for_its_event_across_runs():
    options = *JOINING, "--checkpoint", "model.json"
    first = run(*options, stdin=as_lines([{"id": "z", "x": 1}, {"id": "a", "y": 1}])).final
    assert counts(first) == {"events": 1, "pending": 1, "unmatched": 1}
    second = run(*options, stdin=as_lines([{"id": "a", "x": 1}])).final
    assert (counts(second), second["early"]) == ({"events": 2, "labelled": 1, "pending": 1}, 1)


@pytest.mark.parametrize("first", [{"id": "a", "x": 1}, {"id": "a", "x": 1, "y": 2}])
def test_a_label_with_other_fields_is_no_event(first):
    rows = [first, {"id": "b", "y": 1, "source": "app"}, {"id": "c", "x": 2, "y": 1}]
    final = run(*JOINING, "--time", "at", stdin=as_lines(r | {"at": at(0)} for r in rows)).final
    assert (final["events"], final["unmatched"]) == (2, 1)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--label-window 5", "need --join-labels"),
        ("--join-labels --default-label 0", "needs --label-window"),
        ("--join-labels --label-window 1h", "needs --time"),
        ("--join-labels --label-window 9 --max-pending 9", "larger --max-pending"),
        ("--join-labels --label-window 5 --default-label no", "must be a number"),
    ],
)
def test_options_that_do_not_go_together(options, reason):
    assert reason in run("--id", "a", *options.split(), stdin=lines("a,y / 1,2")).error(2)


def in_one_stream(shown, clicks):
    return sorted([*shown, *clicks], key=lambda row: row["at"])


def test_python_gives_what_the_command_line_gives():
    rows, given = in_one_stream(*click_log(1500, gap=20)[:2]), []
    late = LateLabels(LinearRegression(time="at"), label_window="1h", default_label=0)
    for i, row in enumerate(rows):
        if "y" in row:
            assert late.learn_one(row["id"], row["y"]) is not None
        else:
            given.append(late.predict_one(row["id"], {k: row[k] for k in ("at", "x", "ad")}))
        if i == 700:
            late = pickle.loads(pickle.dumps(late))
    window = "--time", "at", "--label-window", "1h", "--default-label", 0
    assert list(map(float, predictions(*JOINING, *window, stdin=as_lines(rows)))) == given


def test_python_s_early_labels_and_windows_of_events():
    late = LateLabels(LogisticRegression(), label_window=1, default_label=False)
    assert late.learn_one("a", True) is None
    for id in "abcd":
        late.predict_one(id, {"x": 1})
    assert {name: n for name, n in late.counts.items() if n} == {
        "pending": 2,
        "defaulted": 1,
        "early": 1,
    }
    with pytest.raises(SettingsError, match="--time"):
        LateLabels(LogisticRegression(), label_window="1h")


def test_a_killed_server_learns_what_a_run_does():
    rows = in_one_stream(*click_log(400, gap=60)[:2])
    for part in rows[:200], rows[200:]:
        with serving(*HOUR) as server:
            for row in part:
                answer = server.ok("/learn" if "y" in row else "/predict", row)
                assert (answer["id"], answer["y"]) == (row["id"], "1" if "y" in row else None)
            report = server.ok("/report")
    final = run(*HOUR, stdin=as_lines(rows)).final
    assert (counts(report), report["metrics"]) == (counts(final), final["metrics"])


def test_a_server_joins_a_reused_id_as_a_run_does_and_knows_retries():
    a, b = {"id": "a", "x": 1}, {"id": "b", "x": 2}
    label_a, label_b = {"id": "a", "y": 1}, {"id": "b", "y": 2}
    rows = [a, label_a, label_a, a, label_a | {"y": 5}, label_b, label_b, b, label_b]
    with serving(*JOINING) as server:
        answers = [server.ok("/learn" if "y" in row else "/predict", row) for row in rows]
        report = server.ok("/report")
    ignored = {i: answer["ignored"] for i, answer in enumerate(answers) if "ignored" in answer}
    assert ignored == {2: "repeated", 5: "unmatched", 6: "repeated", 8: "repeated"}
    final = run(*JOINING, stdin=as_lines(rows)).final
    assert counts(report) == counts(final) == {"events": 3, "labelled": 3, "repeated": 3}
    assert report["metrics"] == final["metrics"]


class TestSeveralSources:
    def test_misdated_rows_are_merged_alike_when_live_and_when_resumed(self):
        shown, clicks, _ = click_log(3000)
        shown, clicks = redated(shown, [700], 86_400), redated(clicks, [20], 86_400)
        files = write(shown=shown, clicks=clicks)
        run(*files, *HOUR, "--checkpoint", "replayed.json")
        text = Path("clicks.csv").read_text().splitlines(keepends=True)
        Path("clicks.csv").write_text("".join(text[:22]))  # It ends with the misdated click.
        options = *files, *HOUR, "--checkpoint", "model.json", "--predictions", "said.csv"
        with started("run", *options, "--follow", "--checkpoint-every", 701) as program:
            wait_until(Path("said.csv").exists)
            for line in text[22:32]:
                time.sleep(0.05)
                with Path("clicks.csv").open("a") as stream:
                    stream.write(line)
            with Path("clicks.csv").open("a") as stream:
                stream.writelines(text[32:])
            wait_until(lambda: len(said_ids()) > 1000)
            program.kill()
        run(*options)
        assert learned("model.json") == learned("replayed.json")

    def test_all_are_followed_and_joined(self):
        events, labels = Path("events.csv"), Path("labels.csv")
        events.write_text("id,x\na,1\n")
        options = "--follow", "--json", "--predictions", "said.csv", "--label-rows"
        with started("run", events, labels, *JOINING, *options) as program:
            for n, (file, text) in enumerate(
                [(labels, "id,y\na,2\n"), (events, "b,2\n"), (labels, "b,4\n"), (events, "c,3\n")]
            ):
                with file.open("a") as stream:
                    stream.write(text)
                said = Path("said.csv")
                wait_until(
                    lambda n=n, said=said: said.exists() and said.read_text().count("\n") == n + 3
                )
            done = program.stop()
        assert counts(done.final) == {"events": 3, "labelled": 2, "pending": 1}
        assert "lacks" not in done.err

    def test_a_name_that_none_has_is_an_error(self):
        files = write(events=[{"id": "a", "x": 1}], labels=[{"id": "a", "y": 1}])
        assert run(*files, *JOINING).final["labelled"] == 1
        assert "no column 'yy'" in run(*files, *JOINING[2:], "-t", "yy", "--follow").error(2)

    def test_are_merged_by_time_as_one_sorted_file_would_be(self):
        _, _, whole = click_log(900)
        other = [
            {"at": row["at"], "id": f"o{i}", "z": i % 5, "y": i % 2} for i, row in enumerate(whole)
        ]
        write(a=whole)
        Path("b.jsonl").write_text(as_lines(other[::2]) + "broken\n")
        options = "-t", "y", "--id", "id", "--time", "at", "--predictions", "-", "--every", 70
        merged = run("a.csv", "b.jsonl", *options, "--rejects", "rejects")
        assert merged.rows == run(*options, stdin=as_lines(in_one_stream(whole, other[::2]))).rows
        assert "b.jsonl, line 451" in merged.err
        assert Path("rejects").read_text() == "broken\n"

    def test_a_refused_row_is_named_by_its_own_source(self):
        rows = [{"at": at(i), "x": 1, "y": "ab"[i % 2]} for i in range(300)]
        rows[251]["y"] = "c"
        files = write(even=rows[::2], odd=rows[1::2])
        options = *files, "--time", "at", "--model", "perceptron"
        assert "odd.csv, line 127" in run(*options).err
        assert "odd.csv, line 127" in run(*options, "--strict", "--checkpoint", "m.json").error()
        assert json.loads(cli("inspect", "m.json", "--json").out)["events"] == 251

    def test_a_rotated_file_is_not_followed_beside_its_successor(self):
        Path("log.csv.1").write_text("id,x,y\n0,1,2")
        Path("log.csv").write_text("id,x,y\n1,1,2\n")
        options = "--follow", "--id", "id", "--predictions", "said.csv"
        with started("run", "log.csv.1", "log.csv", *options) as program:
            wait_until(lambda: said_ids() == ["0", "1"])
            Path("log.csv").replace("log.csv.1")
            Path("log.csv").write_text("id,x,y\n2,1,2\n")
            wait_until(lambda: len(said_ids()) > 2)
            program.stop()
        assert said_ids() == ["0", "1", "2"]

    def test_go_on_exactly_after_kills(self):
        shown, clicks, _ = click_log(8000)
        options = *write(shown=shown, clicks=clicks), *HOUR, "--predictions", "said.csv"
        chance = random.Random(1)
        for goal in sorted(chance.sample(range(7000), 4)):
            saving = "--checkpoint", "model.json", "--checkpoint-every", 331
            with started("run", *options, *saving, "--follow") as program:
                wait_until(lambda goal=goal: len(said_ids()) > goal)
                time.sleep(chance.uniform(0, 0.02))
                program.kill()
        run(*options, "--checkpoint", "model.json")
        resumed = Path("said.csv").read_text()
        run(*options, "--checkpoint", "unbroken.json")
        assert resumed == Path("said.csv").read_text()
        assert learned("model.json") == learned("unbroken.json")


def said_ids():
    path = Path("said.csv")
    return [row["id"] for row in read_rows(path.read_text())] if path.exists() else []
