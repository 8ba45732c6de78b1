"""Helpers that run the real program, and make streams."""

import csv
import io
import json
import queue
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from signal import SIGKILL

import numpy as np
from fork_server import PROGRAM, Forked

from streamlearn import LinearRegression, LogisticRegression, Perceptron

ROOT = Path(__file__).parent.parent
PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
PATIENCE = 60  # Seconds before a hang counts as a failure. No test is timed.

SOLVERS = [
    *(("linear", solver) for solver in ("auto", "sgd", "minibatch", "batch", "exact")),
    *(("perceptron", solver) for solver in ("auto", "sgd", "averaged")),
    *(("logistic", solver) for solver in ("auto", "sgd")),
]


def make(kind, solver, **settings):
    models = {"linear": LinearRegression, "perceptron": Perceptron, "logistic": LogisticRegression}
    return models[kind](solver=solver, **settings)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def reports(self):
        return [
            json.loads(line) for line in (self.out + self.err).split("\n") if line.startswith("{")
        ]

    @property
    def final(self):
        assert self.status == 0, self.err
        assert self.reports[-1]["final"]
        return self.reports[-1]

    @property
    def rows(self):
        assert self.status == 0, self.err
        return read_rows(self.out)

    def error(self, status=1):
        """Check that the run ended in one line of error, and return it."""
        assert self.status == status, self.err
        assert "Traceback" not in self.err
        (line,) = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert self.err.endswith(line + "\n")
        return line


def start(*arguments, program=PROGRAM, fresh=False, **options):
    """Start the program, in a new interpreter if that is asked for or an option needs one."""
    can_fork = program == PROGRAM and options.keys() <= {*PIPES, "bufsize", "pipesize"}
    kind = Forked if can_fork and not fresh else subprocess.Popen
    return kind([*program, *map(str, arguments)], **options)


def cli(*arguments, stdin="", **options):
    data = stdin.encode() if isinstance(stdin, str) else stdin
    with start(*arguments, **PIPES, **options) as process:
        try:
            out, err = process.communicate(data, PATIENCE)
        finally:
            process.kill()
    return Result(process.returncode, out.decode(), err.decode())


def run(*arguments, **options):
    return cli("run", "--json", *arguments, **options)


def predictions(*arguments, **options):
    return [row["prediction"] for row in run("--predictions", "-", *arguments, **options).rows]


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def lines(text):
    """Turn `a,y / 1,2` into lines."""
    return text.replace(" / ", "\n") + "\n"


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def mixed_rows(count, kind="linear", seed=0, keys=0):
    """Numbers, a category that grows, gaps, and some rows without a target."""
    random, rows = np.random.default_rng(seed), []
    for i in range(count):
        b, a = random.normal(size=2).round(3).tolist()
        colour = int(random.integers(min(2 + i // 10, 5)))
        y = round(2 * a - b + colour / 2 + random.normal(0, 0.3), 3)
        label = y if kind == "linear" else "spam" if y > 1 else "ham"
        row = {"shop": f"s{random.integers(keys)}"} if keys else {}
        row |= {"b": None if i % 7 == 3 else b, "a": a, "colour": f"c{colour}"}
        rows.append(row | {"y": None if i % 11 == 5 else label})
    return rows


def late_rows(rows, lag=4):
    """The same events, with each label in a row of its own a few events later."""
    late = []
    for i, row in enumerate(rows):
        late.append({"id": f"e{i}"} | row | {"y": None})
        if i >= lag and (y := rows[i - lag]["y"]) is not None:
            late.append({"id": f"e{i - lag}", "y": y})
    return late


def features(row):
    return {name: value for name, value in row.items() if name not in ("y", "shop", "id")}


def progressive(model, xs, ys):
    said = []
    for x, y in zip(xs, ys, strict=True):
        said.append(model.predict_one(x))
        if y is not None:
            model.learn_one(x, y)
    return said


def replayed(rows, solver):
    """Return the arguments that feed these rows to `run`. `batch` learns only between passes."""
    Path("events.csv").write_text(as_csv(rows))
    return ["events.csv", "--epochs", 2] if solver == "batch" else ["events.csv"]


def replay(model, rows):
    """Return the predictions as the model takes the rows in the way of `replayed`."""
    xs, ys = list(map(features, rows)), [row["y"] for row in rows]
    said = progressive(model, xs, ys)
    if model.solver == "batch":
        model.end_epoch()
        said += progressive(model, xs, ys)
        model.end_epoch()
    return said


def dicts(matrix):
    return [{f"x{j}": value for j, value in enumerate(row)} for row in matrix.tolist()]


def weight_vector(model):
    return np.array([model.weights[f"x{j}"] for j in range(len(model.weights))])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


class Live:
    def __init__(self, process):
        self.process, self._lines = process, queue.Queue()
        self._thread = threading.Thread(target=lambda: list(map(self._lines.put, process.stdout)))
        self._thread.start()

    def send(self, text):
        self.process.stdin.write(text.encode() if isinstance(text, str) else text)

    def line(self):
        return self._lines.get(timeout=PATIENCE).decode().rstrip("\n")

    def finish(self, signal=None):
        if signal:
            self.process.send_signal(signal)
        else:
            self.process.stdin.close()
        self.process.wait(PATIENCE)
        self._thread.join()
        out = b"".join(self._lines.queue).decode()
        return Result(self.process.returncode, out, self.process.stderr.read().decode())


@contextmanager
def live(*arguments, **options):
    """The program, with a pipe to its stdin that stays open."""
    with start(*arguments, bufsize=0, **PIPES, **options) as process:
        program = Live(process)
        try:
            yield program
        finally:
            program.finish(SIGKILL)
