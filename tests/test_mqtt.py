"""The manual's recipe, against a real mosquitto on loopback."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from servers import LOOPBACK, free_port, started
from support import PATIENCE, PROGRAM, ROOT, wait_until

BROKER = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
pytestmark = pytest.mark.skipif(
    not (BROKER and shutil.which("mosquitto_sub")), reason="needs mosquitto and its clients"
)


def piped(commands, stack):
    processes = []
    for command in commands:
        stdin = processes[-1].stdout if processes else None
        processes.append(subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE))
        stack.enter_context(processes[-1])
        stack.callback(processes[-1].kill)
    return processes


def test_a_restart_neither_repeats_nor_loses_a_message():
    port = free_port()
    (config,) = re.findall(r"^mosquitto_sub[^`]*", (ROOT / "docs/brokers.md").read_text(), re.M)
    sub, run, pub = map(shlex.split, config.replace("1883", str(port)).split("|"))
    Path("broker.conf").write_text(
        f"listener {port} {LOOPBACK}\nallow_anonymous true\nlog_type all\nlog_dest stderr\n"
    )
    client = "-h", LOOPBACK, "-p", str(port), "-q", "1"

    def publish(load):
        message = json.dumps({"load": load, "power": 2 * load})
        subprocess.run(
            ["mosquitto_pub", *client, "-t", "readings", "-r", "-m", message], check=True
        )

    with started("-c", "broker.conf", program=[BROKER]) as broker, ExitStack() as stack:
        broker.wait_for("running")
        (listener,) = piped([["mosquitto_sub", *client, "-t", "predictions", "-C", "6"]], stack)
        for start in 1, 2:
            processes = piped([sub, [*PROGRAM, *run[1:]], pub], stack)
            wait_until(lambda n=start: broker.err.count("Sending SUBACK") > n)
            publish(3 * start - 2)
            publish(3 * start - 1)
            sent = r"Received PUBLISH .*'predictions'"
            wait_until(lambda n=start: len(re.findall(sent, broker.err)) >= 3 * n - 1)  # noqa: B023
            processes[0].terminate()
            assert [each.wait(PATIENCE) for each in processes[1:]] == [0, 0]
            publish(3 * start)  # While the pipe is down.
        piped([sub, [*PROGRAM, *run[1:]], pub], stack)
        said = list(map(json.loads, listener.communicate(timeout=PATIENCE)[0].splitlines()))
    assert [(row["event"], row["y"]) for row in said] == [(i, 2 * i) for i in range(1, 7)]
