"""`streamlearn generate`."""

import csv
import sys
import time
from itertools import islice

import click

from streamlearn._cli.examples import BUNDLED, SEEDED, bundled, seeded
from streamlearn._cli.options import Command
from streamlearn._errors import SettingsError

DEFAULT_EVENTS = 1000


@click.command(cls=Command, short_help="Write an example stream as CSV.")
@click.argument(
    "name", type=click.Choice([*SEEDED, *BUNDLED], case_sensitive=False), metavar="NAME"
)
@click.option(
    "-n",
    "--events",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"How many.  [default: {DEFAULT_EVENTS}, or all of a real data set]",
)
@click.option("--seed", type=int, metavar="N", help="For a made-up stream.  [default: 0]")
@click.option(
    "--rate",
    type=click.FloatRange(min=1e-6),
    metavar="N",
    help="Pace the stream at N events a second.",
)
def generate(name: str, events: int | None, seed: int | None, rate: float | None) -> None:
    """Write a stream to stdout as CSV, with the target in the last column.

    \b
    Made up, of any length:
      linear, drifting, sensors    for linear regression
      demand                       for forecasts
      separable, xor               for the perceptron
    Real, from river's bundled data:
      trump-approval, chick-weights, water-flow    for linear regression
      phishing, bananas                            for the perceptron

    \b
    Example:
      streamlearn generate drifting -n 4000 --rate 2000 | streamlearn run --drift
    """
    if name in BUNDLED and seed is not None:
        raise SettingsError(f"{name} is real data, so --seed would be ignored")
    rows = seeded(name, seed or 0, events or DEFAULT_EVENTS) if name in SEEDED else bundled(name)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    began = time.monotonic()
    for count, row in enumerate(islice(rows, events)):
        if count == 0:
            writer.writerow(row)
            began = time.monotonic()
        if rate:
            sys.stdout.flush()
            time.sleep(max(0, began + count / rate - time.monotonic()))
        writer.writerow(row.values())
    sys.stdout.flush()
