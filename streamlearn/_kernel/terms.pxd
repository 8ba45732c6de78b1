cimport cython
from cpython.object cimport PyObject

from streamlearn._kernel.names cimport Id
from streamlearn._kernel.solver cimport Stateful
from streamlearn._kernel.solver cimport checked_realloc


cdef enum:
    MOST_TERMS = 100_000  # That one step may make of one event.


cdef struct Event:
    double y  # A number or a label's code, or NaN.
    double sample_weight
    Py_ssize_t key


cdef struct Term:
    Id id  # Always `id_of` its name.
    Id group  # `id_of_column`, or the id of a namespace, or 0.
    double value
    PyObject* maker  # The step that can name it. If NULL, its name is `names[left]`.
    int left, right  # For the maker, such as the places of the terms that it came from.
    bint plain  # Whether it is a column's own number, and not a category or the like.


@cython.final
cdef class Terms:
    cdef Term* items
    cdef Py_ssize_t count, capacity
    cdef object names  # A sequence.
    cdef Terms aside  # A step's scratch. What it puts here stays in place until the next event.

    cdef object name(self, const Term* term)
    cdef void sort(self, Py_ssize_t first) noexcept nogil

    cdef inline int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            self.items = <Term*>checked_realloc(self.items, 2 * capacity * sizeof(Term))
            self.capacity = 2 * capacity
        return 0

    cdef inline void push(self, Term term) noexcept nogil:
        self.items[self.count] = term
        self.count += 1


cdef class Transformer(Stateful):
    cdef int expand(self, Terms terms, const Event* event) except -1 nogil
    cdef int observe(self, const Event* event) except -1 nogil
    cdef object name(self, Terms terms, const Term* term)
    cdef list origins(self, Terms terms, const Term* term)
