"""State as the bytes inside a pickle, with a version and a checksum."""

import pickle
import struct
import zlib
from io import BytesIO

from streamlearn._errors import CheckpointError
from streamlearn._storage import VERSION, State, check_version

WORD = struct.Struct("<I")


def dumps(state: State) -> bytes:
    """Unlike JSON, a pickle takes any name or label."""
    file = BytesIO()
    pickler = pickle.Pickler(file, protocol=4)
    pickler.fast = True  # No references between its parts, so that equal states give equal bytes.
    pickler.dump(state)
    body = WORD.pack(VERSION) + file.getvalue()
    return WORD.pack(zlib.crc32(body)) + body


def loads(stored: bytes, origin: str) -> tuple[State, int]:
    """Return the state as it was stored, and its format version."""
    body = memoryview(stored)[WORD.size :]
    if stored[: WORD.size] != WORD.pack(zlib.crc32(body)) or not body:
        raise CheckpointError(f"{origin} is damaged: its checksum does not match")
    (version,) = WORD.unpack_from(body)
    check_version(version, origin)
    return pickle.loads(body[WORD.size :]), version
