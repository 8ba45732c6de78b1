# Splits strict CSV into plain numbers, and codes for the distinct texts in all other fields.
#
# The cell rule then sees each distinct text once. polars takes about as long to parse a numeric
# file as our whole run does, so this is not left to it; docs/benchmarks.md has the figures.


@cython.final
cdef class FieldParser(TextCodes):
    """For each column, `slots` gives its index among the numbers, or −1 to keep it as text.

    `groups` says where its texts go: 0 to the row's features, g > 0 to column g − 1 of the other
    codes, and −1 nowhere. Each group numbers its distinct texts from 1, and 0 is an empty field.
    """

    cdef unsigned char delimiter, newline, mark
    cdef const int[::1] slots, groups
    cdef Py_ssize_t slot_count, group_count
    cdef int[::1] group_sizes

    # Where the next row's fields go.
    cdef double* numbers
    cdef int* feature_codes
    cdef int* other_codes

    def __init__(self, bytes delimiter, bytes newline, bytes decimal_mark, slots, groups):
        self.delimiter, self.newline, self.mark = delimiter[0], newline[0], decimal_mark[0]
        self.slots, self.groups = np.array(slots, np.intc), np.array(groups, np.intc)
        self.slot_count, self.group_count = max(slots) + 1, max(0, *groups) + 1

    def parse(self, bytes data, const Py_ssize_t[::1] row_starts):
        """Return the numbers, the features' starts and codes, the other codes, and the texts.

        The rows must be ones that the scanner found plain and whole. The texts are a list of
        (column, text) for each group.
        """
        cdef Py_ssize_t r, column, rows = row_starts.shape[0], width = self.slots.shape[0]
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
        cdef Text p
        self.start_block(data)
        self.group_sizes, self.feature_codes = np.zeros(self.group_count, np.intc), &feature_codes[0]
        with nogil:
            for r in range(rows):
                self.numbers, self.other_codes = &numbers[r, 0], &other_codes[r, 0]
                p, column = self.data + row_starts[r], 0
                while (column := self.read_unquoted(&p, column)) < width:
                    p = self.read_field(p, column) + 1
                    column += 1
                starts[r + 1] = self.feature_codes - &feature_codes[0]
        return outputs[0], outputs[1], outputs[2][: starts[rows]], outputs[3], self.texts()

    cdef inline Py_ssize_t read_unquoted(self, Text* cursor, Py_ssize_t column) except -1 nogil:
        """Read fields up to one that has quotes or is long, and return the column that comes next.

        Their ends are found 64 bytes at a time.
        """
        cdef const int* slots = &self.slots[0]
        cdef unsigned char delimiter = self.delimiter, newline = self.newline, mark = self.mark
        cdef Py_ssize_t width = self.slots.shape[0]
        cdef Text stop, base, field = cursor[0]
        cdef double* numbers = self.numbers
        cdef uint64_t ends
        while column < width and self.data_end - field >= 64 + 9 and (ends := places_of(field, delimiter, newline)):
            base = field
            while ends and column < width:
                stop = base + lowest_bit(ends)
                if slots[column] < 0 or not read_short(field, stop, mark, numbers + slots[column]):
                    if field[0] == QUOTE:
                        cursor[0] = field
                        return column
                    if not self.took_number(field, column):
                        self.add_text(field, stop, column)
                field, ends = stop + 1, ends & (ends - 1)
                column += 1
        cursor[0] = field
        return column

    cdef Text read_field(self, Text field, Py_ssize_t column) except NULL nogil:
        """Read any one field, and return where it ends."""
        cdef Text stop = self.took_number(field, column)
        if not stop:
            stop = self.field_end(field, self.data_end)
            self.add_text(field, stop, column)
        return stop

    cdef inline Text took_number(self, Text field, Py_ssize_t column) noexcept nogil:
        """If the column may hold numbers, store this one or NaN. Return a number's end, or NULL."""
        if self.slots[column] < 0:
            return NULL
        cdef double number = self.read_number(&field, self.data_end)
        self.numbers[self.slots[column]] = number
        return field if number == number else NULL

    cdef inline int add_text(self, Text field, Text stop, Py_ssize_t column) except -1 nogil:
        cdef int group = self.groups[column]
        if group < 0 or stop == field:
            return 0
        cdef Distinct* text = self.find(field, stop - field, column)
        if not text.code:
            self.group_sizes[group] += 1
            text.code = self.group_sizes[group]
        if group:
            self.other_codes[group - 1] = text.code
        else:
            self.feature_codes[0] = text.code
            self.feature_codes += 1
        return 0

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

    cdef list texts(self):
        cdef Py_ssize_t i, column
        cdef list texts = [[] for _ in range(self.group_count)]
        for i in range(self.n_distinct):
            text, column = self.text_at(i), self.distinct[i].column
            if text[0] == '"':
                text = text[1 : text.rindex('"')].replace('""', '"')
            texts[self.groups[column]].append((column, text.strip()))
        return texts
