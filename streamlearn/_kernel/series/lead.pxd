cimport cython

from streamlearn._kernel.solver cimport Solver
from streamlearn._kernel.heads.band cimport Band, Guess
from streamlearn._kernel.solver cimport Stateful
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.series.history cimport History, Slot
from streamlearn._kernel.series.lags cimport NAIVE, Outlook


cdef enum:
    VOTES = 1 + NAIVE  # The head's is the first.


cdef struct Lesson:  # The head's memo follows it, and then a slot and a value for each term.
    double slot, y, sample_weight
    double anchor
    double votes[VOTES]
    Guess guess
    double terms


cdef struct Books:
    double leap  # The furthest that a target has been from the last one known.
    double start, end  # Of the lessons that wait.
    double unit  # The first error, in which the others are measured.
    double age, loss
    double losses[VOTES]
    double shares[VOTES]


@cython.final
cdef class Lead(Stateful):
    cdef readonly Slot steps
    cdef readonly Solver solver
    cdef Band band
    cdef Books* books
    cdef double* waiting
    cdef Py_ssize_t room

    # Of the last forecast.
    cdef Row row
    cdef Outlook outlook
    cdef Lesson lesson

    cdef double forecast(self, History history, Slot slot, Row event, double offset) noexcept nogil
    cdef int make_room(self, Py_ssize_t features) except -1 nogil
    cdef void keep(self, Slot slot, double y, double sample_weight) noexcept nogil
    cdef void catch_up(self, Slot now) noexcept nogil
    cdef void study(self, const Lesson* lesson) noexcept nogil
    cdef void judge(self, const Lesson* lesson) noexcept nogil
    cdef double loss_of(self, const Lesson* lesson, double vote) noexcept nogil
    cdef Py_ssize_t length_of(self, double terms) noexcept nogil
