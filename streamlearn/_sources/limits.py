"""The limits on input. docs/input.md lists them."""

from streamlearn._errors import DataError

MAX_MERGED = 32  # The sources that are read at once. Any before them are read first, in turn.
MAX_RECORD_BYTES = 4 << 20
MAX_HEAD_BYTES = 4 * MAX_RECORD_BYTES  # The size of everything above the first row.
MAX_JSON_BYTES = 128 << 20  # A JSON document is read whole.
MAX_WORKBOOK_BYTES = 512 << 20  # After unpacking.
MAX_WORKBOOK_MEMORY = 2 << 30
MAX_TOTALLED_LINES = 100_000  # Summing columns takes time, and only short tables end in a total.
MAX_QUOTED_LINES = 1000
MAX_COLUMNS = 20_000
MAX_NESTING = 32
MAX_PREAMBLE = 50  # Records in which to look for a header, not counting the comments at the top.
MAX_COMMENTS = 5000
MAX_SPELLED = 64  # Characters in an amount of money, or in a date that is not ISO 8601.
# Characters to normalise at a time, as Unicode composition takes quadratic time.
MAX_COMPOSED = 1000
MAX_NESTED_NAME = 1000  # Characters in a nested object's name, which prefixes each of its keys.


def startup_events(follow: bool) -> int:
    """Return during how many events a fatal fault still stops a live run.

    An early fault is likely a mistake in the options, while a later one is likely a bad row. A pipe
    may be just `cat`, so it gets longer than --follow, which asks for a long-running service.
    """
    return 1 if follow else 100


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{source}: {width:,} columns are past the limit of {MAX_COLUMNS:,}")
