"""The real server, and librdkafka's mock cluster, on loopback."""

import ctypes
import http.client
import json
import re
import socket
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from signal import SIGKILL, SIGTERM

from support import PATIENCE, Result, start, wait_until

LOOPBACK = "127.0.0.1"
JSON = {"Content-Type": "application/json"}


@contextmanager
def closed_port():
    """Hold a port at which nothing listens."""
    with socket.socket() as held:
        held.bind((LOOPBACK, 0))
        yield held.getsockname()[1]


def free_port():
    with closed_port() as port:
        return port


class Program:
    """A process whose output can be read while it runs."""

    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def err(self):
        return self._err.read_text()

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.err) or self.process.poll() is not None)
        found = re.search(pattern, self.err)
        assert found, self.err
        return found

    def stop(self, signal=SIGTERM):
        self.process.send_signal(signal)
        return Result(self.process.wait(PATIENCE), self._out.read_text(), self.err)

    def kill(self):
        return self.stop(SIGKILL)


@contextmanager
def started(*arguments, kind=Program, **options):
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        with out.open("w") as stdout, err.open("w") as stderr:
            process = start(*arguments, stdout=stdout, stderr=stderr, **options)
        try:
            yield kind(process, out, err)
        finally:
            process.kill()
            process.wait()


class Server(Program):
    port = None

    def connect(self):
        return closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=PATIENCE))

    def ask(self, path, body=None, headers=JSON):
        """Return the status and the answer. Bytes are sent as they are."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, data, headers)
            response = connection.getresponse()
            text = response.read().decode()
        is_json = response.getheader("content-type") == "application/json"
        return response.status, json.loads(text) if is_json else text

    def ok(self, path, body=None):
        status, answer = self.ask(path, body)
        assert status == 200, answer
        return answer


@contextmanager
def serving(*arguments, checkpoint="model.json", **options):
    usual = "serve", "--json", "--port", 0, "--checkpoint", checkpoint
    if not (Path(checkpoint).exists() or {"-t", "--target", "--init"} & set(map(str, arguments))):
        usual += "--target", "y"
    with started(*usual, *arguments, kind=Server, **options) as server:
        server.port = int(server.wait_for(rf"at http://{LOOPBACK}:(\d+)\n")[1])
        yield server


def samples(server):
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(server.ok("/metrics"))
    return {(s.name, *sorted(s.labels.items())): s.value for f in families for s in f.samples}


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def learned(path):
    """Return all of a checkpoint that does not depend on the door that its events came by."""
    content = json.loads(Path(path).read_text())["content"]
    return content["model"], content.get("keyed"), content["run"]["validation"]


class Cluster:
    """It speaks Kafka's protocol from a thread of this process."""

    def __init__(self):
        import confluent_kafka

        self._library = ctypes.CDLL(confluent_kafka.cimpl.__file__)
        call = self._call
        settings = call("conf_new")
        for name, value in (b"test.mock.num.brokers", b"1"), (b"log_level", b"0"):
            call("conf_set", settings, name, value, None, 0)
        self._owner = call("new", 0, settings, None, 0)
        self._mock = call("handle_mock_cluster", self._owner)
        self.address = ctypes.string_at(self.mock("cluster_bootstraps")).decode()
        assert self.address.startswith(LOOPBACK)

    def _call(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def mock(self, name, *arguments):
        """Call one of the functions in librdkafka's rdkafka_mock.h."""
        return self._call(f"mock_{name}", self._mock, *arguments)

    def topic(self, name, partitions=1):
        self.mock("topic_create", name.encode(), partitions, 1)
        return f"kafka://{self.address}/{name}"

    def send(self, topic, messages, partitions=(0,), timestamps=None):
        """Deal the messages out to the partitions in turn. A dict goes as JSON."""
        from confluent_kafka import Producer

        producer = Producer({"bootstrap.servers": self.address, "log_level": 0})
        for i, message in enumerate(messages):
            value = json.dumps(message) if isinstance(message, dict) else message
            partition, timestamp = (
                partitions[i % len(partitions)],
                timestamps[i] if timestamps else 0,
            )
            producer.produce(topic, value, partition=partition, timestamp=timestamp)
        assert producer.flush(PATIENCE) == 0

    def received(self, topic):
        """Return the JSON messages of a topic with one partition."""
        return [json.loads(message.value()) for message in self.messages(topic)]

    def messages(self, topic):
        from confluent_kafka import Consumer, TopicPartition

        with closing(Consumer({"bootstrap.servers": self.address, "group.id": "test"})) as consumer:
            first, end = consumer.get_watermark_offsets(TopicPartition(topic, 0), PATIENCE)
            consumer.assign([TopicPartition(topic, 0, first)])
            return consumer.consume(end - first, PATIENCE) if end > first else []

    def close(self):
        self._call("destroy", self._owner)
