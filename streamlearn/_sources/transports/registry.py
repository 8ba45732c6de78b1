"""Chooses the transport for each source's name."""

from collections.abc import Sequence
from pathlib import Path

from streamlearn._sources.limits import MAX_MERGED
from streamlearn._sources.transports.file import File
from streamlearn._sources.transports.kafka import Kafka
from streamlearn._sources.transports.pipe import STDIN, Pipe
from streamlearn._sources.transports.source import Transport

TRANSPORTS: list[type[Transport]] = [Kafka, Pipe, File]  # The first that accepts a name is used.


def transports_for(
    names: Sequence[str], follow: bool = False, config: Path | None = None
) -> list[Transport]:
    """No name means stdin. With `follow`, no source ends that may still grow."""
    names = names or [STDIN]
    transports = []
    for i, name in enumerate(names):
        transport = next(kind for kind in TRANSPORTS if kind.accepts(name))(name, follow)
        if follow and i < len(names) - 1:
            is_merged = len(names) - i <= MAX_MERGED
            transport.follow = is_merged and transport.may_grow_beside(names[i + 1 :])
        transport.config = config
        transports.append(transport)
    return transports
