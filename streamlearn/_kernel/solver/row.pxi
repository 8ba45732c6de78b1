# Row: one event as a solver sees it, a sparse vector of (slot, value) entries in order of slot.

from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcpy, memset

cimport streamlearn._compiler  # For WIDEST.

cdef enum:
    SHORT = 64


cdef extern from * nogil:
    """
    /* Count the keys below each one. Unlike insertion sort, this has no branch to mispredict. */
    WIDEST static void rank_keys(const int* restrict keys, int* restrict ranks, int count) {
        for (int first = 0; first < count; first += 8) {
            Octet below = {0};
            for (int j = 0; j < count; j++) count_greater(below, keys + first, keys[j]);
            *(Octet*)(ranks + first) = below;
        }
    }
    """
    void rank_keys(const int* keys, int* ranks, int count)


cdef int by_slot(const void* left, const void* right) noexcept nogil:
    return (<Entry*>left).slot - (<Entry*>right).slot


cdef inline bint is_increasing(const Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, gaps = 0
    for i in range(1, count):
        gaps |= entries[i].slot - entries[i - 1].slot - 1
    return gaps >= 0


cdef inline bint sort_short(Entry* entries, Py_ssize_t count) noexcept nogil:
    """Return False, and leave the entries as they are, if two have the same slot."""
    cdef Entry[SHORT] unsorted
    cdef int[SHORT + 8] keys
    cdef int[SHORT] ranks
    cdef Py_ssize_t i, total = 0
    memset(keys + count, 0, 8 * sizeof(int))
    for i in range(count):
        keys[i] = entries[i].slot
    memcpy(unsorted, entries, count * sizeof(Entry))
    rank_keys(keys, ranks, count)
    for i in range(count):
        entries[ranks[i]] = unsorted[i]
        total += ranks[i]
    if 2 * total == count * (count - 1):  # Ties would share the lower rank.
        return True
    memcpy(entries, unsorted, count * sizeof(Entry))
    return False


cdef void sort_long(Entry* entries, Py_ssize_t count) noexcept nogil:
    """Wide rows are usually nearly sorted, which suits insertion sort."""
    cdef Entry entry
    cdef Py_ssize_t i, j, moves = 0
    for i in range(1, count):
        entry, j = entries[i], i
        while j and entries[j - 1].slot > entry.slot:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = entry
        moves += i - j
        if moves > 32 * count:
            qsort(entries, count, sizeof(Entry), by_slot)
            return


cdef void* checked_realloc(void* memory, size_t size) except NULL nogil:
    memory = realloc(memory, size)
    if memory == NULL:
        with gil:
            raise MemoryError
    return memory


@cython.final
cdef class Row:
    def __dealloc__(self):
        free(self.entries)

    cdef bint sort(self) noexcept nogil:
        """Order by slot, so that sums round the same way whatever the order of the columns.

        Returns whether the entries were in order already.
        """
        cdef Entry* entries = self.entries
        cdef Py_ssize_t i, kept = 0
        if is_increasing(entries, self.count):
            return True
        if self.count <= SHORT and sort_short(entries, self.count):
            return False
        sort_long(entries, self.count)
        if not is_increasing(entries, self.count):  # {"a": "b"} and {"a=b": 1} name one feature.
            for i in range(1, self.count):
                if entries[i].slot == entries[kept].slot:
                    entries[kept].value += entries[i].value
                else:
                    kept += 1
                    entries[kept] = entries[i]
            self.count = kept + 1
        return False
