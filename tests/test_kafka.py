"""Topics, on librdkafka's mock cluster."""

import ctypes
import json
import random
import re
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, Producer
from manual import shell
from servers import LOOPBACK, Cluster, as_lines, closed_port, learned, serving, started
from support import ROOT, cli, mixed_rows, read_rows, run, wait_until

from streamlearn._cli import main
from streamlearn._output import topic as topics
from streamlearn._sources.transports import brokers, subscription

KEEPING = "-t", "y", "--id", "id", "--checkpoint", "model.json", "--predictions", "said.csv"


@pytest.fixture
def cluster():
    with closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def impatient_run(monkeypatch, capsys):
    """Runs in this process, and gives up on a broker sooner. Returns the status and stderr."""
    monkeypatch.setattr(brokers, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(subscription, "PATIENCE_SECONDS", 2)
    monkeypatch.setitem(topics.DEFAULTS, "message.timeout.ms", 1000)

    def impatient_run(*arguments):
        monkeypatch.setattr(sys, "argv", ["", "run", *arguments])
        return main._invoke(), capsys.readouterr().err

    return impatient_run


def events(count):
    return [{"id": i} | row for i, row in enumerate(mixed_rows(count))]


def said():
    path = Path("said.csv")
    return [int(row["id"]) for row in read_rows(path.read_text())] if path.exists() else []


def count_said():
    return Path("said.csv").exists() and Path("said.csv").read_bytes().count(b"\n") - 1


@pytest.mark.parametrize("partitions", [1, 3])
def test_each_message_is_learned_once_across_kills(cluster, partitions):
    name, sent, chance = cluster.topic("t", partitions), events(6000), random.Random(0)
    for start in range(0, len(sent), 1500):
        with started("run", name, "--follow", *KEEPING, "--checkpoint-every", 37) as program:
            cluster.send("t", sent[start : start + 1500], range(partitions))
            goal = start + chance.randrange(100, 1400)
            wait_until(lambda goal=goal: count_said() > goal)
            time.sleep(chance.uniform(0, 0.01))
            program.kill()
    assert run(name, *KEEPING).final["events"] == run(name, *KEEPING).final["events"] == len(sent)
    order = said()
    for partition in range(partitions):
        own = [id for id in order if id % partitions == partition]
        assert own == list(range(partition, len(sent), partitions))
    run("-t", "y", "--id", "id", "--checkpoint", "run.json", stdin=as_lines(sent[i] for i in order))
    assert learned("model.json") == learned("run.json")


def test_the_manual_s_example(cluster):
    (example,) = re.findall(
        r"^streamlearn run kafka[^`]*", (ROOT / "docs/brokers.md").read_text(), re.M
    )
    cluster.topic("readings"), cluster.topic("predictions")
    cluster.send("readings", [{"load": 1, "power": 3}, {"load": 1}])
    status, output = shell(example.replace("localhost:9092", cluster.address))
    assert status == 0, output
    assert [row["prediction"] for row in cluster.received("predictions")] == [0, 3]


def test_bad_messages_are_skipped_even_if_they_come_first(cluster):
    name, good = cluster.topic("t"), events(5)
    bad = [b"\x1f\x8b\xff\x00", "[1, 2]", "a,y", '{"y": "text"}', '{"y": "more"}', '{"a": "open']
    pretty = json.dumps(good[1], indent=1).replace("\n", "\r\n") + "\n"
    cluster.send("t", [*bad, good[0], None, "", pretty, *good[2:]])
    assert f"{name}, line 1: " in run(name, "-t", "y", "--strict").error()
    done = run(name, *KEEPING, "--rejects", "rejects")
    assert (done.final["skipped"], said()) == (len(bad), [0, 1, 2, 3, 4])
    assert f"{name}, line 2: this is not a JSON object" in done.err
    assert Path("rejects").read_text(errors="replace").splitlines()[1:] == bad[1:]
    cluster.send("t", ["[", good[0]])
    assert (run(name, *KEEPING).final["skipped"], said()[5:]) == (len(bad) + 1, [0])


@pytest.mark.parametrize(
    ("header", "options"), [([], ["--columns", "id,a,y"]), (["id,a,y"], ["--format", "csv"])]
)
def test_messages_may_be_csv_rows(cluster, header, options):
    name = cluster.topic("t")
    cluster.send("t", [*header, "0,1,2", "1,2,4\n"])
    run(name, *options, *KEEPING)
    cluster.send("t", ["2,3,6"])
    assert (run(name, *KEEPING).final["labelled"], said()) == (3, [0, 1, 2])
    assert len(cli("predict", "model.json", name, *options).rows) == 3


def test_the_end_is_found_behind_a_transaction_and_in_empty_partitions(cluster):
    name = cluster.topic("t", 3)
    assert "no events" in run(name).error()
    producer = Producer({"bootstrap.servers": cluster.address, "transactional.id": "one"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce("t", '{"a": 1, "y": 2}', partition=1)
    producer.commit_transaction()
    assert run(name).final["events"] == 1


def test_offsets_that_have_expired_are_told(cluster):
    name, sent = cluster.topic("t"), events(30)
    cluster.send("t", sent[:10])
    run(name, *KEEPING)
    cluster.send("t", sent[10:20])
    cluster.send("t", sent[20:])
    cluster.mock("partition_delete_records", b"t", 0, ctypes.c_int64(20))
    assert "partition 0: offsets 10 to 19 expired" in run(name, *KEEPING).err
    assert said() == [*range(10), *range(20, 30)]
    assert "expired" not in run(name, *KEEPING).err + run(name).err


def test_a_partition_that_the_checkpoint_lacks_is_read_from_its_start(cluster):
    name, sent = cluster.topic("t"), events(8)
    cluster.send("t", sent[:4])
    run(name, *KEEPING)
    cluster.mock("topic_delete", b"t")  # The mock cannot widen a topic.
    cluster.topic("t", 2)
    cluster.send("t", sent[:5])
    cluster.send("t", sent[5:], [1])
    assert "partition 1: this one is new" in run(name, *KEEPING).err
    assert sorted(said()) == list(range(8))


def test_a_followed_topic_may_be_made_anew_with_more_partitions(cluster):
    name, sent = cluster.topic("t"), events(8)
    cluster.send("t", sent[:5])
    with started("run", name, "--follow", *KEEPING) as program:
        wait_until(lambda: count_said() == 5)
        cluster.mock("topic_delete", b"t")
        cluster.topic("t", 3)
        cluster.send("t", sent[5:], range(3))
        wait_until(lambda: count_said() == 8)
        done = program.stop()
    assert (done.status, sorted(said())) == (0, list(range(8)))
    assert "partition 2: this one is new" in done.err
    assert "made anew" in done.err


def test_offsets_belong_to_their_cluster(cluster):
    name, sent = cluster.topic("t"), events(5)
    cluster.send("t", sent[:2])
    run(name, *KEEPING)
    with closing(Cluster()) as other:
        elsewhere = other.topic("t")
        other.send("t", sent[2:])
        assert "another cluster" in run(elsewhere, *KEEPING).err
    run(name, *KEEPING)
    assert said() == list(range(5))


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_new_topic_that_has_passed_the_old_offset_is_read_whole(cluster, has_ids):
    if has_ids:
        cluster.mock("set_controller_id", 1)
    name, sent = cluster.topic("t"), events(12)
    cluster.send("t", sent[:4])
    run(name, *KEEPING)
    cluster.mock("topic_delete", b"t")
    cluster.topic("t")
    # With an id, even messages that are older than those before are found.
    cluster.send("t", sent[4:], timestamps=range(1, 9) if has_ids else None)
    assert "made anew" in run(name, *KEEPING).err
    assert "warning" not in run(name, *KEEPING).err
    assert said() == list(range(12))


@pytest.mark.parametrize("written_since", [0, 1, 5])
def test_a_truncated_log_is_not_learned_again(cluster, written_since):
    name, sent = cluster.topic("t"), events(6 + written_since)
    cluster.send("t", sent[:6], timestamps=range(1, 7))
    run(name, *KEEPING)
    cluster.mock("topic_delete", b"t")  # The mock cannot cut a log's end, so its start is resent.
    cluster.topic("t")
    cluster.send("t", [*sent[:3], *sent[6:]], timestamps=[1, 2, 3, *range(7, 12)])
    assert "truncated" in run(name, *KEEPING).err
    assert said() == list(range(len(sent)))


FETCH, FIND_COORDINATOR = 1, 10


def fail(cluster, request, *errors):
    codes = (ctypes.c_int * len(errors))(*errors)
    cluster.mock("push_request_errors_array", request, len(errors), codes)


def test_a_followed_run_outlasts_fetch_errors_and_a_lost_leader(cluster):
    name, sent = cluster.topic("t"), events(6)
    cluster.send("t", sent[:2])
    cluster.mock("partition_set_leader", b"t", 0, -1)
    with started("run", name, "--follow", *KEEPING) as program:
        program.wait_for("waiting")
        cluster.mock("partition_set_leader", b"t", 0, 1)
        wait_until(lambda: count_said() == 2)
        fail(cluster, FETCH, KafkaError.NETWORK_EXCEPTION, KafkaError.REQUEST_TIMED_OUT)
        cluster.send("t", sent[2:])
        wait_until(lambda: count_said() == 6)
        assert program.stop().status == 0
    assert said() == list(range(6))


def test_no_rights_on_a_group_are_needed(cluster):
    name = cluster.topic("t")
    cluster.send("t", events(3))
    fail(cluster, FIND_COORDINATOR, *[KafkaError.GROUP_AUTHORIZATION_FAILED] * 50)
    assert run(name, *KEEPING).final["events"] == 3


def test_an_open_quote_spoils_one_message(cluster):
    name = cluster.topic("t")
    cluster.send("t", ["0,a,1", '1,"b,2', "2,c,3", '3,d",4', '4,"e",5'])
    assert run(name, "--columns", "id,a,y", *KEEPING).final["skipped"] == 1
    assert said() == [0, 2, 3, 4]


def test_json_is_read_behind_schema_registry_s_prefix(cluster):
    name, prefix = cluster.topic("t"), b"\0\0\0\0\n"
    cluster.send(
        "t", [*(prefix + json.dumps(each).encode() for each in events(2)), prefix + b"\2a"]
    )
    done = run(name, *KEEPING)
    assert (said(), done.final["skipped"], "Avro" in done.err) == ([0, 1], 1, True)


def test_events_and_labels_are_followed_on_two_topics(cluster):
    names = cluster.topic("events"), cluster.topic("labels")
    with started(
        "run", *names, "--follow", "--json", "--join-labels", "--label-rows", *KEEPING
    ) as program:
        for i in range(3):
            cluster.send("events", [{"id": i, "x": i}])
            cluster.send("labels", [{"id": i, "y": i, "source": "app"}])
            wait_until(lambda i=i: count_said() == 2 * i + 2)
        final = program.stop().final
    assert (final["events"], final["labelled"], final["unmatched"]) == (3, 3, 0)


def test_a_followed_run_waits_for_its_broker(cluster):
    name, sent = cluster.topic("t"), events(6)
    cluster.send("t", sent[:3])
    with started("run", name, "--follow", *KEEPING) as program:
        wait_until(lambda: count_said() == 3)
        cluster.mock("broker_set_down", 1)
        program.wait_for("no broker answers.*; waiting")
        cluster.mock("broker_set_up", 1)
        cluster.send("t", sent[3:])
        program.wait_for("is back")
        wait_until(lambda: count_said() == 6)
        assert program.stop().status == 0
    assert said() == list(range(6))


def test_an_absent_broker_or_topic_is_an_error(cluster, impatient_run):
    Path("events").write_text(as_lines(events(3)))
    with closed_port() as port:
        name = f"kafka://{LOOPBACK}:{port}/t"
        for arguments in [name, *KEEPING], ["events", "--predictions", name]:
            status, err = impatient_run(*arguments)
            assert (status, err.count("\n")) == (1, 1)
            assert f"{name}: no broker answers" in err
            assert "Connection refused" in err
    assert not Path("model.json").exists()
    name = cluster.topic("t")
    cluster.mock("topic_set_error", b"t", KafkaError.UNKNOWN_TOPIC_OR_PART)
    assert impatient_run(name) == (1, f"error: {name}: Broker: Unknown topic or partition\n")


class TestClientSettings:
    def test_are_used_and_kept_nowhere(self, cluster):
        name = cluster.topic("t")
        cluster.send("t", events(3))
        settings = "# ours\n\nsasl.password = hunter2\ndebug=all\nenable.auto.commit=true\n"
        Path("kafka.properties").write_text(settings)
        done = run(name, *KEEPING, "--kafka-config", "kafka.properties")
        assert (done.final["events"], done.err) == (3, "")
        assert "hunter2" not in done.out + Path("model.json").read_text()

    def test_that_the_broker_does_not_speak_fail(self, cluster, impatient_run):
        login = "sasl.mechanism=PLAIN\nsasl.username=someone\nsasl.password=hunter2"
        Path("login").write_text(f"security.protocol=SASL_PLAINTEXT\n{login}")
        status, err = impatient_run(cluster.topic("t"), "--kafka-config", "login")
        assert (status, "SASL" in err, "hunter2" in err) == (1, True, False)

    @pytest.mark.parametrize(
        ("line", "reason"),
        [
            ("hunter2", "line 1: this is not `property=value`"),
            ("sasl.pasword=hunter2", 'No such configuration property: "sasl.pasword"'),
            ("security.protocol=hunter2", 'Invalid value "…" for configuration property'),
        ],
    )
    def test_that_are_wrong_are_named_but_not_shown(self, cluster, line, reason):
        Path("settings").write_text(line)
        error = run(cluster.topic("t"), "--kafka-config", "settings").error(2)
        assert (reason in error, "hunter2" in error) == (True, False)

    def test_do_not_go_in_the_name(self):
        error = run(f"kafka://someone:hunter2@{LOOPBACK}:1/t").error(2)
        assert ("--kafka-config" in error, "hunter2" in error) == (True, False)


class TestPredictionsToATopic:
    def test_are_the_rows_of_a_file(self, cluster):
        source, sink = cluster.topic("in"), cluster.topic("out")
        cluster.send("in", events(50))
        assert "would overwrite" in run(source, "--predictions", source).error(2)
        run(source, "--id", "id", "--predictions", sink)
        rows = run(source, "--id", "id", "--predictions", "-", "--predictions-format", "jsonl").out
        assert as_lines(cluster.received("out")) == rows

    def test_have_the_id_or_else_the_key_as_their_key(self, cluster):
        rows = [{"id": "e1", "shop": "p", "y": 1}, {"shop": "q", "y": 2}]
        run(
            "--id",
            "id",
            "--by",
            "shop",
            "--predictions",
            cluster.topic("out"),
            stdin=as_lines(rows),
        )
        assert [message.key() for message in cluster.messages("out")] == [b"e1", b"q"]

    def test_wait_for_their_broker(self, cluster):
        log, sent = Path("log.jsonl"), events(4)
        log.write_text(as_lines(sent[:2]))
        options = "--checkpoint", "model.json", "--checkpoint-every", 2, "--follow", "-t", "y"
        with started("run", log, *options, "--predictions", cluster.topic("out")) as program:
            wait_until(Path("model.json").exists)
            cluster.mock("broker_set_down", 1)
            with log.open("a") as file:
                file.write(as_lines(sent[2:]))
            program.wait_for("takes no predictions; waiting")
            cluster.mock("broker_set_up", 1)
            program.wait_for("is back")
            assert program.stop().status == 0
        assert [row["event"] for row in cluster.received("out")] == [1, 2, 3, 4]

    def test_do_not_hold_up_a_server_in_an_outage(self, cluster):
        options = "-t", "y", "--checkpoint-every", 1, "--predictions", cluster.topic("out")
        with serving(*options) as server:
            cluster.mock("broker_set_down", 1)
            for a in range(3):
                server.ok("/learn", {"a": a, "y": 1})
            server.wait_for("the log still holds every event")
            cluster.mock("broker_set_up", 1)
            server.wait_for("is back")
            assert server.stop().status == 0
        assert [row["event"] for row in cluster.received("out")] == [1, 2, 3]

    def test_are_not_lost_by_a_killed_server(self, cluster):
        options = "--id", "id", "--predictions", cluster.topic("out")
        with serving(*options) as server:
            rows = server.ok("/learn", events(5))
        with serving(*options) as server:
            assert server.stop().status == 0
        assert cluster.received("out")[-5:] == rows

    def test_that_are_not_delivered_hold_back_the_checkpoint(self, cluster, impatient_run):
        Path("events").write_text(as_lines(events(5)))
        options = "events", "--checkpoint", "model.json", "--predictions", cluster.topic("out")
        produce, refusal = 0, KafkaError.TOPIC_AUTHORIZATION_FAILED
        cluster.mock("push_request_errors_array", produce, 1, (ctypes.c_int * 1)(refusal))
        status, err = impatient_run(*options)
        assert (status, "not delivered" in err, Path("model.json").exists()) == (1, True, False)
        assert impatient_run(*options)[0] == 0
        assert [row["event"] for row in cluster.received("out")][-5:] == [1, 2, 3, 4, 5]


def test_a_missing_extra_is_one_line(cluster):
    Path("confluent_kafka.py").write_text("raise ModuleNotFoundError(name='confluent_kafka')")
    assert "`kafka` extra" in run(cluster.topic("t")).error(2)
