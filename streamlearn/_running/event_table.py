"""Parsed events in a form that can be concatenated, reordered and written to disk.

A `Block` refers to the text that it was parsed from, so rows of different blocks cannot be mixed.
"""

import pickle
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded, Floats, Indices
from streamlearn._errors import DataError
from streamlearn._kernel.features import Features
from streamlearn._sources.block import Block
from streamlearn._sources.table import Locations
from streamlearn._sources.transports.positions import Position
from streamlearn._startup import frozen_dataclass

SORT_KEY, NUMBER, LINE, Y, WEIGHT, FEATURES = range(6)  # The columns of `EventTable.numbers`.
OBJECT_BYTES = 100  # What Python adds to each distinct value, with its entry in a dict.


@frozen_dataclass
class EventTable:
    """Every coded value is pickled, which makes it compact and hashable, whatever its type."""

    columns: list[str]  # The names of the numeric features.
    numbers: Floats  # A row for each event.
    roles: dict[str, Coded[bytes]]  # Those of a block's `labels`, `ids` and `keys` that it has.
    # Event i also has `cells[starts[i] : starts[i + 1]]`. In a sparse format these are the names
    # of features, and `listing` has their ids and values.
    starts: Indices
    cells: Coded[bytes]
    listing: NDArray[np.void] | None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        coded = [self.cells, *self.roles.values()]
        arrays = [self.numbers, self.starts, self.listing, *(each.codes for each in coded)]
        values = sum(sum(map(len, each.values)) + OBJECT_BYTES * len(each.values) for each in coded)
        return values + sum(array.nbytes for array in arrays if array is not None)

    @classmethod
    def of(cls, block: Block, sort_keys: Floats, first_number: int) -> Self:
        features = block.features
        starts, entries = _gather(np.asarray(features.starts), block.rows)
        numbers = np.arange(first_number, first_number + len(block))
        own = [sort_keys, numbers, block.locations.lines, block.y, block.weights]
        if features.listing is None:
            rows = slice(None) if len(block) == len(features.starts) - 1 else block.rows
            names, listing = [str(features.names[j]) for j in range(len(features.arrays))], None
            own += [array[rows] for array in features.arrays]
            cells: Coded[Any] = Coded(np.asarray(features.codes)[entries], features.cells)
        else:
            names, listing = [], features.listing[entries]
            _, firsts, codes = np.unique(listing["id"], return_index=True, return_inverse=True)
            groups = features.listed_groups
            distinct = [(features.names[i], int(groups[i])) for i in entries[firsts].tolist()]
            cells = Coded(codes.astype(np.intc), distinct)
        roles = {name: getattr(block, name) for name in ("labels", "ids", "keys")}
        pickled = {name: _used(each).map(pickle.dumps) for name, each in roles.items() if each}
        matrix = np.stack(own, axis=1, dtype=float)
        return cls(names, matrix, pickled, starts, _used(cells).map(pickle.dumps), listing)

    @classmethod
    def concatenated(cls, tables: Sequence[Self]) -> Self:
        listings = [table.listing for table in tables if table.listing is not None]
        if 0 < len(listings) < len(tables):
            raise DataError("`fit` cannot mix a sparse format with one that has columns")
        columns = list(dict.fromkeys(name for table in tables for name in table.columns))
        lengths = np.concatenate([[0], *(np.diff(table.starts) for table in tables)])
        return cls(
            columns,
            np.concatenate([table._numbers_for(columns) for table in tables]),
            {name: _merged([table.roles[name] for table in tables]) for name in tables[0].roles},
            np.cumsum(lengths),
            _merged([table.cells for table in tables]),
            np.concatenate(listings) if listings else None,
        )

    def _numbers_for(self, columns: list[str]) -> Floats:
        if columns == self.columns:
            return self.numbers
        index = {name: j for j, name in enumerate(columns, FEATURES)}
        wider = np.full((len(self), FEATURES + len(columns)), np.nan)
        wider[:, [*range(FEATURES), *(index[name] for name in self.columns)]] = self.numbers
        return wider

    def take(self, rows: Indices) -> "EventTable":
        starts, entries = _gather(self.starts, rows)
        return EventTable(
            self.columns,
            self.numbers.take(rows, axis=0),
            {name: _used(each[rows]) for name, each in self.roles.items()},
            starts,
            _used(self.cells[entries]),
            None if self.listing is None else self.listing[entries],
        )

    def block(self, source: str, target: str) -> Block:
        cells, numbers = self.cells.map(pickle.loads), self.numbers.T
        if self.listing is None:
            features = Features(
                self.columns, numbers[FEATURES:], cells.values, self.starts, cells.codes
            )
        else:
            names = np.array([name for name, _ in cells.values], object)[cells.codes]
            groups = np.array([group for _, group in cells.values], np.uint64)[cells.codes]
            features = Features.listed(names, self.listing, groups, self.starts)
        roles = {name: each.map(pickle.loads) for name, each in self.roles.items()}
        lines = numbers[LINE].astype(np.intp)
        return Block(
            source,
            features,
            np.arange(len(self)),
            numbers[Y].copy(),
            roles.get("labels"),
            target,
            numbers[WEIGHT].copy(),
            roles.get("ids"),
            roles.get("keys"),
            Locations(lines, lines, lines),
            faults=(),
            position=Position(),
            text=lambda _: "",
            numbers=numbers[NUMBER],
        )


def _gather(starts: Indices, rows: Indices) -> tuple[Indices, Indices]:
    """Select rows of a compressed sparse matrix. Return their new starts, and their entries."""
    lengths = starts[rows + 1] - starts[rows]
    new_starts = np.concatenate([[0], np.cumsum(lengths)])
    entries = np.repeat(starts[rows] - new_starts[:-1], lengths) + np.arange(new_starts[-1])
    return new_starts, entries


def _used(column: Coded[Any]) -> Coded[Any]:
    """Return the same column without its unused values."""
    used, codes = np.unique(column.codes, return_inverse=True)
    return Coded(codes.astype(np.intc), [column.values[code] for code in used.tolist()])


def _merged(columns: Sequence[Coded[bytes]]) -> Coded[bytes]:
    index: dict[bytes, int] = {}
    codes = [
        np.array([index.setdefault(value, len(index)) for value in each.values], np.intc)[
            each.codes
        ]
        for each in columns
    ]
    return Coded(np.concatenate(codes), list(index))
