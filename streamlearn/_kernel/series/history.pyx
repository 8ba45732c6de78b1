"""The recent past of one series, as a ring with a cell for each step.

A cell depends on no later one. So whatever reads only the cells up to some slot cannot peek past
it, and a repeated or late target is dealt with by deriving the cells from its own on again.
"""

cimport cython
from libc.math cimport fabs, ldexp, round
from libc.string cimport memcpy, memset

from streamlearn._kernel.solver cimport clip, maximum, minimum
from streamlearn._kernel.solver cimport is_count
from streamlearn._kernel.series.clock cimport DAY, PATIENCE

cdef double[LEVELS] LEVEL_RATES = [0.3, 0.05, 0.005]
cdef double SHAPE_RATE = 0.15, HOLIDAY_RATE = 0.3, SCALE_RATE = 0.01
cdef double FADE = 0.9  # The share of a departure from the profile that lasts another step.
cdef double SPIKE = 8  # In usual surprises.
cdef Slot[HOLIDAYS][2] YEAR_AGO = [[365, 366], [364, 371]]


@cython.final
cdef class History(Stateful):
    """It reaches far enough back to forecast `horizon` steps ahead. `cycles` are in steps."""

    tag = "history/1"

    def __init__(self, step, horizon, cycles, yearly):
        self.step, self.yearly, self.has_holidays = step, yearly, yearly and step == DAY
        self.cycle_count, self.now = len(cycles), -1
        for k, cycle in enumerate(cycles):
            self.cycles[k] = cycle
        reach = 380 if self.has_holidays else self.longest() * 5 // 4 + 8
        self.length = max(PATIENCE, self.longest()) + 2 * horizon + reach
        super().__init__()
        self.extent.now = -1

    cdef dict array_sizes(self, Py_ssize_t features):
        return {
            "extent": sizeof(Extent) // sizeof(double),
            "cells": self.room * sizeof(Cell) // sizeof(double),
            "columns": self.room * COLUMNS if features else 0,
        }

    cdef int bind_arrays(self) except -1:
        self.extent, self.cells = <Extent*>self.array("extent"), <Cell*>self.array("cells")
        self.columns = self.array("columns")
        return 0

    def restore(self, state):
        now, room = state["arrays"]["extent"]
        if not (is_count(now + 1, 2.0**52) and is_count(room, self.length)):
            raise ValueError("a history cannot reach that far")
        if room < min(now + 1, self.length):
            raise ValueError("a history has lost cells")
        self.room = int(room)
        self.reach(int(now))
        self.allocate(self.capacity)
        super().restore(state)

    cdef History twin(self):
        cycles = [self.cycles[k] for k in range(self.cycle_count)]
        cdef History twin = History(self.step, 0, cycles, self.yearly)
        twin.length, twin.room = self.length, self.room
        twin.reach(self.now)
        twin.day_zero, twin.n_features = self.day_zero, self.n_features
        twin.allocate(self.capacity)
        twin.buffer[:] = self.buffer
        return twin

    # Writing

    cdef int advance(self, Slot slot, double offset) except -1 nogil:
        """Add empty cells up to this slot."""
        if self.room <= slot and self.room < self.length:
            with gil:
                self.room = min(slot * 3 // 2 + 16, self.length)
                self.allocate(self.capacity)
        while self.now < slot:
            self.reach(self.now + 1)
            self.at(self.now)[0] = self.blank
            self.at(self.now).offset = offset
            self.derive(self.now)
            if self.n_features and self.now:
                memcpy(self.columns_at(self.now), self.columns_at(self.now - 1), COLUMNS * sizeof(double))
        self.extent[0] = Extent(self.now, self.room)
        return 0

    cdef void write(self, Slot slot, double total, double count, Row row) noexcept nogil:
        """Add targets to a slot that has a cell, with the features that came with them."""
        cdef Py_ssize_t i
        self.at(slot).total += total
        self.at(slot).count += count
        if self.n_features and row is not None:
            memset(self.columns_at(slot), 0, COLUMNS * sizeof(double))
            for i in range(min(row.count, COLUMNS)):
                if row.entries[i].slot < COLUMNS:
                    self.columns_at(slot)[row.entries[i].slot] = row.entries[i].value
        for slot in range(slot, self.now + 1):
            self.derive(slot)

    cdef void derive(self, Slot slot) noexcept nogil:
        """Each profile is Holt and Winters's, without a trend."""
        cdef Cell* cell = self.at(slot)
        cdef const Cell* before = self.at(slot - 1)
        cdef double total = cell.total, count = cell.count, offset = cell.offset, y, miss, rise
        cdef Profile* profile
        cdef int k
        cell[0] = before[0]
        cell.total, cell.count, cell.offset = total, count, offset
        for k in range(self.cycle_count):
            profile = cell.profiles + k
            profile[0] = self.at(self.lap_before(slot, offset, k, slot - 1)).profiles[k]
            profile.level = before.profiles[k].level
        k = self.cycle_count - 1
        cdef double usual = usual_in(cell, k)
        cell.value = usual + FADE * (before.value - usual_in(before, k))
        for k in range(HOLIDAYS if self.has_holidays else 0):
            cell.holidays[k] = self.holiday(slot, k, slot - 1)
        if not count:
            return

        y = total / count
        cell.seen += 1
        cell.mean += (y - cell.mean) / cell.seen
        cell.last, cell.lowest = y, minimum(cell.lowest, y)
        cell.value = self.tamed(slot, y)
        for k in range(LEVELS):
            cell.levels[k] += (cell.value - cell.levels[k]) * maximum(LEVEL_RATES[k], 1 / cell.seen)
        for k in range(self.cycle_count):
            profile = cell.profiles + k
            miss = cell.value - profile.level - profile.shape
            rise = miss * maximum(minimum(0.2, 1.0 / self.cycles[k]), 1 / cell.seen)
            profile.laps += 1
            profile.level += rise
            profile.shape += (miss - rise) * maximum(SHAPE_RATE, 1 / profile.laps)
            profile.echo = y
        for k in range(HOLIDAYS if self.has_holidays and cell.profiles[0].laps > 2 else 0):
            cell.holidays[k] += (y - usual - cell.holidays[k]) * HOLIDAY_RATE

    cdef double tamed(self, Slot slot, double y) noexcept nogil:
        """Return a target without its spike. What lasts, or came a cycle ago too, is no spike."""
        cdef Cell* cell = self.at(slot)
        cdef double expected = cell.value, reach = ldexp(SPIKE * cell.scale, <int>clip(cell.run, 0, 99))
        cdef double low = expected - reach, high = expected + reach, value = y
        cdef int k
        for k in range(self.cycle_count):
            if cell.profiles[k].laps:
                low, high = minimum(low, cell.profiles[k].echo), maximum(high, cell.profiles[k].echo)
        if cell.seen > 20 and cell.scale:
            value = clip(y, low, high)
        cell.run = cell.run + 1 if value != y else 0
        if cell.seen > 1:
            cell.scale += (fabs(value - expected) - cell.scale) * maximum(SCALE_RATE, 1 / (cell.seen - 1))
        return value

    cdef void forget_holidays(self) noexcept nogil:
        """The cells are about to lose their dates."""
        cdef Slot i
        for i in range(self.room):
            memset(self.cells[i].holidays, 0, HOLIDAYS * sizeof(double))

    # Reading

    cdef Slot lap_before(self, Slot slot, double offset, int k, Slot known) noexcept nogil:
        """Return the latest slot up to `known` at the same place in a cycle, by the wall clock."""
        cdef Slot cycle = self.cycles[k]
        cdef Slot laps = 1 if 0 < slot - known <= cycle else (slot - known + cycle - 1) // cycle
        cdef Slot before = slot - laps * cycle
        cdef double shift = offset - self.at(before).offset
        if not shift or before < 0 or cycle * self.step < DAY or fabs(shift) * 4 > cycle * self.step:
            return before
        before += <Slot>round(shift / self.step)
        return before if before <= known else before - cycle

    cdef double holiday(self, Slot slot, int kind, Slot known) noexcept nogil:
        """Return how far this day has stood out in the years up to slot `known`."""
        cdef Slot lag = YEAR_AGO[kind][0]
        if day_in_year(self.day_zero + slot - lag, kind) != day_in_year(self.day_zero + slot, kind):
            lag = YEAR_AGO[kind][1]
        return self.at(slot - lag).holidays[kind] if slot - lag <= known else 0


cdef inline double usual_in(const Cell* cell, int k) noexcept nogil:
    return cell.profiles[k].level + cell.profiles[k].shape if k >= 0 else cell.levels[0]


cdef int day_in_year(double day, bint by_weekday) noexcept nogil:
    """Number a date by its month, and its day or week in that. Years run from March here."""
    cdef long long days = <long long>clip(day, -719_468, 1e7) + 719_468  # Since 0000-03-01.
    days = (4 * days + 3) % 146_097 // 4  # Into the century,
    days = (4 * days + 3) % 1461 // 4  # and the year.
    cdef int month = (5 * days + 2) // 153, date = (5 * days + 2) % 153 // 5
    return 32 * month + (date // 7 if by_weekday else date)
