"""Joins the columns of `--by` into one key."""

from collections.abc import Mapping, Sequence

import numpy as np

from streamlearn._arrays import Coded


def joined_keys(by: Sequence[str], columns: Mapping[str, Coded[str]], rows: int) -> Coded[str]:
    """Return each row's key. A column that the table lacks counts as empty.

    >>> keys = joined_keys(["a", "b"], {"B": Coded.of(["c", "c"]), "a": Coded.of(["p", "p/q"])}, 2)
    >>> print(keys.at(0), keys.at(1))
    p/c p\\/q/c
    """
    empty = Coded(np.zeros(rows, np.intc), [""])
    folded = {name.casefold(): column for name, column in columns.items()}
    parts = [columns.get(name) or folded.get(name.strip().casefold(), empty) for name in by]
    if len(parts) == 1:
        return parts[0]
    keys, *others = (part.map(_escaped) for part in parts)
    for part in others:
        width = len(part.values)
        pairs = keys.codes.astype(np.int64) * width + part.codes
        used, codes = np.unique(pairs, return_inverse=True)
        texts = [f"{keys.values[i // width]}/{part.values[i % width]}" for i in used.tolist()]
        keys = Coded(codes.astype(np.intc), texts)
    return keys


def _escaped(text: str) -> str:
    """Without this, `a/b` and `c` would be the same key as `a` and `b/c`."""
    return text.replace("\\", "\\\\").replace("/", "\\/")
