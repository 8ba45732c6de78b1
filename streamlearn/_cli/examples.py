"""Example streams: made up from a seed, or bundled with river."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any

ExampleRow = dict[str, Any]


def _point(random: Random) -> ExampleRow:
    return {"a": round(random.uniform(-1, 1), 4), "b": round(random.uniform(-1, 1), 4)}


def _linear(random: Random, _event: int, _length: int) -> ExampleRow:
    x = _point(random)
    return x | {"y": round(3 * x["a"] - 2 * x["b"] + 1 + random.gauss(0, 0.1), 4)}


def _drifting(random: Random, event: int, length: int) -> ExampleRow:
    """Like `linear`, until the weight of `a` changes sign half way."""
    row = _linear(random, event, length)
    return row | {"y": round(row["y"] - 6 * row["a"], 4)} if event >= length // 2 else row


def _separable(random: Random, _event: int, _length: int) -> ExampleRow:
    while True:
        x = _point(random)
        if abs(score := 2 * x["a"] - x["b"] + 0.3) >= 0.2:
            return x | {"label": int(score > 0)}


def _xor(random: Random, _event: int, _length: int) -> ExampleRow:
    x = _point(random)
    return x | {"label": int((x["a"] > 0) != (x["b"] > 0))}


def _sensors(random: Random, event: int, _length: int) -> ExampleRow:
    """Readings on very different scales, from three machines that work harder by day."""
    moment = datetime(2025, 1, 1) + timedelta(minutes=10 * event)
    machine, idle = random.choice([("press", 120), ("lathe", 80), ("drill", 50)])
    pressure = round(random.gauss(101_325, 400))
    temperature = round(random.gauss(293, 4), 1)
    vibration = round(random.lognormvariate(-7, 0.4), 6)
    daytime = 8 * math.sin(math.pi * moment.hour / 24)
    power = (
        idle + daytime + 0.02 * (pressure - 101_325) + 1.5 * (temperature - 293) + 9000 * vibration
    )
    return {
        "time": moment.isoformat(),
        "machine": machine,
        "pressure": pressure,
        "temperature": temperature,
        "vibration": f"{vibration:.6f}",
        "power": round(power + random.gauss(0, 1), 2),
    }


def _demand(random: Random, event: int, _length: int) -> ExampleRow:
    """Hourly, with a morning and an evening peak, quiet weekends, and slow swings."""
    moment = datetime(2025, 1, 6) + timedelta(hours=event)
    morning, evening = (math.exp(-(((moment.hour - peak) / 3) ** 2)) for peak in (9, 19))
    peaks = 25 * morning + 40 * evening if moment.weekday() > 4 else 70 * morning + 55 * evening
    swing = 1 + 0.1 * math.sin(event / 47) + 0.08 * math.sin(event / 131)
    demand = (40 + peaks) * swing * random.gauss(1, 0.04)
    return {"time": moment.isoformat(" "), "demand": round(demand, 1)}


SEEDED: dict[str, Callable[[Random, int, int], ExampleRow]] = {
    "linear": _linear,
    "drifting": _drifting,
    "sensors": _sensors,
    "demand": _demand,
    "separable": _separable,
    "xor": _xor,
}
# Each name maps to river's dataset class and a name for its target.
BUNDLED = {
    "trump-approval": ("TrumpApproval", "five_thirty_eight"),
    "chick-weights": ("ChickWeights", "weight"),
    "water-flow": ("WaterFlow", "flow"),
    "phishing": ("Phishing", "is_phishing"),
    "bananas": ("Bananas", "label"),
}


def seeded(name: str, seed: int, length: int) -> Iterator[ExampleRow]:
    random = Random(seed)
    return (SEEDED[name](random, event, length) for event in range(length))


def bundled(name: str) -> Iterator[ExampleRow]:
    from river import datasets  # Takes a second to import.

    dataset, target = BUNDLED[name]
    for x, y in getattr(datasets, dataset)():
        yield x | {target: int(y) if isinstance(y, bool) else y}
