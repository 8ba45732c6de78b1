"""Edits each field and array of a checkpoint, puts its checksum right, and uses it.

`python damage.py CHECKPOINT EVENTS ROUNDS [OPTION]...` runs in a process of its own, so that a
signal is seen. It names each edit before trying it, and any traceback ends it.
"""

import base64
import copy
import json
import os
import random
import shutil
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np

from streamlearn._cli import main

NUMBERS = [-1, 0, 0.5, 3, 70, 1e9, -1e9, 2.0**63, 1e300, -1e300, np.inf, np.nan]
VALUES = [None, "x", "", -1, 0, 1, 0.5, 10**9, 10**30, True, [], [[]], [1], ["x"], {}, {"x": 1}]


def places(value, path=()):
    """Yield the path of each field. Of a long list, the two ends will do."""
    yield path
    if isinstance(value, dict) and "$float64" not in value:
        for name, each in value.items():
            yield from places(each, (*path, name))
    elif isinstance(value, list) and value:
        for i in sorted({0, len(value) - 1}):
            yield from places(value[i], (*path, i))


def unbundled(mapping):
    """Spell out a key's arrays, so that each can be edited."""
    if "$sizes" not in mapping:
        return mapping
    kept = np.unpackbits(np.frombuffer(base64.b64decode(mapping["kept"]), np.uint8))
    floats = np.zeros(len(kept))
    floats[kept == 1] = np.frombuffer(base64.b64decode(mapping["floats"]))
    arrays = np.split(floats, np.cumsum([*mapping["$sizes"].values()]))
    return dict(zip(mapping["$sizes"], map(spelled, arrays), strict=False))


def spelled(array):
    return {"$float64": base64.b64encode(array.tobytes()).decode()}


def edited_array(value, chance):
    array = np.frombuffer(base64.b64decode(value["$float64"])).copy()
    if not len(array) or chance.random() < 0.1:
        array = chance.choice([array[:-1], np.append(array, 1)])
    else:
        array[chance.choice([chance.randrange(len(array))] * 2 + [slice(None)])] = chance.choice(
            NUMBERS
        )
    return spelled(array)


def edited(content, path, chance):
    *parents, last = "content", *path
    holder = top = {"content": copy.deepcopy(content)}
    for step in parents:
        holder = holder[step]
    if isinstance(holder[last], dict) and "$float64" in holder[last] and chance.random() < 0.9:
        holder[last] = edited_array(holder[last], chance)
    elif parents and chance.random() < 0.1:
        del holder[last]
    else:
        holder[last] = chance.choice(VALUES)
    return top["content"]


def write(document, content, path):
    checksum = zlib.crc32(json.dumps(content, separators=(",", ":")).encode())
    Path(path).write_text(json.dumps(document | {"content": content, "checksum": checksum}))


def try_edits(checkpoint, events, rounds, *options):
    document, refused, worked = json.loads(Path(checkpoint).read_text()), 0, 0
    log = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    outputs = {name: Path(name).read_bytes() for name in options if Path(name).is_file()}
    is_series = bool(document["content"]["model"]["settings"].get("horizon"))
    plain = json.loads(Path(checkpoint).read_text(), object_hook=unbundled)["content"]
    edits = [(plain, path) for path in places(plain)]
    edits += [
        (document["content"], path)
        for path in places(document["content"])
        if {"$sizes", "kept", "floats"} & set(path)
    ]
    warnings.simplefilter("ignore", RuntimeWarning)
    for seed in range(int(rounds)):
        for content, path in edits:
            print(seed, path, file=log)
            write(document, edited(content, path, random.Random(f"{seed}{path}")), "bad")
            shutil.copy("bad", "bad-run")
            for name, data in outputs.items():
                Path(name).write_bytes(data)
            for command in (
                ["run", events, "--checkpoint", "bad-run", *options],
                ["inspect", "bad"],
                ["predict", "bad", events],
                *[["forecast", "bad", events]] * is_series,
            ):
                sys.argv = ["streamlearn", *command]
                status = main._invoke()
                refused, worked = refused + bool(status), worked + (not status)
    print(refused, worked, file=log)


if __name__ == "__main__":
    try_edits(*sys.argv[1:])
