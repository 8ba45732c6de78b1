"""Which cells are missing."""

from collections.abc import Set

import numpy as np

from streamlearn._sources.cells.numbers import NUMBER
from streamlearn._sources.cells.schema import Notation, Schema
from streamlearn._startup import lazy_pattern

MISSING = {"", "na", "n/a", "nan", "null", "?"}
# What databases, spreadsheets, statistics packages and publishers write for a missing value.
# One hyphen is not among them, as it may be a sign or an accountant's zero.
PLACEHOLDER = lazy_pattern(
    r"(?![0-9]{2}|[a-mo-z])(?:"  # This rules out most cells at once.
    r"\\n|<na>|<null>|\(null\)|n\.[ad]\.?|n/d|-?nan(\(ind\))?|-?1\.#(ind|qnan)0*|"
    r"#(n/?a( n/a)?|div/0!|value!|ref!|name\?|num!|null!|spill!|calc!)|"
    r"-{2,}|\*{3,}|#{3,}|_{2,}|\?{2,}|[.…]+|[–\u2014]+|:)"
)
# These may be real codes or labels, such as grades on a scale from -- to ++, or stars.
_GRADE = lazy_pattern(r"--|\*{3,5}")


class MissingValues:
    """`declared` are categories that the input lists, which are real even if they read `null`."""

    def __init__(self, schema: Schema, declared: Set[str]) -> None:
        self._declared = declared if Notation.DECLARED_TYPES in schema.notations else frozenset()
        self.marks = {text.strip().casefold() for text in schema.missing}  # The user's own.
        self._has_placeholders = Notation.PLACEHOLDERS in schema.notations
        numeric = filter(NUMBER.fullmatch, self.marks - MISSING)
        self.numbers = {float(text.replace(",", ".")) for text in numeric}
        if self._has_placeholders:
            self.numbers |= set(filter(_is_unusual, map(_as_float32, self.numbers)))

    def has(self, folded: str, is_label: bool = False) -> bool:
        """Whether a casefolded text marks a missing cell."""
        if is_label and folded in self._declared:
            return folded in self.marks
        if folded in MISSING or folded in self.marks:
            return True
        if not (self._has_placeholders and PLACEHOLDER.fullmatch(folded)):
            return False
        return not (is_label and _GRADE.fullmatch(folded))

    def has_code(self, text: str) -> bool:
        """Whether a text is missing, in a column whose cells are not parsed as numbers."""
        folded = text.casefold()
        if folded == "na":  # Among codes, this is Namibia or North America.
            return folded in self.marks
        return self.has(folded, is_label=True) or self.has_number(text)

    def has_number(self, text: str) -> bool:
        is_number = bool(self.numbers and NUMBER.fullmatch(text))
        return is_number and float(text.replace(",", ".")) in self.numbers


def _as_float32(number: float) -> float:
    """A float32 column cannot hold -999.9, and so marks its gaps with -999.9000244140625."""
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def _is_unusual(rounded: float) -> bool:
    """99999999 rounds to 100000000, which may be a real value in a column of another type."""
    return not (rounded.is_integer() and abs(rounded) < 2**53) and abs(rounded) != np.inf
