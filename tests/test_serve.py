"""The server's answers, against `run` and `predict` on the same events."""

import asyncio
import json
import os
import re
import select
import shlex
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from manual import check_page, shell
from openapi_schema_validator import validate as validate_instance
from openapi_spec_validator import validate
from servers import JSON, LOOPBACK, Server, as_lines, free_port, learned, samples, serving, started
from support import PATIENCE, ROOT, cli, late_rows, mixed_rows, run, wait_until

import streamlearn
from streamlearn._cli import main
from streamlearn._serving import serve
from streamlearn._serving.batcher import RequestQueue
from streamlearn._serving.events import RequestError, RequestEvents


def labelled(count, kind="linear", **more):
    return [row for row in mixed_rows(count, kind, **more) if row["y"] is not None]


def rows_of(result):
    assert result.status == 0, result.err
    return list(map(json.loads, result.out.splitlines()))


def run_on(events, *options):
    saving = "--checkpoint", "run.json", "--predictions", "-", "--predictions-format", "jsonl"
    return run(*options, *saving, stdin=as_lines(events))


class TestTheSameRun:
    @pytest.mark.parametrize(
        "options",
        [
            "--drop shop",
            "--text colour --cross a,shop --hash 4",
            "--model perceptron --by shop --drift",
            "--model logistic --solver sgd --threshold 0.3 --delay 5 --every 7",
            "--solver exact --by shop --weight w --missing c1",
        ],
    )
    def test_answers_report_and_state_are_those_of_run(self, options):
        events = labelled(200, "labels" if "--model" in options else "linear", keys=3)
        events = [{"w": i % 3} | event for i, event in enumerate(events)]
        expected = run_on(events, *options.split())
        unseen = [{"shop": shop, "a": 0.5, "colour": "c2"} for shop in ("s1", "new")]
        predict = "predict", "run.json", "--recent", "--predictions-format", "jsonl"
        with serving(*options.split(), "--predictions", "said.csv") as server:
            rows = [server.ok("/learn", event) for event in events[:20]]
            server.ok("/predict", unseen[1] | {"y": "never met"})
            rows += server.ok("/learn", events[20:]) + server.ok("/learn", [])
            assert rows == rows_of(expected)
            predicted = server.ok("/predict", unseen)
            assert predicted == rows_of(cli(*predict, stdin=as_lines(unseen)))
            assert server.ok("/predict", unseen[0]) == predicted[0]
            assert server.ok("/report") == expected.final | {"final": False}
            document = server.ok("/openapi.json")
            assert server.stop().final == expected.final
        assert learned("model.json") == learned("run.json")
        assert len(Path("said.csv").read_text().splitlines()) == len(events) + 1
        assert not Path("model.json.wal").exists()
        schema = document["components"]["schemas"]["Row"]
        for row in rows[0], rows[-1], predicted[1]:
            validate_instance(row, schema)
            assert row.keys() <= schema["properties"].keys()

    def test_joined_labels_answer_with_the_prediction_from_arrival(self):
        events = late_rows(mixed_rows(60, keys=2))
        options = "-t", "y", "--id", "id", "--by", "shop", "--join-labels"
        said, again = {}, [{"id": "e0", "y": 1}, {"id": "nobody", "y": 1}]
        for part in events[:50], events[50:]:
            with serving(*options) as server:
                for event in part:
                    if event["y"] is None:
                        said[event["id"]] = server.ok("/predict", event)
                    else:
                        assert server.ok("/learn", event) == said[event["id"]] | {"y": event["y"]}
                server.kill()
        with serving() as server:
            assert [row["ignored"] for row in server.ok("/learn", again)] == [
                "repeated",
                "unmatched",
            ]
            server.stop()
        assert list(said.values()) == rows_of(run_on(events + again, *options))
        assert learned("model.json") == learned("run.json")

    def test_a_run_and_a_server_take_turns_on_one_checkpoint(self):
        events = [{"id": i} | event for i, event in enumerate(labelled(90))]
        run("--id", "id", "--checkpoint", "model.json", stdin=as_lines(events[:30]))
        with serving() as server:
            server.ok("/learn", events[30:60])
            assert "in use" in run("--checkpoint", "model.json").error()
            server.stop(signal.SIGHUP)
        run("--checkpoint", "model.json", stdin=as_lines(events[60:]))
        with serving() as server:
            assert server.ok("/learn", events[40])["ignored"] == "repeated"
            server.stop(signal.SIGINT)
        run_on(events, "--id", "id")
        assert learned("model.json") == learned("run.json")

    def test_requests_that_arrive_together_get_their_own_answers(self):
        def predict(i):
            return server.ask("/predict", [{"a": i}] * (1 + i % 3) if i % 7 else {"a": [i]})

        with serving("--solver", "exact") as server, ThreadPoolExecutor(16) as pool:
            server.ok("/learn", [{"a": 0, "y": 1}, {"a": 1, "y": 3}])
            for i, (status, rows) in enumerate(pool.map(predict, range(400))):
                if i % 7 == 0:
                    assert (status, rows["error"][:8]) == (422, "event 1,")
                    continue
                assert [row["event"] for row in rows] == [1, 2, 3][: 1 + i % 3]
                assert rows[-1]["prediction"] == pytest.approx(1 + 2 * i)


class TestRetries:
    def test_an_id_is_learned_once_for_each_key(self):
        first, other = ({"shop": shop, "id": 7, "a": 1, "y": 2} for shop in "pq")
        nameless = {"shop": "p", "a": 1, "y": 2}
        with serving("--id", "id", "--by", "shop") as server:
            rows = server.ok("/learn", [first, first, other, nameless, nameless])
            assert [row["event"] for row in rows] == [1, None, 2, 3, 4]
            assert server.ok("/learn", first | {"id": "7"})["ignored"] == "repeated"
            assert samples(server)["streamlearn_retries_total",] == 2

    def test_only_the_last_ids_are_kept(self):
        events = [{"id": i, "a": i, "y": i} for i in range(5)]
        with serving("--id", "id", "--max-pending", 3) as server:
            server.ok("/learn", events)
            assert [row["event"] for row in server.ok("/learn", events[1:3])] == [6, None]

    def test_a_misspelt_id_is_warned_of(self):
        with serving("--id", "uid", "-t", "y") as server:
            server.ok("/learn", {"uuid": 1, "a": 1, "y": 2})
            assert "no column 'uid' for --id" in server.err


GOOD = {"shop": "new", "id": "new", "new": 1, "y": "spam"}
BAD_REQUESTS = [
    (b"", 400, "not JSON"),
    (b'{"a": 1', 400, "not JSON"),
    (b'{"a": 1, "y": "ham"}\n{"a": 2, "y": "ham"}', 400, "Extra data"),
    (b'[{"a": 1, "y": "ham"},]', 400, "not JSON"),
    (b'[{"a": 1, "y": "ham"}],[{"a": 1, "y": "ham"}]', 400, "not JSON"),
    (b'{"a": "line\nbreak", "y": "ham"}', 400, "control character"),
    (b'{"a": "\xe9", "y": "ham"}', 400, "UTF-8"),
    (b"[" * 100_000, 400, "not JSON"),
    (b"3", 422, "event 1: this is not a JSON object"),
    ([GOOD, {}], 422, "event 2: this is not a JSON object with keys"),
    ([GOOD, [GOOD]], 422, "event 2: this is not a JSON object"),
    ([GOOD, {"a": 1}], 422, "event 2, column 'y': there is no target"),
    ([GOOD, {"a": [1], "y": "ham"}], 422, "event 2, column 'a': [1] is not a single"),
    ([GOOD, {"a": float("inf"), "y": "ham"}], 422, "event 2, column 'a': inf is not finite"),
    ([GOOD, {"a": 1e300, "y": "ham"}], 422, "event 2: feature 'a' is 1e+300"),
    ([GOOD, {"a": 1, "y": "eggs"}], 422, "event 2, column 'y': a perceptron tells two labels"),
    ([GOOD, {"w": -1, "y": "ham"}], 422, "event 2, column 'w': -1.0 cannot be a weight"),
    ([{"y": 1}] * 100_001, 413, "limit of 100,000"),
    (b" " * (9 << 20), 413, "limit of 8 MiB"),
]


class TestABadRequestChangesNothing:
    def test_whatever_is_wrong_with_it(self):
        options = shlex.split("--model perceptron --solver sgd --by shop --id id --weight w")
        events = [
            {"shop": "p", "id": i, "w": 1, "a": i, "y": y} for i, y in enumerate(["ham", "x"])
        ]
        with serving(*options) as server:
            assert server.ask("/learn", {"y": "ham", "a": [1]})[0] == 422  # It names no target.
            server.ok("/learn", events[0])
            for body, status, reason in BAD_REQUESTS:
                answer = server.ask("/learn", body)
                assert (answer[0], reason in answer[1]["error"]) == (status, True), answer
            assert len(Path("model.json.wal").read_bytes().splitlines()) == 1
            server.ok("/learn", b"\xef\xbb\xbf" + json.dumps([events[1]], indent=2).encode())
            assert server.stop().status == 0
        run_on(events, *options)
        assert learned("model.json") == learned("run.json")

    @pytest.mark.parametrize(
        ("solver", "bad", "reason"),
        [
            ("sgd", [{"a": 1e40, "y": 1e40}] * 9, "diverged"),
            ("exact", [{f"x{j}": 1 for j in range(9000)} | {"y": 1}], "past this solver's limit"),
        ],
    )
    def test_even_if_the_model_fails_half_way_through_it(self, solver, bad, reason):
        events = [{"id": i} | event for i, event in enumerate(labelled(40))]
        options = "--solver", solver, "--id", "id"
        with serving(*options, "--predictions", "said", "--predictions-format", "jsonl") as server:
            server.ok("/learn", events[:20])
            status, answer = server.ask("/learn", [*events[20:30], *bad])
            assert (status, reason in answer["error"]) == (422, True), answer
            server.ok("/learn", events[20:])
            server.stop()
        assert Path("said").read_text() == run_on(events, *options).out
        assert learned("model.json") == learned("run.json")

    def test_a_body_of_no_stated_length_is_cut_short(self):
        with serving() as server, server.connect() as connection:
            connection.request("POST", "/learn", (b" " * (1 << 20) for _ in range(9)), JSON)
            assert connection.getresponse().status == 413

    def test_overload_is_refused_and_passes(self):
        with serving() as server:
            with ExitStack() as stack:
                stalled = [stack.enter_context(server.connect()) for _ in range(9)]
                for connection in stalled:  # Each stops just before its last byte.
                    stated = JSON | {"Content-Length": str(8 << 20)}
                    connection.request("POST", "/learn", b" " * ((8 << 20) - 1), stated)
                answered = select.select([each.sock for each in stalled], [], [], PATIENCE)[0]
                response = next(each for each in stalled if each.sock in answered).getresponse()
                assert (response.status, response.getheader("Retry-After")) == (503, "1")
                assert b"overloaded" in response.read()
            wait_until(lambda: server.ask("/predict", {"a": 1})[0] == 200)
            assert server.ok("/report")["events"] == 0
            assert "Traceback" not in server.stop().err

    def test_only_so_many_requests_may_wait(self):
        async def rows(events):
            return [{"line": line} for line in events.lines.split(b"\n")]

        async def crowd():
            queue = RequestQueue(rows)
            answers = [queue.submit(RequestEvents.of(b"%d" % i)) for i in range(1000)]
            with pytest.raises(RequestError, match="overloaded"):
                queue.submit(RequestEvents.of(b"one more"))
            assert await asyncio.gather(*answers) == [[{"line": b"%d" % i}] for i in range(1000)]
            assert await queue.submit(RequestEvents.of(b"later")) == [{"line": b"later"}]

        asyncio.run(crowd())


class TestWhoMayAsk:
    def test_a_web_page_may_not(self):
        event = {"a": 1, "y": 2}
        with serving() as server:
            for headers, status in [
                ({}, 415),
                ({"Content-Type": "text/plain; application/json"}, 415),
                ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
                (JSON | {"Host": "example.com"}, 403),
                (JSON | {"Host": f"localhost.example.com:{server.port}"}, 403),
                (JSON | {"Host": "0.0.0.0"}, 403),
                (JSON | {"Origin": "http://localhost:3000"}, 403),
            ]:
                assert server.ask("/learn", event, headers)[0] == status, headers
            assert server.ask("/report", None, {"Host": "example.com"})[0] == 403
            assert server.ok("/report")["events"] == 0
            for host in "localhost", "LOCALHOST:1", "[::1]", "[::1]:80":
                headers = {"Host": host, "Content-Type": "Application/JSON; charset=utf-8"}
                assert server.ask("/predict", event, headers)[0] == 200
            assert (server.ask("/learn")[0], server.ask("/nowhere")[0]) == (405, 404)

    def test_with_a_token_only_its_bearer_may(self):
        with serving(env=os.environ | {"STREAMLEARN_TOKEN": "open-sesame"}) as server:
            for offered in "", "Bearer", "Bearer open", "Basic open-sesame", "Bearer é":
                for path, body in ("/learn", {"a": 1, "y": 2}), ("/report", None):
                    assert server.ask(path, body, JSON | {"Authorization": offered})[0] == 401
            headers = JSON | {"Authorization": "Bearer open-sesame", "Host": "example.com"}
            assert server.ask("/learn", {"a": 1, "y": 2}, headers)[1]["event"] == 1
            assert server.ask("/health")[0] == 200
            done = server.stop()
        assert "sesame" not in done.out + done.err + Path("model.json").read_text()

    @pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example.com"])
    def test_another_address_needs_a_token(self, host, monkeypatch, capsys):
        monkeypatch.setenv("STREAMLEARN_TOKEN", " ")
        monkeypatch.setattr(serve, "listening", lambda *_: pytest.fail("it would have listened"))
        monkeypatch.setattr(sys, "argv", ["", "serve", "--checkpoint", "m", "--host", host])
        assert main._invoke() == 2
        assert "STREAMLEARN_TOKEN" in capsys.readouterr().err


def test_read_only_uses_the_long_run_weights_unless_told_otherwise():
    events = [{"a": i % 7, "y": i % 7 + 10 * (i // 50 % 2)} for i in range(600)]
    run("--checkpoint", "model.json", stdin=as_lines(events))
    answers = []
    for flags in [], ["--recent"]:
        (row,) = cli("predict", "model.json", *flags, stdin="a\n3\n").rows
        with serving("--read-only", *flags) as server:
            answers.append(server.ok("/predict", {"a": 3})["prediction"])
        assert answers[-1] == float(row["prediction"])
    assert answers == pytest.approx([8, 13], abs=1.5)


def test_read_only_follows_the_checkpoint_and_writes_nothing():
    def learn(*events):
        run("--solver", "exact", "--checkpoint", "model.json", stdin=as_lines(events))
        return streamlearn.load("model.json").predict_one({"a": 5})

    def prediction():
        return server.ok("/predict", {"a": 5})["prediction"]

    first = learn({"a": 0, "y": 0}, {"a": 1, "y": 2})
    with serving("--read-only") as server:
        assert prediction() == first == pytest.approx(10)
        assert server.ask("/learn", {"a": 1, "y": 2})[0] == 403
        second = learn({"a": 2, "y": 40})
        wait_until(lambda: prediction() == second)
        assert server.ok("/report")["events"] == 3
        Path("model.json").write_text("{")
        server.wait_for("damaged")
        assert prediction() == second != first
        Path("model.json").unlink()
        streamlearn.LinearRegression().save("model.json")
        wait_until(lambda: prediction() == 0)
        saved = Path("model.json").read_bytes()
        assert server.stop().status == 0
    assert [(p.name, p.read_bytes()) for p in Path().iterdir()] == [("model.json", saved)]


def test_metrics_parse_and_keep_text_as_text():
    target = 'a"} 1\nforged_total{x="\\'
    with serving("--solver", "sgd", "--drift", "-t", target) as server:
        assert samples(server)["streamlearn_events_total",] == 0
        server.ok("/learn", [{"a": 0, target: 0}, {"a": 0, target: 3}])
        server.ask("/learn", b"{")
        server.ask("/%22%0A")
        found = samples(server)
        validate(server.ok("/openapi.json"))
    assert found["streamlearn_info", ("model", "linear"), ("solver", "sgd"), ("target", target)]
    assert found["streamlearn_warm_up_total",] == 1
    assert found["streamlearn_metric", ("metric", "mse")] == 9
    assert found["streamlearn_baseline", ("baseline", "last"), ("metric", "mse")] == 9
    for route, status in ("/learn", "200"), ("/learn", "400"), ("other", "404"):
        assert found["streamlearn_requests_total", ("route", route), ("status", status)] == 1
    assert all(name.startswith(("streamlearn_", "process_")) for name, *_ in found)


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ("", 2, "needs --checkpoint"),
        ("--checkpoint m --id id --join-labels", 2, "needs --target"),
        ("--checkpoint typo.json --predictions p", 2, "a new model needs --target"),
        ("--checkpoint m --solver batch", 2, "end of a pass"),
        ("--checkpoint m --read-only", 1, "m: No such file"),
        ("--checkpoint m --read-only --predictions p", 2, "not --read-only"),
        ("--checkpoint m --predictions m.wal", 2, "would overwrite"),
        ("--checkpoint nowhere/m", 1, "cannot save"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(options, status, reason):
    assert reason in cli("serve", "--port", 0, *options.split()).error(status)
    assert not list(Path().iterdir())


def test_a_port_in_use_is_named():
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in cli("serve", "--checkpoint", "m", "--port", port).error(2)


def test_a_missing_extra_is_one_line():
    Path("uvicorn.py").write_text("raise ModuleNotFoundError(name='uvicorn')")
    assert "`serve` extra" in cli("serve", "--checkpoint", "m", "--port", 0, fresh=True).error(2)


def test_the_example_in_the_help_works():
    (example,) = re.findall(r"^ +streamlearn (serve .*)", cli("serve", "--help").out, re.M)
    with started(*shlex.split(example), "--port", 0, kind=Server) as server:
        server.port = int(server.wait_for(r":(\d+)\n")[1])
        assert server.ok("/learn", {"power": 3, "load": 1})["y"] == 3


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_readme_s_example(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    (example,) = re.findall(r"^streamlearn (serve[^`]*)", (ROOT / "README.md").read_text(), re.M)
    start, *requests = example.replace("8000", str(free_port())).splitlines()
    with started(*shlex.split(start.rstrip("&"))) as server:
        server.wait_for("at http")
        answers = [shell(f"{request} --silent")[1] for request in requests]
    assert [json.loads(answer)["prediction"] for answer in answers] == [0, 100]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manual_s_page(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    page = (ROOT / "docs/serve.md").read_text()
    Path("page.md").write_text(page.replace("8000", str(free_port())))
    try:
        check_page(Path("page.md"))
    except BaseException:
        with suppress(OSError):
            os.kill(int(Path("pid").read_text()), signal.SIGKILL)
        raise
