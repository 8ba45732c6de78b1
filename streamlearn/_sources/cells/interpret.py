"""Settles what a table's cells mean, and so turns it into a block of events."""

from enum import Enum, auto

import numpy as np

from streamlearn._arrays import Codes, Floats
from streamlearn._kernel.features import Features
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._sources.block import Block, Coded, Label
from streamlearn._sources.cells.advice import Advisor, is_gap, why_no_number
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.rule import (
    AmbiguousNumber,
    BadCell,
    CellRule,
    Pairs,
    Value,
    text_of,
)
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.table import Column, Fault, Table
from streamlearn._sources.transports.places import Place


class Target(Enum):
    NUMBER = auto()
    LABEL = auto()
    EITHER = auto()  # Until the first label is text, or a third number shows.


def label_of(value: Value) -> Value | int:
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Interpreter:
    def __init__(self, schema: Schema, target: Target, advisor: Advisor, new_model: bool) -> None:
        self._new_model = new_model
        self._meaning, self._target, self._advisor = schema, target, advisor
        # The roles whose plain numbers a parser may convert, as their spelling is of no use.
        self.numeric = {Role.FEATURE, Role.WEIGHT}
        if target is Target.NUMBER:
            self.numeric.add(Role.TARGET)
        self._numbers_seen: set[float] = set()
        self._texts_seen = 0

    def block(self, source: str, table: Table, rule: CellRule, place: Place) -> Block:
        reading = _Reading(table, rule)
        y, labels = self._targets(reading)
        target = reading.column(Role.TARGET).name
        weights = reading.weights()
        features = table.cells.features or reading.features(self._advisor)
        rows = np.flatnonzero(reading.usable)
        kept = slice(None) if reading.usable.all() else rows
        return Block(
            source,
            features,
            rows,
            y[kept],
            labels and labels[kept],
            target,
            weights[kept],
            reading.texts(Role.ID)[kept] if self._meaning.id else None,
            reading.texts(Role.KEY)[kept] if self._meaning.by else None,
            table.spots[kept],
            sorted(reading.faults, key=lambda fault: fault.end),
            place,
            table.text,
        )

    def _targets(self, reading: "_Reading") -> tuple[Floats, Coded[Label | None] | None]:
        column, values, y = reading.values(Role.TARGET)
        if self._target is Target.EITHER and not self._numbers_seen:
            given = (values[code] for code in column.codes if values[code] is not None)
            if isinstance(next(given, None), str):
                self._target = Target.LABEL
        if self._target is not Target.LABEL:
            self._refuse_text(reading, column, values, y)
        if self._target is Target.EITHER and len(self._numbers_seen) > 2:
            self._target = Target.NUMBER
            self.numeric.add(Role.TARGET)
        if self._target is Target.NUMBER:
            return y, None
        labels = [
            None if value is None else (label_of(value), text_of(raw))
            for value, raw in zip(values, column.cells, strict=True)
        ]
        return y, Coded(column.codes, labels)

    def _refuse_text(
        self, reading: "_Reading", column: Column, values: list[Value], y: Floats
    ) -> None:
        """A text target is a bad row, but if the stream opens with two, it is the wrong model."""
        texts = np.array([isinstance(value, str) for value in values], bool)
        rows = np.flatnonzero(texts[column.codes]).tolist() if texts.any() else []
        wrong_model = False
        if len(self._numbers_seen) <= 2:
            numbered = np.flatnonzero(~np.isnan(y))
            if not self._numbers_seen:
                opening = (row for row in rows if not len(numbered) or row < numbered[0])
                self._texts_seen += sum(not is_gap(values[column.codes[row]]) for row in opening)
                wrong_model = self._new_model and self._texts_seen >= 2
            self._numbers_seen.update(_three_of(y[numbered]))
        for row in rows:
            code = column.codes[row]
            hint = why_no_number(str(values[code]), wrong_model or not self._numbers_seen)
            fatal = wrong_model and not is_gap(values[code])
            reading.skip(row, column.name, column.cells[code], hint, fatal)


class _Reading:
    """One table being interpreted, with the faults found so far."""

    def __init__(self, table: Table, rule: CellRule) -> None:
        self._table, self._rule = table, rule
        self._count = len(table.spots.lines)
        self.faults: list[Fault] = list(table.faults)
        self.usable = np.ones(self._count, bool)

    def skip(self, row: int, column: str, raw: object, problem: str, fatal: bool = False) -> None:
        if self.usable[row]:
            self.usable[row] = False
            reason, text = f"{raw!r:.60} {problem}", self._table.text(row)
            self.faults.append(self._table.spots.fault(row, reason, column, text, fatal))

    def _blank(self, row: int, column: str, raw: object, problem: BadCell) -> None:
        if self.usable[row]:
            reason, fatal = f"{raw!r:.60} {problem}", isinstance(problem, AmbiguousNumber)
            self.faults.append(self._table.spots.fault(row, reason, column, fatal=fatal))

    def column(self, role: Role) -> Column:
        return self._table.cells.roles.get(role) or Column(
            "", np.zeros(self._count, np.intc), [None]
        )

    def texts(self, role: Role) -> Coded[str]:
        column = self.column(role)
        return Coded(column.codes, [text_of(raw) for raw in column.cells])

    def values(self, role: Role) -> tuple[Column, list[Value], Floats]:
        """Return a column, the value of each of its cells, and each row's number or NaN."""
        column = self.column(role)
        values: list[Value] = []
        problems: dict[int, BadCell] = {}
        for code, raw in enumerate(column.cells):
            try:
                values.append(self._rule.value(raw))
            except BadCell as problem:
                values.append(None)
                problems[code] = problem
        for row in _holding(column.codes, problems):
            code = int(column.codes[row])
            fatal = isinstance(problems[code], AmbiguousNumber)
            self.skip(row, column.name, column.cells[code], str(problems[code]), fatal)
        numbers = np.array([None if isinstance(v, str) else v for v in values], float)[column.codes]
        if column.numbers is not None:
            parsed = self._without_missing(column.numbers)
            numbers = np.where(np.isnan(parsed), numbers, parsed)
            for row in np.flatnonzero(np.isinf(numbers)).tolist():
                self.skip(row, column.name, str(numbers[row]), "is not finite")
                numbers[row] = np.nan
        return column, values, numbers

    def weights(self) -> Floats:
        if Role.WEIGHT not in self._table.cells.roles:
            return np.ones(self._count)
        column, values, weights = self.values(Role.WEIGHT)
        texts = np.array([isinstance(value, str) for value in values])[column.codes]
        for row in np.flatnonzero(texts | (weights < 0) | (weights > MAX_VALUE)).tolist():
            raw = values[column.codes[row]] if texts[row] else float(weights[row])
            self.skip(row, column.name, raw, "cannot be a weight")
        return np.where(np.isnan(weights), 1.0, weights)

    def features(self, advisor: Advisor) -> Features:
        cells, rule = self._table.cells, self._rule
        numbers = self._without_missing(cells.numbers)
        if not cells.are_finite and (infinite := np.isinf(numbers)).any():
            for row, j in np.argwhere(infinite).tolist():
                self._blank(row, cells.columns[j], str(numbers[row, j]), BadCell("is not finite"))
            numbers = np.where(infinite, np.nan, numbers)

        meanings: list[Pairs] = []
        problems: dict[int, BadCell] = {}
        for code, (name, role, raw) in enumerate(cells.cells):
            try:
                meanings.append(rule.pairs(name, role, raw))
            except BadCell as problem:
                meanings.append(())
                problems[code] = problem
        for entry in _holding(cells.codes, problems):
            code = int(cells.codes[entry])
            name, _, raw = cells.cells[code]
            self._blank(
                int(np.searchsorted(cells.starts, entry, "right")) - 1, name, raw, problems[code]
            )
        advisor.look(cells, numbers, meanings)
        return Features(cells.columns, numbers.T, meanings, cells.starts, cells.codes)

    def _without_missing(self, numbers: Floats) -> Floats:
        if not self._rule.missing_numbers:
            return numbers
        return np.where(np.isin(numbers, list(self._rule.missing_numbers)), np.nan, numbers)


def _three_of(numbers: Floats) -> list[float]:
    """Return up to three that differ. `np.unique` would import all of `numpy.ma`."""
    if not len(numbers):
        return []
    low, high = numbers.min(), numbers.max()
    return [low, high, *numbers[(low < numbers) & (numbers < high)][:1]]


def _holding(codes: Codes, problems: dict[int, BadCell]) -> list[int]:
    return np.flatnonzero(np.isin(codes, list(problems))).tolist() if problems else []
