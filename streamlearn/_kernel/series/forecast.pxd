cimport cython

from streamlearn._kernel.model cimport TimedSolver
from streamlearn._kernel.moments cimport Moment
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.series.clock cimport Clock
from streamlearn._kernel.series.history cimport History, Slot
from streamlearn._kernel.series.lead cimport Lead


@cython.final
cdef class Forecast(TimedSolver):
    cdef object new_solver, share, planner
    cdef readonly object plan
    cdef readonly bint timed
    cdef readonly Clock clock
    cdef History history
    cdef Lead furthest
    cdef list leads  # Nearest first, so `furthest` is the last.
    cdef Py_ssize_t lead_count

    cdef bint arrived  # Whether the next row to be scored has been given this slot, or −1.
    cdef Slot slot
    cdef double ends[2]

    cdef int begin(self) except -1
    cdef int follow_plan(self) except -1
    cdef Slot place(self, Moment moment) except -2 nogil
    cdef Slot leap(self, Moment moment) except -2 nogil
    cdef Slot move_to(self, Slot slot, Moment moment) except -2 nogil
    cdef void set_clock(self, Moment moment, Slot slot) noexcept nogil
    cdef Moment moment_of(self, Row row) noexcept nogil
    cdef Slot within_reach(self, Moment moment) noexcept nogil
