cimport cython
from libc.math cimport fabs

from streamlearn._kernel.solver cimport Solver
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.moments cimport Moment
from streamlearn._kernel.terms cimport Event, Terms
from streamlearn._kernel.vocabulary cimport Vocabulary


cdef double MAX_WEIGHT


cdef class TimedSolver(Solver):
    cdef Moment moment
    cdef double* guesses

    cdef int arrive(self, Row row) except -1 nogil


@cython.final
cdef class Model:
    cdef readonly Solver solver
    cdef readonly TimedSolver timed  # The same solver if it follows the stream's time, or None.
    cdef readonly tuple steps
    cdef Py_ssize_t n_transformers
    cdef Vocabulary vocabulary
    cdef bint in_order  # Whether the last row filled had its terms in the order of their slots.

    cdef object number  # None unless the labels are classes.
    cdef readonly list met  # The labels' codes, in the order that they came.
    cdef int* classes  # For each code the class, or −1.
    cdef Py_ssize_t code_count

    cdef int refuse(self, const Event* event) except -1
    cdef Py_ssize_t fill(self, Terms terms, const Event* event, Row row) except -1 nogil
    cdef list unseen(self, Terms terms)
    cdef int add_features(self, list unseen, Row row) except -1
    cdef int meet(self, Py_ssize_t code) except -1
    cdef int abandon(self, Py_ssize_t size) except -1
    cdef int tell_steps(self, const Event* event) except -1 nogil
    cdef void say(self, double z, double* outputs, Py_ssize_t count) noexcept nogil

    cdef inline int check(self, const Event* event) except -1 nogil:
        if not (fabs(event.y) <= self.solver.max_value and 0 <= event.sample_weight <= MAX_WEIGHT):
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
        if self.timed is not None:
            self.timed.arrive(row)
            if self.solver.diverged:
                with gil:
                    self.abandon(size_before)
        return 0

    cdef inline int learn(
        self, Row row, const Event* event, Py_ssize_t size_before, double* z, const double* earlier
    ) except -1 nogil:
        """Learn a checked event, whose row has all its slots, and give the score from before."""
        if self.is_new(event.y):
            with gil:
                self.meet(<Py_ssize_t>event.y)
        self.arrive(row, size_before)
        if event.sample_weight == 0:
            z[0] = self.solver.score(row)
            return 0
        if earlier:
            z[0] = self.solver.learn_delayed(row, self.own(event.y), event.sample_weight, earlier)
        else:
            z[0] = self.solver.learn(row, self.own(event.y), event.sample_weight)
        if self.solver.diverged:
            with gil:
                self.abandon(size_before)
        return self.tell_steps(event) if self.n_transformers else 0
