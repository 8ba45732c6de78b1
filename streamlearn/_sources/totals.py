"""Leaves out the last row of a table if it is the sum of the others."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._sources.block import Block
from streamlearn._sources.cells.numbers import bare_number, is_number
from streamlearn._sources.cells.rule import Pairs, looks_like_data
from streamlearn._sources.formats.preview import cells_of
from streamlearn._sources.limits import MAX_TOTALLED_LINES
from streamlearn._sources.table import RawCells
from streamlearn._startup import lazy_pattern

MAX_FOOTER_ROWS = 20  # Rows without any number, which may follow the total.
MANY_ROWS = 5  # A row is unlikely to equal the sum of this many by chance.
MANY_DIGITS = 5  # A single number is unlikely to match a sum in this many by chance.
_TOTAL = lazy_pattern(r"\b(totals?|totale|totaal|sum|summe|(ins)?gesamt|итого)\b|合[计計]", re.I)


class Totals:
    """The sum of each numeric column of one source, from its first row on."""

    def __init__(self, warn: Callable[[str, str], None]) -> None:
        """`warn` gets the column and the text of each of `suspects` whose row is kept."""
        self.suspects: list[tuple[str, str]] = []  # The cells such as `Total` in the latest rows.
        self._warn = warn
        self._sums: dict[str, float] = defaultdict(float)
        self._rows = 0
        self._top: list[str] | None = None  # The first row's cells.

    def add(self, cells: RawCells, numbers: Floats, parsed: Sequence[Pairs], y: Floats) -> None:
        if self._rows > MAX_TOTALLED_LINES:
            return
        self._rows += len(y)
        with np.errstate(all="ignore"):
            sums, target = np.einsum("ij->j", numbers), float(y.sum())
            if np.count_nonzero(gappy := np.isnan(sums)):
                sums[gappy] = np.nansum(numbers[:, gappy], axis=0)
            self._sums[""] += target if target == target else float(np.nansum(y))
        for name, total in zip(cells.columns, sums.tolist(), strict=True):
            self._sums[name] += total
        # Money and the like come as coded cells.
        coded = [i for i, pairs in enumerate(parsed) if pairs and type(pairs[0][1]) is float]
        counts = np.bincount(cells.codes, minlength=len(parsed)).tolist() if coded else []
        for i in coded:
            self._sums[parsed[i][0][0]] += counts[i] * float(parsed[i][0][1])

    def filtered(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Yield the blocks. A row that would be a total waits until it is known to be last."""
        held: list[Block] = []
        for block in blocks:
            if self._top is None and self._rows and len(block):
                self._top = _named_cells(block, 0)
            last, numbers = _last_with_numbers(block) if self._rows else (None, {})
            if last is None and held and sum(map(len, [*held, block])) <= MAX_FOOTER_ROWS:
                ready, held = [], [*held, block]
            elif last is None or not self._is_total(block, last, numbers):
                ready, held = [*held, block], []
            elif last:
                head, rest = block.split(last)
                ready, held = [*held, head], [rest]
            else:
                ready, held = held, [block]
            self._warn_of_suspects(_named_cells(held[0], 0) if held else [])
            yield from ready
        if held:
            first = held[0].rejecting([(0, None, "this row is the sum of those above it")])
            yield from (first.only(np.arange(1, len(first))), *held[1:])

    def _warn_of_suspects(self, held_row: list[str]) -> None:
        """Those in the row that is held wait with it, as it may yet be skipped."""
        suspects, self.suspects = self.suspects, []
        for name, text in suspects:
            if text in held_row and (name, text) not in self.suspects:
                self.suspects.append((name, text))
            else:
                self._warn(name, text)

    def _is_total(self, block: Block, i: int, numbers: dict[str, float]) -> bool:
        dialect, above = block.position.dialect, self._rows - (len(block) - i)
        if not dialect or not 2 <= above < MAX_TOTALLED_LINES:
            return False
        own = {name: number for name, number in numbers.items() if number}

        def matches(tolerance: float) -> int:
            # The sums include the row itself.
            sums = self._sums
            return sum([math.isclose(sums[k] - n, n, rel_tol=tolerance) for k, n in own.items()])

        if not matches(5e-3):  # Published figures are rounded.
            return False
        cells = cells_of(block.text(block.rows[i]), dialect.delimiter)
        if any(_TOTAL.search(cell) for cell in cells[:2] if len(cell) < 40):
            return True
        row, top = _named_cells(block, i), self._top or [""]
        first = row[0]
        exact, is_long = matches(1e-5), above >= MANY_ROWS
        if looks_like_data(first) or max(map(abs, own.values())) <= 1:
            return False
        if first and len(numbers) == sum(map(bool, row[1:])) == 1:
            # One match is weak evidence, so the row must also be unlike an event.
            is_dated = looks_like_data(top[0]) and not is_number(bare_number(top[0]))
            digits = re.sub(r"\D", "", f"{max(map(abs, own.values())):.12g}").strip("0")
            is_odd = is_dated or (sum(map(bool, top)) > 2 and len(digits) >= MANY_DIGITS)
            return is_long and is_odd and matches(1e-10) == 1
        if first or not top[0]:
            return is_long and exact == len(own) > 1
        return exact == len(own) or (is_long and exact > 1 and 2 * exact >= len(own))


def _named_cells(block: Block, i: int) -> list[str]:
    if not (dialect := block.position.dialect):
        return [""]
    cells = cells_of(block.text(block.rows[i]), dialect.delimiter)
    return [cell for cell, name in zip(cells, dialect.names, strict=False) if name] or [""]


def _last_with_numbers(block: Block) -> tuple[int | None, dict[str, float]]:
    """Return that event, if it is near the end, and its numbers. The target has the empty name."""
    for i in range(len(block))[: -MAX_FOOTER_ROWS - 1 : -1]:
        values = block.event(i) | {"": float(block.y[i])}
        if numbers := {name: n for name, n in values.items() if isinstance(n, float) and n == n}:
            return i, numbers
    return None, {}
