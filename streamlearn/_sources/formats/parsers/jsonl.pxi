# Splits flat JSON objects into columns, many times faster than `json` can make dicts of them.
#
# It checks only the punctuation and plain numbers. Every other value is passed on as text, for
# `json` to read. At anything unusual it gives up, and the caller uses `json` for the whole block.


@cython.final
cdef class JsonColumn:
    """One key's values. Row r has `numbers[r]`, or the `codes[r]`th of `spellings`, from 1."""

    cdef readonly bytes key
    cdef readonly dict spellings
    cdef readonly bint has_numbers
    cdef bint is_numeric
    cdef Py_ssize_t index, last_row


def split_objects(
    bytes data, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] ends, Py_ssize_t most, is_numeric
):
    """Return the columns, with a row of numbers and a row of codes for each, or else None.

    `is_numeric(key)` says whether a key's numbers may be parsed, which loses their text.
    """
    cdef Py_ssize_t r, index, rows = starts.shape[0]
    cdef Text p, end, start
    cdef JsonColumn column
    cdef list columns = []
    cdef dict by_key = {}
    arrays = np.empty((most, rows)), np.empty((most, rows), np.intc)
    cdef double[:, ::1] numbers = arrays[0]
    cdef int[:, ::1] codes = arrays[1]
    cdef double number
    for r in range(rows):
        end, index = <Text>data + ends[r], 0
        p = past_json_space(<Text>data + starts[r], end)
        if p[0] != ord("{"):
            return None
        while True:
            start = past_json_space(p + 1, end)
            # Most rows have their keys in the same order.
            column = <JsonColumn>columns[index] if index < len(columns) else None
            p = past_text(column.key, start, end) if column is not None else NULL
            if not p:
                p = past_string(start, end)
                if not p:
                    return None
                column = by_key.get(key := spelling(start, p))
            if column is None:
                if len(columns) == most:
                    return None
                column = by_key[key] = JsonColumn()
                column.key, column.spellings, column.is_numeric = key, {}, is_numeric(key)
                column.index, column.last_row = len(columns), -1
                numbers[column.index, :], codes[column.index, :] = NAN, 0
                columns.append(column)
            p = past_json_space(p, end)
            if p == end or p[0] != ord(":") or column.last_row == r:
                return None
            column.last_row, index = r, column.index + 1

            p = start = past_json_space(p + 1, end)
            number = read_json_number(&p) if column.is_numeric else NAN
            if number == number:
                numbers[column.index, r], column.has_numbers = number, True
            else:
                p = past_string(start, end) if start[0] == QUOTE else past_word(start)
                if not p or p == start:
                    return None
                code = column.spellings.setdefault(spelling(start, p), len(column.spellings) + 1)
                codes[column.index, r] = code
            p = past_json_space(p, end)
            if p >= end or p[0] != ord(","):
                break
        if p >= end or p[0] != ord("}") or past_json_space(p + 1, end) != end:
            return None
    return columns, *arrays


def items_as_lines(bytes items):
    """Replace each comma between an array's items by a line break. The items may be invalid JSON.
    """
    lines = bytearray(items)
    cdef unsigned char* out = lines
    cdef Text text = items, p = text, end = text + len(items)
    cdef Py_ssize_t depth = 0
    while p and p < end:
        if p[0] == QUOTE:
            p = past_string(p, end)
            continue
        depth += (p[0] in b"[{") - (p[0] in b"]}")
        if p[0] == ord(",") and depth == 0:
            out[p - text] = ord("\n")
        p += 1
    return bytes(lines)


cdef inline bytes spelling(Text start, Text end):
    return PyBytes_FromStringAndSize(<const char*>start, end - start)


cdef inline Text past_text(bytes text, Text p, Text end) noexcept:
    cdef Py_ssize_t length = len(text)
    return p + length if length <= end - p and memcmp(<const char*>text, p, length) == 0 else NULL


cdef inline bint is_digit(unsigned char letter) noexcept:
    return ord("0") <= letter <= ord("9")


cdef inline Text past_json_space(Text p, Text end) noexcept:
    while p < end and p[0] in b" \t\r\n":
        p += 1
    return p


cdef inline Text past_string(Text p, Text end) noexcept:
    if p >= end or p[0] != QUOTE:
        return NULL
    p += 1
    while p < end and p[0] != QUOTE:
        p += 1 + (p[0] == BACKSLASH)
    return p + 1 if p < end else NULL


cdef inline Text past_word(Text p) noexcept:
    while is_digit(p[0]) or ord("a") <= p[0] | 32 <= ord("z") or p[0] in b"+-.":
        p += 1
    return p


cdef inline double read_json_number(Text* cursor) noexcept:
    """Read a finite number as JSON spells them, or return NaN. `-0` is whole, so has no sign."""
    cdef Text first = cursor[0] + (cursor[0][0] == ord("-")), p = first
    while is_digit(p[0]):
        p += 1
    if p == first or first[0] == ord("0") and p > first + 1:
        return NAN
    if p[0] == ord(".") and not is_digit(p[1]):
        return NAN
    cdef bint negative = first > cursor[0]
    cdef double number = read_decimal(cursor, ord("."))
    return number if isfinite(number) and not (negative and number == 0) else NAN
