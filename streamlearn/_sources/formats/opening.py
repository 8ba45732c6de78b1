"""Tells a source's format, and opens it as tables."""

import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Columns, Role
from streamlearn._sources.formats.delimited import read_delimited
from streamlearn._sources.formats.dialect import Dialect, detect
from streamlearn._sources.formats.jsonl import read_jsonl
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.spelling import Spelling
from streamlearn._sources.table import Table
from streamlearn._sources.transports import source as io
from streamlearn._sources.transports.places import Place

GZIP, PARQUET = b"\x1f\x8b", b"PAR1\x15"
FOREIGN = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
EXTENSIONS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}


@dataclass(frozen=True)
class Request:
    """What a format needs to know of the run that reads it."""

    spelling: Spelling
    columns: Columns
    numeric: set[Role]  # The roles whose plain numbers a parser may convert.
    note: Callable[[str], None]


def open_tables(
    source: io.Source, start: Place, request: Request
) -> tuple[Dialect | None, Iterator[Table]]:
    spelling, columns = request.spelling, request.columns
    head, chunks = io.peek(source.chunks(), GZIP, PARQUET, *FOREIGN)
    if zipped := head.startswith(GZIP):
        head, chunks = io.peek(io.gunzipped(chunks), PARQUET, *FOREIGN)
    for magic, kind in FOREIGN.items():
        if head.startswith(magic):
            raise DataError(f"{source.name} is {kind}; unpack it, or save it as CSV")
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    form = spelling.format or ("parquet" if head.startswith(PARQUET) else EXTENSIONS.get(suffix))
    if form == "parquet":
        spooled = chunks if zipped or not source.is_file else None
        return None, _parquet(source, spooled, start, request)

    source.verbatim = not zipped and io.is_utf8(spelling.encoding)
    if start.offset and source.verbatim:
        source.seek(start.offset)
        chunks = io.as_utf8(source.chunks(), spelling.encoding)
    else:
        chunks = io.skipping(io.as_utf8(chunks, spelling.encoding), start.offset)
    cursor = Cursor(source.name, chunks, start.offset, start.line)
    if form == "jsonl" or (not form and not start.dialect and (start.offset or _is_json(cursor))):
        return None, read_jsonl(cursor, columns)
    dialect = start.dialect or detect(cursor, spelling, columns.meaning.target, request.note)
    if dialect is None:
        return None, iter(())
    layout = columns.of_table(source.name, dialect.names)
    return dialect, read_delimited(cursor, dialect, layout, request.numeric)


def _parquet(
    source: io.Source, chunks: Iterator[bytes] | None, start: Place, request: Request
) -> Iterator[Table]:
    from streamlearn._sources.formats.parquet import read_parquet  # Imports polars.

    # Parquet's index is at its end, so what comes through a pipe has to be put down first.
    with tempfile.NamedTemporaryFile(suffix=".parquet") as spool:
        path = Path(source.name).resolve() if chunks is None else Path(spool.name)
        if chunks is None:
            source.seek(path.stat().st_size)
        else:
            spool.writelines(chunks)
            spool.flush()
        columns, numeric = request.columns, request.numeric
        for table in read_parquet(str(path), source.name, start.offset, columns, numeric):
            yield table
            if source.stop.is_set():
                raise io.Stopped


def _is_json(cursor: Cursor) -> bool:
    opening = cursor.search(rb"[^\s\xef\xbb\xbf] *+[^ ]")
    return bool(opening and re.match(rb'\{ *["}\r\n]|\[ *[{\r\n]', opening[0]))
