"""What many keys cost in memory, and in time to save and to resume: `make bench-keys`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EVENTS_EACH = 3
JOBS = [(100_000, 10, "auto"), (100_000, 20, "auto"), (5000, 100, "exact")]


def write_events(path: Path, keys: int, features: int, rows: int) -> None:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        print("key", *(f"x{i}" for i in range(features)), "y", sep=",", file=file)
        for row in range(rows):  # One at a time, as a child's peak starts at its parent's size.
            print(row % keys, *random.normal(size=features + 1).round(3), sep=",", file=file)


def measured(*arguments: str) -> tuple[float, float]:
    """Return a run's seconds, and its peak memory in MB."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "streamlearn", "run", "--by", "key", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, messages
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    print("| Keys × features | A run | With a checkpoint | Its file | Resuming, and saving again |")
    print("|---" * 5 + "|")
    for keys, features, solver in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write_events(Path("all.csv"), keys, features, EVENTS_EACH * keys)
            write_events(Path("one.csv"), keys, features, 1)
            job, saving = ("all.csv", "--solver", solver), ("--checkpoint", "model.json")
            runs = measured(*job), measured(*job, *saving), measured("one.csv", *saving)
            plain, saved, resumed = (f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak in runs)
            size = Path("model.json").stat().st_size / 1e6
        name = f"{keys:,} × {features}, `{solver}`"
        print(f"| {name} | {plain} | {saved} | {size:,.0f} MB | {resumed} |", flush=True)


if __name__ == "__main__":
    main()
