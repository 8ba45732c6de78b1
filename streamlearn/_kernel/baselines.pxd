from streamlearn._kernel.terms cimport Event


cdef class Baselines:
    cdef double[:, ::1] table  # A row for each key.
    cdef Py_ssize_t keys

    cdef int reserve(self, Py_ssize_t key, Py_ssize_t width) except -1 nogil
    cdef int guess(self, const Event* event, double* guesses) except -1 nogil
    cdef int learn(self, const Event* event) except -1 nogil
