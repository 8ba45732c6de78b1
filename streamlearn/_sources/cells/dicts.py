"""Reads the values of dicts and data frames, by the same rule as the cells of a file."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from numbers import Real

import numpy as np

from streamlearn._errors import EventError
from streamlearn._sources.cells.columns import FEATURE_ROLES, TIME_PARTS, ColumnResolver, Role
from streamlearn._sources.cells.numbers import NUMBER
from streamlearn._sources.cells.rule import WHOLE_FLOAT, BadCell, CellRule
from streamlearn._sources.cells.schema import Schema

QUOTED_NUMBERS = 32  # More than the days of a month, which may well be categories.


class _Namespace(str):
    """A sparse feature's namespace. The type tells it from a column that has the same name."""


class DictReader:
    def __init__(self, schema: Schema, known: Sequence[str]) -> None:
        self._parses = schema.parse_strings
        self._rule = CellRule(schema, thousands=None)
        self._columns = ColumnResolver(schema, known, needed=(), note=lambda _: None)
        self._known, self._sparse = set(known), schema.sparse
        self._quoted: Counter[str] | None = Counter()
        # If so, each number is a feature unchanged, and each string is a category.
        self.is_literal = not known and schema == Schema(
            cross=schema.cross, notations=schema.notations, min_target=schema.min_target
        )

    def keeps(self, column: Hashable, neighbours: Collection[Hashable]) -> bool:
        """Whether every number in this column is a feature unchanged."""
        if self.is_literal:
            return True
        resolved = self._resolve(column, neighbours)
        return resolved == (column, Role.FEATURE) and not (
            self._rule.missing.numbers or self._sparse
        )

    def notice(self, features: Iterable[Hashable]) -> None:
        """Look at new features, and warn once if numbers keep arriving as strings."""
        if self._parses or self._quoted is None:
            return
        for name in features:
            column, _, text = name.partition("=") if isinstance(name, str) else ("", "", "")
            if NUMBER.fullmatch(text.strip()) and self.is_plain(column):
                self._quoted[column] += 1
                if self._quoted[column] == QUOTED_NUMBERS:
                    self._quoted = None
                    warnings.warn(
                        f"{column!r} holds numbers as strings, such as {text!r:.40}, and each is a "
                        "category of its own; convert them, or give the model parse_strings=True, "
                        f"or categorical={column!r} if they are codes",
                        stacklevel=3,
                    )
                    return

    def is_plain(self, column: Hashable) -> bool:
        """Whether no option names this column."""
        return self._resolve(column, ())[1] is Role.FEATURE

    def is_unused(self, column: Hashable, neighbours: Collection[Hashable]) -> bool:
        return self._resolve(column, neighbours)[1] not in FEATURE_ROLES

    def pairs(
        self, column: Hashable, value: object, neighbours: Collection[Hashable]
    ) -> Sequence[tuple[object, ...]]:
        """Return a value's features. An unsupported value is passed on for the model to refuse."""
        name, role = self._resolve(column, neighbours)
        if role not in FEATURE_ROLES or is_null(value):
            return ()
        if self._parses and isinstance(value, Mapping):
            inner = ((f"{column}.{key}", each) for key, each in value.items())
            return [pair for key, each in inner for pair in self.pairs(key, each, neighbours)]
        if isinstance(value, np.generic):
            value = (value.astype("M8[us]") if isinstance(value, np.datetime64) else value).item()
        if role is Role.FEATURE and not isinstance(value, date | time):
            if isinstance(value, str) and value.strip().casefold() in self._rule.missing.marks:
                return ()
            if not (isinstance(value, str) and self._is_cell(name)):
                is_missing = isinstance(value, Real) and value in self._rule.missing.numbers
                if self._sparse and isinstance(value, Real) and not is_missing:
                    return [(_Namespace(re.split("[=^]", str(name))[0]), name, float(value))]
                return () if is_missing else [(name, value)]
        try:
            return self._rule.pairs(str(name), role, value)
        except BadCell as problem:
            raise EventError(f"feature {name!r} is {value!r:.60}, which {problem}") from None

    def _resolve(self, column: Hashable, neighbours: Collection[Hashable]) -> tuple[Hashable, Role]:
        name, role = self._columns.of_field(str(column), neighbours)  # type: ignore[arg-type]
        return column if name == str(column) else name, role

    def _is_cell(self, name: Hashable) -> bool:
        """`read_events` has expanded times already, and the hour `09` must not become a number."""
        expanded = str(name).endswith(TIME_PARTS) and name not in self._known
        return self._parses and not expanded


def is_null(value: object) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # Those of pandas.


def coded_columns(
    features: Sequence[Hashable], schema: Schema
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the columns with learned categories that a file's reader would parse as numbers or
    times, and those among them that have a category such as 9.0.
    """
    rule, reader = CellRule(Schema(notations=schema.notations), ""), DictReader(schema, ())
    numeric, coded, verbatim = set(features), set(), set()
    for column, _, text in (name.partition("=") for name in features if isinstance(name, str)):
        if text and column not in numeric and not column.endswith(TIME_PARTS):
            with suppress(BadCell):
                if rule.features(column, text) == ((column, text),):
                    continue
            coded.add(column)
            if WHOLE_FLOAT.fullmatch(text):
                verbatim.add(column)
    return tuple(sorted(filter(reader.is_plain, coded))), tuple(sorted(verbatim))
