"""State as one JSON object with a checksum, in pieces so that a large one is never held whole.

An iterator in the content is written as a list, one item at a time. The models of `keyed` come
last, a line each, so that they can be read in the same way.
"""

import json
import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from types import MappingProxyType
from typing import BinaryIO

from streamlearn._errors import CheckpointError
from streamlearn._storage import VERSION, State, arrays, check_version, interpreting
from streamlearn._storage.upgrades import upgraded_content

FORMAT = "streamlearn"
OPENING = b'{"format":"%s","version":%d,"content":' % (FORMAT.encode(), VERSION)
ANY_OPENING = re.compile(rb'\{"format":"%s","version":(\d+),"content":' % FORMAT.encode())
KEYED = b',"keyed":['


def pieces(content: State) -> Iterator[bytes]:
    checksum = 0
    yield OPENING
    for piece in _content(content):
        checksum = checksum if piece == b"\n" else zlib.crc32(piece, checksum)
        yield piece
    yield b',"checksum":%d}\n' % checksum


def dumps(content: State) -> bytes:
    return b"".join(pieces(content))


def loads(data: bytes, origin: object) -> State:
    return read(BytesIO(data), origin)


def read(file: BinaryIO, origin: object) -> State:
    """Return the content in the current version. The file must stay open while it is used."""
    with interpreting(origin):
        first = file.readline()
        if (opening := ANY_OPENING.match(first)) and first.endswith(KEYED + b"\n"):
            check_version(version := int(opening[1]), origin)
            return upgraded_content(_read_by_line(first, opening.end(), file, origin), version)
        document = _decoder.decode((first + file.read()).decode())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise CheckpointError(f"{origin} is not a streamlearn file")
        check_version(document["version"], origin)
        _compare(zlib.crc32(_compact(document["content"])), document["checksum"], origin)
        return upgraded_content(document["content"], document["version"])


def _read_by_line(first: bytes, content_start: int, file: BinaryIO, origin: object) -> State:
    checksum, count, last = 0, 0, first[content_start:]
    for line in file:
        checksum, count, last = zlib.crc32(last[:-1], checksum), count + 1, line
    document = _decoder.decode((first + last).decode())
    _compare(zlib.crc32(b"]}", checksum), document["checksum"], origin)
    file.seek(len(first))
    keyed = (_decoder.decode(file.readline().lstrip(b",").decode()) for _ in range(count - 1))
    return dict(document["content"], keyed=keyed)


def _compare(checksum: int, stated: object, origin: object) -> None:
    if checksum != stated:
        raise CheckpointError(f"{origin} is damaged: its checksum does not match")


def _content(content: State) -> Iterator[bytes]:
    if "keyed" not in content:
        return _value(arrays.bundled(content))
    others = {name: value for name, value in content.items() if name != "keyed"}
    return chain(_members(arrays.bundled(others)), _keyed(content["keyed"]))


def _keyed(models: Iterator[tuple[str, State]]) -> Iterator[bytes]:
    yield KEYED
    for i, (key, model) in enumerate(models):
        yield from (b"\n", b"," * bool(i), _compact([key, arrays.bundled(model)]))
    yield from (b"\n", b"]}")


def _members(state: State) -> Iterator[bytes]:
    yield b"{"
    for i, (name, value) in enumerate(state.items()):
        yield b"," * bool(i) + _compact(name) + b":"
        yield from _value(value)


def _value(value: object) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield from _members(value)
        yield b"}"
    elif isinstance(value, MappingProxyType):
        yield from arrays.in_pieces(value)
    elif isinstance(value, Iterator):
        yield b"["
        yield from (b"," * bool(i) + _compact(item) for i, item in enumerate(value))
        yield b"]"
    else:
        yield _compact(value)


def _compact(value: object) -> bytes:
    return _encoder.encode(value).encode()


_encoder = json.JSONEncoder(
    default=arrays.encoded, separators=(",", ":"), allow_nan=False, check_circular=False
)
_decoder = json.JSONDecoder(object_hook=arrays.decoded)
