"""Arrays of floats as JSON, exactly."""

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from streamlearn._errors import CheckpointError
from streamlearn._storage import State

FLOATS_AT_ONCE = 1 << 16


def bundled(state: State) -> State:
    """Mark each part's arrays to be written as one, and without their zeros."""
    marked = dict(state)
    for name, value in state.items():
        if name == "arrays":
            marked[name] = MappingProxyType(value)
        elif type(value) is dict:
            marked[name] = bundled(value)
        elif type(value) is list and value and type(value[0]) is dict:
            marked[name] = list(map(bundled, value))
    return marked


def in_pieces(bundle: Mapping[str, np.ndarray]) -> Iterator[bytes]:
    """Yield the JSON of `encoded(bundle)`, without a copy of all its floats."""
    parts = [
        array[start : start + FLOATS_AT_ONCE]
        for array in bundle.values()
        for start in range(0, array.size, FLOATS_AT_ONCE)
    ]
    kept = np.concatenate([np.empty(0, bool), *map(_is_kept, parts)])
    opening = json.dumps(_bundle(bundle, kept, ""), separators=(",", ":"))
    yield opening.removesuffix('"}').encode()
    floats = np.empty(0)
    for part in parts:  # Pieces of base64 can be joined if each has a multiple of 3 floats.
        floats = np.concatenate([floats, part[_is_kept(part)]])
        whole, floats = np.split(floats, [len(floats) // 3 * 3])
        yield _base64(whole).encode()
    yield _base64(floats).encode() + b'"}'


def encoded(value: object) -> object:
    if isinstance(value, MappingProxyType):
        floats = np.concatenate([np.empty(0), *value.values()])
        return _bundle(value, kept := _is_kept(floats), _base64(floats[kept]))
    if isinstance(value, np.ndarray):
        return {"$float64": _base64(value)}
    if isinstance(value, np.generic):
        return value.item()
    raise CheckpointError(
        f"cannot save {value!r}: names, labels and ids must be strings, numbers or tuples of them"
    )


def decoded(mapping: State) -> object:
    if len(mapping) == 1 and "$float64" in mapping:
        return _floats(mapping["$float64"])
    return _unbundled(mapping) if len(mapping) == 3 and "$sizes" in mapping else mapping


def _is_kept(floats: np.ndarray) -> np.ndarray:
    return np.asarray(floats.view(np.uint64) != 0)  # So -0.0 is kept.


def _bundle(arrays: Mapping[str, np.ndarray], kept: np.ndarray, floats: str) -> State:
    return {
        "$sizes": dict(zip(arrays, map(len, arrays.values()), strict=True)),
        "kept": b2a_base64(np.packbits(kept).data, newline=False).decode(),
        "floats": floats,
    }


def _unbundled(bundle: State) -> Mapping[str, Any]:
    kept = np.unpackbits(np.frombuffer(a2b_base64(bundle["kept"]), np.uint8)).view(bool)
    floats, arrays, end = np.zeros(len(kept)), {}, 0
    floats[kept] = _floats(bundle["floats"])
    for name, size in bundle["$sizes"].items():
        arrays[name] = floats[end : (end := end + size)]
    return MappingProxyType(arrays)


def _base64(array: np.ndarray) -> str:
    return b2a_base64(array.astype("<f8", copy=False).tobytes(), newline=False).decode()


def _floats(text: str) -> np.ndarray:
    return np.frombuffer(a2b_base64(text), "<f8")
