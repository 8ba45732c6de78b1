"""Each kind of stored file: how it is written, and what is seen when it opens and goes on.

`opened` and `went_on` use public doors alone, on copies in the current folder.
"""

import json
import pickle
import shutil
import subprocess
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGTERM

from servers import serving
from stored import streams
from stored.streams import LEARNED
from support import PATIENCE, as_csv, cli, late_rows, make, progressive, read_rows, run, start

from streamlearn import Forecaster, LateLabels, load

HOME = Path("/srv/streamlearn-example")  # Checkpoints hold absolute paths, so they are made here.
FROZEN = 20  # The events that are predicted without learning.
FURTHER, FURTHER_FOR_AUTO = 60, 300  # The latter are enough to judge the error by.


def coefficients(model):
    return {"weights": sorted(map(list, model.weights.items())), "intercept": model.intercept}


def columns_of(rows):
    def cell(text):
        with suppress(ValueError):
            return json.loads(text)
        return text

    return {name: [cell(row[name]) for row in rows] for name in rows[0]}


def moved_here(text):
    """Return a checkpoint as if it had been written in the current folder."""
    if str(HOME) not in text:
        return text
    document = json.loads(text.replace(str(HOME), json.dumps(str(Path.cwd()))[1:-1]))
    content = json.dumps(document["content"], separators=(",", ":"))
    return json.dumps(document | {"checksum": zlib.crc32(content.encode())})


@dataclass
class Case:
    name: str
    event: object  # Gives the row with a number.
    options: str
    stop: int = LEARNED
    further: int = FURTHER
    since: int = 1  # The first format version that has it.
    auto_regression = False

    def __post_init__(self):
        self.rows = list(map(self.event, range(self.stop + self.count_further())))

    @property
    def is_auto(self):
        return "--solver" not in self.options

    def count_further(self):
        return FURTHER_FOR_AUTO if self.auto_regression else self.further


class Run(Case):
    """The checkpoint of a run on stdin."""

    @property
    def auto_regression(self):
        return "--solver" not in self.options and "--model" not in self.options

    @property
    def file(self):
        return f"{self.name}.json"

    def text(self, rows):
        if "jsonl" in self.options:
            return "".join(json.dumps(row) + "\n" for row in rows)
        return as_csv(rows)

    def parts(self):
        if "--join-labels" not in self.options:
            return self.rows[: self.stop], self.rows[self.stop :]
        rows, cut = late_rows(self.rows), len(late_rows(self.rows[: self.stop]))
        return rows[:cut], rows[cut:]

    def learn(self, *arguments, **options):
        result = run("--checkpoint", self.file, *arguments, **options)
        assert result.status == 0, result.err
        return result

    def write(self):
        self.learn("--window", 20, *self.options.split(), stdin=self.text(self.parts()[0]))

    def lay_out(self, folder):
        Path(self.file).write_text(moved_here((folder / self.file).read_text()))

    def opened(self):
        (report,) = cli("inspect", self.file, "--json", "--recent").reports
        keys = list(report.get("by_key") or [None])
        seen = {"report": report, "models": [coefficients(load(self.file, key)) for key in keys]}
        events = self.text(self.rows[self.stop :][:FROZEN])
        for flags in [[], ["--long-run"]] if report["solver"] == "auto" else [[]]:
            rows = cli("predict", *(flags or ["--recent"]), self.file, stdin=events).rows
            seen[" ".join(["predict", *flags])] = columns_of(rows)
        return seen

    def went_on(self):
        result = self.learn("--predictions", "-", stdin=self.text(self.parts()[1]))
        alarms = [report["event"] for report in result.reports if report.get("drift")]
        return {"predictions": columns_of(result.rows), "report": result.final, "alarms": alarms}


class RunOnFiles(Run):
    """Killed in its second file, with more predictions and rejects written than were saved."""

    OUTPUTS = "run-files.predictions.csv", "run-files.rejects.csv"

    def grow(self, lines=None):
        Path("first.csv").write_text(streams.exported(0, 50))
        text = streams.exported(50, len(self.rows))
        Path("second.csv").write_text("".join(text.splitlines(keepends=True)[:lines]))

    def learn(self, *arguments):
        outputs = "--predictions", self.OUTPUTS[0], "--rejects", self.OUTPUTS[1]
        return super().learn("first.csv", "second.csv", *outputs, *arguments)

    def write(self):
        self.grow(self.stop - 50)
        self.learn("--window", 20, *self.options.split())
        saved = Path(self.file).read_bytes()
        self.grow(self.stop - 20)
        self.learn()
        Path(self.file).write_bytes(saved)
        for path in map(Path, self.OUTPUTS):
            path.write_bytes(path.read_bytes()[:-5])

    def lay_out(self, folder):
        super().lay_out(folder)
        self.grow()
        for name in self.OUTPUTS:
            shutil.copy(folder / name, name)

    def text(self, rows):
        return as_csv([{"id": f"e{i}"} | row for i, row in enumerate(rows)])

    def went_on(self):
        report = self.learn().final
        said, rejects = (Path(name).read_text() for name in self.OUTPUTS)
        return {"predictions": columns_of(read_rows(said)), "report": report, "rejects": rejects}


class RunInEpochs(Run):
    """Stopped by a signal in the second of three passes."""

    ARGUMENTS = "events.csv", "--epochs", "3", "--predictions", "-"

    def write(self):
        Path("events.csv").write_text(as_csv(self.rows[: self.stop]))
        command = ["run", *self.ARGUMENTS, "--checkpoint", self.file]
        command += ["--window", "20", "--checkpoint-every", "7", *self.options.split()]
        # A small pipe keeps the program from running far ahead of what has been read.
        with start(*command, stdout=subprocess.PIPE, bufsize=0, pipesize=4096) as process:
            for _ in range(self.stop + 30):
                process.stdout.readline()
            process.send_signal(SIGTERM)
            process.communicate(timeout=PATIENCE)
        (report,) = cli("inspect", self.file, "--json").reports
        assert report["epoch"] == 2 and 0 < report["events"] < self.stop

    def lay_out(self, folder):
        super().lay_out(folder)
        Path("events.csv").write_text(as_csv(self.rows[: self.stop]))

    def went_on(self):
        result = self.learn(*self.ARGUMENTS)
        said = columns_of(result.rows)
        return {"predictions": {"prediction": said["prediction"]}, "report": result.final}


class Series(Run):
    """A run with a horizon."""

    def opened(self):
        return super().opened() | {"forecast": columns_of(cli("forecast", self.file).rows)}


class Served(Run):
    """A server that was killed with acknowledged events in its log."""

    LOGGED = 30

    def write(self):
        saved, logged = self.rows[: self.stop - self.LOGGED], self.rows[: self.stop][-self.LOGGED :]
        with serving(*self.options.split(), checkpoint=self.file) as server:
            server.ok("/learn", saved)
            server.stop()
        with serving("--checkpoint-every", 10**6, checkpoint=self.file) as server:
            for row in logged:
                server.ok("/learn", row)

    def lay_out(self, folder):
        super().lay_out(folder)
        shutil.copy(folder / f"{self.file}.wal", ".")

    def went_on(self):
        """One saved event and one logged event are sent again, and must be known."""
        with serving(checkpoint=self.file) as server:
            said = server.ok("/learn", [self.rows[0], *self.rows[self.stop - 1 :]])
            predictions = {"prediction": [row["prediction"] for row in said]}
            return {"predictions": predictions, "report": server.stop().final}


class Pickle(Case):
    """A pickled model. Its options are its kind and its solver."""

    @property
    def is_auto(self):
        return self.options.endswith("auto")

    @property
    def auto_regression(self):
        return self.options == "linear auto"

    @property
    def file(self):
        return f"{self.name}.pickle"

    def events(self, start, stop=None):
        rows = self.rows[start:stop]
        xs = [{name: value for name, value in row.items() if name != "y"} for row in rows]
        return xs, [row["y"] for row in rows]

    def write(self):
        progressive(model := make(*self.options.split()), *self.events(0, self.stop))
        Path(self.file).write_bytes(pickle.dumps(model))

    def lay_out(self, folder):
        shutil.copy(folder / self.file, self.file)

    def load(self):
        return pickle.loads(Path(self.file).read_bytes())

    def frozen(self, model):
        score = getattr(model, "decision_one", model.predict_one)
        xs, _ = self.events(self.stop, self.stop + FROZEN)
        said = {"predictions": list(map(model.predict_one, xs)), "scores": list(map(score, xs))}
        return coefficients(model) | said

    def opened(self):
        return self.frozen(self.load())

    def went_on(self):
        xs, ys = self.events(self.stop)
        said = progressive(model := self.load(), xs, ys)
        return {"predictions": {"y": ys, "prediction": said}, "model": coefficients(model)}


class LatePickle(Pickle):
    """Pickled `LateLabels`, with events that wait. Some labels never come, so events expire."""

    LAG = 4

    def feed(self, late, start, stop=None):
        said, scored = [], []
        for i, x in enumerate(self.events(start, stop)[0], start):
            said.append(late.predict_one(("order", i), x))
            if i % 13:
                scored.append(late.learn_one(("order", i - self.LAG), self.rows[i - self.LAG]["y"]))
        return said, scored

    def write(self):
        late = LateLabels(make(*self.options.split()), max_pending=8)
        late.predict_one(("order", 0), {"a": 1})  # Its id is about to be repeated.
        self.feed(late, 0, self.stop)
        Path(self.file).write_bytes(pickle.dumps(late))

    def opened(self):
        late = self.load()
        seen = self.frozen(late.model) | {"counts": late.counts}
        # Each waiting event gives back what was predicted on its arrival.
        answers = [late.learn_one(("order", i), self.rows[i]["y"]) for i in range(self.stop)]
        return seen | {"waiting": [[i, said] for i, said in enumerate(answers) if said is not None]}

    def went_on(self):
        said, scored = self.feed(late := self.load(), self.stop)
        predictions = {"y": self.events(self.stop)[1], "prediction": said, "scored": scored}
        return {"predictions": predictions, "report": late.counts}


class ForecasterPickle(Pickle):
    def feed(self, model, start, stop=None):
        said = []
        for x, y in zip(*self.events(start, stop), strict=True):
            model.learn_one(y, x)
            said.append(model.forecast(3))
        return said

    def write(self):
        model = Forecaster(3, time="when", solver=self.options.split()[1])
        self.feed(model, 0, self.stop)
        Path(self.file).write_bytes(pickle.dumps(model))

    def opened(self):
        model = self.load()
        return coefficients(model) | {"bands": list(map(list, model.forecast_interval(3)))}

    def went_on(self):
        return {"predictions": self.feed(self.load(), self.stop)}


def classed_novel(i):
    return streams.classed(streams.novel(i))


MEANING = "--target y --categorical zone --missing -999 --weight count --drop leak --time when"
STEPS = "--text note --cross colour,a --cross note,colour"

CASES = [
    RunOnFiles("run-files", streams.plain, "--solver sgd --learning-rate 0.05 --id id"),
    Run("run-meaning", streams.meaningful, f"{MEANING} --time-format %d/%m/%Y_%H:%M"),
    Run(
        "run-meaning-exact",
        streams.meaningful,
        f"{MEANING} --time-format %d/%m/%Y_%H:%M --solver exact --l2 0.1",
    ),
    Run("run-by-auto", streams.shops, "--by shop --no-pool"),
    Run("run-by-exact", streams.shops, "--by shop --solver exact"),
    Run("run-by-perceptron", streams.classed_shops, "--by shop --model perceptron"),
    Run("run-delay-auto", streams.novel, "--delay 5"),
    Run("run-delay-by-perceptron", streams.classed_shops, "--delay 5 --by shop --model perceptron"),
    Run("run-join-auto", streams.novel, "--id id --join-labels"),
    Run("run-join-sgd", streams.novel, "--id id --join-labels --max-pending 50 --solver sgd"),
    Run("run-drift", streams.changing(300, 520), "--drift --solver sgd", stop=480, further=120),
    RunInEpochs("run-second-epoch", streams.plain, "--solver batch --learning-rate 0.3", stop=250),
    Run("run-restarted", streams.changing(120), ""),
    Run("run-wide", streams.wide, "", stop=300),
    Run("run-sparse", streams.sparse, "--format jsonl --target y", stop=300),
    Pickle("model-restarted", streams.changing(120), "linear auto"),
    Pickle("model-perceptron", classed_novel, "perceptron auto"),
    LatePickle("late-auto", streams.novel, "linear auto"),
    LatePickle("late-perceptron", classed_novel, "perceptron auto"),
    Run("run-labels", streams.graded, "--model logistic --by shop --delay 5", since=2),
    Run("run-labels-sgd", streams.graded, "--model logistic --solver sgd", since=2),
    Run("run-steps", streams.noted, f"{STEPS} --model logistic --threshold 0.3", since=2),
    Run("run-hashed", streams.noted, f"{STEPS} --hash 6 --model perceptron --solver sgd", since=2),
    Run("run-bends", streams.novel, "--nonlinear --interval 0.9 --delay 5", since=2),
    Run("run-bends-logistic", classed_novel, "--nonlinear --model logistic", since=2),
    Run("run-band", streams.novel, "--interval 0.8 --id id --join-labels --solver exact", since=2),
    Run("run-pooled", streams.shops, "--by shop --interval 0.9 --delay 5 --max-keys 3", since=3),
    Run("run-pooled-labels", streams.graded, "--model logistic --by shop --pool", since=3),
    Series("run-series", streams.daily, "--time when --horizon 7d --interval 0.9", since=2),
    Series("run-series-sgd", streams.daily, "--time when --horizon 2 --solver sgd", since=2),
    Series("run-series-closed", streams.weekdays, "--time when --horizon 3 --gaps zero", since=3),
    Run(
        "run-label-window",
        streams.novel,
        "--id id --join-labels --label-window 3 --default-label 0 --solver sgd",
        since=3,
    ),
    Run("run-poisson", streams.insured, "--loss poisson --exposure years --delay 5", since=3),
    Run("run-quantile", streams.novel, "--loss quantile --quantile 0.8", since=3),
    Run("run-huber-l1", streams.novel, "--loss huber --l1 0.01 --solver sgd", since=3),
    Served("served", streams.numbered, "--target y --id id --solver sgd", since=2),
    ForecasterPickle("forecaster", streams.daily, "linear exact", since=2),
]
