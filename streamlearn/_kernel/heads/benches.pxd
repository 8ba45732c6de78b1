from streamlearn._kernel.heads.basis cimport Basis
from streamlearn._kernel.heads.bayes cimport Census
from streamlearn._kernel.heads.frames cimport KINDS, Member


cdef struct Temper:
    double priors[<int>KINDS]  # Of the intercept, a measurement, a sparse term, a hinge, a product.
    double drift, level_drift  # The variance that a weight and the intercept gain with each lesson.
    Py_ssize_t widest


cdef struct Bench:
    Census* census
    double* owed  # By member: the slight errors that it has not learned from yet.


cdef class Benches(Basis):
    cdef const Temper* tempers
    cdef Py_ssize_t temper_count
    cdef Bench* benches
    cdef Member* seats  # Label after label.
    cdef Py_ssize_t first  # The first label that has filters.

    cdef Py_ssize_t label_room(self) noexcept
    cdef Py_ssize_t widest(self, Py_ssize_t label, Py_ssize_t m) noexcept
    cdef int bind_labels(self, Py_ssize_t start) except -1
    cdef void split(self, Py_ssize_t m) noexcept
    cdef void welcome(self, Py_ssize_t label, Py_ssize_t m) noexcept

    cdef inline Member* member(self, Py_ssize_t label, Py_ssize_t m) noexcept nogil:
        return self.seats + label * self.temper_count + m
