"""`streamlearn inspect`."""

from pathlib import Path

import click

from streamlearn._cli.options import FILE, Command, options, parsed
from streamlearn._running import inspect as inspecting
from streamlearn._running.options import (
    FrozenOptions,
    ReportOptions,
)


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
