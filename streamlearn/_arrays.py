"""The kinds of array that pass between the parts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intc]
Indices = NDArray[np.intp]


def factorise(values: Sequence[object]) -> tuple[Codes, list[object]]:
    """Return a code for each value, and what the codes stand for. Equal strings share one."""
    known: dict[str, int] = {}
    distinct: list[object] = []
    codes = []
    for value in values:
        code = known.setdefault(value, len(distinct)) if isinstance(value, str) else len(distinct)
        if code == len(distinct):
            distinct.append(value)
        codes.append(code)
    return np.array(codes, np.intc), distinct


def first_appearances(codes: Codes) -> Indices:
    firsts = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.sort(firsts[firsts < len(codes)])
