# Numbers the distinct texts of a block, so that Python sees each of them only once.

cdef uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL


cdef struct Distinct:
    uint64_t head  # Its first eight bytes, which are all that most texts have.
    int start, length, column, code


cdef class TextCodes:
    cdef Text data, data_end
    cdef Distinct* distinct  # In order of arrival.
    cdef Py_ssize_t n_distinct, capacity
    cdef int* buckets  # One more than an index into `distinct`, or 0. There are 4 for each.

    def __dealloc__(self):
        free(self.distinct)
        free(self.buckets)

    @cython.final
    cdef int start_block(self, bytes data) except -1:
        self.data, self.data_end, self.n_distinct = data, <Text>data + len(data), 0
        return self.make_room(max(self.capacity // 2, 64))

    @cython.final
    cdef inline Distinct* find(self, Text text, int length, int column) except NULL nogil:
        """Return the entry for a text in a column. A new one has the code 0, for the caller to set."""
        cdef uint64_t head = self.word_at(text, length)
        cdef int* bucket = self.bucket_of(text, head, length, column)
        if bucket[0]:
            return self.distinct + bucket[0] - 1
        self.distinct[self.n_distinct] = Distinct(head, text - self.data, length, column, 0)
        self.n_distinct += 1
        bucket[0] = self.n_distinct
        if self.n_distinct == self.capacity:
            self.make_room(8 * self.capacity)
        return self.distinct + self.n_distinct - 1

    @cython.final
    cdef inline uint64_t word_at(self, Text text, int length) noexcept nogil:
        """Return up to eight bytes as one number. There must be at least one."""
        cdef uint64_t word = 0
        if self.data_end - text < 8:
            memcpy(&word, text, length)
            return word
        memcpy(&word, text, 8)
        return word & ~<uint64_t>0 >> 64 - 8 * min(length, 8)

    @cython.final
    cdef inline int* bucket_of(self, Text text, uint64_t head, int length, int column) noexcept nogil:
        cdef uint64_t hashed = (head + column * GOLDEN_RATIO) * GOLDEN_RATIO, mask = 4 * self.capacity - 1
        cdef const Distinct* known
        cdef int i
        for i in range(8, length, 8):
            hashed = (hashed ^ hashed >> 32 ^ self.word_at(text + i, length - i)) * GOLDEN_RATIO
        hashed = (hashed ^ hashed >> 32) * GOLDEN_RATIO >> 32
        while self.buckets[hashed & mask]:
            known = self.distinct + self.buckets[hashed & mask] - 1
            if known.head == head and known.column == column and known.length == length:
                if length <= 8 or memcmp(self.data + known.start, text, length) == 0:
                    break
            hashed += 1
        return self.buckets + (hashed & mask)

    @cython.final
    cdef int make_room(self, Py_ssize_t capacity) except -1 nogil:
        cdef const Distinct* known
        cdef Py_ssize_t i
        self.distinct = <Distinct*>checked_realloc(self.distinct, capacity * sizeof(Distinct))
        self.buckets = <int*>checked_realloc(self.buckets, 4 * capacity * sizeof(int))
        self.capacity = capacity
        memset(self.buckets, 0, 4 * capacity * sizeof(int))
        for i in range(self.n_distinct):
            known = self.distinct + i
            self.bucket_of(self.data + known.start, known.head, known.length, known.column)[0] = i + 1
        return 0

    @cython.final
    cdef inline str text_at(self, Py_ssize_t i):
        return (<const char*>self.data + self.distinct[i].start)[: self.distinct[i].length].decode()


def code_texts(bytes data, const int[:] starts, const int[:] ends):
    """Return a code for each range of bytes, and the distinct texts from code 1. Empty ones get 0."""
    cdef TextCodes texts = TextCodes()
    cdef const Distinct* text
    cdef Py_ssize_t i
    codes = np.zeros(starts.shape[0], np.intc)
    cdef int[::1] found = codes
    texts.start_block(data)
    with nogil:
        for i in range(starts.shape[0]):
            if starts[i] < ends[i]:
                text = texts.find(texts.data + starts[i], ends[i] - starts[i], 0)
                found[i] = text - texts.distinct + 1
    return codes, [texts.text_at(i) for i in range(texts.n_distinct)]
