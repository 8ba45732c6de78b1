cimport cython
from libc.math cimport fabs, isnan

from streamlearn._compiler cimport prefetch
from streamlearn._kernel.names cimport Id
from streamlearn._kernel.solver cimport Entry, Row
from streamlearn._kernel.terms cimport Term, Terms
from streamlearn._kernel.vocabulary cimport Vocabulary


cdef struct Column:
    const char* start
    Py_ssize_t stride


cdef struct Feature:
    Id id, group
    double value
    bint plain


cdef inline double number_at(const Column* column, Py_ssize_t r) noexcept nogil:
    return (<const double*>(column.start + r * column.stride))[0]


@cython.final
cdef class Features:
    cdef list arrays, cells
    cdef Column* columns
    cdef Py_ssize_t width
    cdef bint is_matrix  # Whether the numbers lie row after row.
    cdef const Py_ssize_t[::1] starts
    cdef const int[::1] codes
    cdef const double[::1] scales
    cdef bint scaled
    # The columns, then the features of all cells. Cell c has those from spans[c] on.
    cdef readonly object names
    cdef Feature* features
    cdef Py_ssize_t[::1] spans
    cdef object listing  # The array that `features` is, if each row lists its own.

    cdef int gather(self, Py_ssize_t r, Terms terms) except -1 nogil
    cdef const double* tile(self, Py_ssize_t r, Py_ssize_t rows, double* room, double most) noexcept nogil

    cdef inline void expect(self, Py_ssize_t r) noexcept nogil:
        """Start fetching a row. A cache line holds 8 numbers, so each 8th column in turn will do."""
        cdef Py_ssize_t i
        for i in range(r % 8, self.width, 8):
            prefetch(self.columns[i].start + r * self.columns[i].stride)

    cdef inline void expect_slots(self, Py_ssize_t r, Vocabulary vocabulary) noexcept nogil:
        """Start looking up a row's listed features, which are scattered over a large vocabulary."""
        cdef Py_ssize_t f
        if self.listing is not None and r + 1 < self.starts.shape[0]:
            for f in range(self.starts[r], self.starts[r + 1]):
                prefetch(vocabulary.buckets + (self.features[f].id & vocabulary.mask))

    cdef inline bint has_cells(self, Py_ssize_t r) noexcept nogil:
        return self.starts[r] != self.starts[r + 1]

    cdef inline bint refill(self, Py_ssize_t r, Row row, double max_value) noexcept nogil:
        """Put new numbers in a row that holds each column in turn, unless one is unusual."""
        cdef Entry* entries = row.entries
        cdef const Column* columns = self.columns
        cdef double value, total = 0
        cdef Py_ssize_t i
        for i in range(self.width):
            entries[i].value = value = number_at(columns + i, r)
            total += fabs(value)
        return total <= max_value and not self.has_cells(r)  # False after a NaN, too.
