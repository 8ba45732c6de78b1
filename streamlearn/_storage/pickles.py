"""State as the bytes inside a pickle, with a version and a checksum."""

import pickle
import struct
import zlib
from collections.abc import Callable
from io import BytesIO

from streamlearn._errors import CheckpointError
from streamlearn._storage import VERSION, State, check_version

WORD = struct.Struct("<I")


def sealed(state: State) -> bytes:
    """Unlike JSON, a pickle takes any name or label."""
    file = BytesIO()
    pickler = pickle.Pickler(file, protocol=4)
    pickler.fast = True  # No references between its parts, so that equal states give equal bytes.
    pickler.dump(state)
    body = WORD.pack(VERSION) + file.getvalue()
    return WORD.pack(zlib.crc32(body)) + body


def unsealed(stored: bytes | State, origin: str, upgraded: Callable[[State, int], State]) -> State:
    if isinstance(stored, dict):  # Version 1 had no seal.
        check_version(stored["version"], origin)
        return upgraded(stored, stored["version"])
    body = memoryview(stored)[WORD.size :]
    if stored[: WORD.size] != WORD.pack(zlib.crc32(body)) or not body:
        raise CheckpointError(f"{origin} is damaged: its checksum does not match")
    (version,) = WORD.unpack_from(body)
    check_version(version, origin)
    return upgraded(pickle.loads(body[WORD.size :]), version)
