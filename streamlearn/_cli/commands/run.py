"""`streamlearn run`."""

import click

from streamlearn._cli.options import Command, options, parsed, sources
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.config import ModelConfig
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running import run as running
from streamlearn._running.options import (
    CheckpointOptions,
    EpochOptions,
    InitOptions,
    InputOptions,
    PredictionOptions,
    ReportOptions,
    RunOptions,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions


@click.command(cls=Command, short_help="Learn from a stream, with progressive validation.")
@sources
@options(
    ModelConfig,
    InitOptions,
    Schema,
    ReadOptions,
    InputOptions,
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
