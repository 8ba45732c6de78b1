# Columns as CSV rows. Python's formatting, or importing polars, would double a run's time.

from libc.math cimport isnan
from libc.string cimport memcpy

from streamlearn._decimals cimport write_decimal, write_digits

import numpy as np

cdef enum:
    NUMBER_BYTES = 52  # The most that writing a number and its comma touches.
    MAX_COLUMNS = 32


cdef struct CsvColumn:
    const double* numbers
    const int* codes
    const char* text
    const Py_ssize_t* bounds


def csv_rows(const double[:] events, list columns):
    """Return numbered rows. A column is floats, with NaN for empty, or (codes, quoted texts)."""
    cdef CsvColumn[MAX_COLUMNS] table
    cdef Py_ssize_t count = events.shape[0]
    cdef Py_ssize_t r, j, start, length, width = len(columns), size = count * NUMBER_BYTES
    cdef const double[::1] numbers
    cdef const int[::1] codes
    cdef const Py_ssize_t[::1] bounds
    assert width <= MAX_COLUMNS
    held = []  # Keeps the buffers alive.
    for j, column in enumerate(columns):
        if isinstance(column, tuple):
            lengths = np.array([0, *map(len, column[1])], np.intp)
            held.append((np.ascontiguousarray(column[0]), b"".join(column[1]), lengths.cumsum()))
            codes, text, bounds = held[j]
            table[j] = CsvColumn(NULL, &codes[0], text, &bounds[0])
            size += count + lengths[1:][column[0]].sum()
        else:
            held.append(np.ascontiguousarray(column))
            numbers = held[j]
            table[j] = CsvColumn(&numbers[0], NULL, NULL, NULL)
            size += count * NUMBER_BYTES

    buffer = np.empty(size, np.uint8)
    cdef unsigned char[::1] view = buffer
    cdef char* out = <char*>&view[0]
    with nogil:
        for r in range(count):
            out = write_digits(out, <long long>events[r], 0)
            for j in range(width):
                out[0] = ord(",")
                out += 1
                if table[j].numbers:
                    out = write_number(out, table[j].numbers[r])
                else:
                    start = table[j].bounds[table[j].codes[r]]
                    length = table[j].bounds[table[j].codes[r] + 1] - start
                    out = <char*>memcpy(out, table[j].text + start, length) + length
            out[0] = ord("\n")
            out += 1
    return buffer[: out - <char*>&view[0]].data


cdef inline char* write_number(char* out, double value) noexcept nogil:
    if isnan(value):
        return out
    if value == 0:
        return write_digits(out, 0, 1)
    cdef char* end = write_decimal(out, value)
    return end if end else write_repr(out, value)


cdef char* write_repr(char* out, double value) noexcept with gil:
    """Kept apart, since a function with a Python variable takes the GIL on every call."""
    text = repr(value).encode()
    return <char*>memcpy(out, <const char*>text, len(text)) + len(text)
