"""Our defaults against river and Vowpal Wabbit, each at its best setting for each stream.

Runs on river's bundled data, and on the streams in any folders given. A folder's `streams.json`,
if it has one, lists them as {"file", "model", "args"}, where `args` are options of `run`. Without
one, every table in it is read with the last column as the target.
A stream that comes twice counts once.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import vowpalwabbit
from river import compose, linear_model, optim, preprocessing

from streamlearn import LinearRegression, LogisticRegression, Perceptron, read_events

Event = dict[str, Any]

WARM_UP = 100
BUNDLED = ("trump-approval", "chick-weights", "water-flow", "phishing", "bananas")
TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".gz")
WABBIT_SETTINGS = [*(f"-l {rate}" for rate in (0.1, 0.5, 2, 10, 100, 1000, 10_000)), "--coin"]
BAYESIAN_WIDTH = 400  # Beyond this many features it takes hours.
LEAST_CHANCE = 1e-6


def bundled_streams(scratch: Path) -> Iterator[tuple[Path, list[str]]]:
    for name in BUNDLED:
        with (scratch / name).open("w") as file:
            command = [sys.executable, "-m", "streamlearn", "generate", name]
            subprocess.run(command, stdout=file, check=True)
        yield scratch / name, []


def streams_in(folder: Path) -> list[tuple[Path, list[str]]]:
    if (folder / "streams.json").exists():
        listed = json.loads((folder / "streams.json").read_text())
        return [(folder / stream["file"], stream["args"]) for stream in listed]
    return [(path, []) for path in sorted(folder.iterdir()) if path.suffix in TABLES]


def read(path: Path, arguments: list[str]) -> tuple[list[Event], np.ndarray]:
    """Return the events and their targets, which are booleans if there are only two."""
    parser = argparse.ArgumentParser()
    for name in "target", "time", "time-format", "delimiter", "decimal":
        parser.add_argument(f"--{name}")
    for name in "drop", "categorical", "missing":
        parser.add_argument(f"--{name}", action="append", default=[])
    parser.add_argument("--no-header", dest="header", action="store_false")
    xs, ys = zip(*read_events(path, **vars(parser.parse_args(arguments))), strict=True)
    return list(xs), np.array(ys) == max(ys) if len(set(ys)) == 2 else np.array(ys, float)


def mean_after_warm_up(losses: np.ndarray) -> float:
    """Divergence is infinite."""
    mean = float(np.mean(losses[WARM_UP:]))
    return mean if math.isfinite(mean) else math.inf


def losses(said: Any, y: np.ndarray) -> dict[str, float]:
    """Score numbers or, for two labels, the probabilities of True."""
    said = np.array(said, float)
    if y.dtype != bool:
        return {"MSE": mean_after_warm_up((said - y) ** 2)}
    surprises = -np.log(np.maximum(np.where(y, said, 1 - said), LEAST_CHANCE))
    errors = (said > 0.5) != y
    return {"Error rate": mean_after_warm_up(errors), "Log loss": mean_after_warm_up(surprises)}


def best(tried: Iterable[dict[str, float]]) -> dict[str, float]:
    tried = list(tried)
    return {measure: min(each[measure] for each in tried) for measure in tried[0]}


def progressive(model: Any, xs: list[Event], y: np.ndarray) -> dict[str, float]:
    said = []
    for x, label in zip(xs, y.tolist(), strict=True):
        if y.dtype == bool and not isinstance(model, Perceptron):
            said.append(model.predict_proba_one(x).get(True, 0))
        else:
            said.append(model.predict_one(x))
        model.learn_one(x, label)
    return losses(said, y)


def ours(xs: list[Event], y: np.ndarray) -> dict[str, float]:
    if y.dtype != bool:
        return progressive(LinearRegression(), xs, y)
    mistakes = progressive(Perceptron(solver="auto"), xs, y)["Error rate"]
    return progressive(LogisticRegression(), xs, y) | {"Error rate": mistakes}


def one_hot(x: Event) -> tuple[Event, Event]:
    """Return an event's numbers, and its categories as flags."""
    flags = {f"{name}={value}": 1.0 for name, value in x.items() if isinstance(value, str)}
    return {name: value for name, value in x.items() if not isinstance(value, str)}, flags


def river_models(y: np.ndarray, width: int) -> Iterator[Any]:
    if y.dtype == bool:
        steps = [*map(optim.SGD, (0.01, 0.03, 0.1, 0.3, 1)), *map(optim.AdaGrad, (0.1, 0.5))]
        yield from map(linear_model.LogisticRegression, steps)
        yield from map(linear_model.PAClassifier, (0.01, 1))
        return
    for rate, of_intercept in product((0.001, 0.003, 0.01, 0.03), (0.01, 0.1, 0.3)):
        yield linear_model.LinearRegression(optim.SGD(rate), intercept_lr=of_intercept)
    for rate in 0.03, 0.3:  # AdaGrad's steps are in the target's units.
        yield linear_model.LinearRegression(optim.AdaGrad(rate * y.std()))
    for smoothing in (None, 0.999) if width <= BAYESIAN_WIDTH else ():
        yield compose.FuncTransformer(with_intercept) | linear_model.BayesianLinearRegression(
            smoothing=smoothing
        )


def with_intercept(x: Event) -> Event:
    return x | {"(intercept)": 1.0}


def best_river(xs: list[Event], y: np.ndarray) -> dict[str, float]:
    scaler, scaled = preprocessing.StandardScaler(), []
    for numbers, flags in map(one_hot, xs):
        scaler.learn_one(numbers)
        scaled.append(scaler.transform_one(numbers) | flags)
    width = len(set().union(*scaled))
    tried = []
    for model in river_models(y, width):
        with suppress(np.linalg.LinAlgError):  # Bayesian forgetting can end in a singular matrix.
            tried.append(progressive(model, scaled, y))
    return best(tried)


def best_wabbit(xs: list[Event], y: np.ndarray) -> dict[str, float]:
    slots: dict[str, int] = {}
    lines = [
        "| " + " ".join(f"f{slots.setdefault(k, len(slots))}:{v}" for k, v in (a | b).items())
        for a, b in map(one_hot, xs)
    ]
    kind = "--loss_function logistic --link logistic" if y.dtype == bool else ""
    labels, tried = (2 * y - 1 if y.dtype == bool else y).tolist(), []
    for setting in WABBIT_SETTINGS:
        model, said = vowpalwabbit.Workspace(f"--quiet {setting} {kind}".strip()), []
        for line, label in zip(lines, labels, strict=True):
            said.append(model.predict(line))
            model.learn(f"{label} {line}")
        model.finish()
        tried.append(losses(said, y))
    return best(tried)


def best_baseline(y: np.ndarray) -> dict[str, float]:
    """Of the running mean, and the last label."""
    means = np.append(0, np.cumsum(y) / np.arange(1, len(y) + 1))[:-1]
    return best([losses(means, y), losses(np.append(0, y[:-1]), y)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    folders = parser.parse_args().folders
    warnings.simplefilter("ignore")
    tables: dict[str, list[tuple[str, float]]] = defaultdict(list)
    seen = set()
    with tempfile.TemporaryDirectory() as scratch:
        streams = [*bundled_streams(Path(scratch)), *(s for f in folders for s in streams_in(f))]
        for path, arguments in streams:
            xs, y = read(path, arguments)
            if y.tobytes() in seen:
                continue
            seen.add(y.tobytes())
            results = ours(xs, y), best_river(xs, y), best_wabbit(xs, y), best_baseline(y)
            for measure in results[0]:
                own, *others = (result[measure] for result in results)
                ratio = own / min(others[:2]) if min(others[:2]) else math.nan
                cells = " | ".join(f"{loss:.4g}" for loss in (own, *others))
                row = f"| {path.name} | {len(y):,} | {ratio:.2f} | {cells} |"
                tables[measure].append((row, ratio))
    for measure, rows in tables.items():
        print(f"| {measure} | Events | Ratio | `auto` | river | VW | Baseline |")
        print("|---" * 7 + "|", *(row for row, _ in rows), sep="\n")
        mean = statistics.geometric_mean(ratio for _, ratio in rows if ratio > 0)
        print(f"\nGeometric mean of the ratios to the better peer: {mean:.2f}\n")


if __name__ == "__main__":
    main()
