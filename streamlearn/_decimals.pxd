"""Fast parsing and formatting of decimal numbers, in exact agreement with Python's `float`."""

from libc.float cimport LDBL_EPSILON
from libc.math cimport NAN, fabs, llrintl
from libc.stdint cimport uint64_t
from libc.stdlib cimport strtod
from libc.string cimport memcpy

from streamlearn._compiler cimport lowest_bit

ctypedef const unsigned char* Text

cdef enum:
    ZERO = 48

cdef extern from *:
    """
    static const double TENS[] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    """
    const double* TENS  # The powers of ten that a float holds exactly.


cdef inline double nearest_float(uint64_t digits, Py_ssize_t places) noexcept nogil:
    """Return the float nearest to digits / 10^places, or NaN if the fast method cannot tell."""
    if digits < <uint64_t>1 << 53:  # Both are exact, so the division rounds only once.
        return <double><long long>digits / TENS[places]
    # Rounding twice is harmless unless the quotient lies close to half way between two floats.
    cdef long double wide = <long double>digits / TENS[places]
    cdef double value = <double>(wide * (1 + 2 * LDBL_EPSILON))
    return value if value == <double>(wide * (1 - 2 * LDBL_EPSILON)) else NAN


cdef inline Text read_digits(Text p, uint64_t* digits) noexcept nogil:
    cdef uint64_t total = digits[0], digit = <uint64_t>p[0] - ZERO
    while digit < 10:
        total = 10 * total + digit
        p += 1
        digit = <uint64_t>p[0] - ZERO
    digits[0] = total
    return p


cdef inline bint read_short(Text p, Text end, unsigned char mark, double* value) noexcept nogil:
    """Parse a number of up to eight characters as one 64-bit word. Return whether that worked.

    Nine bytes from `p` must be readable.
    """
    cdef bint negative = p[0] == ord("-")
    cdef uint64_t word, others, before, length = end - p - negative
    cdef int point = 56  # The offset of the decimal mark, in bits.
    if length - 1 >= 8:
        return False
    memcpy(&word, p + negative, 8)
    word = (word ^ 0x3030303030303030ULL) << 64 - 8 * length
    others = (word | word + 0x0606060606060606ULL) & 0xF0F0F0F0F0F0F0F0ULL
    if others:
        point = lowest_bit(others) & 56
        if others >> point > 0xFF or (word >> point) & 0xFF != mark ^ ZERO or length == 1:
            return False
        before = word & (<uint64_t>1 << point) - 1
        word = word & ~(<uint64_t>0xFF << point) ^ before | before << 8
    word = (word * 2561 >> 8) & 0x00FF00FF00FF00FFULL  # 10 · 2^8 + 1, which joins pairs of digits,
    word = (word * 6553601 >> 16) & 0x0000FFFF0000FFFFULL  # then pairs of those,
    word = word * 42949672960001ULL >> 32  # and the halves.
    value[0] = <double><long long>word / (TENS[7 - (point >> 3)] * (1 - 2 * negative))
    return True


cdef inline double read_decimal(Text* cursor, unsigned char mark) noexcept nogil:
    """Read a number and move past it, or return NaN."""
    cdef bint negative = cursor[0][0] == ord("-")
    cdef uint64_t digits = 0
    cdef Text first = cursor[0] + negative, p = read_digits(first, &digits)
    cdef Py_ssize_t count = p - first, places = 0
    cdef double value
    cdef char* stop
    if p[0] == mark:
        first = p + 1
        p = read_digits(first, &digits)
        places = p - first
    if count + places == 0:
        return NAN
    if count + places <= 19 and p[0] | 32 != ord("e"):
        value = nearest_float(digits, places)
        if value == value:
            cursor[0] = p
            return value * (1 - 2 * negative)
    # strtod stops at a decimal comma, so the caller leaves such a cell to the cell rule.
    value = strtod(<const char*>cursor[0], &stop)
    cursor[0] = <Text>stop
    return value


cdef inline char* write_digits(char* out, uint64_t digits, Py_ssize_t places) noexcept nogil:
    """Write digits / 10^places without needless zeros, and return the end. It needs 49 bytes."""
    cdef char[56] padded  # 24 digits, and room to copy a fixed length from any of them.
    cdef unsigned int four
    cdef Py_ssize_t i, first = 0, point = 24 - places, last = 24
    for i in range(20, -4, -4):  # Four at a time, as each division waits for the one before.
        four, digits = digits % 10_000, digits // 10_000
        padded[i], padded[i + 1] = ZERO + four // 1000, ZERO + four // 100 % 10
        padded[i + 2], padded[i + 3] = ZERO + four // 10 % 10, ZERO + four % 10
        if digits == 0 and i < point:
            first = i
            break
    while first < point - 1 and padded[first] == ZERO:
        first += 1
    while last > point + 1 and padded[last - 1] == ZERO:
        last -= 1
    out = <char*>memcpy(out, padded + first, 24) + point - first
    if places:
        out[0] = ord(".")
        out = <char*>memcpy(out + 1, padded + point, 24) + last - point
    return out


cdef inline char* write_decimal(char* out, double value) noexcept nogil:
    """Write a float so that it reads back the same. Return NULL if it is very large or small."""
    cdef double size = fabs(value)
    cdef uint64_t digits
    cdef Py_ssize_t places, fewest = 14
    if not 1e-4 <= size < 1e14:
        return NULL
    while size >= TENS[15 - fewest]:
        fewest -= 1
    while size * TENS[fewest] < 1e14:
        fewest += 1
    for places in range(fewest, fewest + 3):  # 15, 16 or 17 significant digits.
        digits = llrintl(<long double>size * TENS[places])
        if nearest_float(digits, places) == size:
            out[0] = ord("-")
            return write_digits(out + (value < 0), digits, places)
    return NULL
