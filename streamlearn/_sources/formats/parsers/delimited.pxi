# Splits strict CSV into plain numbers, and codes for the distinct texts in all other fields.
#
# The cell rule then sees each distinct text once. polars takes about as long to parse a numeric
# file as our whole run does, so this is not left to it; docs/benchmarks.md has the figures.


cdef struct Distinct:
    Py_ssize_t start, length, column, code


@cython.final
cdef class FieldParser:
    """For each column, `slots` gives its index among the numbers, or −1 to keep it as text.

    `groups` says where its texts go: 0 to the row's features, g > 0 to column g − 1 of the other
    codes, and −1 nowhere. Each group numbers its distinct texts from 1, and 0 is an empty field.
    """

    cdef unsigned char delimiter, newline, mark
    cdef const int[::1] slots, groups
    cdef Py_ssize_t slot_count, group_count
    cdef Py_ssize_t plain_start  # The columns before the first that is kept as text.

    cdef Text data
    cdef Py_ssize_t[:, ::1] distinct
    cdef Py_ssize_t distinct_count
    cdef int[::1] buckets, group_sizes

    def __init__(self, bytes delimiter, bytes newline, bytes decimal_mark, slots, groups):
        self.delimiter, self.newline, self.mark = delimiter[0], newline[0], decimal_mark[0]
        self.slots, self.groups = np.array(slots, np.intc), np.array(groups, np.intc)
        self.slot_count, self.group_count = max(slots) + 1, max(0, *groups) + 1
        self.plain_start = [*slots, -1].index(-1)

    def parse(self, bytes data, const Py_ssize_t[::1] row_starts):
        """Return the numbers, the features' starts and codes, the other codes, and the texts.

        The rows must be ones that the scanner found plain and whole. The texts are a list of
        (column, text) for each group.
        """
        cdef Py_ssize_t r, column, count = 0, rows = row_starts.shape[0], width = self.slots.shape[0]
        outputs = (
            np.empty((rows, self.slot_count)),
            np.zeros(rows + 1, np.intp),
            np.empty(rows * width, np.intc),
            np.zeros((rows, self.group_count - 1), np.intc),
        )
        cdef double[:, ::1] numbers = outputs[0]
        cdef Py_ssize_t[::1] starts = outputs[1]
        cdef int[::1] feature_codes = outputs[2]
        cdef int[:, ::1] other_codes = outputs[3]
        cdef Text p, field, end = <Text>data + len(data)
        cdef int code, slot, group
        cdef const int* slots = &self.slots[0]
        cdef double* row
        cdef double number
        self.data, self.distinct_count = data, 0
        self.group_sizes = np.zeros(self.group_count, np.intc)
        self.make_room(64)
        with nogil:
            for r in range(rows):
                p, row = self.data + row_starts[r], &numbers[r, 0]
                column = self.read_plain_start(&p, end, row) if self.plain_start else 0
                for column in range(column, width):
                    field, slot = p, slots[column]
                    if slot >= 0:
                        row[slot] = number = self.read_number(&p, end)
                        if number == number:
                            p += 1
                            continue
                    p, group = self.field_end(field, end), self.groups[column]
                    code = self.code_of(field, p - field, column) if group >= 0 and p > field else 0
                    p += 1
                    if group > 0:
                        other_codes[r, group - 1] = code
                    elif code:
                        feature_codes[count] = code
                        count += 1
                starts[r + 1] = count
        return outputs[0], outputs[1], outputs[2][:count], outputs[3], self.texts(data)

    cdef Py_ssize_t read_plain_start(self, Text* cursor, Text end, double* row) noexcept nogil:
        """Read a row's first fields for as long as they are bare numbers, and return how many.

        Their ends are found 64 bytes at a time.
        """
        cdef const int* slots = &self.slots[0]
        cdef unsigned char delimiter = self.delimiter, newline = self.newline, mark = self.mark
        cdef Py_ssize_t column = 0, count = self.plain_start
        cdef Text p, stop, base, field = cursor[0]
        cdef uint64_t ends
        cdef double number
        while end - field >= 64 + 9 and (ends := places_of(field, delimiter, newline)):
            base = field
            while ends:
                p, stop = field, base + lowest_bit(ends)
                if not read_short(field, stop, mark, &number):
                    number = read_decimal(&p, mark)
                    if p != stop or not isfinite(number):
                        cursor[0] = field
                        return column
                row[slots[column]], field, ends = number, stop + 1, ends & (ends - 1)
                column += 1
                if column == count:
                    cursor[0] = field
                    return column
        cursor[0] = field
        return column

    cdef inline double read_number(self, Text* cursor, Text end) noexcept nogil:
        """Read a whole field as a finite number and move to its end, or return NaN."""
        cdef Text p = cursor[0]
        cdef bint quoted = p[0] == QUOTE
        if p[0] <= QUOTE:
            p += quoted
            while p[0] == SPACE and self.delimiter != SPACE:
                p += 1
        cdef double number = read_decimal(&p, self.mark)
        if quoted:
            if p[0] != QUOTE:
                return NAN
            p += 1
        if p[0] != self.delimiter and p[0] != self.newline:
            while p[0] == SPACE or p[0] == RETURN and self.newline != RETURN:
                p += 1
            if p[0] != self.delimiter and p[0] != self.newline and p != end:
                return NAN
        cursor[0] = p
        return number if isfinite(number) else NAN

    cdef inline Text field_end(self, Text p, Text end) noexcept nogil:
        cdef bint inside = False
        while p < end and (inside or p[0] != self.delimiter and p[0] != self.newline):
            inside ^= p[0] == QUOTE
            p += 1
        return p

    cdef inline int* bucket_of(self, Text text, Py_ssize_t length, Py_ssize_t column) noexcept nogil:
        """Return the bucket that holds this text's number among the distinct ones, or should."""
        cdef uint64_t hashed = column + 1, mask = self.buckets.shape[0] - 1
        cdef Distinct* known
        cdef Py_ssize_t i
        for i in range(length):
            hashed = (hashed * 0x9E3779B97F4A7C15ULL) ^ text[i]
        hashed = hashed * 0x9E3779B97F4A7C15ULL >> 32
        while self.buckets[hashed & mask]:
            known = <Distinct*>&self.distinct[self.buckets[hashed & mask] - 1, 0]
            if known.length == length and known.column == column:
                if memcmp(self.data + known.start, text, length) == 0:
                    break
            hashed += 1
        return &self.buckets[hashed & mask]

    cdef inline int code_of(self, Text text, Py_ssize_t length, Py_ssize_t column) except -1 nogil:
        if self.distinct_count == self.distinct.shape[0]:
            with gil:
                self.make_room(8 * self.distinct_count)
        cdef int* bucket = self.bucket_of(text, length, column)
        cdef int group = self.groups[column]
        if not bucket[0]:
            self.group_sizes[group] += 1
            (<Distinct*>&self.distinct[self.distinct_count, 0])[0] = Distinct(
                text - self.data, length, column, self.group_sizes[group]
            )
            self.distinct_count += 1
            bucket[0] = self.distinct_count
        return (<Distinct*>&self.distinct[bucket[0] - 1, 0]).code

    cdef int make_room(self, Py_ssize_t capacity) except -1:
        cdef Py_ssize_t i
        cdef Distinct* known
        grown = np.empty((capacity, 4), np.intp)
        if self.distinct_count:
            grown[: self.distinct_count] = self.distinct
        self.distinct, self.buckets = grown, np.zeros(4 * capacity, np.intc)
        for i in range(self.distinct_count):
            known = <Distinct*>&self.distinct[i, 0]
            self.bucket_of(self.data + known.start, known.length, known.column)[0] = i + 1
        return 0

    cdef list texts(self, bytes data):
        cdef Distinct* known
        cdef Py_ssize_t i
        cdef str text
        cdef list texts = [[] for _ in range(self.group_count)]
        for i in range(self.distinct_count):
            known = <Distinct*>&self.distinct[i, 0]
            text = data[known.start : known.start + known.length].decode()
            if data[known.start] == QUOTE:
                text = text[1 : text.rindex('"')].replace('""', '"')
            texts[self.groups[known.column]].append((known.column, text.strip()))
        return texts
