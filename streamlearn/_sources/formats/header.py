"""Settles a delimited text's dialect, and says what it took for granted or could not tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Role, name_for_times
from streamlearn._sources.cells.numbers import decimal_mark, is_number, undressed
from streamlearn._sources.cells.rule import MISSING, looks_like_data
from streamlearn._sources.formats.dialect import Dialect, folded, thousands_for
from streamlearn._sources.formats.head import Fit, Head, are_units, cells_of, has_data
from streamlearn._sources.formats.lines import check_width, newline_of
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.request import Request
from streamlearn._sources.formats.scan import Kind
from streamlearn._sources.limits import MAX_PREAMBLE

MOST_UNIT_ROWS = 4


@dataclass(frozen=True)
class Heading:
    dialect: Dialect
    data_line: int = 0  # The rows between the header and this line hold units.
    guessed_line: int | None = None  # The header's, unless the options vouch for it.


def detect(cursor: Cursor, request: Request) -> Heading | None:
    """Find the dialect, and move the cursor past the header. None if there is no text."""
    read_options, newline = request.read_options, newline_of(cursor)
    delimiter = read_options.delimiter or ("\t" if read_options.format == "tsv" else None)
    lines = cursor.batches("", newline, [], 1)
    while cursor.line < (read_options.header_line or 1) and next(lines, None):
        pass
    head = Head(cursor, newline, delimiter, request.columns.schema.target)
    if read_options.header_line and not (
        head.has(0) and head.lines[0].number == read_options.header_line
    ):
        raise DataError(f"{cursor.name} has nothing on --header-line {read_options.header_line}")
    if not head.has(0):
        return None

    if read_options.no_header or (read_options.columns and not read_options.header_line):
        delimiter, row = head.first_row(len(read_options.columns))
        names = list(read_options.columns) or [str(n + 1) for n in range(len(row))]
        heading = Heading(_dialect(Fit(0, delimiter, names, row), newline, "", request))
        for line in head.lines[: head.top]:
            if re.match(r"#\w", line.text):  # Such as a colour.
                break
            cursor.move(*line.after)
    else:
        fit = _header(cursor.name, head, request)
        line = head.lines[fit.at]
        data = _past_units(head, fit, request)
        if data > fit.at + 1:
            fit = fit._replace(row=head.lines[data].cells[fit.delimiter])
        names = list(read_options.columns) or _named(cursor.name, fit, line.number, head, request)
        vouched = read_options.header_line or request.columns.schema.target
        heading = Heading(
            _dialect(fit._replace(names=names), newline, line.text, request),
            head.lines[data].number if data > fit.at + 1 else 0,
            None if vouched else line.number,
        )
        cursor.move(*line.after)
    check_width(cursor.name, len(heading.dialect.names))
    return heading


def _dialect(fit: Fit, newline: str, header: str, request: Request) -> Dialect:
    unknown = "" if fit.delimiter == ";" else None
    dialect = Dialect(fit.names, fit.delimiter, newline, unknown, header, mark="open")
    if decimal := request.read_options.decimal:
        return replace(dialect, thousands=thousands_for(decimal), mark="known")
    shows_mark = any(decimal_mark(undressed(cell)) for cell in fit.row)
    return dialect.settled_by(fit.row) if shows_mark else dialect


def _header(source: str, head: Head, request: Request) -> Fit:
    given = request.read_options.header_line is not None
    if given and request.read_options.columns:
        head.top = int(head.has(1))
        delimiter, row = head.first_row(len(request.read_options.columns))
        return Fit(0, delimiter, list(request.read_options.columns), row)
    fit = head.header(first=given) or head.alone(0 if given else head.top)
    line = head.lines[fit.at].number
    if any("\0" in name for name in fit.names):
        raise DataError(f"{source}: this is not plain text; if it is UTF-16, give --encoding")
    if not fit.row and head.has(fit.at + 1):
        _explain_misfit(source, head, fit, request)
    if given:
        return fit
    if fit.at:
        request.note(f"{source}: taking line {line} as the header, and not what is above")
    pairs = zip(fit.names, fit.row, strict=False)
    if has_data(fit.names) and not any(_is_word(a) and looks_like_data(b) for a, b in pairs):
        request.note(f"{source}: the header looks like a row; if it is data, give --no-header")
    return fit


def _explain_misfit(source: str, head: Head, fit: Fit, request: Request) -> None:
    line, below = head.lines[fit.at : fit.at + 2]
    row = below.cells[fit.delimiter]
    if len(row) > len(fit.names) > 1:
        request.note(
            f"{source}: line {line.number} has {len(fit.names)} names, and line {below.number} has "
            f"{len(row)} fields; quote any cell that holds {fit.delimiter!r}, or name every field "
            f"with --header-line {line.number} --columns A,B,..."
        )
    elif len(fit.names) == 1 and _is_word(row[0]) and request.columns.lacks_target():
        problem = (
            f"{source}: its first lines are a single column of text; give --delimiter if those "
            "are several, or --header-line if the table starts further down"
        )
        if Role.TARGET in request.numeric:
            raise DataError(problem)
        request.note(problem)


def _past_units(head: Head, fit: Fit, request: Request) -> int:
    """Return the first line of data: the one under the header, or the one under its units."""
    first = max(fit.at + 1, head.top)
    target = (request.columns.schema.target or "").strip().casefold()
    named = [i for i, name in enumerate(fit.names) if name and target in ("", name.casefold())]
    rows: list[list[str]] = []
    while len(rows) <= MOST_UNIT_ROWS and named and head.has(first + len(rows)):
        row = head.lines[first + len(rows)].cells[fit.delimiter]
        if has_data(row):
            pairs = zip(rows[0], row, strict=False) if rows else ()
            over_numbers = any(_is_word(a) and looks_like_data(b) for a, b in pairs)
            return first + len(rows) if over_numbers else fit.at + 1
        # Words may as well be an event, which is not kept waiting unless it is of no use.
        useless = Role.TARGET in request.numeric and any(map(_is_word, row[named[-1] :][:1]))
        if not (rows or useless or are_units(row)):
            break
        rows.append(row)
    return fit.at + 1


def _named(source: str, fit: Fit, line: int, head: Head, request: Request) -> list[str]:
    """Return the names. A column that has cells and no name is left out, unless it holds times."""
    names = list(fit.names)
    unnamed = [i for i, cell in enumerate(fit.row[: len(names)]) if cell and not names[i]]
    first = fit.row[0] if unnamed[:1] == [0] else ""
    if looks_like_data(first) and not is_number(undressed(first)):
        names[unnamed.pop(0)] = name_for_times(names)
        request.note(f"{source}: the first column has times and no name; calling it {names[0]!r}")
    if unnamed:
        shifted = len(names) > len(head.lines[fit.at].cells[fit.delimiter]) and unnamed == [0]
        which = f"column {unnamed[0] + 1} has no name"
        if shifted:
            which = "the header is one name short, so the first column is taken for row names"
        request.note(
            f"{source}: {which}, and is left out; to keep it, name every column "
            f"with --header-line {line} --columns A,B,..."
        )
    return names


def _is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not looks_like_data(cell)


def unrivalled(source: str, batches: Iterator[Records], heading: Heading) -> Iterator[Records]:
    """Pass the records on, but stop and ask if one of the first could as well be the header.

    Lines of keys and values above a table look like a table themselves, until it comes.
    """
    dialect, left = heading.dialect, MAX_PREAMBLE if heading.guessed_line else 0
    rows: list[tuple[int, list[str]]] = []
    for records in batches:
        for i, line in enumerate(records.spots.lines[:left].tolist()):
            left -= 1
            blank = records.kinds[i] == Kind.BLANK
            cells = [] if blank else cells_of(records.text(i), dialect.delimiter)
            if line < heading.data_line or not any(cells) or dialect.is_header(cells):
                continue
            if rows and _starts_a_table(dialect.names, [row for _, row in rows], cells):
                raise DataError(
                    f"{source}: the header may be line {heading.guessed_line} or line "
                    f"{rows[-1][0]}; say which with --header-line"
                )
            rows.append((line, cells))
        yield records


def _starts_a_table(names: list[str], above: list[list[str]], row: list[str]) -> bool:
    *earlier, rival = above
    width = _extent(names)
    if len(row) != len(rival) or _extent(rival) < width:
        return False
    if min(_extent(rival), _extent(row)) > width:
        return has_data(row) and (_extent(rival) > 2 * width or not has_data(rival))
    if has_data(rival) or len(folded(row)) < 2 or not all(map(looks_like_data, folded(row))):
        return False
    keyed = all(_is_word(cells[0]) for cells in earlier) and all(map(_is_word, rival[:width]))
    return keyed and any(map(has_data, earlier))


def _extent(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
