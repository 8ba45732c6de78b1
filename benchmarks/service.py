"""The server and the Kafka source, on loopback, beside the bare libraries: `make bench-service`.

The client has one core and the server the other. Kafka is librdkafka's mock cluster.
"""

import argparse
import json
import re
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition

PROGRAM = [sys.executable, "-m", "streamlearn"]
LOOPBACK = "127.0.0.1"
BATCH = 1000
PARTITIONS, MESSAGES_EACH = 64, 10_000  # The mock keeps only 5 MB of each partition.

EMPTY = f"""
import sys
from streamlearn._serving.serve import Server, listening

async def empty(scope, receive, send):
    headers = [(b"content-type", b"application/json"), (b"content-length", b"3")]
    await send({{"type": "http.response.start", "status": 200, "headers": headers}})
    await send({{"type": "http.response.body", "body": b"{{}}\\n"}})

listener = listening("{LOOPBACK}", 0)
print("at http://{LOOPBACK}:%d" % listener.getsockname()[1], file=sys.stderr, flush=True)
Server(empty).run([listener])
"""


def events(count: int) -> list[dict[str, float]]:
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 20))
    table = np.column_stack([x, x @ random.normal(size=20) + random.normal(0, 0.5, count)])
    names = [*(f"x{i}" for i in range(20)), "y"]
    return [dict(zip(names, row, strict=True)) for row in table.round(6).tolist()]


@contextmanager
def listening(*command: object) -> Iterator[tuple[int, int]]:
    """Yield a server's port and process id."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes) as process:
        try:
            yield int(re.search(r":(\d+)$", process.stderr.readline())[1]), process.pid
        finally:
            process.kill()


def rate(port: int, route: str, content: object, clients: int, requests: int) -> float:
    """Return the requests a second, with each client waiting for its answer."""
    body = json.dumps(content).encode()
    head = f"POST {route} HTTP/1.1\r\nHost: {LOOPBACK}\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        began, sent, answered = time.perf_counter(), clients, 0
        for _ in range(clients):
            client = stack.enter_context(socket.create_connection((LOOPBACK, port)))
            selector.register(client, selectors.EVENT_READ, bytearray())
            client.sendall(request)
        while answered < requests:
            for key, _ in selector.select():
                key.data.extend(key.fileobj.recv(1 << 20))
                if key.data.endswith((b"}\n", b"]\n")):
                    assert key.data.startswith(b"HTTP/1.1 200"), key.data
                    key.data.clear()
                    answered += 1
                    if sent < requests:
                        key.fileobj.sendall(request)
                        sent += 1
        return requests / (time.perf_counter() - began)


def megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def server(folder: Path, repeats: int) -> None:
    batch = events(BATCH)
    serve = *PROGRAM, "serve", "--port", 0, "--target", "y", "--checkpoint", folder / "model.json"
    with listening(*serve) as (port, pid), listening(sys.executable, "-c", EMPTY) as (empty, _):
        rates, sizes = [], []
        for _ in range(10):
            rates.append(BATCH * rate(port, "/learn", batch, 1, 100))
            sizes.append(megabytes(pid))
        scored = statistics.median(BATCH * rate(port, "/predict", batch, 1, 50) for _ in range(5))

        print("| Requests of one event | A second | Empty route | Share |\n|---|---|---|---|")
        for route, clients in ("/predict", 64), ("/predict", 8), ("/predict", 1), ("/learn", 64):
            pairs = [
                [
                    rate(*where, batch[0], clients, 6400)
                    for where in ((port, route), (empty, "/predict"))
                ]
                for _ in range(repeats)
            ]
            ours, bare = np.median(pairs, axis=0)
            share = statistics.median(a / b for a, b in pairs)
            print(f"| `{route}`, {clients} at a time | {ours:,.0f} | {bare:,.0f} | {share:.0%} |")
    print(
        f"\nBatches of {BATCH:,}: `/learn` takes {statistics.median(rates):,.0f} events a second,"
    )
    print(f"and `/predict` {scored:,.0f}.")
    print(f"Memory: {sizes[0]:.0f} MB after 100,000 events, {sizes[-1]:.0f} MB after 1,000,000.")


def kafka(_folder: Path, repeats: int) -> None:
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = owner.list_topics(timeout=10).brokers.values()
    address, count = f"{broker.host}:{broker.port}", PARTITIONS * MESSAGES_EACH
    topics = [f"events-{i}" for i in range(PARTITIONS // 4)]  # The mock gives each four.
    messages = [json.dumps(event) for event in events(MESSAGES_EACH)]
    for topic in topics:
        for partition in range(4):
            for message in messages:
                owner.produce(topic, message, partition=partition)
            owner.flush()

    def bare(decode: bool) -> float:
        began = time.perf_counter()
        for topic in topics:
            settings = {"bootstrap.servers": address, "group.id": "bare"}
            with closing(Consumer(settings)) as consumer:
                consumer.assign([TopicPartition(topic, partition, 0) for partition in range(4)])
                left = 4 * MESSAGES_EACH
                while left:
                    values = [each.value() for each in consumer.consume(min(left, 8192), 0.1)]
                    left -= len(list(map(json.loads, values)) if decode else values)
        return time.perf_counter() - began

    def ours() -> float:
        sources = [f"kafka://{address}/{topic}" for topic in topics]
        began = time.perf_counter()
        output = subprocess.check_output([*PROGRAM, "run", "--json", "-t", "y", *sources])
        assert json.loads(output.splitlines()[-1])["events"] == count
        return time.perf_counter() - began

    times = np.array([[ours(), bare(False), bare(True)] for _ in range(repeats)])
    print(f"| {count:,} messages | A second | Our time |\n|---|---|---|")
    names = "`run kafka://…`", "a loop that only consumes", "the same, with `json.loads`"
    for name, own in zip(names, times.T, strict=True):
        print(f"| {name} | {count / np.median(own):,.0f} | {np.median(times[:, 0] / own):.2f}× |")


def main() -> None:
    parts = {part.__name__: part for part in (server, kafka)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or parts:
            parts[name](Path(folder), options.repeats)
            print()


if __name__ == "__main__":
    main()
