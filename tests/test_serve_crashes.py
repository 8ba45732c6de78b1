"""What the server has acknowledged is learned once, whatever befalls it or its disk."""

import http.client
import json
import os
import random
import resource
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from servers import as_lines, learned, serving
from support import cli, mixed_rows, read_rows, run, wait_until

from streamlearn._storage.log import Log

LOG = Path("model.json.wal")
CLIENTS, KILLS = 4, 6


def events(count, seed=0):
    rows = [row for row in mixed_rows(2 * count, seed=seed, keys=3) if row["y"] is not None]
    return [{"id": f"{seed}-{i}"} | row for i, row in enumerate(rows[:count])]


def assert_is_the_run_on(taken, *options):
    run("-t", "y", "--id", "id", *options, "--checkpoint", "run.json", stdin=as_lines(taken))
    assert learned("model.json") == learned("run.json")


def refusal():
    return cli("serve", "--port", 0, "--checkpoint", "model.json").error()


def killed_after(*requests, options=()):
    with serving("-t", "y", "--id", "id", "--checkpoint-every", 10**6, *options) as server:
        for request in requests:
            server.ok("/learn", request)


def restarted(*options):
    with serving(*options) as server:
        return server.stop()


class Client:
    """Sends its events in order, and after a failure sends the same again."""

    def __init__(self, seed):
        self.chance, self.events = random.Random(seed), events(5000, seed)
        self.done, self.size, self.answers = 0, 1, {}

    def send(self, server):
        for row in server.ok("/learn", self.events[self.done : self.done + self.size]):
            self.answers[row["id"]] = row
        self.done, self.size = self.done + self.size, self.chance.choice([1, 1, 2, 9])

    def send_until_it_dies(self, server):
        with suppress(OSError, http.client.HTTPException):
            while True:
                self.send(server)


def test_kills_at_random_moments_under_several_clients():
    chance, clients = random.Random(0), list(map(Client, range(CLIENTS)))
    options = "-t", "y", "--id", "id", "--by", "shop", "--predictions", "said.csv"
    options += "--checkpoint-every", 150
    for _ in range(KILLS):
        with ThreadPoolExecutor(CLIENTS) as pool, serving(*options) as server:
            assert server.ok("/report")["events"] >= sum(client.done for client in clients)
            before = clients[0].done
            sending = [pool.submit(client.send_until_it_dies, server) for client in clients]
            wait_until(lambda before=before: clients[0].done > before + 20)
            time.sleep(chance.uniform(0, 0.2))
        for each in sending:
            each.result()
    with serving(*options) as server:
        for client in clients:
            client.send(server)
        server.stop()

    sent = {event["id"]: event for client in clients for event in client.events[: client.done]}
    said = {row["id"]: row for row in read_rows(Path("said.csv").read_text())}
    assert [int(row["event"]) for row in said.values()] == list(range(1, len(sent) + 1))
    assert said.keys() == sent.keys()
    for client in clients:
        for id, row in client.answers.items():
            assert "ignored" in row or row["prediction"] == float(said[id]["prediction"])
    assert_is_the_run_on([sent[id] for id in said], "--by", "shop")


def test_each_checkpoint_empties_the_log():
    with serving("--checkpoint-every", 10) as server:
        server.ok("/learn", events(9))
        assert LOG.stat().st_size
        assert LOG.stat().st_mode & 0o077 == 0
        server.ok("/learn", events(3, seed=1))
        assert not LOG.stat().st_size
        assert learned("model.json")[2]["events"] == 12


def test_a_crash_between_the_checkpoint_and_emptying_the_log():
    killed_after(sent := [event | {"id": None} for event in events(5)])
    logged = LOG.read_bytes()
    restarted()
    LOG.write_bytes(logged)
    restarted()
    assert_is_the_run_on(sent)


@pytest.mark.parametrize("tear", [lambda line: line[:-1], lambda line: b"\0" * 20 + line[20:]])
def test_a_torn_last_record_is_left_out(tear):
    sent = events(3)
    killed_after(*sent[:2])
    first, second = LOG.read_bytes().splitlines(keepends=True)
    LOG.write_bytes(first + tear(second))
    killed_after(sent[2])
    restarted()
    assert_is_the_run_on([sent[0], sent[2]])


def test_the_log_can_be_cut_at_any_byte():
    def read():
        log = Log(Path("model.json"))
        return log, [payload for payload, _ in log.read("name", 0)]

    log, _ = read()
    for payload in (payloads := [b"one", b"two words", b"3"]):
        log.append(payload)
    log.close()
    whole = LOG.read_bytes()
    for size in range(len(whole) + 1):
        LOG.write_bytes(whole[:size])
        log, found = read()
        assert found == payloads[: whole[:size].count(b"\n")]
        log.append(b"more")
        log.close()
        log, again = read()
        log.close()
        assert again == [*found, b"more"]


def test_a_record_is_synced_once_it_is_complete_and_retracted_if_that_fails(monkeypatch):
    def sync(_descriptor):
        synced.append(LOG.read_bytes())
        if b"second" in synced[-1]:
            raise OSError

    log, synced = Log(Path("model.json")), []
    monkeypatch.setattr(os, "fsync", sync)
    log.append(b"first")
    assert synced[0].endswith(b"first\n")
    with pytest.raises(OSError):
        log.append(b"second")
    log.close()
    assert LOG.read_bytes() == synced[0] == synced[-1]


def test_a_log_that_does_not_fit_is_refused_and_kept():
    killed_after(events(2, seed=1))
    shutil.copy("model.json", "older.json")
    killed_after(*events(2))
    logged = LOG.read_bytes()
    assert "streamlearn serve" in run("--checkpoint", "model.json").error()
    LOG.write_bytes(logged.replace(b"0-0", b"0-9"))
    assert "damaged at byte 0" in refusal()
    LOG.write_bytes(logged)
    Path("model.json").rename("right.json")
    assert "is gone" in refusal()
    Path("older.json").rename("model.json")
    assert "another checkpoint" in refusal()
    Path("right.json").replace("model.json")
    assert restarted().final["events"] == 4


def test_the_log_is_replayed_with_the_settings_that_it_was_written_under():
    killed_after(sent := [{"id": 1, "a": 1, "y": -999}, {"id": 2, "a": 1, "y": 5}])
    assert restarted("--missing", -999).final["labelled"] == len(sent)


def test_a_kill_while_a_request_is_being_taken_back():
    killed_after(sent := events(3), options=["--solver", "sgd"])
    log = Log(Path("model.json"))
    list(log.read(json.loads(Path("model.json").read_text())["content"]["run"]["served"]["log"], 0))
    log.append(b"learn " + json.dumps([{"a": 1e40, "y": 1e40}] * 9).encode())
    log.close()
    assert "the last request in the log is left out" in restarted().err
    assert_is_the_run_on(sent, "--solver", "sgd")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of a running process")
class TestAFullDisk:
    def limit(self, server, size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def test_is_never_acknowledged(self):
        sent = events(30)
        with serving("-t", "y", "--id", "id", "--checkpoint-every", 10**6) as server:
            server.ok("/learn", sent[:10])
            self.limit(server, LOG.stat().st_size + 500)
            status, answer = server.ask("/learn", sent[10:20])
            assert (status, answer["error"]) == (503, f"cannot write {LOG}: File too large")
            server.ok("/predict", sent[0])
            server.ok("/learn", sent[20])
            self.limit(server, resource.RLIM_INFINITY)
            server.ok("/learn", sent[10:20])
        restarted()
        assert_is_the_run_on([*sent[:10], sent[20], *sent[10:20]])

    def test_with_room_for_the_log_alone_loses_nothing(self):
        sent = events(20)
        with serving("-t", "y", "--id", "id", "--checkpoint-every", 5) as server:
            self.limit(server, 10_000)
            for event in sent:
                server.ok("/learn", event)
            assert server.err.count("the log still holds every event") == 1
            assert "cannot save" in server.stop().error()
        restarted()
        assert_is_the_run_on(sent)
