cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport uint64_t

from streamlearn._compiler cimport prefetch
from streamlearn._kernel.solver cimport Entry, Row, checked_realloc

# Names and their ids

ctypedef uint64_t Id


cdef extern from *:
    const Id FNV_OFFSET "0xCBF29CE484222325ULL"


cdef Id id_of(object name) except? 0
cdef Id id_of_column(object name) except? 0
cdef double number_of(object value, str role, object name) except? -1
cpdef tuple feature_of(tuple pair)


cdef inline Id mix_bits(Id bits) noexcept nogil:
    """SplitMix64's finaliser, which maps distinct inputs to distinct outputs."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline Id fnv_add_byte(Id bits, unsigned char byte) noexcept nogil:
    return (bits ^ byte) * 0x100000001B3ULL


cdef inline Id fnv_add_char(Id bits, unsigned int letter) noexcept nogil:
    """Hash each byte of a code point's UTF-8."""
    if letter < 0x80:
        return fnv_add_byte(bits, letter)
    cdef int more = 1 + (letter >= 0x800) + (letter >= 0x10000)
    bits = fnv_add_byte(bits, 0xFF80 >> more | letter >> 6 * more)
    while more:
        more -= 1
        bits = fnv_add_byte(bits, 0x80 | letter >> 6 * more & 0x3F)
    return bits


cdef inline Id id_of_text(const unsigned char* text, Py_ssize_t length) noexcept nogil:
    """Return the FNV-1a hash of UTF-8 text, with its bits mixed."""
    cdef Id bits = FNV_OFFSET
    cdef Py_ssize_t i
    for i in range(length):
        bits = fnv_add_byte(bits, text[i])
    return mix_bits(bits)


cdef inline Id id_of_integer(long long number) noexcept nogil:
    return mix_bits(<Id>number + 0x9E3779B97F4A7C15ULL)


cdef inline Id id_append(Id start, Id item) noexcept nogil:
    """Return the id of a tuple with one more item. The empty tuple's id is 0."""
    return mix_bits(3 * start + mix_bits(item + 1))


# One event's terms

cdef enum:
    MAX_TERMS = 100_000  # The most that one transformer may make of one event.


cdef struct Term:
    Id id  # Always the `id_of` its name.
    Id group  # The `id_of_column` of its column, or the id of its namespace, or 0.
    double value
    PyObject* transformer  # The one that made it. If this is NULL, its name is `names[left]`.
    int left, right  # For the transformer's own use, such as the indices of the source terms.
    bint is_numeric  # Whether it is a column's own number, and not a category or a word.


@cython.final
cdef class Terms:
    cdef Term* items
    cdef Py_ssize_t count, capacity
    cdef object names  # Any sequence.
    cdef Terms scratch  # What a transformer puts here stays in place until the next event.

    cdef object name(self, const Term* term)
    cdef list describe(self, display_name)
    cdef void sort(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil

    cdef inline int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            self.items = <Term*>checked_realloc(self.items, 2 * capacity * sizeof(Term))
            self.capacity = 2 * capacity
        return 0

    cdef inline void push(self, Term term) noexcept nogil:
        self.items[self.count] = term
        self.count += 1


cdef class Transformer:
    cdef int transform(self, Terms terms) except -1 nogil
    cdef object name(self, Terms terms, const Term* term)
    cdef list sources(self, Terms terms, const Term* term)


# The features of a block of events

cdef struct NumericColumn:
    const char* start
    Py_ssize_t stride


cdef struct Feature:
    Id id, group
    double value
    bint is_numeric


cdef struct ListedFeature:  # Of a sparse format. It is small, as a second core has to fetch it.
    Id id
    double value


cdef inline double number_at(const NumericColumn* column, Py_ssize_t r) noexcept nogil:
    return (<const double*>(column.start + r * column.stride))[0]


@cython.final
cdef class Features:
    cdef readonly list arrays, cells
    cdef NumericColumn* columns
    cdef Py_ssize_t width  # The number of numeric columns.
    cdef bint is_row_major  # Whether those form one contiguous matrix.
    cdef bint is_complete  # Whether they are known to have no missing value.
    cdef readonly const Py_ssize_t[::1] starts
    cdef readonly const int[::1] codes
    cdef const double[::1] scales
    cdef bint scaled
    # The numeric columns come first in these two, and then the features of each cell.
    cdef readonly object names
    cdef Feature* features
    cdef Py_ssize_t[::1] cell_starts  # Where each cell's features begin.
    cdef Py_ssize_t longest_cell
    # For sparse formats, in place of `features`: an array of each occurrence, and one of its group.
    cdef readonly object listing, listed_groups
    cdef const ListedFeature* listed_features
    cdef const Id* group_ids

    cdef int gather(self, Py_ssize_t r, Terms terms) except -1 nogil
    cdef const double* dense_rows(
        self, Py_ssize_t r, Py_ssize_t n_rows, double* buffer, double max_value
    ) noexcept nogil

    cdef inline void prefetch_row(self, Py_ssize_t r) noexcept nogil:
        """A cache line holds a column's values for 8 rows, so each row fetches every 8th column."""
        cdef Py_ssize_t i
        for i in range(r % 8, self.width, 8):
            prefetch(self.columns[i].start + r * self.columns[i].stride)

    cdef inline bint has_cells(self, Py_ssize_t r) noexcept nogil:
        return self.starts[r] != self.starts[r + 1]

    cdef inline bint refill(self, Py_ssize_t r, Row row, double max_value) noexcept nogil:
        """Overwrite the values of a row that holds the numeric columns in order.

        Return False if row `r` has cells, a missing value or a value that is too large.
        """
        cdef Entry* entries = row.entries
        cdef const NumericColumn* columns = self.columns
        cdef double value
        cdef Py_ssize_t i
        for i in range(self.width):
            entries[i].value = value = number_at(columns + i, r)
            if not fabs(value) <= max_value:
                return False
        return not self.has_cells(r)


# Times

cdef struct Timestamp:
    double time  # In seconds since 1970, or NaN.
    double offset  # Of local time from UTC, in seconds.
    double has_zone  # Whether the input gave that offset.


cdef struct TimeParts:  # An event's time may come in several cells.
    Timestamp date, time_of_day
    int year  # Of the date if that is a bare year, or else 0.
    bint has_day  # Whether the date names its day.
    int month, week, day, hour, minute  # From cells of one field each, or else 0.
    int cells, needed  # How many cells there were, and how many the date calls for.


@cython.final
cdef class TimeCell(list):
    cdef object when
    cdef bint has_date, has_day
    cdef str field
    cdef int number

    cdef int add_to(self, TimeParts* parts) except -1


cdef inline TimeParts no_time_parts() noexcept nogil:
    return TimeParts(Timestamp(NAN, 0, 0), Timestamp(0, 0, 0), 0, True, 0, 0, 0, 0, 0, 0, 0)


cdef Timestamp combine_time_parts(TimeParts parts) noexcept nogil
