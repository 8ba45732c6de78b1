"""What the formats of lines share."""

from streamlearn._errors import DataError
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import MAX_COLUMNS


def newline_of(cursor: Cursor) -> str:
    """Return the character that ends the line ahead."""
    ending = cursor.search(rb"\n|\r[^\r\n]")
    return "\r" if ending and ending[0] != b"\n" else "\n"


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{source}: {width:,} columns are past the limit of {MAX_COLUMNS:,}")
