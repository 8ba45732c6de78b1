"""`streamlearn fit`."""

import click

from streamlearn._cli.options import FILE, Command, options, parsed, sources
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.config import ModelConfig
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running import fit as fitting
from streamlearn._running.options import (
    EpochOptions,
    FitOptions,
    InitOptions,
    InputOptions,
    PredictionOptions,
    ReportOptions,
    RunOptions,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions


@click.command(cls=Command, short_help="Learn a table, whose order means nothing.")
@sources
@options(
    ModelConfig,
    InitOptions,
    Schema,
    ReadOptions,
    InputOptions,
    FitOptions,
    EpochOptions,
    without=["follow"],
)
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
    fitting.fit(parsed(FitOptions), parsed(RunOptions))
