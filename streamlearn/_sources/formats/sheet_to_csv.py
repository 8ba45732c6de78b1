"""A script that writes one sheet of a workbook to stdout as CSV, and its outcome to stderr as JSON.

`workbook.py` runs it. It imports nothing of streamlearn, so that it starts quickly.
"""

import csv
import json
import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def choose_sheet(book: CalamineWorkbook, asked: str | None) -> CalamineSheet:
    """Raises `LookupError` with a message for the user."""
    worksheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if asked is not None:
        for each in worksheets:
            if each.name.strip().casefold() == asked.strip().casefold():
                return book.get_sheet_by_name(each.name)
        names = ", ".join(repr(each.name) for each in worksheets)
        raise LookupError(f"has no sheet {asked!r}; it has {names}")
    visible = (each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible)
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.height]
    # A single row or column beside a real table is a note.
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(tables) == 1:
        return tables[0]
    names = ", ".join(repr(sheet.name) for sheet in tables)
    raise LookupError(
        f"has data in the sheets {names}; name one with --sheet" if names else "is empty"
    )


def as_text(cell: object, has_clock: bool, decimal: str) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):  # A sheet has no other kind of number, even for ids and years.
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, date):  # Midnight may come as a bare date, and a date as midnight.
        when = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        # Times filled down a column drift by milliseconds, which the spreadsheet does not show.
        if when.microsecond >= 990_000 and when.year < 9999:
            when += timedelta(microseconds=1_000_000 - when.microsecond)
        return str(when if has_clock else when.date())
    return str(cell)


def write_sheet(sheet: CalamineSheet, decimal: str) -> None:
    if not sheet.height:
        return
    cells = (each for row in sheet.iter_rows() for each in enumerate(row))
    with_clock = {j for j, cell in cells if isinstance(cell, datetime) and cell.time() != time()}
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:
        csv.writer(out).writerows(
            [as_text(cell, j in with_clock, decimal) for j, cell in enumerate(row)]
            for row in sheet.iter_rows()
        )


def main(path: str, asked: str | None, decimal: str | None, memory: int) -> dict[str, str]:
    with suppress(ImportError, ValueError, OSError):  # Not on Windows, or the limit is lower.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        with Path(path).open("rb") as file:
            sheet = choose_sheet(CalamineWorkbook.from_filelike(file), asked)
        write_sheet(sheet, decimal or ".")
    except LookupError as error:
        return {"error": str(error)}
    except MemoryError:
        raise
    except BaseException as error:  # A panic in the library is not an `Exception`.
        return {"error": f"cannot be read as a workbook ({error}); save it as CSV"}
    return {"sheet": sheet.name}


if __name__ == "__main__":
    print("\n" + json.dumps(main(*json.loads(sys.argv[1]))), file=sys.stderr)
