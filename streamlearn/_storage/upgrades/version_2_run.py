"""The evaluation's and the outputs' state in a version 2 checkpoint, as version 3."""

import numpy as np

from streamlearn._storage import State, of_tag

RENAMED = {"spelling": "read_options", "protocol": "validation_options", "places": "positions"}


def run(old: State) -> State:
    validation = old["validation"]
    outputs = {name: _mark(name, mark, old) for name, mark in old["outputs"].items() if mark}
    drift = validation["drift"] and _drift(validation["drift"])
    trained_keys = 1 << 31 if validation["epoch"] > 1 else 0  # In a later pass, all have learned.
    validation = validation | {"drift": drift, "warm_up": 0, "trained_keys": trained_keys}
    validation["metrics"] = of_tag(validation.pop("scorecard"), "scorecard/1") | {
        "tag": "metric-set/1"
    }
    renamed = {RENAMED.get(name, name): value for name, value in old.items()}
    flags = {"sorted_by_label": False, "from_fit": False}
    return renamed | flags | {"outputs": outputs, "validation": validation}


def _mark(name: str, old: State, run: State) -> State:
    """Marks that date from version 1 lack a digest, a format, and the rejects' last header."""
    mark = {"digest": None} | old
    if name == "predictions":
        mark["format"] = mark.pop("form", {"predictions_format": "csv", "label_rows": False})
        return mark
    if mark.get("header") is None:
        headers = [
            place["dialect"]["header"] for place in run["places"].values() if place["dialect"]
        ]
        mark["header"] = headers[-1] if headers else ""
    return mark


def _drift(old: State) -> State:
    """Version 2 kept the errors themselves. Sum them into ADWIN's buckets."""
    errors, unit = old["errors"], old["unit"]
    window = np.zeros(3 + 64 * 6)
    if unit is not None:
        with np.errstate(over="ignore"):
            sums = np.minimum(errors / unit, 10) if unit else 10.0 * (errors > 0)
        window[:3] = len(sums), sums.sum(), np.square(sums).sum()
        for level in window[3:].reshape(64, 6):
            merged = max(0, len(sums) - 4) // 2 * 2
            level[: len(sums) - merged] = sums[merged:]
            sums = sums[:merged:2] + sums[1:merged:2]
    sample = errors if unit is None else errors[:0]
    return {"tag": "drift/2", "seen": old["seen"], "unit": unit, "sample": sample, "window": window}
