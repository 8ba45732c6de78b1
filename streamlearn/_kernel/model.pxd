cimport cython
from libc.math cimport fabs

from streamlearn._kernel.head cimport Head
from streamlearn._kernel.row cimport Row
from streamlearn._kernel.terms cimport Event, Terms
from streamlearn._kernel.vocabulary cimport Vocabulary


cdef double MAX_WEIGHT


@cython.final
cdef class Model:
    cdef readonly Head head
    cdef readonly tuple steps
    cdef Py_ssize_t step_count
    cdef Vocabulary vocabulary
    cdef bint in_order  # Whether the last row filled had its terms in the order of their slots.

    cdef object number  # None unless the labels are classes.
    cdef readonly list met  # The labels' codes, in the order that they came.
    cdef int* classes  # For each code the class, or −1.
    cdef Py_ssize_t code_count

    cdef int refuse(self, const Event* event) except -1
    cdef Py_ssize_t fill(self, Terms terms, const Event* event, Row row) except -1 nogil
    cdef list strangers(self, Terms terms)
    cdef int enrol(self, list strangers, Row row) except -1
    cdef int meet(self, Py_ssize_t code) except -1
    cdef int abandon(self, Py_ssize_t size) except -1
    cdef int tell_steps(self, const Event* event) except -1 nogil
    cdef void say(self, double z, double* outputs, Py_ssize_t count) noexcept nogil

    cdef inline int check(self, const Event* event) except -1 nogil:
        if not (fabs(event.y) <= self.head.max_value and 0 <= event.w <= MAX_WEIGHT):
            with gil:
                self.refuse(event)
        return 0

    cdef inline double own(self, double y) noexcept nogil:
        """Return a target as the head knows it. A label that is new to it gives −1."""
        if self.number is None:
            return y
        return self.classes[<Py_ssize_t>y] if y < self.code_count else -1

    cdef inline bint is_new(self, double y) noexcept nogil:
        return self.number is not None and self.own(y) < 0

    cdef inline int arrive(self, Row row, Py_ssize_t size_before) except -1 nogil:
        if self.head.keeps_time:
            self.head.arrive(row)
            if self.head.diverged:
                with gil:
                    self.abandon(size_before)
        return 0

    cdef inline int learn(
        self, Row row, const Event* event, Py_ssize_t size_before, double* z
    ) except -1 nogil:
        """Learn a checked event, whose row has all its slots, and give the score from before."""
        if self.is_new(event.y):
            with gil:
                self.meet(<Py_ssize_t>event.y)
        self.arrive(row, size_before)
        if event.w == 0:
            z[0] = self.head.score(row)
            return 0
        z[0] = self.head.learn(row, self.own(event.y), event.w)
        if self.head.diverged:
            with gil:
                self.abandon(size_before)
        return self.tell_steps(event) if self.step_count else 0
