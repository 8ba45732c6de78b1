"""`streamlearn compare`."""

import click

from streamlearn._cli.options import Command, options, parsed, sources
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.catalogue import shared_settings
from streamlearn._learner.config import ModelConfig
from streamlearn._running import compare as comparing
from streamlearn._running.options import (
    EpochOptions,
    InputOptions,
    ReportOptions,
    RunOptions,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions


@click.command(cls=Command, short_help="Run several models on the same events, in one pass.")
@sources
@options(comparing.CandidateOptions)
@options(ModelConfig, only=shared_settings())
@options(Schema, ReadOptions, InputOptions, EpochOptions, ValidationOptions)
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
