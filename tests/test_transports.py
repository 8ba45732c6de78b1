"""A new source needs only the interface: here, messages in partitions, as a broker keeps them."""

import json
import sys
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

import pytest
from support import read_rows

from streamlearn._cli import main
from streamlearn._sources.transports import registry
from streamlearn._sources.transports.positions import Position
from streamlearn._sources.transports.source import Source, Transport


class Topic(Transport):
    log = ()  # Of (partition, message), in the order of arrival.
    start = Position("topic")

    @classmethod
    def accepts(cls, name):
        return name.startswith("topic://")

    def resume(self, positions):
        positions.claimed.add("topic")
        if old := next((each for each in positions.all() if each.key == "topic"), None):
            self.start = Position("topic", 0, old.line, old.dialect).at(old.transport_state)
        return f"going on with {self.name}"

    def sources(self, reading):
        yield Messages(self.name, reading, self.start)


class Messages(Source):
    def chunks(self):
        self.done = self.position.transport_state.get("offsets", [0, 0])
        seen, self.batch = [0, 0], []
        for partition, message in Topic.log:
            seen[partition] += 1
            if seen[partition] > self.done[partition]:
                self.batch.append((partition, message.encode() + b"\n"))
        yield b"".join(line for _, line in self.batch)

    def locator(self, offset):
        ends = list(accumulate(len(line) for _, line in self.batch))

        def position(offset):
            taken = [partition for partition, _ in self.batch[: bisect_right(ends, offset)]]
            offsets = [self.done[partition] + taken.count(partition) for partition in (0, 1)]
            return {"transport": "topic", "offsets": offsets}

        return position


@pytest.mark.parametrize("spell", ["{0},{1}", '{{"a": {0}, "y": {1}}}'])
def test_a_registered_source_resumes_from_the_middle_of_a_block(spell, monkeypatch, capsys):
    def run(*options):
        names = ["--columns", "a,y"] if "a" not in spell else []
        saving = "--checkpoint", "run.json", "--predictions", "out.csv", "--json"
        monkeypatch.setattr(sys, "argv", ["", "run", "topic://t", *names, *saving, *options])
        return main._invoke()

    log = [(int(i % 3 == 0), spell.format(i, 2 * i)) for i in range(20)]
    monkeypatch.setattr(Topic, "log", [*log[:13], (1, "broken"), *log[13:]])
    monkeypatch.setattr(registry, "TRANSPORTS", [Topic, *registry.TRANSPORTS])
    assert run("--strict") == 1
    assert '"offsets":[8,5]' in Path("run.json").read_text()
    assert (run(), run()) == (0, 0)
    final = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (final["events"], final["skipped"]) == (20, 1)
    assert [float(row["y"]) for row in read_rows(Path("out.csv").read_text())] == [*range(0, 40, 2)]
