cimport cython

from streamlearn._kernel.names cimport Id


cdef struct Bucket:
    Id id
    Py_ssize_t slot  # Or −1, if the bucket is free.


@cython.final
cdef class Vocabulary:
    cdef list names  # By slot.
    cdef Bucket* buckets
    cdef Id mask

    cdef int extend(self, list names) except -1
    cdef int truncate(self, Py_ssize_t size) except -1
    cdef int spread(self, Py_ssize_t count) except -1

    cdef inline Bucket* find(self, Id id) noexcept nogil:
        """Return the bucket that holds this id, or else the free one that would."""
        cdef Id place = id
        while self.buckets[place & self.mask].id != id and self.buckets[place & self.mask].slot >= 0:
            place += 1
        return self.buckets + (place & self.mask)
