"""`streamlearn export`."""

from pathlib import Path

import click

from streamlearn._cli.options import FILE, Command, options, parsed
from streamlearn._running import export as exporting
from streamlearn._running.options import (
    ExportOptions,
    FrozenOptions,
)


@click.command(cls=Command, short_help="Write all that is needed to score elsewhere.")
@click.argument("path", type=FILE, metavar="MODEL")
@options(ExportOptions, FrozenOptions)
def export(path: Path, **_: object) -> None:
    """Write a saved model as JSON that any program can score from, or as SQL.

    \b
    Example:
      streamlearn export model.json --format sql
    """
    exporting.export(path, parsed(ExportOptions), parsed(FrozenOptions))
