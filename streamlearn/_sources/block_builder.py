"""Applies the cell rule to a raw table, which turns it into a block of events."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import repeat
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded, Codes, Floats
from streamlearn._kernel.features import Features, count_missing
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._sources.block import Block, Label
from streamlearn._sources.cells.column_warnings import ColumnWarner, looks_missing, why_no_number
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.keys import joined_keys
from streamlearn._sources.cells.rule import (
    AmbiguousNumber,
    BadCell,
    CellRule,
    Pairs,
    Value,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.table import Fault, RawColumn, RawTable
from streamlearn._sources.totals import Totals
from streamlearn._sources.transports.positions import Position

T = TypeVar("T")
ABSENT = RawColumn("", None)


class TargetType(Enum):
    NUMBER = auto()
    LABEL = auto()
    EITHER = auto()  # Undecided until the first target is text, or a third distinct number appears.


def label_of(value: Value) -> Value | int:
    return int(value) if isinstance(value, float) and value.is_integer() else value


class BlockBuilder:
    def __init__(
        self, schema: Schema, target: TargetType, warner: ColumnWarner, new_model: bool
    ) -> None:
        self._new_model = new_model
        self._schema, self._target, self._warner = schema, target, warner
        # The roles whose plain numbers a parser may convert, since their text is not needed.
        self.numeric = {Role.FEATURE, Role.WEIGHT}
        if target is TargetType.NUMBER:
            self.numeric.add(Role.TARGET)
        self._may_be_labels = target is not TargetType.NUMBER
        self._numbers_seen: set[float] = set()
        self._texts_seen = 0

    def block(
        self,
        source: str,
        table: RawTable,
        rule: CellRule,
        position: Position,
        totals: Totals | None = None,
    ) -> Block:
        converter = _TableConverter(table, rule)
        y, labels = self._targets(converter)
        target = converter.name_of(Role.TARGET)
        weights = converter.weights()
        cells, features = table.cells, table.cells.features
        if features is None:
            numbers, parsed = converter.features()
            if self._schema.exposure:
                # A row with an id and a target may be a late label, which needs no exposure.
                needed = np.isnan(y) | (not self._schema.id)
                converter.check_exposures(self._schema.exposure, numbers, parsed, needed)
            names, arrays, is_complete = _columns_with_numbers(cells.columns, numbers)
            suspects = totals.suspects if totals else None
            self._warner.observe(cells, zip(names, arrays, strict=True), parsed, suspects)
            if totals and table.dialect and table.dialect.format == "csv":
                totals.add(cells, numbers, parsed, y)
            features = Features(names, arrays, parsed, cells.starts, cells.codes, None, is_complete)
        rows = np.flatnonzero(converter.usable)
        kept = slice(None) if converter.usable.all() else rows
        return Block(
            source,
            features,
            rows,
            y[kept],
            labels and labels[kept],
            target,
            weights[kept],
            converter.raw(Role.ID).map(rule.text)[kept] if self._schema.id else None,
            converter.keys(self._schema.by)[kept] if self._schema.by else None,
            table.locations[kept],
            sorted(converter.faults, key=lambda fault: fault.end),
            position,
            table.text,
        )

    def _targets(self, converter: "_TableConverter") -> tuple[Floats, Coded[Label | None] | None]:
        values, y = converter.values(Role.TARGET, self._may_be_labels)
        if self._target is TargetType.EITHER and not self._numbers_seen:
            given = (value for value in map(values.at, range(len(y))) if value is not None)
            if isinstance(next(given, None), str):
                self._target = TargetType.LABEL
        if self._target is not TargetType.LABEL:
            self._skip_text_targets(converter, values, y)
        if self._target is TargetType.EITHER and len(self._numbers_seen) > 2:
            self._target = TargetType.NUMBER
            self.numeric.add(Role.TARGET)
        if (least := self._schema.min_target) is not None:
            problem = f"is {'not above' if least else 'below'} 0, so this loss cannot take it"
            for row in np.flatnonzero(y < least).tolist():
                converter.skip(row, converter.name_of(Role.TARGET), float(y[row]), problem)
        if self._target is TargetType.NUMBER:
            return y, None
        labels = [
            None if value is None else (label_of(value), converter.rule.text(raw))
            for value, raw in zip(values.values, converter.raw(Role.TARGET).values, strict=True)
        ]
        return y, Coded(values.codes, labels)

    def _skip_text_targets(
        self, converter: "_TableConverter", values: Coded[Value], y: Floats
    ) -> None:
        """Skip rows with a text target. Two at the stream's start mean the model is wrong."""
        rows = np.flatnonzero(_is_text(values)).tolist()
        wrong_model = False
        if len(self._numbers_seen) <= 2:
            numbered = np.flatnonzero(~np.isnan(y))
            if not self._numbers_seen:
                leading = (row for row in rows if not len(numbered) or row < numbered[0])
                self._texts_seen += sum(not looks_missing(values.at(row)) for row in leading)
                wrong_model = self._new_model and self._texts_seen >= 2
            self._numbers_seen.update(_three_distinct(y[numbered]))
        name, raw = converter.name_of(Role.TARGET), converter.raw(Role.TARGET)
        for row in rows:
            hint = why_no_number(str(values.at(row)), wrong_model or not self._numbers_seen)
            converter.skip(
                row, name, raw.at(row), hint, wrong_model and not looks_missing(values.at(row))
            )


class _TableConverter:
    """Converts the columns of one table, and collects the faults that it finds."""

    def __init__(self, table: RawTable, rule: CellRule) -> None:
        self._table, self.rule = table, rule
        self._count = len(table.locations.lines)
        self.faults: list[Fault] = list(table.faults)
        self.usable = np.ones(self._count, bool)

    def skip(self, row: int, column: str, raw: object, problem: str, fatal: bool = False) -> None:
        if self.usable[row]:
            self.usable[row] = False
            reason, text = f"{raw!r:.60} {problem}", self._table.text(row)
            self.faults.append(self._table.locations.fault(row, reason, column, text, fatal))

    def _drop_cell(self, row: int, column: str, raw: object, problem: BadCell) -> None:
        if self.usable[row]:
            reason, fatal = f"{raw!r:.60} {problem}", isinstance(problem, AmbiguousNumber)
            self.faults.append(self._table.locations.fault(row, reason, column, fatal=fatal))

    def name_of(self, role: Role) -> str:
        return self._table.cells.roles.get(role, ABSENT).name

    def raw(self, role: Role) -> Coded[object]:
        cells = self._table.cells.roles.get(role, ABSENT).cells
        return cells or Coded(np.zeros(self._count, np.intc), [None])

    def values(self, role: Role, are_labels: bool = False) -> tuple[Coded[Value], Floats]:
        """Return the values of a column's cells, and each row's number or NaN."""
        column, raw = self._table.cells.roles.get(role, ABSENT), self.raw(role)
        values, problems = _attempt(self.rule.value, zip(raw.values, repeat(are_labels)), None)
        for row in _indices_of(raw.codes, problems):
            problem = problems[int(raw.codes[row])]
            fatal = isinstance(problem, AmbiguousNumber)
            self.skip(row, column.name, raw.at(row), str(problem), fatal)
        numbers = np.array([None if isinstance(v, str) else v for v in values], float)[raw.codes]
        if column.numbers is not None:
            parsed = self._without_missing(np.ascontiguousarray(column.numbers))
            numbers = np.where(np.isnan(parsed), numbers, parsed)
            for row in np.flatnonzero(np.isinf(numbers)).tolist():
                self.skip(row, column.name, str(numbers[row]), "is not finite")
                numbers[row] = np.nan
        return Coded(raw.codes, values), numbers

    def keys(self, by: tuple[str, ...]) -> Coded[str]:
        texts = {
            each.name: each.cells.map(self.rule.text)
            for each in self._table.cells.keys
            if each.cells
        }
        return joined_keys(by, texts, self._count)

    def weights(self) -> Floats:
        if Role.WEIGHT not in self._table.cells.roles:
            return np.ones(self._count)
        values, weights = self.values(Role.WEIGHT)
        is_text = _is_text(values)
        for row in np.flatnonzero(is_text | (weights < 0) | (weights > MAX_VALUE)).tolist():
            raw = values.at(row) if is_text[row] else float(weights[row])
            self.skip(row, self.name_of(Role.WEIGHT), raw, "cannot be a weight")
        return np.where(np.isnan(weights), 1.0, weights)

    def features(self) -> tuple[Floats, list[Pairs]]:
        """Return the columns of numbers, and the features of each coded cell."""
        cells, rule = self._table.cells, self.rule
        numbers = self._without_missing(cells.numbers)
        if not cells.are_finite and (infinite := np.isinf(numbers)).any():
            for row, j in np.argwhere(infinite).tolist():
                self._drop_cell(
                    row, cells.columns[j], str(numbers[row, j]), BadCell("is not finite")
                )
            numbers = np.where(infinite, np.nan, numbers)

        no_features: Pairs = []
        parsed, problems = _attempt(rule.pairs, cells.cells, no_features)
        for entry in _indices_of(cells.codes, problems):
            code = int(cells.codes[entry])
            name, _, raw = cells.cells[code]
            self._drop_cell(
                int(np.searchsorted(cells.starts, entry, "right")) - 1, name, raw, problems[code]
            )
        return numbers, parsed

    def check_exposures(
        self, column: str, numbers: Floats, parsed: list[Pairs], needed: NDArray[np.bool_]
    ) -> None:
        """Skip the rows whose exposure is negative, or is `needed` and is not a number."""
        cells, name = self._table.cells, column.casefold()
        exposures = np.full(self._count, np.nan)
        for j in (j for j, each in enumerate(cells.columns) if each.casefold() == name):
            exposures[:] = numbers[:, j]
        by_code = np.full(len(parsed), np.nan)  # The numbers that the parser left as text.
        for code, pairs in enumerate(parsed):
            for *_, feature, value in pairs:
                if isinstance(value, float) and str(feature).casefold() == name:
                    by_code[code] = value
        entries = np.flatnonzero(~np.isnan(by_code[cells.codes]))
        exposures[np.searchsorted(cells.starts, entries, "right") - 1] = by_code[
            cells.codes[entries]
        ]
        for row in np.flatnonzero((exposures < 0) | (np.isnan(exposures) & needed)).tolist():
            self.skip(row, column, float(exposures[row]), "cannot be an exposure")

    def _without_missing(self, numbers: Floats) -> Floats:
        if not self.rule.missing.numbers:
            return numbers
        return np.where(np.isin(numbers, list(self.rule.missing.numbers)), np.nan, numbers)


def _attempt(
    convert: Callable[..., T], calls: Iterable[tuple[object, ...]], default: T
) -> tuple[list[T], dict[int, BadCell]]:
    """Return the result of each call, with `default` for bad cells, and the errors by index."""
    results: list[T] = []
    problems = {}
    for arguments in calls:
        try:
            results.append(convert(*arguments))
        except BadCell as problem:
            # A copy has no traceback, which would keep the table in memory until a collection.
            problems[len(results)] = type(problem)(*problem.args)
            results.append(default)
    return results, problems


def _columns_with_numbers(
    names: list[str], numbers: Floats
) -> tuple[list[str], list[Floats], bool]:
    """Leave out the columns that are all NaN, such as categories, which would slow the learner.

    Also return whether the others have no NaN at all.
    """
    n_missing = count_missing(numbers)
    kept = [j for j, count in enumerate(n_missing) if count < len(numbers)]
    is_complete = not any(n_missing[j] for j in kept)
    return [names[j] for j in kept], [numbers[:, j] for j in kept], is_complete


def _is_text(values: Coded[Value]) -> NDArray[np.bool_]:
    is_text = np.array([isinstance(value, str) for value in values.values], bool)
    return is_text[values.codes] if is_text.any() else np.zeros(len(values.codes), bool)


def _three_distinct(numbers: Floats) -> list[float]:
    """Return up to three distinct numbers. `np.unique` would import `numpy.ma`, which is slow."""
    if not len(numbers):
        return []
    low, high = numbers.min(), numbers.max()
    return [low, high, *numbers[(low < numbers) & (numbers < high)][:1]]


def _indices_of(codes: Codes, problems: dict[int, BadCell]) -> list[int]:
    return np.flatnonzero(np.isin(codes, list(problems))).tolist() if problems else []
