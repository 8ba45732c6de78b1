# Vocabulary: a hash table from feature ids to slots, which are numbered in order of arrival.
#
# An id's low bits choose a bucket, which is one cache line. An entry there has its other bits and its
# slot. A full bucket overflows into the next. Ids are not kept whole, so growing needs the names.

from libc.string cimport memset

from sys import intern

from streamlearn._kernel.names import CHUNK, NameList

cdef Py_ssize_t MEAN_BUCKET_SIZE = 6  # At most, so that few overflow.


@cython.final
cdef class Vocabulary:
    def __cinit__(self):
        self.names = NameList()
        self.rehash(1)

    def __dealloc__(self):
        free(self.memory)

    cdef int extend(self, list names) except -1:
        if self.size + len(names) > MEAN_BUCKET_SIZE * <Py_ssize_t>(self.mask + 1):
            self.rehash((self.size + len(names) - 1) // MEAN_BUCKET_SIZE + 1)
        if self.size + len(names) < CHUNK:  # The small models of many keys then share their names.
            names = [intern(name) if type(name) is str else name for name in names]
        for name in names:
            self.insert(name)
        self.names.extend(names)
        return 0

    cdef int truncate(self, Py_ssize_t size) except -1:
        self.names.truncate(size)
        return self.rehash(self.mask + 1)

    cdef int rehash(self, Py_ssize_t n_buckets) except -1:
        """Fill a table of at least this many buckets afresh."""
        n_buckets = 1 << (<object>(n_buckets - 1)).bit_length()
        self.memory = checked_realloc(self.memory, (n_buckets + 1) * sizeof(Bucket))
        self.buckets, self.mask, self.size = <Bucket*>aligned(self.memory), n_buckets - 1, 0
        memset(self.buckets, 0, n_buckets * sizeof(Bucket))
        for name in self.names:
            self.insert(name)
        return 0

    cdef int insert(self, object name) except -1:
        cdef Id id = id_of(name), probe = id
        cdef Py_ssize_t i = 0
        if self.find(id) >= 0:
            raise ValueError(f"{name!r} has a slot already")
        while self.buckets[probe & self.mask].low[BUCKET_SIZE - 1]:
            probe += 1
        cdef Bucket* bucket = self.buckets + (probe & self.mask)
        while bucket.low[i]:
            i += 1
        self.size += 1
        bucket.high[i], bucket.low[i] = id >> 32, id & ~<Id>SLOT_MASK | self.size
        return 0
