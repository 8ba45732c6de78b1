"""One event as a head sees it: (slot, value) entries in order of slot."""

cimport cython
from libc.stdlib cimport free, qsort, realloc


cdef int by_slot(const void* left, const void* right) noexcept nogil:
    return (<Entry*>left).slot - (<Entry*>right).slot


cdef void* grown(void* memory, size_t size) except NULL nogil:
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
        """Order by slot, so that sums round alike whatever the order of keys or columns.

        Returns whether the entries were in order already.
        """
        cdef Entry* entries = self.entries
        cdef Entry entry
        cdef Py_ssize_t i, j, kept = 0, moves = 0
        cdef bint repeated = False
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
            if moves > 32 * self.count:  # Far from sorted, where insertion is quadratic.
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
        return not (moves or repeated)
