"""What many keys cost in memory, and in time to save and to resume: `make bench-keys`."""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

EVENTS_EACH = 3
JOBS = [
    (1_000_000, 10, "--pool"),
    (100_000, 10, "--pool"),
    (100_000, 10, "--no-pool"),
    (5000, 100, "--solver exact"),
]
SERIES, DAYS, HORIZON = 30_000, 365, 28
COMMAND = [sys.executable, "-m", "streamlearn"]


def write_events(path: Path, keys: int, features: int, rows: int) -> None:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print("key", *(f"x{i}" for i in range(features)), "y", sep=",", file=file)
        for row in range(rows):  # One at a time, as a child's peak starts at its parent's size.
            print(row % keys, *random.normal(size=features + 1).round(3), sep=",", file=file)


def write_series(path: Path, keys: int, days: range) -> None:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print("key,day,y", file=file)
        for day in np.datetime64("2024-01-01") + np.array(days):
            sales = random.poisson(6, keys).tolist()
            file.writelines(f"{key},{day!s},{y}\n" for key, y in enumerate(sales))


def measured(*arguments: str) -> tuple[float, float]:
    """Return a run's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    command = [*COMMAND, "run", "--by", "key", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, messages
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def ask(connection: http.client.HTTPConnection, route: str, event: dict) -> float:
    """Return the seconds that a request takes."""
    began = time.perf_counter()
    connection.request("POST", route, json.dumps(event), {"Content-Type": "application/json"})
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return time.perf_counter() - began


def while_saving(features: int) -> str:
    """Serve model.json, and time `/predict` during a `/learn` that makes the server save."""
    event = {"key": "0"} | {f"x{i}": 0.5 for i in range(features)}
    options = "--checkpoint", "model.json", "--checkpoint-every", "1", "--port", "0"
    with subprocess.Popen(
        [*COMMAND, "serve", *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            port = next(
                filter(None, (re.search(r"127.0.0.1:(\d+)", line) for line in server.stderr))
            )
            learner, predictor = (
                http.client.HTTPConnection("127.0.0.1", int(port[1])) for _ in range(2)
            )
            with ThreadPoolExecutor() as threads:
                saving, times = threads.submit(ask, learner, "/learn", event | {"y": 1}), []
                while not saving.done():
                    times.append(ask(predictor, "/predict", event))
        finally:
            server.kill()
    return f"{saving.result():.1f} s, {np.quantile(times, 0.99) * 1000:.0f} ms"


def costs(*options: str) -> str:
    """Return the cells for a run on all.csv, and for resuming it on one.csv."""
    job, saving = ("all.csv", *options), ("--checkpoint", "model.json")
    runs = measured(*job), measured(*job, *saving), measured("one.csv", *saving)
    plain, saved, resumed = (f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak in runs)
    return f"{plain} | {saved} | {Path('model.json').stat().st_size / 1e6:,.0f} MB | {resumed}"


def forecasts_row(keys: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_series(Path("all.csv"), keys, range(DAYS))
        write_series(Path("one.csv"), 1, range(DAYS, DAYS + 1))
        cells = costs("--time", "day", "--horizon", str(HORIZON))
    return f"| {keys:,} series of {DAYS} days, `--horizon {HORIZON}` | {cells} | |"


def main() -> None:
    print(
        "| Keys × features | A run | With a checkpoint | Its file | Resuming, and saving again "
        "| The server's save, and `/predict` meanwhile |"
    )
    print("|---" * 6 + "|")
    for keys, features, options in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write_events(Path("all.csv"), keys, features, EVENTS_EACH * keys)
            write_events(Path("one.csv"), keys, features, 1)
            cells, served = costs(*options.split()), while_saving(features)
        print(f"| {keys:,} × {features}, `{options}` | {cells} | {served} |", flush=True)
    print(forecasts_row(SERIES))


if __name__ == "__main__":
    main()
