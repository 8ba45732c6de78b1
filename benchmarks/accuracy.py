"""Our defaults against peers, each at its best setting for each stream.

The progressive loss is set beside river's and Vowpal Wabbit's, and the loss on held-out rows beside
scikit-learn's.

Runs on river's bundled data, and on the streams in any folders given. A folder's `streams.json`,
if it has one, lists them as {"file", "args"}, where `args` are options of `run`. Without
one, every table in it is read with the last column as the target. A stream that comes twice
counts once.
"""

import argparse
import hashlib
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
from scipy import sparse
from sklearn import linear_model as batch_models
from sklearn.feature_extraction import DictVectorizer

from streamlearn import LinearRegression, LogisticRegression, Perceptron, read_events

Event = dict[str, Any]
Losses = dict[str, float]

WARM_UP = 100
BUNDLED = ("trump-approval", "chick-weights", "water-flow", "phishing", "bananas")
TABLES = (".csv", ".tsv", ".jsonl", ".parquet", ".gz")
WABBIT_SETTINGS = [*(f"-l {rate}" for rate in (0.1, 0.5, 2, 10, 100, 1000, 10_000)), "--coin"]
BAYESIAN_WIDTH = 400  # Beyond this many features it takes hours.
PENALTIES = (0.01, 0.1, 1, 10, 100, 1000, 10_000)
LEAST_PROBABILITY = 1e-6
SPLITS = "Last fifth", "Random fifth"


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


def finite_mean(values: np.ndarray) -> float:
    """Divergence is infinite."""
    mean = float(np.mean(values))
    return mean if math.isfinite(mean) else math.inf


def losses(predictions: Any, y: np.ndarray, start: int = WARM_UP) -> Losses:
    """Score numbers or, for two labels, the probabilities of True."""
    predictions, y = np.array(predictions, float)[start:], y[start:]
    if y.dtype != bool:
        return {"MSE": finite_mean((predictions - y) ** 2)}
    given = np.maximum(np.where(y, predictions, 1 - predictions), LEAST_PROBABILITY)
    errors = (predictions > 0.5) != y
    return {"Error rate": finite_mean(errors), "Log loss": finite_mean(-np.log(given))}


def best(tried: Iterable[Losses]) -> Losses:
    tried = list(tried)
    return {measure: min(each[measure] for each in tried) for measure in tried[0]}


def predict(model: Any, x: Event, y: np.ndarray) -> float:
    if y.dtype == bool and not isinstance(model, Perceptron):
        return model.predict_proba_one(x).get(True, 0)
    return model.predict_one(x)


def progressive(model: Any, xs: list[Event], y: np.ndarray) -> Losses:
    predictions = []
    for x, label in zip(xs, y.tolist(), strict=True):
        predictions.append(predict(model, x, y))
        model.learn_one(x, label)
    return losses(predictions, y)


def ours(xs: list[Event], y: np.ndarray) -> Losses:
    if y.dtype != bool:
        return progressive(LinearRegression(), xs, y)
    mistakes = progressive(Perceptron(solver="auto"), xs, y)["Error rate"]
    return progressive(LogisticRegression(), xs, y) | {"Error rate": mistakes}


def split(name: str, count: int) -> list[np.ndarray]:
    """Return the rows to learn, in their order, and the rows to hold out."""
    rows = np.arange(count) if name == SPLITS[0] else np.random.default_rng(0).permutation(count)
    return np.split(rows, [count * 4 // 5])


def ours_held_out(xs: list[Event], y: np.ndarray, name: str) -> Losses:
    learned, held = split(name, len(y))
    model = LogisticRegression() if y.dtype == bool else LinearRegression()
    for row in learned:
        model.learn_one(xs[row], y[row].item())
    frozen = model.frozen()
    return losses([predict(frozen, xs[row], y) for row in held], y[held], start=0)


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


def best_river(xs: list[Event], y: np.ndarray) -> Losses:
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


def best_wabbit(xs: list[Event], y: np.ndarray) -> Losses:
    slots: dict[str, int] = {}
    lines = [
        "| " + " ".join(f"f{slots.setdefault(k, len(slots))}:{v}" for k, v in (a | b).items())
        for a, b in map(one_hot, xs)
    ]
    kind = "--loss_function logistic --link logistic" if y.dtype == bool else ""
    labels, tried = (2 * y - 1 if y.dtype == bool else y).tolist(), []
    for setting in WABBIT_SETTINGS:
        model, predictions = vowpalwabbit.Workspace(f"--quiet {setting} {kind}".strip()), []
        for line, label in zip(lines, labels, strict=True):
            predictions.append(model.predict(line))
            model.learn(f"{label} {line}")
        model.finish()
        tried.append(losses(predictions, y))
    return best(tried)


def best_baseline(y: np.ndarray) -> Losses:
    """Of the running mean, and the last label."""
    means = np.append(0, np.cumsum(y) / np.arange(1, len(y) + 1))[:-1]
    return best([losses(means, y), losses(np.append(0, y[:-1]), y)])


def design_matrix(xs: list[Event], learned: np.ndarray) -> sparse.csr_matrix:
    """Return one-hot categories, and numbers that the learned rows standardize and impute."""
    numbers, flags = zip(*map(one_hot, xs), strict=True)
    names = sorted(set().union(*numbers))
    values = np.array([[x.get(name, np.nan) for name in names] for x in numbers], float)
    mean, deviation = np.nanmean(values[learned], axis=0), np.nanstd(values[learned], axis=0)
    scaled = np.nan_to_num((values - mean) / np.where(deviation > 0, deviation, np.inf))
    categories = [DictVectorizer().fit_transform(flags)] if any(flags) else []
    return sparse.hstack([sparse.csr_matrix(scaled), *categories], format="csr")


def best_batch_fit(xs: list[Event], y: np.ndarray, name: str) -> Losses:
    """To predict the last fifth, it may also learn only the latest quarter of the other rows."""
    learned, held = split(name, len(y))
    X, tried = design_matrix(xs, learned), []
    latest = learned[len(learned) * 3 // 4 :]
    for rows, penalty in product([learned, latest] if name == SPLITS[0] else [learned], PENALTIES):
        if y.dtype != bool:
            model = batch_models.Ridge(penalty, tol=1e-8).fit(X[rows], y[rows])
            tried.append(losses(model.predict(X[held]), y[held], start=0))
        elif len(set(y[rows])) == 2:
            model = batch_models.LogisticRegression(C=1 / penalty, max_iter=1000)
            probabilities = model.fit(X[rows], y[rows]).predict_proba(X[held])
            tried.append(losses(probabilities[:, 1], y[held], start=0))
    return best(tried)


def peers(xs: list[Event], y: np.ndarray, cache: Path | None) -> dict[str, Losses]:
    """Return the peers' losses, from the cache if it has those of these very events."""
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    digest = hashlib.sha256(repr(([sorted(x.items()) for x in xs], y.tolist())).encode())
    if (key := digest.hexdigest()) not in known:
        known[key] = {"river": best_river(xs, y), "VW": best_wabbit(xs, y)}
        known[key] |= {name: best_batch_fit(xs, y, name) for name in SPLITS}
        if cache:
            cache.write_text(json.dumps(known))
    return known[key]


def cells(own: float, *others: float) -> tuple[float, str]:
    """Return our ratio to the best of the others, and the table's cells for it and the losses."""
    ratio = own / min(others) if min(others) else math.nan
    return ratio, " | ".join([f"{ratio:.2f}", *(f"{loss:.4g}" for loss in (own, *others))])


def mean_ratio(ratios: Iterable[float]) -> str:
    return f"**{statistics.geometric_mean(ratio for ratio in ratios if ratio > 0):.2f}**"


def print_table(header: str, rows: Iterable[str]) -> None:
    print(f"| {header} |", "|---" * (header.count("|") + 1) + "|", sep="\n")
    print(*(f"| {row} |" for row in rows), sep="\n", end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument(
        "--cache", type=Path, help="keep the peers' losses here, as they take most of the time"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    online, held_out, seen = defaultdict(list), defaultdict(list), set()
    with tempfile.TemporaryDirectory() as scratch:
        given = [stream for folder in options.folders for stream in streams_in(folder)]
        for path, arguments in [*bundled_streams(Path(scratch)), *given]:
            xs, y = read(path, arguments)
            if y.tobytes() in seen:
                continue
            seen.add(y.tobytes())
            theirs, baseline = peers(xs, y, options.cache), best_baseline(y)
            for measure, own in ours(xs, y).items():
                ratio, text = cells(own, theirs["river"][measure], theirs["VW"][measure])
                row = f"{path.stem} | {len(y):,} | {text} | {baseline[measure]:.4g}"
                online[measure].append((ratio, row))
            measure = "Log loss" if y.dtype == bool else "MSE"
            pairs = [cells(ours_held_out(xs, y, s)[measure], theirs[s][measure]) for s in SPLITS]
            ratios, texts = zip(*pairs, strict=True)
            held_out[measure].append((*ratios, " | ".join([path.stem, *texts])))
    for measure, results in online.items():
        ratios, rows = zip(*results, strict=True)
        mean = f"geometric mean | | {mean_ratio(ratios)} | | | |"
        print_table(f"{measure} | Events | Ratio | `auto` | river | VW | Baseline", [*rows, mean])
    for measure, results in held_out.items():
        *ratios, rows = zip(*results, strict=True)
        header = [measure, *(f"{name} | `auto` | scikit-learn" for name in SPLITS)]
        mean = ["geometric mean", *(f"{mean_ratio(each)} | |" for each in ratios)]
        print_table(" | ".join(header), [*rows, " | ".join(mean)])


if __name__ == "__main__":
    main()
