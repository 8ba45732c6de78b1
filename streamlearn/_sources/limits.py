"""The limits on input. docs/input.md lists them."""

MAX_RECORD_BYTES = 4 << 20
MAX_QUOTED_LINES = 1000
MAX_COLUMNS = 20_000
MAX_NESTING = 32
MAX_PREAMBLE = 50  # Records in which to look for a header, not counting the comments at the top.
MAX_COMMENTS = 5000
