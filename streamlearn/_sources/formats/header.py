"""Detects the dialect and header of delimited text, and reports what it had to assume."""

import re
from dataclasses import replace

from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Role, name_for_times
from streamlearn._sources.cells.numbers import bare_number, decimal_mark, is_number
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import Dialect, folded
from streamlearn._sources.formats.preview import (
    HeaderCandidate,
    Preview,
    are_units,
    extent,
    has_data,
    is_word,
)
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import check_width
from streamlearn._startup import frozen_dataclass

MAX_UNIT_ROWS = 4
MAX_LEVELS = 4


@frozen_dataclass
class Header:
    dialect: Dialect
    data_line: int = 0  # The rows between the header and this line hold units.
    guessed_line: int | None = None  # The header's line, unless the options confirm it.


def detect(cursor: Cursor, context: FormatContext) -> Header | None:
    """Find the dialect, and move the cursor past the header. None if there is no text."""
    read_options, newline = context.read_options, cursor.newline()
    delimiter = read_options.delimiter or ("\t" if read_options.format == "tsv" else None)
    lines = cursor.batches("", newline, [], 1)
    while cursor.line < (read_options.header_line or 1) and next(lines, None):
        pass
    schema = context.columns.schema
    # The header is known by a name that it must have. A source of events has no target.
    name = schema.id if context.columns.joins_labels else schema.target
    preview = Preview(cursor, newline, delimiter, name)
    if read_options.header_line and not (
        preview.has(0) and preview.lines[0].number == read_options.header_line
    ):
        raise DataError(f"{cursor.name} has nothing on --header-line {read_options.header_line}")
    if not preview.has(0):
        return None

    if read_options.no_header or (read_options.columns and not read_options.header_line):
        delimiter, row = preview.first_row(len(read_options.columns))
        names = list(read_options.columns) or [str(n + 1) for n in range(len(row))]
        header = Header(_dialect(HeaderCandidate(0, delimiter, names, row), newline, "", context))
        for line in preview.lines[: preview.top]:
            if re.match(r"#\w", line.text):  # This may be data, such as a colour.
                break
            cursor.move(*line.after)
    else:
        header = _read_header(cursor, preview, newline, context)
    check_width(cursor.name, len(header.dialect.names))
    return header


def _read_header(cursor: Cursor, preview: Preview, newline: str, context: FormatContext) -> Header:
    options, guess = context.read_options, _header(cursor.name, preview, context)
    line = preview.lines[guess.at]
    above = folded(preview.lines[guess.at - 1].cells[guess.delimiter]) if guess.at else []
    data, text = _past_units(preview, guess, context), line.text
    if levels := None if options.columns else _merged_levels(preview, guess):
        guess, data = levels, levels.at + 1
        text = guess.delimiter.join('"' + name.replace('"', '""') + '"' for name in guess.names)
        text += newline
    elif data > guess.at + 1:
        guess = guess._replace(row=preview.lines[data].cells[guess.delimiter])
    names = list(options.columns) or _named(cursor.name, guess, line.number, preview, context)
    dialect = _dialect(guess._replace(names=names), newline, text, context)
    cursor.move(*preview.lines[guess.at].after)
    return Header(
        replace(dialect, title=above[0] if above else ""),
        preview.lines[data].number if data > guess.at + 1 else 0,
        None if options.header_line or context.columns.schema.target else line.number,
    )


def _merged_levels(preview: Preview, guess: HeaderCandidate) -> HeaderCandidate | None:
    """Return a header of several levels, as pandas writes one, as if it were on its last line.

    Each level has a line, and a last line names the index and is otherwise empty. Without that
    line, only repeated names show that there are levels.
    """

    def cells(i: int) -> list[str]:
        return preview.lines[i].cells[guess.delimiter] if preview.has_arrived(i) else []

    def is_level(row: list[str]) -> bool:
        is_full = len(row) == len(guess.names) > 1 and all(row[-1:]) and len(folded(row)) > 1
        return is_full and not has_data(row) and not are_units(row)

    start = end = guess.at
    while start > preview.top and is_level(cells(start - 1)):
        start -= 1
    while end - start < MAX_LEVELS and is_level(cells(end)):
        end += 1
    if end - start < 2:
        return None
    index = cells(end)[: extent(cells(end))]
    if not (0 < len(index) < len(guess.names) and all(map(is_word, index))):
        index, start = [], guess.at
        if len(set(folded(cells(start)))) == len(folded(cells(start))):
            return None
    last = end if index else end - 1
    if not has_data(cells(last + 1)[len(index) :]):
        return None
    levels = [cells(i)[len(index) :] for i in range(start, end)]
    joined = [".".join(filter(None, parts)) for parts in zip(*levels, strict=True)]
    names = next((level for level in levels if len(set(level)) == len(level) and index), joined)
    return HeaderCandidate(last, guess.delimiter, [*index, *names], cells(last + 1))


def _dialect(guess: HeaderCandidate, newline: str, header: str, context: FormatContext) -> Dialect:
    unknown = "" if guess.delimiter == ";" else None
    dialect = Dialect(guess.names, guess.delimiter, newline, unknown, header, mark="open")
    if decimal := context.read_options.decimal:
        return dialect.with_decimal(decimal)
    shows_mark = any(decimal_mark(bare_number(cell)) for cell in guess.row)
    return dialect.with_mark_from(guess.row) if shows_mark else dialect


def _header(source: str, preview: Preview, context: FormatContext) -> HeaderCandidate:
    given = context.read_options.header_line is not None
    if given and context.read_options.columns:
        preview.top = int(preview.has(1))
        delimiter, row = preview.first_row(len(context.read_options.columns))
        return HeaderCandidate(0, delimiter, list(context.read_options.columns), row)
    guess = preview.header(first=given) or preview.without_row(0 if given else preview.top)
    line = preview.lines[guess.at].number
    if any("\0" in name for name in guess.names):
        raise DataError(f"{source}: this is not plain text; if it is UTF-16, give --encoding")
    if not guess.row and preview.has(guess.at + 1):
        _explain_mismatch(source, preview, guess, context)
    if given:
        return guess
    if guess.at:
        context.note(f"{source}: taking line {line} as the header, and not what is above")
    pairs = zip(guess.names, guess.row, strict=False)
    if has_data(guess.names) and not any(is_word(a) and looks_like_data(b) for a, b in pairs):
        context.note(f"{source}: the header looks like a row; if it is data, give --no-header")
    return guess


def _explain_mismatch(
    source: str, preview: Preview, guess: HeaderCandidate, context: FormatContext
) -> None:
    line, below = preview.lines[guess.at : guess.at + 2]
    row = below.cells[guess.delimiter]
    if len(row) > len(guess.names) > 1:
        context.note(
            f"{source}: line {line.number} has {len(guess.names)} names, and line {below.number} "
            f"has {len(row)} fields; quote any cell that holds {guess.delimiter!r}, or name every "
            f"field with --header-line {line.number} --columns A,B,..."
        )
    elif len(guess.names) == 1 and is_word(row[0]) and context.columns.lacks_target():
        problem = (
            f"{source}: its first lines are a single column of text; give --delimiter if those "
            "are several, or --header-line if the table starts further down"
        )
        if Role.TARGET in context.numeric:
            raise DataError(problem)
        context.note(problem)


def _past_units(preview: Preview, guess: HeaderCandidate, context: FormatContext) -> int:
    """Return the first line of data: the one under the header, or the one under its units."""
    first = max(guess.at + 1, preview.top)
    target = (context.columns.schema.target or "").strip().casefold()
    named = [i for i, name in enumerate(guess.names) if name and target in ("", name.casefold())]
    rows: list[list[str]] = []
    while len(rows) <= MAX_UNIT_ROWS and named and preview.has(first + len(rows)):
        row = preview.lines[first + len(rows)].cells[guess.delimiter]
        if has_data(row):
            pairs = zip(rows[0], row, strict=False) if rows else ()
            over_numbers = any(is_word(a) and looks_like_data(b) for a, b in pairs)
            return first + len(rows) if over_numbers else guess.at + 1
        # A row of words may be an event, which must not be delayed on a live pipe. So wait for the
        # next row only if this one could not be learned anyway.
        unusable = Role.TARGET in context.numeric and any(map(is_word, row[named[-1] :][:1]))
        if not (rows or unusable or are_units(row)):
            break
        rows.append(row)
    return guess.at + 1


def _named(
    source: str, guess: HeaderCandidate, line: int, preview: Preview, context: FormatContext
) -> list[str]:
    """Return the names. A column that has cells and no name is left out, unless it holds times."""
    names = list(guess.names)
    unnamed = [i for i, cell in enumerate(guess.row[: len(names)]) if cell and not names[i]]
    first = guess.row[0] if unnamed[:1] == [0] else ""
    if looks_like_data(first) and not is_number(bare_number(first)):
        names[unnamed.pop(0)] = name_for_times(names)
        context.note(f"{source}: the first column has times and no name; calling it {names[0]!r}")
    if unnamed:
        written = preview.lines[guess.at].cells[guess.delimiter]
        shifted = len(names) > len(written) and unnamed == [0]
        which = f"column {unnamed[0] + 1} has no name"
        if shifted:
            which = "the header is one name short, so the first column is taken for row names"
        context.note(
            f"{source}: {which}, and is left out; to keep it, name every column "
            f"with --header-line {line} --columns A,B,..."
        )
    return names
