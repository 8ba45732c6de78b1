"""Turns a request's body into a block of events, with the parser that `run` has for JSON Lines."""

import codecs
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamlearn._errors import DataError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import BlockBuilder
from streamlearn._sources.cells.column_warnings import ColumnWarner
from streamlearn._sources.cells.columns import ColumnResolver, Role, absent
from streamlearn._sources.formats import jsonl
from streamlearn._sources.formats._parsers import RecordKind, items_as_lines
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.records import Records
from streamlearn._sources.table import Locations
from streamlearn._sources.transports.positions import Position

MAX_EVENTS = 100_000
SOURCE = "the request"
# In JSON a tab, like a line break, is white space between values and an error inside a string.
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"\t\t")


class RequestError(Exception):
    """An HTTP error status and its reason. The request has changed nothing."""

    def __init__(self, status: int, reason: object) -> None:
        super().__init__(re.sub(f"^{SOURCE}, line", "event", str(reason)))
        self.status = status


@dataclass(slots=True)
class RequestEvents:
    """The events of one or more requests. Each is checked for valid JSON only when it is parsed."""

    text: bytes  # As they were sent, separated by commas. The log stores this.
    lines: bytes  # One on each line, for the parser.
    count: int
    is_array: bool = True

    @classmethod
    def of(cls, body: bytes) -> Self:
        text = body.removeprefix(codecs.BOM_UTF8).translate(_ON_ONE_LINE).strip(b" \t")
        if not (text.startswith(b"[") and text.endswith(b"]")):
            return cls(text, text, 1, is_array=False)
        lines = items_as_lines(text := text[1:-1].strip(b" \t"))
        return cls(text, lines, lines.count(b"\n") + bool(lines))

    @classmethod
    def joined(cls, requests: Sequence[Self]) -> Self:
        if len(requests) == 1:
            return requests[0]
        text = b",".join([each.text for each in requests])
        lines = b"\n".join([each.lines for each in requests])
        return cls(text, lines, sum([each.count for each in requests]))


def check_json(body: bytes) -> None:
    try:
        json.loads(body.decode("utf-8-sig"), parse_int=str)
    except (ValueError, RecursionError) as error:
        raise RequestError(400, f"the body is not JSON in UTF-8: {error}") from None


class EventReader:
    def __init__(self, state: Checkpoint, warn: Callable[[str], None]) -> None:
        self._state, self._warn, learner = state, warn, state.validation.learner
        self._schema = schema = learner.schema
        self._interpreter = BlockBuilder(schema, learner.task.target, ColumnWarner(warn), False)
        self._default_request = self._request()
        self._rule = self._default_request.rule(None)
        self._keys: dict[str, None] = {}

    def _request(self, *needed: Role) -> FormatContext:
        validation = self._state.validation
        known = validation.learner.columns if validation.events else None
        columns = ColumnResolver(self._schema, known, needed, self._warn)
        return FormatContext(
            self._state.read_options, columns, self._interpreter.numeric, self._warn
        )

    def block(self, events: RequestEvents, with_targets: bool) -> Block:
        """One bad event refuses them all, since a client, unlike a file, can be told."""
        records = _records(events, min(MAX_EVENTS, self._state.validation.max_events))
        # A request that is refused must not decide which column is the default target.
        chooses = with_targets and self._schema.target is None
        request = self._request(Role.TARGET) if chooses else self._default_request
        try:
            table = jsonl.table_of(SOURCE, records, request, self._keys)
        except DataError as error:
            raise RequestError(422, error) from None
        if not with_targets:
            table.cells.roles.pop(Role.TARGET, None)
        block = self._interpreter.block(SOURCE, table, self._rule, Position())
        if block.faults:
            raise RequestError(422, block.faults[0].describe(SOURCE))
        return block

    def warn_of_misspelling(self) -> None:
        for name, role in self._default_request.columns.unmet():
            self._warn(absent("the first request", name, role, self._keys))


def _records(events: RequestEvents, most: int) -> Records:
    lines, count = events.lines, events.count
    if count > most:
        raise RequestError(413, f"{count:,} events are past the limit of {most:,} in one request")
    try:
        lines.decode()
    except UnicodeDecodeError:
        raise RequestError(400, "the body is not UTF-8") from None
    data = lines + b"\n"
    bounds = np.zeros(count + 1, np.intp)
    bounds[1:] = (np.frombuffer(data, np.uint8) == ord("\n")).nonzero()[0] + 1
    numbers, kinds = np.arange(1, count + 2), np.full(count, int(RecordKind.PLAIN))
    return Records(data, bounds, kinds, kinds, Locations(numbers[:-1], bounds[1:], numbers[1:]))
