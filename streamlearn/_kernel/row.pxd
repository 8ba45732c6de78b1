cimport cython


cdef struct Entry:
    Py_ssize_t slot
    double value


cdef struct Moment:
    double time  # In seconds since 1970, or NaN.
    double offset  # Of the wall clock, from UTC.
    double zoned  # Whether that was given.


cdef void* grown(void* memory, size_t size) except NULL nogil


@cython.final
cdef class Row:
    cdef Entry* entries
    cdef const double* dense  # Unless NULL, the values of the first `count` slots, in their stead.
    cdef Py_ssize_t count, capacity
    cdef Moment moment  # Set only for a head that keeps time.

    cdef bint sort(self) noexcept nogil

    cdef inline int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            self.entries = <Entry*>grown(self.entries, capacity * sizeof(Entry))
            self.capacity = capacity
        return 0

    cdef inline void push(self, Py_ssize_t slot, double value) noexcept nogil:
        self.entries[self.count] = Entry(slot, value)
        self.count += 1
