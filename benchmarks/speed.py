"""Speed, as ratios to peers in the same run. Run it alone on the machine: `make bench`.

Each pair is timed back to back several times, and the median of the ratios is shown.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from river import evaluate, forest, linear_model, metrics, preprocessing, stream
from sklearn.linear_model import SGDRegressor

from streamlearn import LinearRegression

Timed = Callable[[], tuple[float, float | None]]  # Returns the seconds taken, and the loss.

PYTHON = shlex.quote(sys.executable)
RUN = f"{PYTHON} -m streamlearn run --json"
DICT_EVENTS = 30_000
RIVER_PREFIX, FOREST_PREFIX = 30_000, 2000
LOGISTIC = "--binary --loss_function logistic"
# By default VW would clip the log of the mean to the range of the counts.
POISSON = "--loss_function poisson --min_prediction -10 --max_prediction 10"


def numbers(rows: int, features: int, seed: int = 0) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)).round(6)
    y = x @ random.normal(size=features) + random.normal(scale=0.5, size=rows)
    frame = pl.DataFrame(x, schema=[f"x{i}" for i in range(features)], orient="row")
    return frame.with_columns(_label=y.round(6))


def write_files(folder: Path, rows: int) -> None:
    random, table = np.random.default_rng(1), numbers(rows, 20)
    table.write_csv(folder / "numbers.csv")
    table.head(10).write_csv(folder / "tiny.csv")
    signs = pl.when(pl.col("_label") > 0).then(1).otherwise(-1)
    table.with_columns(_label=signs).write_csv(folder / "classes.csv")
    scores = table.drop("_label").to_numpy() @ random.normal(size=(20, 10))
    classes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1) + 1
    table.with_columns(_label=classes).write_csv(folder / "ten.csv")
    rates = np.exp(0.1 * table["_label"].to_numpy())
    counts = np.random.default_rng(2).poisson(rates)
    table.with_columns(_label=counts).write_csv(folder / "counts.csv")
    keys = pl.Series("key", random.integers(10_000, size=rows))
    table.select(keys, pl.all()).write_csv(folder / "keyed.csv")

    mixed = numbers(rows, 10)
    for i in range(10):
        codes = random.integers(20, size=rows)
        names = pl.Series(f"c{i}", [f"v{code}" for code in range(20)]).gather(codes)
        effect = random.normal(size=20)[codes]
        mixed = mixed.select(names, pl.exclude("_label"), (pl.col("_label") + effect).round(6))
    mixed.write_csv(folder / "mixed.csv")

    # One row in a hundred is short, or has text for a target, or an infinite cell.
    lines = (folder / "numbers.csv").read_text().splitlines()
    for count, i in enumerate(range(100, len(lines), 100)):
        front, rest = lines[i].rpartition(",")[0], lines[i].partition(",")[2]
        lines[i] = (front, f"{front},oops", f"inf,{rest}")[count % 3]
    (folder / "dirty.csv").write_text("\n".join(lines) + "\n")

    # 20 of 100,000 features a row.
    indices = np.sort(random.integers(100_000, size=(rows, 20)))
    values = random.random((rows, 20)).round(4)
    labels = np.where((random.normal(size=100_000)[indices] * values).sum(axis=1) > 0, 1, -1)
    pairs = (
        pl.format("{}:{}", pl.Series(indices[:, j]), pl.Series(values[:, j])) for j in range(20)
    )
    line = pl.concat_str(pl.Series(labels), pl.lit("|f"), *pairs, separator=" ")
    pl.select(line).write_csv(folder / "sparse.vw", include_header=False)


def shell(command: str, loss: Callable[[str], float] | None = None) -> Timed:
    def timed() -> tuple[float, float | None]:
        began = time.perf_counter()
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=True)
        return time.perf_counter() - began, loss and loss(done.stdout + done.stderr)

    return timed


def check_count(n_read: int, rows: int | None, command: str) -> None:
    if rows not in (None, n_read):
        sys.exit(f"{command} read {n_read:,} rows of {rows:,}")


def ours(arguments: str, before: str = "", rows: int | None = None) -> Timed:
    def loss(output: str) -> float:
        report = json.loads(re.findall(r"^\{.*", output, re.M)[-1])
        check_count(report["events"], rows, f"run {arguments}")
        found = report["metrics"]
        return 1 - found["accuracy"] if "accuracy" in found else found.get("deviance", found["mse"])

    return shell(f"{before}{RUN} {arguments}", loss)


def vowpal_wabbit(arguments: str, rows: int) -> Timed:
    def loss(output: str) -> float:
        n_read = int(re.findall(r"number of examples = (\d+)", output)[0])
        check_count(n_read, rows, f"vw {arguments}")
        return float(re.findall(r"average loss = (\S+)", output)[0])

    command = f"{PYTHON} -m vowpalwabbit -d {arguments}" + " --csv" * (".csv" in arguments)
    return shell(command, loss)


def river_from_csv(rows: int, make: Callable[[], object], count: int) -> Timed:
    def timed() -> tuple[float, float]:
        converters = dict.fromkeys([*(f"x{i}" for i in range(20)), "_label"], float)
        began = time.perf_counter()
        events = stream.iter_csv("numbers.csv", target="_label", converters=converters)
        prefix = (event for event, _ in zip(events, range(count), strict=False))
        loss = evaluate.progressive_val_score(prefix, make(), metrics.MSE()).get()
        return (time.perf_counter() - began) * rows / min(rows, count), loss

    return timed


def scaled_river() -> object:
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


def one_by_one(make: Callable[[], object]) -> Timed:
    table = numbers(DICT_EVENTS, 20)
    events = list(zip(table.drop("_label").to_dicts(), table["_label"], strict=True))

    def timed() -> tuple[float, float]:
        model, predictions = make(), []
        began = time.perf_counter()
        for x, y in events:
            predictions.append(model.predict_one(x))
            model.learn_one(x, y)
        seconds = time.perf_counter() - began
        return seconds, float(np.mean((table["_label"].to_numpy() - predictions) ** 2))

    return timed


def all_at_once(table: pl.DataFrame, make: Callable[[], object], as_frame: bool) -> Timed:
    x, y = table.drop("_label").to_numpy(order="c"), table["_label"].to_numpy()
    if as_frame:
        x, y = pd.DataFrame(x, columns=table.columns[:-1]), pd.Series(y)
    is_ours = isinstance(make(), LinearRegression)
    learn, predict = ("learn_many", "predict_many") if is_ours else ("partial_fit", "predict")

    def timed() -> tuple[float, float]:
        model = make()
        began = time.perf_counter()
        getattr(model, learn)(x, y)
        seconds = time.perf_counter() - began
        return seconds, float(np.mean((getattr(model, predict)(x) - y) ** 2))

    return timed


def race(name: str, first: Timed, second: Timed, repeats: int) -> None:
    """Print how many times as long `second` takes as `first`."""
    pairs = [(first(), second()) for _ in range(repeats)]
    ratio = statistics.median(b[0] / a[0] for a, b in pairs)
    cells = []
    for side in zip(*pairs, strict=True):
        seconds, loss = statistics.median(run[0] for run in side), side[0][1]
        cells.append(f"{seconds:.3g} s" + ("" if loss is None else f", loss {loss:.3g}"))
    print(f"| {name} | {ratio:.2f}× | {' | '.join(cells)} |", flush=True)


def against_peers(rows: int, repeats: int) -> None:
    def sgd() -> LinearRegression:
        return LinearRegression(solver="sgd")

    def scikit() -> SGDRegressor:
        return SGDRegressor(penalty=None, learning_rate="constant", eta0=0.01, shuffle=False)

    def on_file(name: str, options: str = "", peer_options: str = "") -> tuple[Timed, Timed]:
        return ours(f"{name} {options}", rows=rows), vowpal_wabbit(f"{name} {peer_options}", rows)

    table = numbers(rows, 20)
    array = all_at_once(table, scikit, False)
    races = {
        "`run`; VW": on_file("numbers.csv"),
        "`run --solver sgd`; VW": on_file("numbers.csv", "--solver sgd"),
        "the perceptron, `sgd`; VW": on_file(
            "classes.csv", "--model perceptron --solver sgd", LOGISTIC
        ),
        "logistic, two labels; VW": on_file("classes.csv", "--model logistic", LOGISTIC),
        "logistic, ten labels; VW `--oaa 10`": on_file(
            "ten.csv", "--model logistic", "--oaa 10 --named_labels 1,2,3,4,5,6,7,8,9,10"
        ),
        "logistic, sparse VW text; VW": on_file("sparse.vw", "--model logistic", LOGISTIC),
        "the same, `sgd`; VW": on_file("sparse.vw", "--model logistic --solver sgd", LOGISTIC),
        "`run`, 10 categories; VW": on_file("mixed.csv"),
        "`--loss poisson`; VW": on_file("counts.csv", "--loss poisson", POISSON),
        "`run`; river from CSV": (
            ours("numbers.csv"),
            river_from_csv(rows, scaled_river, RIVER_PREFIX),
        ),
        "`--nonlinear`; river's adaptive random forest": (
            ours("numbers.csv --nonlinear"),
            river_from_csv(rows, partial(forest.ARFRegressor, seed=0), FOREST_PREFIX),
        ),
        "dicts, `sgd`; river's model": (one_by_one(sgd), one_by_one(linear_model.LinearRegression)),
        "dicts, `auto`; river, scaled": (one_by_one(LinearRegression), one_by_one(scaled_river)),
        "`learn_many`, `sgd`, a frame; `partial_fit`": (all_at_once(table, sgd, True), array),
        "the same, an array": (all_at_once(table, sgd, False), array),
        "`run`, 10 rows; `import river.metrics`": (
            ours("tiny.csv"),
            shell(f"{PYTHON} -c 'import river.metrics'"),
        ),
    }
    print("| Work; peer | Ratio | streamlearn | Peer |\n|---|---|---|---|")
    for name, (first, second) in races.items():
        race(name, first, second, repeats)


def against_itself(_rows: int, repeats: int) -> None:
    floor = shell(f"{PYTHON} -c 'import polars; polars.read_csv(\"numbers.csv\")'")
    print("| Time against a plain `run` | Ratio | Plain | Other |\n|---|---|---|---|")
    for name, other in [
        ("with `--predictions`", ours("numbers.csv --predictions out.csv")),
        ("through `cat`", ours("", "cat numbers.csv | ")),
        ("1% bad rows", ours("dirty.csv")),
        ("`--by`, 10,000 keys", ours("keyed.csv --by key")),
        ("late labels, `--delay 100`", ours("numbers.csv --delay 100")),
        ("`--interval 0.9`", ours("numbers.csv --interval 0.9")),
        ("the floor: polars only parses", floor),
    ]:
        race(name, ours("numbers.csv"), other, repeats)


def round_trip(_rows: int, _repeats: int) -> None:
    with Path("numbers.csv").open("rb") as file:
        header, *lines = (file.readline() for _ in range(1001))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*shlex.split(RUN), "--predictions", "-"], **pipes) as process:
        seconds = []
        for line in [header + lines[0], *lines[1:]]:
            began = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            while process.stdout.readline().startswith(b"event"):
                pass
            seconds.append(time.perf_counter() - began)
    print(f"A live round trip: median {statistics.median(seconds) * 1000:.2f} ms")


def growth(rows: int, _repeats: int) -> None:
    # A child's peak starts at its parent's size, so a small process does the measuring.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=-3, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    per_megabyte = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    for copies in (1, 10):
        command = f"{PYTHON} -c '{measure}' {RUN} {'numbers.csv ' * copies}"
        seconds, peak = shell(command, float)()
        print(
            f"{rows * copies:,} events: {seconds:.1f} s, peak memory {peak / per_megabyte:.0f} MB"
        )


def by_width(_rows: int, repeats: int) -> None:
    solvers = {"sgd": {"learning_rate": 1e-4}, "auto": {}, "exact": {"solver": "exact"}}
    print(f"| ns an event | {' | '.join(f'`{name}`' for name in solvers)} |\n|---|---|---|---|")
    for features in (5, 20, 100, 1000):
        table, cells = numbers(2_000_000 // features, features), []
        for settings in solvers.values():
            timed = all_at_once(table, partial(LinearRegression, **settings), as_frame=True)
            cells.append(
                f"{statistics.median(timed()[0] for _ in range(repeats)) / len(table) * 1e9:,.0f}"
            )
        print(f"| {features:,} features | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parts = {
        part.__name__: part
        for part in (against_peers, against_itself, round_trip, growth, by_width)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_files(Path(folder), options.rows)
        for name in options.only or parts:
            parts[name](options.rows, options.repeats)
            print()


if __name__ == "__main__":
    main()
