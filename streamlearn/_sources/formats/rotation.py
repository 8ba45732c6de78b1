"""Decides whether a file that replaced another, as in log rotation, keeps its dialect."""

import csv
import re

from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.formats.dialect import Dialect, folded, split
from streamlearn._sources.formats.records import Cursor


def keeps_dialect(dialect: Dialect, cursor: Cursor, known: bool) -> bool:
    """After a `known` rotation it does, unless it has a new header. Otherwise it must start with a
    row that fits.
    """
    first = cursor.search(rb"\A\s*+([^\r\n]{65536}|[^\r\n]++(?=[\r\n]))") or cursor.search(b"(.*)")
    if dialect.format == "arff":
        return known and not (first and first[1].startswith((b"@", b"%")))
    if not dialect.delimiter:
        return known
    try:
        cells = split(first[1].decode(errors="replace") if first else "", dialect.delimiter)
    except csv.Error:
        return known
    names, has_data = folded(cells), any(looks_like_data(cell.strip()) for cell in cells)
    if known:
        words = folded(re.split(r'[,;|\t"]', ",".join(cells)))  # The delimiter may be new too.
        is_header = dialect.header and not has_data and set(words) & set(dialect.folded_names)
        return not is_header or names == dialect.folded_names
    fits = len(cells) == len(dialect.names) and not set(names) & set(dialect.folded_names)
    return bool(dialect.header) and fits and has_data
