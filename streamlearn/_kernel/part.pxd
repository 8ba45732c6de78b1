cdef class Part:
    cdef object buffer  # All the arrays, so that a part stays together in the cache.
    cdef double* memory
    cdef dict spans  # Where each array starts in it, and its length.
    cdef Py_ssize_t size, capacity  # In features.
    cdef readonly Py_ssize_t max_features

    cdef dict sizes(self, Py_ssize_t features)
    cdef int bind(self) except -1
    cdef bint is_sound(self) except -1

    cdef double* array(self, str name) except? NULL
    cdef object view(self, str name)
    cdef int resize(self, Py_ssize_t features) except -1
    cdef int lay_out(self, Py_ssize_t capacity) except -1


cdef inline bint is_count(double value, double most) noexcept nogil:
    return 0 <= value <= most and value == <double><long long>value
