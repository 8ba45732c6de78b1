"""Which columns and features a forecast knows in advance."""

from collections.abc import Collection, Hashable

from streamlearn._sources.cells.columns import TIME_PARTS

SUFFIXES = ("=", "^", *(part + "=" for part in TIME_PARTS))  # What follows a column in a feature.


def is_among(column: object, columns: Collection[str]) -> bool:
    return str(column).strip().casefold() in {each.strip().casefold() for each in columns}


def feature_kind(name: Hashable, known: Collection[str]) -> tuple[bool, bool]:
    """Return whether a feature comes from the known columns alone, and whether it is a number.

    >>> feature_kind("Sky=sun", ["sky"]), feature_kind(("×", "price", "stock"), ["price"])
    ((True, False), (False, True))
    """
    match name:
        case ("×", left, right):
            factors = feature_kind(left, known), feature_kind(right, known)
            return all(each[0] for each in factors), all(each[1] for each in factors)
        case (":", column, *_):
            return is_among(column, known), False
        case ("#", _):
            return False, False
    if is_among(name, known):
        return True, True
    prefixes = tuple(each.strip().casefold() + suffix for each in known for suffix in SUFFIXES)
    return str(name).casefold().startswith(prefixes), "=" not in str(name)
