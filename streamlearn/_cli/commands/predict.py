"""`streamlearn predict`."""

from pathlib import Path

import click

from streamlearn._cli.options import FILE, Command, options, parsed, sources
from streamlearn._learner.config import ModelConfig
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running import predict as predicting
from streamlearn._running.options import (
    FrozenOptions,
    InputOptions,
    ReportOptions,
    RunOptions,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions


@click.command(cls=Command, short_help="Score events with a saved model, without learning.")
@click.argument("model_file", type=FILE, metavar="MODEL")
@sources
@options(predicting.PredictOptions, FrozenOptions, Schema, ReadOptions, InputOptions)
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
