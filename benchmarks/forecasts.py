"""Forecasts beside river's SNARIMAX, on one made-up hourly series: `make bench-forecasts`.

Each learns every value, and after each forecasts a day ahead. The command reads on one thread and
learns on another, so times are given both by the clock and of the CPU.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from river import time_series

from streamlearn import Forecaster

PROGRAM = [sys.executable, "-m", "streamlearn"]
HORIZON, WARM_UP = 24, 504
PEER = "SNARIMAX(2, 0, 1)(1, 1, 0, 24)"


def clocks() -> np.ndarray:
    """The seconds by the clock, and of the CPU for this process and its children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def in_python(model, values: list[float]) -> tuple[np.ndarray, float]:
    """Return the seconds for each event, and the MSE a day ahead."""
    began, said = clocks(), []
    for y in values:
        model.learn_one(y)
        said.append(model.forecast(HORIZON)[-1] if len(said) > 2 * HORIZON else 0)
    seconds = clocks() - began
    errors = np.subtract(values[HORIZON:], said[:-HORIZON])
    return seconds / len(values), np.mean(errors[WARM_UP - HORIZON :] ** 2)


def by_command(source: Path, scored: int) -> tuple[np.ndarray, float]:
    """The whole program: starting, reading, and writing each forecast with its band."""
    said = source.with_name("said.csv")
    options = ["--time", "time", "--horizon", str(HORIZON), "--interval", "0.9"]
    began = clocks()
    command = [*PROGRAM, "run", source, *options, "--predictions", said]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = clocks() - began
    y, z = np.loadtxt(said, delimiter=",", skiprows=1, usecols=(1, 2)).T
    return seconds / len(y), np.mean((y - z)[WARM_UP:scored] ** 2)


def one_round(source: Path, values: list[float]) -> dict[str, tuple[np.ndarray, float]]:
    return {
        PEER: in_python(time_series.SNARIMAX(p=2, d=0, q=1, m=24, sp=1, sd=1), values),
        "`Forecaster`, all 24 steps": in_python(Forecaster(HORIZON, cycle=[24, 168]), values),
        "`run --horizon 24`": by_command(source, len(values)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000, help="for the command")
    parser.add_argument("--prefix", type=int, default=5000, help="for the loops in Python")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "demand.csv")
        with source.open("w") as file:
            command = [*PROGRAM, "generate", "demand", "-n", str(options.events)]
            subprocess.run(command, check=True, stdout=file)
        with source.open() as file:
            values = [float(row["demand"]) for row in csv.DictReader(file)][: options.prefix]
        rounds = [one_round(source, values) for _ in range(options.repeats)]
    print("| Model | Speed | By the CPU | Time for each event | MSE |\n|---|---|---|---|---|")
    for name, (_, mse) in rounds[0].items():
        clock, cpu = np.median([each[PEER][0] / each[name][0] for each in rounds], axis=0)
        seconds = np.median([each[name][0][0] for each in rounds])
        print(f"| {name} | {clock:.1f}× | {cpu:.1f}× | {seconds * 1e6:.1f} µs | {mse:.4g} |")


if __name__ == "__main__":
    main()
