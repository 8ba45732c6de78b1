"""Changing settings, snapshots, monitoring, and the edges of HTTP."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from manual import check_page
from servers import LOOPBACK, Cluster, as_lines, free_port, learned, samples, serving
from sklearn.metrics import log_loss
from support import PATIENCE, ROOT, as_csv, cli, lines, mixed_rows, run, wait_until
from test_label_windows import click_log

SAVING = "--checkpoint", "model.json"


def saved(path="model.json"):
    return json.loads(cli("inspect", path, "--json").out)


class TestSettingsThatChange:
    def test_a_new_rate_and_penalty_apply_from_the_next_event(self):
        run(*SAVING, "--learning-rate", 0.25, stdin=lines("a,y / 1,4"))
        done = run(*SAVING, "--learning-rate", 0.5, "--l2", 1, stdin=lines("a,y / 1,4"))
        assert "--learning-rate is now 0.5, and was 0.25" in done.err
        # The weight of 1 is halved, and both it and the intercept gain 0.5 * (4 - 2).
        model = saved()
        assert (model["weights"], model["intercept"]) == ({"a": 1.5}, 2)
        assert "is now" not in run(*SAVING, "--l2", 1, stdin=lines("a,y / 1,4")).err

    @pytest.mark.parametrize(("first", "then"), [(30, 70), (70, 30)])
    def test_a_window_keeps_the_latest_labels(self, first, then):
        rows = [row for row in mixed_rows(200) if row["y"] is not None]
        cut = len(rows) - min(then - 10, 45)
        run(*SAVING, "--window", first, stdin=as_csv(rows[:cut]))
        final = run(*SAVING, "--window", then, stdin=as_csv(rows[cut:])).final
        assert final["recent"] == pytest.approx(
            run("--window", then, stdin=as_csv(rows)).final["recent"]
        )

    @pytest.mark.parametrize("options", [[], ["--interval", 0.99], ["--by", "shop"]])
    def test_a_band_may_be_added_or_changed(self, options):
        rows = mixed_rows(2000, keys=2)
        run(*SAVING, *options, stdin=as_csv(rows[:500]))
        final = run(*SAVING, "--interval", 0.5, stdin=as_csv(rows[500:])).final
        assert final["metrics"]["coverage"] == pytest.approx(0.5, abs=0.05)

    def test_labels_may_begin_to_come_late(self):
        run(*SAVING, "--id", "id", stdin=lines("id,a,y / p,1,2"))
        text = lines("id,a,y / q,1, / r,1, / s,1, / q,,2")
        assert run(*SAVING, "--join-labels", stdin=text).final["labelled"] == 2
        final = run(*SAVING, "--max-pending", 1, stdin=lines("id,a,y / s,,2")).final
        assert (final["labelled"], final["expired"]) == (3, 1)


class TestSnapshots:
    def test_are_earlier_checkpoints_an_hour_apart(self):
        for hours in 0, 0.5, 1.1, 2.2, 2.3:
            run(*SAVING, "--snapshots", 2, stdin=lines("a,y / 1,2"))
            os.utime("model.json", (1_700_000_000 + 3600 * hours,) * 2)
        kept = sorted(Path().glob("model.json.*"))
        assert [(path.suffix, saved(path)["events"]) for path in kept] == [
            (".20231114T231920Z", 3),
            (".20231115T002520Z", 4),
        ]

    def test_a_server_stops_when_its_checkpoint_is_replaced(self):
        run(*SAVING, stdin=lines("a,y / 1,2"))
        older = Path("model.json").read_bytes()
        with serving() as server:
            Path("model.json").touch()
            server.ok("/learn", [{"a": 1, "y": 2}] * 2)
            Path("model.json").write_bytes(older)
            server.process.wait(PATIENCE)
            assert "was replaced" in server.stop().error()
        (displaced,) = Path().glob("model.json.displaced-*")
        assert (Path("model.json").read_bytes(), saved(displaced)["events"]) == (older, 3)
        with serving() as server:
            assert server.ok("/report")["events"] == 1


class TestMonitoring:
    def test_recent_metrics_are_those_of_the_last_predictions(self):
        options = "--model", "logistic", "--window", 50, "--predictions", "-"
        done = run(*options, stdin=as_csv(mixed_rows(300, "labels")))
        rows = [row for row in done.rows if row["y"]][-50:]
        y = [row["y"] == done.final["positive"] for row in rows]
        p = [float(row["probability"]) for row in rows]
        expected = {"log_loss": log_loss(y, p), "predicted": np.mean(p), "observed": np.mean(y)}
        assert {name: done.final["recent"][name] for name in expected} == pytest.approx(expected)

    def test_missing_and_unseen_values_are_counted_across_runs(self):
        run(*SAVING, stdin=lines("a,colour,none,y / 1,red,,1 / ,red,,2 / 3,NA,,3"))
        rows = [{"colour": "blue"}, {"a": 1, "colour": "blue", "y": 1}, {"a": 1, "colour": "blue"}]
        final = run(*SAVING, stdin=as_lines(rows)).final
        assert final["missing"] == {"a": 2, "colour": 1, "none": 6}
        assert final["unseen"] == {"colour": 3}

    def test_a_reader_shows_its_model_s_age_and_failed_reloads(self):
        run(*SAVING, stdin=lines("a,y / 1,2 / 2,3"))
        os.utime("model.json", (time.time() - 5000,) * 2)
        with serving("--read-only") as server:
            server.ok("/predict", {"b": "new"})
            Path("next").write_text("{")
            Path("next").replace("model.json")
            server.wait_for(r"(?m)^\d{4}-\d\d-\d\dT[\d:]{8}Z warning: .*damaged")
            found = samples(server)
        assert 5000 <= found["streamlearn_model_age_seconds",] < 5000 + PATIENCE
        assert found["streamlearn_model_events",] == 2
        assert found["streamlearn_failed_reloads_total",] == 1
        assert found["streamlearn_missing_total", ("column", "a"), ("stage", "predict")] == 1

    def test_a_renamed_field_is_missing_for_the_server_that_learned_it(self):
        with serving() as server:
            server.ok("/learn", [{"x": i, "z": i % 3, "y": i} for i in range(5)])
            server.ok("/predict", [{"x_new": 1, "z": 1}] * 3)
            found = samples(server)
        assert found["streamlearn_missing_total", ("column", "x"), ("stage", "predict")] == 3

    def test_kafka_s_lag_is_reported(self):
        with closing(Cluster()) as cluster:
            name = cluster.topic("t")
            cluster.send("t", [{"a": i % 7, "y": 1} for i in range(60_000)])
            done = run(name, "--every", 10_000)
        assert 0 < done.reports[1]["lag"][name] <= 40_000
        assert done.final["lag"] == {name: 0}

    @pytest.mark.parametrize("changes", [False, True])
    def test_drift_is_found_among_rare_clicks(self, changes):
        random = np.random.default_rng(0)
        x = random.normal(size=60_000).round(2)
        slope = np.where(changes & (np.arange(len(x)) >= 30_000), -1.5, 1.5)
        y = random.random(len(x)) < 1 / (1 + np.exp(4.4 - slope * x))
        text = "x,y\n" + "".join(
            f"{a},{b:d}\n" for a, b in zip(x.tolist(), y.tolist(), strict=True)
        )
        alarms = run("--model", "logistic", "--drift", stdin=text).final["drift_alarms"]
        assert 30_000 < alarms[0] < 35_000 if changes else alarms == []


def test_the_command_line_comes_before_the_environment():
    env = {"STREAMLEARN_TARGET": "b", "STREAMLEARN_DROP": "c d", "STREAMLEARN_SOLVER": "sgd"}
    run(*SAVING, "--solver", "exact", stdin=lines("a,b,c,d / 1,2,3,4"), env=os.environ | env)
    assert [saved()[name] for name in ("target", "columns", "solver")] == ["b", ["a"], "exact"]


def test_a_pair_of_switches_is_turned_off_by_its_first_name():
    text = as_csv(mixed_rows(300, keys=2))
    learning = "run", "--by", "shop", "--predictions", "-"
    run(*SAVING, stdin="a,y\n" + "".join(f"{i % 3},{i}\n" for i in range(300)))
    for command, switch, name in [
        (learning, "--no-pool", "STREAMLEARN_POOL"),
        (("export", "model.json"), "--recent", "STREAMLEARN_LONG_RUN"),
    ]:
        given = cli(*command, stdin=text, env=os.environ | {name: "0"}).out
        assert given == cli(*command, switch, stdin=text).out != cli(*command, stdin=text).out


def hurried(**constants):
    """Return the program, with shorter times in the server's modules."""
    code = "from streamlearn._serving import durable, protocol, serve; import time\n"
    code += "".join(f"{name.replace('__', '.')} = {value}\n" for name, value in constants.items())
    return [sys.executable, "-c", code + "from streamlearn._cli.main import main; main()"]


def exchange(server, *parts):
    with socket.create_connection((LOOPBACK, server.port), PATIENCE) as connection:
        for part in parts:
            connection.sendall(part.encode())
            time.sleep(0.01)
        return connection.makefile("rb").read().decode()


class TestHttp:
    HEAD = "POST /learn HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"

    def test_an_offer_of_http_2_is_passed_over(self):
        body, offer = '{"a":1,"y":2}', "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
        head = f"{self.HEAD}{offer}Content-Length: {len(body)}\r\n\r\n"
        last = head.replace(offer, "Connection: close\r\n") + body
        with serving() as server:
            answers = exchange(server, head + body, head, body, last)
        assert re.findall(r'"event":(\d)', answers) == ["1", "2", "3"]

    @pytest.mark.parametrize("ending", ["Connection: close\r\n", ""])
    def test_an_answer_without_a_body_is_sent(self, ending):
        request = f"HEAD /health HTTP/1.1\r\nHost: localhost\r\n{ending}\r\n"
        with serving() as server, socket.create_connection((LOOPBACK, server.port), 3) as client:
            client.sendall(request.encode())
            answer = client.recv(1000)
        assert answer.startswith(b"HTTP/1.1 200")
        assert answer.endswith(b"\r\n\r\n")

    def test_headers_have_limits(self):
        with serving(program=hurried(protocol__HEADER_TIMEOUT_SECONDS=0.5)) as server:
            assert exchange(server, self.HEAD).startswith("HTTP/1.1 408")
            assert exchange(server) == ""
            with suppress(ConnectionResetError):
                assert exchange(server, self.HEAD, "X: " + "x" * 66_000).startswith("HTTP/1.1 431")

    def test_a_request_that_is_being_learned_at_a_stop_gets_its_answer(self):
        slow = (
            "lambda *given, write=durable.DurableModel.write: "
            "[open('writing', 'w').close(), time.sleep(1.5), write(*given)]"
        )
        program = hurried(serve__GRACE_SECONDS=0.3, durable__DurableModel__write=slow)
        with serving(program=program) as server, ThreadPoolExecutor() as pool:
            stalled = pool.submit(exchange, server, self.HEAD + "Content-Length: 9\r\n\r\n{")
            answer = pool.submit(server.ask, "/learn", {"a": 1, "y": 2})
            wait_until(Path("writing").exists)
            assert server.stop().final["events"] == 1
            assert answer.result()[0] == 200
            stalled.exception()

    def test_an_id_may_not_come_again_with_another_event(self):
        event = {"id": "e", "a": 1, "b": "x", "y": 2}
        with serving("--id", "id") as server:
            server.ok("/learn", event)
            server.stop()
        before = learned("model.json")
        with serving() as server:
            assert server.ok("/learn", {"y": 2.0, "b": "x", "a": "1", "id": "e"})["ignored"]
            for other in event | {"a": 2}, event | {"y": 3}, [{"id": 1, "y": y} for y in (1, 2)]:
                assert server.ask("/learn", other)[0] == 409
            server.stop()
        assert learned("model.json") == before


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manual_s_page(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    page, (shown, clicks, _) = (ROOT / "docs/production.md").read_text(), click_log(5000)
    with closing(Cluster()) as cluster:
        for topic, messages in ("impressions", shown), ("clicks", clicks):
            cluster.topic(topic)
            cluster.send(topic, messages)
        local = page.replace("localhost:9092", cluster.address).replace("8000", str(free_port()))
        Path("page.md").write_text(local)
        try:
            check_page(Path("page.md"))
        except BaseException:
            for pid in Path().glob("*.pid"):
                with suppress(OSError):
                    os.kill(int(pid.read_text()), signal.SIGKILL)
            raise
    with serving("--read-only", checkpoint="before-rollback.json") as server:
        server.ok("/predict", {"ad": "a0"})
        found = samples(server)
    assert set(re.findall(r"streamlearn_\w+", page)) <= {name for name, *_ in found}
    for metric in re.findall(r'streamlearn_recent\{metric="(\w+)"', page):
        assert 0 < found["streamlearn_recent", ("metric", metric)] < 0.5
