"""Reads a sheet of a workbook (xlsx, xls, xlsb or ods), by the same rules as its CSV."""

import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from streamlearn._errors import DataError, needing_extra
from streamlearn._sources.formats import delimited
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_MEMORY
from streamlearn._sources.table import RawTable
from streamlearn._sources.transports import source as io

CONVERTER = Path(__file__).with_name("sheet_to_csv.py")


def read(path: Path, source: io.Source, context: FormatContext) -> Iterator[RawTable]:
    _check_size(path, source.name)
    with needing_extra("excel", f"the workbook {source.name}"):
        import python_calamine  # noqa: F401
    with tempfile.TemporaryFile() as text:
        sheet = _convert(path, source, context, text)
        if source.position.dialect and source.position.dialect.sheet != sheet:
            context.note(f"{source.name}: reading sheet {sheet!r} from its start")
            source.position = replace(source.position, offset=0, line=1, dialect=None)
        text.seek(source.position.offset)
        cursor = Cursor(source, iter(partial(text.read, 1 << 18), b""), "utf-8")
        options, dialect = replace(context.read_options, delimiter=","), source.position.dialect
        dialect = dialect and dialect.with_decimal(options.decimal)
        for table in delimited.read(cursor, dialect, replace(context, read_options=options)):
            yield replace(table, dialect=table.dialect and replace(table.dialect, sheet=sheet))


def _check_size(path: Path, name: str) -> None:
    size = path.stat().st_size
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        pass  # An xls file is not an archive. The converter reports a damaged one.
    else:
        if not any(part.filename.startswith(("xl/", "xl\\", "content.xml")) for part in parts):
            raise DataError(f"{name} is a zip archive, and not a workbook; unpack it")
        size = sum(part.file_size for part in parts)
    if size > MAX_WORKBOOK_BYTES:
        raise DataError(
            f"{name} unpacks to {size >> 20:,} MiB, past the limit of {MAX_WORKBOOK_BYTES >> 20} "
            "MiB for a workbook; save it as CSV"
        )


def _convert(path: Path, source: io.Source, context: FormatContext, text: IO[bytes]) -> str:
    """Write the sheet to `text`, and return its name.

    The library holds a sheet as one rectangle, so a tiny file with one far cell can take gigabytes,
    and it aborts if it cannot have them. It therefore runs in a process with a memory limit.
    """
    options = context.read_options
    arguments = json.dumps([str(path), options.sheet, options.decimal, MAX_WORKBOOK_MEMORY])
    with tempfile.TemporaryFile() as log:
        command = [sys.executable, "-P", str(CONVERTER), arguments]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=text, stderr=log) as child:
            while child.poll() is None and not source.control.stop.wait(0.01):
                pass
            child.kill()
        if source.control.stop.is_set():
            raise io.Stopped
        log.seek(0)
        last_line = log.read().rstrip().rpartition(b"\n")[2]
    try:
        outcome = json.loads(last_line)
    except ValueError:
        raise DataError(
            f"{source.name} is past the limit of {MAX_WORKBOOK_MEMORY >> 30} GiB of memory for a "
            "workbook; delete any stray cells far from the table, or save it as CSV"
        ) from None
    if "error" in outcome:
        raise DataError(f"{source.name} {outcome['error']}")
    return str(outcome["sheet"])
