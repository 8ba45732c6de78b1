"""The commands that work with models: their options and their help."""

from pathlib import Path

import click

from streamlearn._cli.options import FILE, Command, options, parsed, sources
from streamlearn._errors import needing_extra
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.catalogue import shared_settings
from streamlearn._learner.config import ModelConfig
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running import compare as comparing
from streamlearn._running import forecast as forecasting
from streamlearn._running import inspect as inspecting
from streamlearn._running import predict as predicting
from streamlearn._running import run as running
from streamlearn._running.options import (
    CheckpointOptions,
    EpochOptions,
    ExportOptions,
    FitOptions,
    FrozenOptions,
    InitOptions,
    InputOptions,
    PredictionOptions,
    ReportOptions,
    RunOptions,
)
from streamlearn._serving.options import ServerOptions
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions

READING = Schema, ReadOptions, InputOptions


@click.command(cls=Command, short_help="Learn from a stream, with progressive validation.")
@sources
@options(
    ModelConfig,
    InitOptions,
    *READING,
    EpochOptions,
    ValidationOptions,
    ReportOptions,
    PredictionOptions,
    PredictionFormat,
    CheckpointOptions,
)
def run(**_: object) -> None:
    """Learn from files or stdin. Each event is predicted, scored, and then learned.

    \b
    Examples:
      streamlearn run streams/sensors.csv --target power
      streamlearn generate phishing | streamlearn run --model perceptron
    """
    running.run(parsed(RunOptions))


@click.command(cls=Command, short_help="Learn a table, whose order means nothing.")
@sources
@options(ModelConfig, InitOptions, *READING, FitOptions, EpochOptions, without=["follow"])
@options(ValidationOptions, only=["window"])
@options(ReportOptions, PredictionOptions, PredictionFormat, without=["label_rows"])
@click.option("--checkpoint", type=FILE, metavar="PATH", help="Save the model to this file.")
def fit(**_: object) -> None:
    """Learn a table in a shuffled order or, with --horizon, in time order.

    Each row is scored before it is learned, so the report estimates the error on new rows. A large
    table goes through a temporary file. `run` and `serve` can go on from the checkpoint.

    \b
    Example:
      streamlearn fit streams/sensors.csv --target power --checkpoint table.json
    """
    from streamlearn._running import fit as fitting  # Its imports would slow every start.

    fitting.fit(parsed(FitOptions), parsed(RunOptions))


@click.command(cls=Command, short_help="Run several models on the same events, in one pass.")
@sources
@options(comparing.CandidateOptions)
@options(ModelConfig, only=shared_settings())
@options(*READING, EpochOptions, ValidationOptions)
@options(ReportOptions, only=["json", "plot"])
def compare(**_: object) -> None:
    """Feed the same events to several models, and print one table.

    On two labels the default set is the perceptron and linear regression, each as the textbook
    rule (sgd) and as auto. On a numeric target it is linear regression's solvers.

    \b
    Examples:
      streamlearn generate phishing | streamlearn compare
      streamlearn compare streams/linear.csv -c linear -c linear,learning-rate=0.1
    """
    comparing.compare(parsed(comparing.CandidateOptions), parsed(RunOptions))


@click.command(cls=Command, short_help="Score events with a saved model, without learning.")
@click.argument("model_file", type=FILE, metavar="MODEL")
@sources
@options(predicting.PredictOptions, FrozenOptions, *READING)
@options(ModelConfig, only=["threshold", "text", "cross", "hash"])
@options(PredictionFormat, ReportOptions, only=["predictions_format", "json"])
def predict(model_file: Path, **_: object) -> None:
    """Write a saved model's prediction for each event, by default to stdout. Nothing is learned.

    The columns are read as in the run that saved the model. If the target is among them, the
    predictions are scored too.

    \b
    Example:
      streamlearn predict model.json streams/sensors.csv
    """
    own = parsed(predicting.PredictOptions)
    predicting.predict(model_file, own, parsed(FrozenOptions), parsed(RunOptions))


@click.command(cls=Command, short_help="Forecast the next steps of a series, with a saved model.")
@click.argument("model_file", type=FILE, metavar="MODEL")
@click.argument("sources", nargs=-1, metavar="[FUTURE]")
@options(forecasting.ForecastOptions, ReadOptions)
def forecast(model_file: Path, sources: tuple[str, ...], **_: object) -> None:
    """Write the forecast for each step up to the horizon, as CSV, for each key.

    The model is from a run with --horizon. If it has --known columns, the file FUTURE gives
    their values at the coming steps.

    \b
    Example:
      streamlearn run streams/demand.csv --time time --horizon 24h --checkpoint demand.json
      streamlearn forecast demand.json
    """
    own = parsed(forecasting.ForecastOptions)
    forecasting.forecast(model_file, sources, own, parsed(ReadOptions))


@click.command(cls=Command, short_help="Predict and learn over HTTP.")
@options(ServerOptions, CheckpointOptions, ModelConfig, InitOptions, FrozenOptions, Schema)
@options(ReadOptions, only=["decimal"])
@options(ValidationOptions, ReportOptions, PredictionOptions, PredictionFormat)
@options(InputOptions, only=["kafka_config"])
def serve(**_: object) -> None:
    """Answer POST /predict, /learn and /forecast, and GET /report, /metrics and /health.

    An event is a JSON object. Once /learn has answered 200, no crash loses it.

    \b
    Example:
      streamlearn serve --checkpoint model.json --target power
    """
    with needing_extra("serve", "serve"):
        from streamlearn._serving import serve as serving
    serving.serve(parsed(ServerOptions), parsed(FrozenOptions), parsed(RunOptions))


@click.command(cls=Command, short_help="Show a saved model's settings, metrics and weights.")
@click.argument("path", type=FILE, metavar="MODEL")
@click.option("--key", help="Show this key's model, from a run with --by.")
@options(FrozenOptions)
@options(ReportOptions, only=["json"])
def inspect(path: Path, key: str | None, json: bool, **_: object) -> None:
    """Show what a checkpoint or a saved model holds. Weights are in the input's units.

    \b
    Example:
      streamlearn inspect model.json
    """
    inspecting.inspect(path, key, parsed(FrozenOptions), json)


@click.command(cls=Command, short_help="Write all that is needed to score elsewhere.")
@click.argument("path", type=FILE, metavar="MODEL")
@options(ExportOptions, FrozenOptions)
def export(path: Path, **_: object) -> None:
    """Write a saved model as JSON that any program can score from, or as SQL.

    \b
    Example:
      streamlearn export model.json --format sql
    """
    from streamlearn._running import export as exporting  # Its imports would slow every start.

    exporting.export(path, parsed(ExportOptions), parsed(FrozenOptions))
