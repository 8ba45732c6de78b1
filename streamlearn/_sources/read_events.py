"""`read_events`, which yields the events of files as river's `(x, y)` pairs."""

import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from streamlearn._sources.block_builder import TargetType
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._sources.table import SHOWN_FAULTS
from streamlearn._sources.transports.registry import transports_for


def read_events(
    *sources: str | os.PathLike[str],
    target: str | None = None,
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    missing: Iterable[str | float] = (),
    time: Iterable[str] | None = None,
    time_format: Iterable[str] | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    header: bool = True,
    columns: Iterable[str] = (),
    strict: bool = False,
    unlabelled: bool = False,
    header_line: int | None = None,
    text: Iterable[str] = (),
    sheet: str | None = None,
) -> Iterator[tuple[dict[str, Any], Any]]:
    """Yield `(x, y)` for each event in some files, read as `streamlearn run` reads them.

    The arguments are the command line's options, and `"-"` is stdin. Rows without a target are
    left out, since river cannot learn from them; `unlabelled=True` yields them with `y=None`.
    Bad rows are skipped with a warning, or with `strict=True` raise `DataError`.
    """
    schema = Schema(
        target=target,
        drop=_names(drop),
        categorical=_names(categorical),
        missing=_names(missing),
        text=_names(text),
        time=_names(time or ()),
        time_format=_names(time_format or ()),
    )
    read_options = ReadOptions(
        format=format,
        sheet=sheet,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        header_line=header_line,
        no_header=not header,
        columns=_names(columns),
    )
    spellings: dict[str, str] = {}
    faults = 0
    reader = Reader(read_options, schema, TargetType.EITHER, _warn, strict)
    for block in reader.blocks(transports_for([os.fspath(source) for source in sources])):
        for fault in block.faults[: max(0, SHOWN_FAULTS - faults)]:
            _warn(fault.describe(block.source))
        faults += len(block.faults)
        for i, number in enumerate(block.y.tolist()):
            y: Any = None if number != number else number
            if block.labels and (label := block.labels.at(i)):
                y = label[0]
            if isinstance(y, str):
                y = spellings.setdefault(y.casefold(), y)
            if y is not None or unlabelled:
                yield block.event(i), y
    if faults > SHOWN_FAULTS:
        _warn(f"{faults:,} rows or cells in all could not be used")


def _names(names: Iterable[object]) -> tuple[str, ...]:
    return (str(names),) if isinstance(names, str | float | int) else tuple(map(str, names))


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)
