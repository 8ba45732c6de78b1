"""Chooses the transport for each source's name."""

from collections.abc import Sequence
from pathlib import Path

from streamlearn._sources.transports.file import File
from streamlearn._sources.transports.kafka import Kafka
from streamlearn._sources.transports.pipe import STDIN, Pipe
from streamlearn._sources.transports.source import Transport

TRANSPORTS: list[type[Transport]] = [Kafka, Pipe, File]  # The first that accepts a name is used.


def transports_for(
    names: Sequence[str], follow: bool = False, config: Path | None = None
) -> list[Transport]:
    """No name means stdin. With `follow`, the last source never ends."""
    names = names or [STDIN]
    kinds = [next(kind for kind in TRANSPORTS if kind.accepts(name)) for name in names]
    transports = [kind(names[i], follow and i == len(names) - 1) for i, kind in enumerate(kinds)]
    for transport in transports:
        transport.config = config
    return transports
