"""Parses --cross, whose columns are one line of CSV, such as `when.hour,"size, cm"`."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from streamlearn._errors import SettingsError


@lru_cache(64)  # This is called for each key's model.
def crosses_in(typed: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Return the columns of each distinct cross, with repeats of a column side by side.

    >>> crosses_in(("a, b", "B,a", "a,b,A"))
    [('a', 'b'), ('a', 'a', 'b')]
    """
    crosses: dict[tuple[str, ...], tuple[str, ...]] = {}
    for text in typed:
        names = _names(text)
        if not (2 <= len(names) <= 3 and all(names)):
            raise SettingsError(
                f"--cross takes two or three columns, such as a,b; not {text!r:.80}"
            )
        folded = [name.casefold() for name in names]
        firsts = sorted(map(folded.index, folded))
        crosses.setdefault(tuple(sorted(folded)), tuple(names[i] for i in firsts))
    return list(crosses.values())


def as_typed(value: Any) -> tuple[str, ...]:
    """Return crosses as text, given one or several, each as text or a collection of columns.

    >>> as_typed("a,b"), as_typed(["a", "b"]), as_typed([("a", "size, cm"), "b,c"])
    (('a,b',), ('a,b',), ('a,"size, cm"', 'b,c'))
    """
    crosses = [] if value is None else list(value) if _is_collection(value) else [value]
    if crosses and not any(_is_collection(each) or "," in str(each) for each in crosses):
        crosses = [crosses]
    return tuple(_line(each) if _is_collection(each) else str(each) for each in crosses)


def _names(text: str) -> list[str]:
    try:
        return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]
    except csv.Error:
        return []


def _line(names: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(names)
    return line.getvalue().rstrip("\r\n")


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
