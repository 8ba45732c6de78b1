# Row: one event as a solver sees it, a sparse vector of (slot, value) entries in order of slot.

from libc.limits cimport INT_MAX
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcpy

cdef enum:
    SHORT = 64


cdef int by_slot(const void* left, const void* right) noexcept nogil:
    return (<Entry*>left).slot - (<Entry*>right).slot


cdef inline bint is_short_and_shuffled(const Entry* entries, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, descents = 0, bits = entries[0].slot if count else 0
    for i in range(1, count if count <= SHORT else 0):
        descents += entries[i - 1].slot > entries[i].slot
        bits |= entries[i].slot
    return descents > 2 + count // 8 and bits < INT_MAX // SHORT


cdef void sort_by_rank(Entry* entries, Py_ssize_t count) noexcept nogil:
    """Place each entry by its rank. Unlike insertion sort, this has no branch to mispredict."""
    cdef Entry[SHORT] unsorted
    cdef int[SHORT] keys
    cdef int i, j, rank, padded = (count + 3) & ~3
    for i in range(padded):
        keys[i] = entries[i].slot * SHORT + i if i < count else INT_MAX
    memcpy(unsorted, entries, count * sizeof(Entry))
    for i in range(count):
        rank = 0
        for j in range(padded):
            rank += keys[j] < keys[i]
        entries[rank] = unsorted[i]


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
        cdef Entry entry
        cdef Py_ssize_t i, j, kept = 0, moves = 0
        cdef bint repeated = False, shuffled = is_short_and_shuffled(entries, self.count)
        if shuffled:
            sort_by_rank(entries, self.count)
        for i in range(1, self.count):
            entry = entries[i]
            if entries[i - 1].slot < entry.slot:
                continue
            j = i
            while j and entries[j - 1].slot > entry.slot:
                entries[j] = entries[j - 1]
                j -= 1
            entries[j] = entry
            if j and entries[j - 1].slot == entry.slot:
                repeated = True
            moves += i - j
            if moves > 32 * self.count:  # Far from sorted, where insertion sort is quadratic.
                qsort(entries, self.count, sizeof(Entry), by_slot)
                repeated = True
                break
        if repeated:  # {"a": "b"} and {"a=b": 1} name one feature.
            for i in range(1, self.count):
                if entries[i].slot == entries[kept].slot:
                    entries[kept].value += entries[i].value
                else:
                    kept += 1
                    entries[kept] = entries[i]
            self.count = kept + 1
        return not (moves or repeated or shuffled)
