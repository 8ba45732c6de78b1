"""Splits flat JSON objects into columns, many times faster than `json` can make dicts of them.

It vouches only for the punctuation and for plain numbers. Every other value is handed on as it
was spelled, for `json` to read, and at anything unusual it gives up.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport NAN, isfinite
from libc.string cimport memcmp

from streamlearn._decimals cimport Text, read_decimal

import numpy as np

cdef enum:
    QUOTE = 34
    BACKSLASH = 92


@cython.final
cdef class Member:
    """One key's values. Row r has `numbers[r]`, or the `codes[r]`th of `spellings`, from 1."""

    cdef readonly bytes key
    cdef readonly dict spellings
    cdef readonly bint has_numbers
    cdef bint is_numeric
    cdef Py_ssize_t index, last_row


def split_objects(
    bytes data, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] ends, Py_ssize_t most, is_numeric
):
    """Return the members, and their numbers and codes with a line for each, or else None.

    `is_numeric(key)` says whether a member's numbers may lose their spelling.
    """
    cdef Py_ssize_t r, index, rows = starts.shape[0]
    cdef Text p, end, start
    cdef Member member
    cdef list members = []
    cdef dict by_key = {}
    arrays = np.empty((most, rows)), np.empty((most, rows), np.intc)
    cdef double[:, ::1] numbers = arrays[0]
    cdef int[:, ::1] codes = arrays[1]
    cdef double number
    for r in range(rows):
        end, index = <Text>data + ends[r], 0
        p = past_blanks(<Text>data + starts[r], end)
        if p[0] != ord("{"):
            return None
        while True:
            start = past_blanks(p + 1, end)
            member = <Member>members[index] if index < len(members) else None  # Most rows keep one order.
            p = past_text(member.key, start, end) if member is not None else NULL
            if not p:
                p = past_string(start, end)
                if not p:
                    return None
                member = by_key.get(key := spelling(start, p))
            if member is None:
                if len(members) == most:
                    return None
                member = by_key[key] = Member()
                member.key, member.spellings, member.is_numeric = key, {}, is_numeric(key)
                member.index, member.last_row = len(members), -1
                numbers[member.index, :], codes[member.index, :] = NAN, 0
                members.append(member)
            p = past_blanks(p, end)
            if p == end or p[0] != ord(":") or member.last_row == r:
                return None
            member.last_row, index = r, member.index + 1

            p = start = past_blanks(p + 1, end)
            number = read_number(&p) if member.is_numeric else NAN
            if number == number:
                numbers[member.index, r], member.has_numbers = number, True
            else:
                p = past_string(start, end) if start[0] == QUOTE else past_word(start)
                if not p or p == start:
                    return None
                code = member.spellings.setdefault(spelling(start, p), len(member.spellings) + 1)
                codes[member.index, r] = code
            p = past_blanks(p, end)
            if p >= end or p[0] != ord(","):
                break
        if p >= end or p[0] != ord("}") or past_blanks(p + 1, end) != end:
            return None
    return members, *arrays


def items_as_lines(bytes items):
    """Put a line break for each comma between the items of an array. They may be broken JSON."""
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


cdef inline Text past_blanks(Text p, Text end) noexcept:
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


cdef inline double read_number(Text* cursor) noexcept:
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
