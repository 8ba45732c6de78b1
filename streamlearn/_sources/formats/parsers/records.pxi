# Finds where records end and how many fields they have.
#
# Every row must be accounted for by line, and a resumed run needs each row's offset.


cpdef enum RecordKind:
    PLAIN  # Strict CSV.
    LOOSE  # It has stray quotes or returns, or may repeat the header, so Python checks it.
    BLANK
    OPEN_QUOTE  # One line, whose quote does not close properly.


cdef struct ScannedRecord:
    Py_ssize_t end, lines, fields, kind


cdef enum:
    UNFINISHED = -1


cdef unsigned int signature(const unsigned char* text, Py_ssize_t length) noexcept nogil:
    """Hash a text's ASCII letters and digits, ignoring their order and case."""
    cdef unsigned int total = 0
    cdef unsigned char c
    cdef Py_ssize_t i
    for i in range(length):
        c = text[i] | 32
        total += c * c * ((<unsigned char>(c - 97) < 26) | (<unsigned char>(text[i] - 48) < 10))
    return total


cdef inline Py_ssize_t count_of(
    unsigned char sign, const unsigned char* text, Py_ssize_t length
) noexcept nogil:
    """Count a byte's occurrences. A one-byte counter lets the compiler vectorise the loop."""
    cdef Py_ssize_t start, i, total = 0
    cdef unsigned char count
    for start in range(0, length, 240):
        count = 0
        for i in range(start, min(start + 240, length)):
            count += text[i] == sign
        total += count
    return total


@cython.final
cdef class Scanner:
    """Any of `delimiters` ends a field. With none, as for JSON Lines, a record is a line."""

    cdef unsigned char delimiter, newline
    cdef bint[256] separates
    cdef bint quoting
    cdef Py_ssize_t width, max_bytes, max_lines
    cdef bint[256] begins_name
    cdef unsigned int header_signature

    def __init__(self, bytes delimiters, bytes newline, list names, max_bytes, max_lines):
        for name in filter(None, names):
            self.begins_name[name.encode()[0] | 32] = True
        header = "".join(names).encode()
        self.header_signature = signature(header, len(header))
        for delimiter in delimiters:
            self.delimiter = delimiter
            self.separates[self.delimiter] = True
        self.newline, self.quoting = newline[0], bool(delimiters)
        self.width, self.max_bytes, self.max_lines = len(names), max_bytes, max_lines

    def scan(self, bytes data, Py_ssize_t start, bint final, Py_ssize_t most):
        """Return rows of (end, lines, fields, kind) for up to `most` whole records from `start`."""
        found = np.empty((min(most, len(data) - start), 4), np.intp)
        cdef Py_ssize_t[:, ::1] records = found
        cdef const unsigned char* text = data
        cdef Py_ssize_t size = len(data), count = 0
        cdef ScannedRecord record
        with nogil:
            while start < size and count < records.shape[0]:
                record = self.read(text + start, size - start, final)
                if record.kind == UNFINISHED or record.end > self.max_bytes:
                    break
                if record.kind == PLAIN and self.may_be_header(text + start, record.end):
                    record.kind = LOOSE
                start = record.end = start + record.end
                (<ScannedRecord*>&records[count, 0])[0] = record
                count += 1
        return found[:count]

    cdef ScannedRecord read(self, const unsigned char* text, Py_ssize_t size, bint final) noexcept nogil:
        cdef const unsigned char* stop = <unsigned char*>memchr(text, self.newline, size)
        if stop == NULL and not final:
            return ScannedRecord(0, 0, 0, UNFINISHED)
        cdef Py_ssize_t length = size if stop == NULL else stop - text
        cdef ScannedRecord line = ScannedRecord(length + (stop != NULL), 1, 1, PLAIN)
        if self.quoting and memchr(text, QUOTE, length):
            return self.read_quoted(text, size, final, line.end)
        line.fields += count_of(self.delimiter, text, length)
        if self.is_blank(text, length):
            line.kind = BLANK
        elif memchr(text, RETURN, length - 1) or self.newline != 10 and memchr(text, 10, length):
            line.kind = LOOSE
        return line

    cdef bint may_be_header(self, const unsigned char* text, Py_ssize_t length) noexcept nogil:
        cdef Py_ssize_t i = 0
        while i < length - 1 and (text[i] in b' "\t' or self.separates[text[i]]):
            i += 1
        if text[i] < 128 and not self.begins_name[text[i] | 32]:
            return False
        return self.width and signature(text, length) == self.header_signature

    cdef bint is_blank(self, const unsigned char* text, Py_ssize_t length) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(length):
            if not (self.separates[text[i]] or text[i] in b" \t\r\n"):
                return False
        return True

    cdef ScannedRecord read_quoted(
        self, const unsigned char* text, Py_ssize_t size, bint final, Py_ssize_t first_line_end
    ) noexcept nogil:
        cdef ScannedRecord record = ScannedRecord(0, 1, 1, PLAIN)
        cdef ScannedRecord open_quote = ScannedRecord(first_line_end, 1, 0, OPEN_QUOTE)
        cdef bint inside = False, closed = False, begun = False, stray = False, filled = False
        cdef Py_ssize_t i = 0
        cdef unsigned char c
        while i < size:
            c = text[i]
            i += 1
            if record.lines > 1 and (i > self.max_bytes or record.lines > self.max_lines):
                return open_quote
            if inside:
                inside = c != QUOTE
                closed = not inside
                record.lines += c == self.newline
                filled |= inside and c > SPACE
            elif c == self.newline:
                break
            elif self.separates[c]:
                record.fields += 1
                begun = closed = False
            elif c == QUOTE and (not begun or closed and text[i - 2] == QUOTE):
                inside = True
                filled |= begun
                begun = True
                if not closed and i > 1 and not self.separates[text[i - 2]]:
                    record.kind = LOOSE
            elif c in b" \r\n":
                if c != SPACE and not (i < size and text[i] == self.newline) or c == SPACE and closed:
                    record.kind = LOOSE
            else:
                if closed or c == QUOTE:
                    record.kind, stray = LOOSE, stray or closed
                if stray and record.lines > 1:
                    return open_quote
                begun = filled = True
        else:
            if not final:
                return ScannedRecord(0, 0, 0, UNFINISHED)
            if inside:
                return open_quote
        # Two stray quotes must not swallow the rows between them.
        if record.lines > 1 and self.width and record.fields != self.width:
            return open_quote
        record.end = i
        if not filled:
            record.kind = BLANK
        return record
