cimport cython

from streamlearn._kernel.model cimport Model
from streamlearn._kernel.solver cimport Entry, Row
from streamlearn._kernel.said cimport Line
from streamlearn._kernel.terms cimport Event


cdef struct Held:
    Held* older
    Held* newer
    bint noted  # Whether it has an id or strangers.
    Py_ssize_t entries, memo, line  # The lengths of the three things that follow it in memory.
    double time  # Its own, if its label is held back for a span of time.


cdef inline Line* line_of(Held* held) noexcept nogil:
    return <Line*>(held + 1)


@cython.final
cdef class PendingLabels:
    cdef readonly Py_ssize_t most, pending
    cdef readonly long long expired, unmatched
    cdef public long long repeated
    cdef Held* oldest
    cdef Held* newest
    cdef dict notes  # By address: the id, and the strangers.
    cdef dict addresses  # By id.
    cdef object gone  # The last ids to leave, and whether each had its label.
    cdef Row row
    cdef double time  # The last that `tick` was told.

    cdef Held* hold(self, Model model, Row row, Line* line, Py_ssize_t width) except NULL nogil
    cdef Held* append(self, Row row, double* memo, Py_ssize_t, Line* line, Py_ssize_t) except NULL nogil
    cdef int note(self, Held* held, object id, list unseen) except -1
    cdef Held* find(self, object id) except? NULL
    cdef bint dismiss(self, object id, bint could_be_event) except -1
    cdef int teach(self, Held* held, Model model, const Event* event) except -1 nogil
    cdef int release(self, Held* held, bint answered) except -1 nogil
    cdef int forget(self, Held* held, bint answered) except -1
    cdef int trim(self) except -1
    cdef int tick(self, double time, Held* held) except -1 nogil
