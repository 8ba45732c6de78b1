"""`streamlearn forecast`."""

from pathlib import Path

import click

from streamlearn._cli.options import FILE, Command, options, parsed
from streamlearn._running import forecast as forecasting
from streamlearn._sources.read_options import ReadOptions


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
