"""`streamlearn serve`."""

import click

from streamlearn._cli.options import Command, options, parsed
from streamlearn._errors import needing_extra
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.config import ModelConfig
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running.options import (
    CheckpointOptions,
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
