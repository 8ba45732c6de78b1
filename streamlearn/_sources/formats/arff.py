"""Reads ARFF, the format of Weka and MOA."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded
from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.times import TimeFormat
from streamlearn._sources.formats._parsers import RecordKind
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import BOM, Dialect
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.rows import RowParser, table_of
from streamlearn._sources.limits import MAX_HEAD_BYTES, check_width
from streamlearn._sources.table import Fault, RawColumn, RawTable

MAX_CELLS = 1 << 20

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[,{}]|%.*|[^\s,{}%]++""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The codes of Java's SimpleDateFormat, translated to those of strptime.
_DATE_CODES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | dict(
    zip("yMdDHhmsSaEzZX", (f"%{code}" for code in "YmdjHIMSfpaZzz"), strict=True)
)


class _Attribute(NamedTuple):
    name: str
    zero: str = "0"  # Its value where a sparse row omits it.
    is_category: bool = False
    time: TimeFormat | None = None
    values: Sequence[str] = ()  # Of a nominal attribute.


class _BadLine(Exception):
    pass


def read(cursor: Cursor, dialect: Dialect | None, context: FormatContext) -> Iterator[RawTable]:
    if not (dialect := dialect or _header(cursor)):
        return
    rows = _RowReader(dialect)
    context.columns.nominal |= {
        each.name.casefold() for each in rows.attributes if each.is_category
    }
    declared = {value.casefold() for each in rows.attributes for value in each.values}
    context.columns.declared = declared - {"", "?"}
    layout = context.columns.of_table(cursor.name, dialect.names)
    parser = RowParser(dialect, layout, context.numeric)
    most = min(1 << 16, MAX_CELLS // len(layout))
    for records in cursor.batches("", dialect.newline, [], most):
        if parser.numeric != context.numeric:
            parser = RowParser(dialect, layout, context.numeric)
        table = table_of(records, rows.plain(records), rows.repaired, parser)
        if rows.weights and Role.WEIGHT not in table.cells.roles:
            weights = [rows.weights.get(line) for line in table.locations.lines.tolist()]
            table.cells.roles[Role.WEIGHT] = RawColumn("weight", Coded.of(weights))
        rows.weights.clear()
        yield table


def _header(cursor: Cursor) -> Dialect | None:
    newline = cursor.newline()
    declared: list[str] = []
    names: list[str] = []
    for records in cursor.batches("", newline, [], 1):
        text, where = records.text(0).lstrip(BOM), f"{cursor.name}, line {cursor.line - 1}"
        if records.faults:
            raise DataError(records.faults[0].describe(cursor.name))
        if cursor.offset > MAX_HEAD_BYTES:
            raise DataError(f"{where}: the header is past the limit of {MAX_HEAD_BYTES >> 20} MiB")
        if not (tokens := _tokens(text)):
            continue
        declared.append(text.strip())
        keyword = tokens[0].lower()
        if keyword == "@data" and names:
            return Dialect(names, ",", newline, ",", "\n".join(declared), "arff")
        if keyword == "@attribute":
            try:
                names.append(_attribute(tokens).name)
            except _BadLine as problem:
                raise DataError(f"{where}: {problem}") from None
            check_width(cursor.name, len(names))
        elif keyword not in ("@relation", "@inputs", "@outputs"):  # The last two are KEEL's.
            expected = "@attribute or @data" if names else "@relation or @attribute"
            raise DataError(f"{where}: ARFF has {expected} here, not {tokens[0]!r:.40}")
    if declared:
        raise DataError(f"{cursor.name}: the ARFF header ends without @data")
    return None


def _attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 3:
        raise _BadLine("an attribute needs a name and a type")
    name, kind, details = _unquoted(tokens[1]).strip(), tokens[2].lower(), tokens[3:]
    if kind == "{" and details[-1:] == ["}"]:
        values = _values(details[:-1])
        return _Attribute(name, values[0], is_category=True, values=values)
    if re.match(r"(numeric|real|integer)\b", kind):
        return _Attribute(name)
    if kind == "string":
        return _Attribute(name, "", is_category=True)
    if kind == "date":
        pattern = " ".join(map(_unquoted, details))
        pattern = re.sub(r"'([^']*+)'|([A-Za-z])\2*+", _date_code, pattern)
        return _Attribute(name, "", time=TimeFormat(pattern) if pattern else None)
    if kind == "relational":
        raise _BadLine(f"{name!r:.80} is relational, but an event has to be one flat row")
    raise _BadLine(f"the type of {name!r:.80} is not numeric, {{a,b}}, string or date")


def _date_code(found: re.Match[str]) -> str:
    return found[1] or _DATE_CODES.get(found[0]) or _DATE_CODES.get(found[2], found[0])


def _tokens(text: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(text)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if len(token) == 1 or token[-1] != token[0]:
        raise _BadLine("a quote opens here and does not close")
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _values(tokens: list[str]) -> list[str]:
    """Return the values between commas or, if there is no comma, between spaces."""
    if "," not in tokens:
        return list(map(_unquoted, tokens)) or [""]
    values = [""]
    for is_comma, run in groupby(tokens, ",".__eq__):
        if is_comma:
            values += ["" for _ in run]
        else:
            values[-1] = " ".join(map(_unquoted, run))
    return values


class _RowReader:
    """Splits the lines that are not plain CSV into cells, and keeps their weights by line."""

    def __init__(self, dialect: Dialect) -> None:
        declared = list(map(_tokens, dialect.header.split("\n")))
        self._declared = set(map(tuple, declared))
        self.attributes = [_attribute(line) for line in declared if line[0].lower() == "@attribute"]
        self._zeros = [each.zero for each in self.attributes]
        self._times = {i: each.time for i, each in enumerate(self.attributes) if each.time}
        self.weights: dict[int, str] = {}

    def plain(self, records: Records) -> NDArray[np.bool_]:
        start, end = records.bounds[[0, -1]]
        text, bounds = np.frombuffer(records.data, np.uint8)[start:end], records.bounds - start
        commas = np.flatnonzero(text == ord(","))
        counts = np.diff(np.searchsorted(commas, bounds))
        counts -= text[np.maximum(bounds[1:] - 2, 0)] == ord(",")  # MOA ends each row with one.
        plain: NDArray[np.bool_] = (counts == len(self._zeros) - 1) & (
            records.kinds == RecordKind.PLAIN
        )
        if self._times or len(self._zeros) == 1:
            plain[:] = False
        for sign in b"'\"{%@\xef":
            if records.data.find(sign, start, end) >= 0:
                plain[np.searchsorted(bounds, np.flatnonzero(text == sign), "right") - 1] = False
        return plain

    def repaired(self, records: Records, i: int, faults: list[Fault]) -> list[str] | None:
        tokens = (
            [] if records.kinds[i] == RecordKind.BLANK else _tokens(records.text(i).lstrip(BOM))
        )
        keyword = tokens[0].lower() if tokens else ""
        # Files joined by `cat` repeat the header.
        if not any(map(",".__ne__, tokens)) or keyword == "@relation":
            return None
        if keyword in ("@attribute", "@data"):
            if tuple(tokens) not in self._declared:
                reason = "the attributes change here; give the parts as separate sources"
                faults.append(records.locations.fault(i, reason, fatal=True))
            return None
        if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
            self.weights[int(records.locations.lines[i])] = tokens[-2]
            tokens = tokens[: -4 if tokens[-4] == "," else -3]
        try:
            cells = self._sparse(tokens) if tokens[:1] == ["{"] else self._dense(tokens)
        except _BadLine as problem:
            faults.append(records.skip(i, str(problem)))
            return None
        for column, form in self._times.items():
            if moment := form.read(cells[column]):
                day = "%Y-%m-%d" if moment.weekday is not None else "%b %Y" if moment.month else ""
                spelling = day + " %H:%M:%S" * (moment.hour is not None)
                cells[column] = moment.when.strftime(spelling) or cells[column]
        return cells

    def _dense(self, tokens: list[str]) -> list[str]:
        cells, width = _values(tokens), len(self._zeros)
        if len(cells) < width or any(cells[width:]):
            raise _BadLine(f"expected {width} fields, found {len(cells)}")
        return cells[:width]

    def _sparse(self, tokens: list[str]) -> list[str]:
        entries = [token for token in tokens[1:-1] if token != ","]
        if tokens[-1] != "}" or len(entries) % 2:
            raise _BadLine("a sparse row is {index value, index value, ...}")
        cells = list(self._zeros)
        for index, value in zip(entries[::2], entries[1::2], strict=True):
            if not (re.fullmatch("[0-9]{1,9}", index) and int(index) < len(cells)):
                raise _BadLine(f"{index!r:.40} is not an index from 0 to {len(cells) - 1}")
            cells[int(index)] = _unquoted(value)
        return cells
