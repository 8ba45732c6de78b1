"""What programs may rely on. Things may be added; none of these may go, move or change."""

import inspect
import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest
from river import base
from support import as_csv, cli, mixed_rows, run

import streamlearn

EITHER_MODEL = {
    "clone": lambda self, new_params=None, include_attributes=False: ...,
    "debug_one": lambda self, x: ...,
    "end_epoch": lambda self: ...,
    "learn_many": lambda self, X, y, w=1.0: ...,
    "learn_one": lambda self, x, y, w=1.0: ...,
    "mutate": lambda self, new_attrs: ...,
    "predict_many": lambda self, X: ...,
    "save": lambda self, path: ...,
}


def read_events(
    *sources,
    target=None,
    drop=(),
    categorical=(),
    missing=(),
    time=None,
    time_format=None,
    format=None,
    delimiter=None,
    decimal=None,
    encoding="utf-8",
    header=True,
    columns=(),
    strict=False,
    unlabelled=False,
): ...


SIGNATURES = {
    "LinearRegression": lambda learning_rate=None, solver=None, batch_size=None, l2=0.0: ...,
    **{f"LinearRegression.{name}": pin for name, pin in EITHER_MODEL.items()},
    "LinearRegression.merge": lambda self, other: ...,
    "LinearRegression.predict_one": lambda self, x: ...,
    "Perceptron": lambda learning_rate=None, solver=None, margin=None, positive=None: ...,
    **{f"Perceptron.{name}": pin for name, pin in EITHER_MODEL.items()},
    "Perceptron.decision_one": lambda self, x: ...,
    "Perceptron.predict_one": lambda self, x, **kwargs: ...,
    "Perceptron.predict_proba_many": lambda self, X: ...,
    "Perceptron.predict_proba_one": lambda self, x, **kwargs: ...,
    "LateLabels": lambda model, max_pending=100_000: ...,
    "LateLabels.learn_one": lambda self, id, y, w=1.0: ...,
    "LateLabels.predict_one": lambda self, id, x: ...,
    "load": lambda path, key=None: ...,
    "read_events": read_events,
}
SPARK_SIGNATURES = {
    "fit": lambda frame, *, target: ...,
    "learn_by_key": lambda stream, model, *, key, order, target: ...,
    "model_for_key": lambda spark, checkpoint, key: ...,
}
ERRORS = ["CheckpointError", "DataError", "DivergenceError", "SettingsError", "StreamlearnError"]


def breaks(pin, function):
    """Return the parameters through which a call that suits `pin` could fail, or differ."""
    then, now = (inspect.signature(each).parameters for each in (pin, function))

    def shape(parameters, name):
        own = parameters[name]
        place = list(parameters).index(name) if own.kind <= own.VAR_POSITIONAL else None
        return own.kind, place, own.default

    changed = [name for name in then if name not in now or shape(now, name) != shape(then, name)]
    required = [
        name
        for name, new in now.items()
        if name not in then
        and new.default is new.empty
        and new.kind not in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
    ]
    return changed + required


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (lambda a, b=1, *, c=2: ..., []),
        (lambda a, *, c=2: ..., ["b"]),
        (lambda z, b=1: ..., ["a", "z"]),
        (lambda a, c=2, b=1: ..., ["b"]),
        (lambda a, b=2: ..., ["b"]),
        (lambda a, *, b=1: ..., ["b"]),
        (lambda a, b=1, *, c: ..., ["c"]),
    ],
)
def test_a_pin_allows_additions_alone(function, broken):
    assert breaks(lambda a, b=1: ..., function) == broken


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert name.partition(".")[0] in streamlearn.__all__
    assert breaks(SIGNATURES[name], attrgetter(name)(streamlearn)) == []


@pytest.mark.parametrize("name", SPARK_SIGNATURES)
def test_the_signatures_for_spark(name):
    pytest.importorskip("pyspark")
    spark = import_module("streamlearn.spark")
    assert name in spark.__all__
    assert breaks(SPARK_SIGNATURES[name], getattr(spark, name)) == []


@pytest.mark.parametrize("name", ERRORS)
def test_errors(name):
    assert name in streamlearn.__all__
    assert {streamlearn.StreamlearnError, ValueError} <= set(getattr(streamlearn, name).__mro__)


@pytest.mark.parametrize(
    ("name", "role", "own"),
    [
        ("LinearRegression", base.MiniBatchRegressor, {"batch_size": None, "l2": 0}),
        ("Perceptron", base.MiniBatchClassifier, {"margin": None, "positive": None}),
    ],
)
def test_attributes(name, role, own):
    model = getattr(streamlearn, name)(0.5)
    then = {"learning_rate": 0.5, "solver": None, "weights": {}, "intercept": 0} | own
    assert {attribute: getattr(model, attribute) for attribute in then} == then
    assert isinstance(model, role)
    late = streamlearn.LateLabels(model)
    assert late.model is model
    assert set(LATE.split()) <= late.counts.keys()


# A flag that takes a value ends in "=", and then in the default that the help gives.
READING = """-t= --target= --drop= --categorical= --missing= --time= --time-format= --weight= --id=
    --by= --format= --delimiter= --decimal= --encoding=utf-8 --no-header --columns= --follow
    --strict --rejects= --json"""
VALIDATING = """--positive= --epochs= --window=1000 --delay= --join-labels --max-pending=100000
    --drift --plot="""
COMMANDS = {
    "": ("COMMAND [ARGS]...", "--version"),
    "run": (
        "[SOURCE]...",
        f"""{READING} {VALIDATING} --model=linear --solver= --learning-rate= --batch-size= --l2=
        --margin= --every= --trace --predictions= --checkpoint= --checkpoint-every=""",
    ),
    "compare": ("[SOURCE]...", f"{READING} {VALIDATING} -c= --candidate="),
    "predict": ("MODEL [SOURCE]...", f"{READING} --long-run --recent --predictions=stdout"),
    "inspect": ("MODEL", "--key= --long-run --recent --json"),
    "generate": ("NAME", "-n= --events=1000 --seed=0 --rate="),
}


def flags_in(text):
    """Return the flags in a help page, spelled as above, with and without their defaults."""
    flags = set()
    for entry in re.split(r"\n  (?=-)", text)[1:]:
        names, value = re.match(r"((?:-\w, )?--[\w-]+(?: / --[\w-]+)?)( \S)?", entry).groups()
        default = re.search(r"\[default:\s+([\w-]+)", entry)
        endings = ["=", f"={default[1] if default else ''}"] if value else [""]
        flags |= {name + ending for name in re.split(", | / ", names) for ending in endings}
    return flags


@pytest.mark.parametrize("command", COMMANDS)
def test_flags(command):
    arguments, flags = COMMANDS[command]
    text = cli(*command.split(), "--help").out
    assert text.partition("\n")[0].endswith(f"[OPTIONS] {arguments}")
    assert {"-h", "--help", *flags.split()} - flags_in(text) == set()


def fields_in(report, prefix=""):
    """Return every field's path, such as `metrics.mse`. A list stands for its first item."""
    paths = set()
    for name, value in report.items():
        inner = value[0] if isinstance(value, list) and value else value
        paths |= {prefix + name}
        paths |= fields_in(inner, f"{prefix}{name}.") if isinstance(inner, dict) else set()
    return paths


def lacking(report, *fields):
    return set(" ".join(fields).split()) - fields_in(report)


def under(name, fields):
    return " ".join(f"{name}.{field}" for field in fields.split())


COUNTS = "events labelled skipped bad_cells"
LATE = "pending expired unmatched repeated"
MODEL = "model solver epoch validation updates"
METRICS = {
    "linear": under("metrics", "mse rmse mae r2") + " recent.mse",
    "perceptron": under("metrics", "accuracy mse precision recall f1") + " recent.accuracy",
}
BASELINES = {
    "linear": under("baselines", "mean.mse last.mse"),
    "perceptron": under("baselines", "majority.accuracy majority.mse last.accuracy last.mse")
    + " positive",
}
MAIN = {"linear": "mse", "perceptron": "accuracy"}
each_kind = pytest.mark.parametrize("kind", MAIN)


def events(kind):
    rows = [{"id": f"e{i}"} | row for i, row in enumerate(mixed_rows(40, kind, keys=2))]
    Path("events.csv").write_text(as_csv(rows))
    return "events.csv", "--id", "id"


def columns(result):
    assert result.status == 0, result.err
    return result.out.partition("\n")[0].split(",")


@each_kind
def test_the_reports_of_a_plain_run_and_of_its_model(kind):
    every = COUNTS, MODEL, METRICS[kind], BASELINES[kind]
    options = "--model", kind, "--drop", "shop", "--checkpoint", "run.json", "--predictions", "-"
    result = run(*events(kind), *options)
    for report in result.reports[0], result.final:
        assert lacking(report, *every, "final target") == set()

    predicted = cli("predict", "run.json", "events.csv", "--json")
    assert lacking(predicted.final, *every) == set()
    then = ["event", "y", "prediction", *["score"] * (kind == "perceptron"), "id"]
    assert columns(result)[: len(then)] == columns(predicted)[: len(then)] == then

    (report,) = cli("inspect", "run.json", "--json").reports
    own = "target columns settings.drop settings.id weights.a intercept importance.a"
    assert lacking(report, *every, own) == set()


@each_kind
def test_the_reports_with_keys_late_labels_and_drift(kind):
    options = "--model", kind, "--by", "shop", "--delay", 2, "--drift", "--checkpoint", "run.json"
    added = LATE, "drift_alarms keys", under("worst_keys", f"key labelled {MAIN[kind]}")
    assert lacking(run(*events(kind), *options).final, *added) == set()
    (report,) = cli("inspect", "run.json", "--json").reports
    own = under("by_key.s0", "weights.a intercept importance.a"), "weights intercept"
    assert lacking(report, *added, *own) == set()
    (report,) = cli("inspect", "run.json", "--json", "--key", "s0").reports
    assert lacking(report, "weights.a intercept importance.a") == set()


def test_the_report_on_a_model_saved_in_python():
    streamlearn.LinearRegression(0.5).save("model.json")
    (report,) = cli("inspect", "model.json", "--json").reports
    own = "target columns settings.learning_rate weights intercept importance"
    assert lacking(report, "model solver metrics", own) == set()


def test_every_column_of_the_predictions():
    options = "--model", "perceptron", "--by", "shop", "--epochs", 2, "--predictions", "-"
    result = run(*events("perceptron"), *options)
    assert columns(result)[:7] == ["event", "y", "prediction", "score", "id", "key", "epoch"]
    assert lacking(result.final, "converged") == set()


@each_kind
def test_the_trace(kind):
    row = run(*events(kind), "--model", kind, "--trace").reports[0]
    fields = "event z prediction y error weight_changes intercept_change"
    assert lacking(row, fields, "verdict" * (kind == "perceptron")) == set()


@each_kind
def test_the_comparison(kind):
    report = cli("compare", *events(kind), "--json", "--by", "shop", "--delay", 2, "--drift").final
    own = "name update_share mean_update diverged error drift_alarms"
    rows = under("candidates", f"{own} {MODEL} {METRICS[kind]}")
    assert lacking(report, COUNTS, BASELINES[kind], LATE, "target keys", rows) == set()


def test_a_candidate_that_fails():
    candidates = "-c", "linear,learning-rate=1e30", "-c", "linear"
    report = cli("compare", *events("linear"), "--json", *candidates).final
    assert lacking(report, under("candidates", f"failed_at {METRICS['linear']}")) == set()
