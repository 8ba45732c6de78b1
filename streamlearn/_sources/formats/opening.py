"""Detects a source's format, and opens it as tables."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from streamlearn._errors import DataError, SettingsError
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.formats.registry import FORMATS
from streamlearn._sources.formats.rotation import keeps_dialect
from streamlearn._sources.limits import MAX_COMMENTS
from streamlearn._sources.table import RawTable
from streamlearn._sources.transports import source as io

# The dialect is that of the source's earlier tables, if reading resumes after them.
TextReader = Callable[[Cursor, Dialect | None, FormatContext], Iterator[RawTable]]
# The file holds all of the source's bytes.
BinaryReader = Callable[[Path, io.Source, FormatContext], Iterator[RawTable]]

GZIP = b"\x1f\x8b"
MAGIC = {magic: name for name, format in FORMATS.items() for magic in format.magic}
FOREIGN = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
JSON_FORMATS = ("json", "jsonl")
EXTENSIONS = {suffix: name for name, format in FORMATS.items() for suffix in format.extensions}
_PAST_COMMENTS = rb"\A(?:\xef\xbb\xbf)?+(?:\s*+[#%%][^\r\n]*+){0,%d}+\s*+" % MAX_COMMENTS


def open_tables(source: io.Source, context: FormatContext) -> Iterator[RawTable]:
    context.columns.declared = set()
    if source.holds_messages:
        return _read_messages(source, context)
    read_options, start = context.read_options, source.position
    head, chunks = io.peek(source.chunks(), GZIP, *MAGIC, *FOREIGN)
    if zipped := head.startswith(GZIP):
        head, chunks = io.peek(source.unzipped(chunks), *MAGIC, *FOREIGN)
    for magic, kind in FOREIGN.items():
        if head.startswith(magic):
            raise DataError(f"{source.name} is {kind}; unpack it, or save it as CSV")
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    by_magic = (name for magic, name in MAGIC.items() if head.startswith(magic))
    name = read_options.format or next(by_magic, EXTENSIONS.get(suffix))
    is_either_json = name in JSON_FORMATS and not read_options.format
    if name and FORMATS[name].magic:
        if source.follow and name == "xlsx":
            raise SettingsError(f"{source.name} is a workbook, which --follow cannot read")
        spooled = chunks if zipped or not source.is_file else None
        return _read_binary(_load(FORMATS[name].reader), source, spooled, context)

    # The offset in a JSON document is one in its rows as JSON Lines, so it is read from its start.
    skipped = 0 if start.dialect and start.dialect.format == "json" else start.offset
    source.verbatim = not zipped and io.is_utf8(read_options.encoding)
    if skipped and source.verbatim:
        source.seek(skipped)
        chunks, skipped = source.chunks(), 0
    chunks = io.skipping(io.as_utf8(chunks, read_options.encoding), skipped)
    cursor = Cursor(source, chunks, read_options.encoding)
    dialect = start.dialect and start.dialect.with_decimal(read_options.decimal)
    if (before := source.predecessor and source.predecessor.dialect) and not start.offset:
        dialect = before if keeps_dialect(before, cursor, source.is_rotated) else None
        name = name or (before.format if source.is_rotated else None)
    if is_either_json and not dialect:  # Each of the two is often saved with the other's extension.
        name = found if (found := _recognise(cursor, context)) in JSON_FORMATS else name
    return _read_text(cursor, dialect, context, name)


def _read_messages(source: io.Source, context: FormatContext) -> Iterator[RawTable]:
    """The first message may be a bad one, so the format is not detected from it."""
    read_options = context.read_options
    name = read_options.format or ("csv" if read_options.describes_columns else "jsonl")
    if FORMATS[name].magic or name == "json" or not io.is_utf8(read_options.encoding):
        raise SettingsError(f"each message of {source.name} must be a line of UTF-8 text")
    cursor = Cursor(source, source.chunks(), read_options.encoding)
    cursor.at_start &= name != "jsonl"
    dialect = source.position.dialect
    return _read_text(cursor, dialect and dialect.with_decimal(read_options.decimal), context, name)


def _read_text(
    cursor: Cursor, dialect: Dialect | None, context: FormatContext, name: str | None
) -> Iterator[RawTable]:
    """Read text in its dialect's format, or else the named one, or else the detected one."""
    name = dialect.format if dialect else name or _recognise(cursor, context)
    read: TextReader = _load(FORMATS[name].reader)
    return read(cursor, dialect, context)


def _load(name: str) -> Any:
    module, function = name.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


def _recognise(cursor: Cursor, context: FormatContext) -> str:
    if not cursor.at_start:  # Only JSON Lines resumes without a dialect.
        return "jsonl"
    whole = _PAST_COMMENTS + rb"([^\r\n]{4096}|[^\r\n]++(?=[\r\n]))"
    line = cursor.search(whole) or cursor.search(_PAST_COMMENTS + rb"(.*)")
    for name, format in FORMATS.items():
        if format.resembles_csv and context.read_options.describes_columns:
            continue
        if line and format.first_line and re.match(format.first_line, line[1]):
            is_document = name == "jsonl" and _load("json_document.is_document")(cursor, context)
            return "json" if is_document else name
    return "csv"


def _read_binary(
    read: BinaryReader,
    source: io.Source,
    chunks: Iterator[bytes] | None,
    context: FormatContext,
) -> Iterator[RawTable]:
    import tempfile  # Slow to import.

    # A file's index may be at its end, so input from a pipe is written to disk first.
    with tempfile.NamedTemporaryFile() as spool:
        path = Path(source.name).resolve() if chunks is None else Path(spool.name)
        if chunks is None:
            source.seek(path.stat().st_size)
        else:
            spool.writelines(chunks)
            spool.flush()
        yield from read(path, source, context)
