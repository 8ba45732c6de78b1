cimport cython

from streamlearn._kernel.solver cimport Stateful
from streamlearn._kernel.solver cimport Row

ctypedef long long Slot


cdef enum:
    CYCLES = 2
    LEVELS = 3
    HOLIDAYS = 2  # Those on a date, and those on a month's nth Monday or other weekday.
    COLUMNS = 8  # The features whose own past is kept.


cdef struct Profile:
    double level
    double shape  # How far this place in the cycle lies from the level.
    double laps  # How often it has been seen,
    double echo  # and its target the last time.


cdef struct Cell:
    double total, count  # Of the targets in this slot.
    double offset
    # The rest follows from those and from earlier cells, so it says what was known by then.
    double seen, mean, last, lowest
    double value  # The target without its spike or, if there was none, what was expected.
    double scale, run  # The usual surprise, and how many spikes there have been in a row.
    double levels[LEVELS]
    Profile profiles[CYCLES]
    double holidays[HOLIDAYS]


cdef struct Extent:
    double now  # The latest slot.
    double room


@cython.final
cdef class History(Stateful):
    cdef Extent* extent
    cdef Cell* cells
    cdef double* columns
    cdef Slot now, room, length
    cdef Slot first  # The latest slot to have had the ring's first cell. It spares a division.
    cdef Cell blank

    cdef double step
    cdef Slot cycles[CYCLES]
    cdef readonly int cycle_count
    cdef readonly bint yearly
    cdef bint has_holidays
    cdef double day_zero  # The date of slot 0.

    cdef int advance(self, Slot slot, double offset) except -1 nogil
    cdef void write(self, Slot slot, double total, double count, Row row) noexcept nogil
    cdef void derive(self, Slot slot) noexcept nogil
    cdef double tamed(self, Slot slot, double y) noexcept nogil
    cdef Slot lap_before(self, Slot slot, double offset, int k, Slot known) noexcept nogil
    cdef double holiday(self, Slot slot, int kind, Slot known) noexcept nogil
    cdef void forget_holidays(self) noexcept nogil
    cdef History twin(self)

    cdef inline Cell* at(self, Slot slot) noexcept nogil:
        """A slot that is not remembered has seen nothing."""
        if slot < 0 or not 0 <= self.now - slot < self.length:
            return &self.blank
        return self.cells + self.place_of(slot)

    cdef inline double* columns_at(self, Slot slot) noexcept nogil:
        return self.columns + self.place_of(slot) * COLUMNS

    cdef inline Slot place_of(self, Slot slot) noexcept nogil:
        return slot - self.first + (self.length if slot < self.first else 0)

    cdef inline void reach(self, Slot now) noexcept nogil:
        self.now, self.first = now, now - max(now, 0) % self.length

    cdef inline Slot longest(self) noexcept nogil:
        return self.cycles[self.cycle_count - 1] if self.cycle_count else 1
