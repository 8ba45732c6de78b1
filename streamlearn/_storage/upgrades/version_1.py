"""Format version 1, as version 2."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamlearn._storage import State
from streamlearn._storage.upgrades import version_1_auto

MEANING = ("target", "drop", "categorical", "missing", "time", "time_format", "weight", "id", "by")
DEFAULT_SOLVERS = {"linear": "auto", "perceptron": "sgd"}
HEADS = {
    ("linear", "auto"): "auto-linear/2",
    ("linear", "sgd"): "sgd-regression/1",
    ("linear", "minibatch"): "batch-regression/1",
    ("linear", "batch"): "batch-regression/1",
    ("linear", "exact"): "exact/1",
    ("perceptron", "auto"): "auto-perceptron/2",
    ("perceptron", "sgd"): "perceptron/1",
    ("perceptron", "averaged"): "averaged-perceptron/1",
}


def content(stored: State) -> State:
    old, run = stored["model"], stored.get("run")
    labels = (run and run["validation"]["labels"]) or old.get("labels", [])
    learner = _learner(old, labels)
    new: State = {"model": learner}
    keyed = list(stored.get("keyed", ()))
    if run:
        models = [old, *(model for _, model in keyed)]
        learner |= {"meaning": _meaning(run["options"], models), "columns": run["columns"]}
        new["run"] = _run(run, classes=old["kind"] == "perceptron")
    if "keyed" in stored:
        new["keyed"] = ([key, _model(model, labels)] for key, model in keyed)
    return new


def late_labels(state: State) -> State:
    events = [
        _waiting_event((id,), x.items(), votes, _line(0, 0, 1.0, None, score))
        for id, (x, score, votes) in state["waiting"]
    ]
    return {"max_pending": state["max_pending"], "pending": _waiting(state["counts"], events)}


# The learner


def _learner(old: State, labels: list[Any]) -> State:
    return {
        "tag": "learner/1",
        "settings": {"model": old["kind"], **old["settings"]},
        "solver": _solver(old),
        "meaning": {},
        "columns": [],
        "labels": labels,
        **_model(old, labels),
    }


def _solver(old: State) -> str:
    settings = old["settings"]
    unnamed = DEFAULT_SOLVERS[old["kind"]] if settings["learning_rate"] is None else "sgd"
    return str(settings["solver"] or unnamed)


def _model(old: State, labels: list[Any]) -> State:
    positive = old["settings"].get("positive")
    return {
        "features": old["features"],
        "met": [_code(label, labels[0][0], positive) for label, _ in old.get("labels", ())],
        "steps": [],
        "head": _head(HEADS[old["kind"], _solver(old)], old["arrays"]),
    }


def _head(tag: str, arrays: State) -> State:
    if tag == "auto-linear/2":
        arrays = version_1_auto.upgraded_regression(arrays)
    elif tag == "auto-perceptron/2":
        arrays = version_1_auto.upgraded_perceptron(arrays)
    return {"tag": tag, "arrays": arrays}


def _code(label: Any, first: Any, positive: Any) -> int:
    if positive is not None:
        return int(label == positive)
    words = ("1", "true", "yes")
    affirms = first.strip().casefold() in words if isinstance(first, str) else first == 1
    return int((label == first) == affirms)


def _meaning(options: State, models: list[State]) -> State:
    names = {name for model in models for name in model["features"] if isinstance(name, str)}
    codes = (re.fullmatch(r"(.*)=-?[0-9]+\.0", name) for name in names)
    verbatim = sorted({code[1] for code in codes if code})
    reading = {"parse_strings": True, "verbatim": verbatim, "plain_cells": True}
    times = {name: [options[name]] if options[name] else [] for name in ("time", "time_format")}
    return {name: options[name] for name in MEANING} | times | reading


# The run


def _run(run: State, classes: bool) -> State:
    return {
        "tag": "run/1",
        "spelling": {name: value for name, value in run["options"].items() if name not in MEANING},
        "protocol": run["protocol"],
        "places": run["places"],
        "outputs": run["outputs"],
        "validation": _validation(run["validation"], classes),
    }


def _validation(old: State, classes: bool) -> State:
    counts = {name: old[name] for name in ("epoch", "events", "skipped", "bad_cells", "updates")}
    pending, naive = old["pending"], "majority-of-two/1" if classes else "mean-and-last/1"
    return counts | {
        "tag": "validation/1",
        "clipped": 0,
        "not_learned": 0,
        "scorecard": _scorecard(old["metrics"], classes),
        "baselines": {"tag": naive, "width": 3, "table": old["baselines"]},
        "pending": pending
        and _waiting(pending["counts"], (_arrival(each, classes) for each in pending["waiting"])),
        "drift": old["drift"] and old["drift"] | {"tag": "drift/1"},
        "alarms": old["alarms"],
    }


def _scorecard(old: State, classes: bool) -> State:
    tag, kept = ("hits/1", [0, 1, 3, 4, 5, 6]) if classes else ("errors/1", [0, 1, 2])
    model, mean, last = ({"sums": sums[kept]} for sums in old["sums"].reshape(3, 7))
    explained = {} if classes else {"explained/1": model | {"spread": old["spread"]}}
    return {name: old[name] for name in ("count", "recent", "by_key")} | {
        "tag": "scorecard/1",
        "metrics": {tag: model} | explained,
        "baselines": {"majority" if classes else "mean": mean, "last": last},
    }


# Events that wait for their labels


def _waiting(counts: State, events: Iterable[State]) -> State:
    return {"tag": "waiting/1", "counts": counts, "time": 0, "gone": [], "events": events}


def _arrival(waiting: list[Any], classes: bool) -> State:
    id, (pairs, key, weight, score, votes, mean, last, y) = waiting
    delayed = y is not None  # Then its id was its number.
    line = [
        *_line(id if delayed else 0, key, weight, y, score),
        mean >= 0.5 if classes else mean,
        last,
    ]
    return _waiting_event(None if delayed else (id,), pairs, votes, line)


def _line(event: int, key: int, weight: float, y: float | None, score: float) -> list[float]:
    target = math.nan if y is None else y
    return [0, event, event, key, weight, target, target, score]


def _waiting_event(
    id: tuple[Any] | None, pairs: Iterable[Any], votes: Sequence[float], line: list[float]
) -> State:
    features = [
        (f"{column}={value}", 1) if isinstance(value, str) else (column, value)
        for column, value in pairs
        if value is not None and value == value
    ]
    return {
        "id": id,
        "time": 0,
        "names": [name for name, _ in features],
        "values": np.array([value for _, value in features], float),
        "memo": np.array(version_1_auto.upgraded_votes(votes, score=line[7]), float),
        "line": np.array(line, float),
    }
