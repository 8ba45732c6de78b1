# Vocabulary: a hash table from feature ids to slots, which are numbered in order of arrival.

from libc.string cimport memset

from sys import intern


@cython.final
cdef class Vocabulary:
    def __cinit__(self):
        self.names = []
        self.rehash(1)

    def __dealloc__(self):
        free(self.buckets)

    cdef int extend(self, list names) except -1:
        cdef Bucket* bucket
        cdef Id id
        if 2 * (len(self.names) + len(names)) > <Py_ssize_t>self.mask:
            self.rehash(2 * (len(self.names) + len(names)) + 1)
        for name in names:
            id = id_of(name)
            bucket = self.find(id)
            if bucket.slot >= 0:
                raise ValueError(f"{name!r} has a slot already")
            bucket[0] = Bucket(id, len(self.names))
            self.names.append(intern(name) if type(name) is str else name)  # All keys share these.
        return 0

    cdef int truncate(self, Py_ssize_t size) except -1:
        del self.names[size:]
        return self.rehash(self.mask + 1)

    cdef int rehash(self, Py_ssize_t count) except -1:
        """Move the slots that are in use to a table of at least this many buckets."""
        cdef Bucket* old = self.buckets
        cdef Py_ssize_t i, old_count = self.mask + 1 if old else 0, size = len(self.names)
        count = 1 << (<object>(count - 1)).bit_length()
        self.buckets, self.mask = <Bucket*>checked_realloc(NULL, count * sizeof(Bucket)), count - 1
        memset(self.buckets, -1, count * sizeof(Bucket))
        for i in range(old_count):
            if 0 <= old[i].slot < size:
                self.find(old[i].id)[0] = old[i]
        free(old)
        return 0
