cimport cython


cdef struct Entry:
    Py_ssize_t slot
    double value


cdef void* grown(void* memory, size_t size) except NULL nogil


@cython.final
cdef class Row:
    cdef Entry* entries
    cdef Py_ssize_t count, capacity

    cdef bint sort(self) noexcept nogil

    cdef inline int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            self.entries = <Entry*>grown(self.entries, capacity * sizeof(Entry))
            self.capacity = capacity
        return 0

    cdef inline void push(self, Py_ssize_t slot, double value) noexcept nogil:
        self.entries[self.count] = Entry(slot, value)
        self.count += 1
