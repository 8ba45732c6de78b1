from libc.stdint cimport uint64_t

ctypedef uint64_t Id


cdef extern from *:
    const Id NO_TEXT "0xCBF29CE484222325ULL"


cdef Id id_of(object name) except? 0
cdef Id id_of_column(object name) except? 0
cdef double number_of(object value, str role, object name) except? -1
cpdef tuple feature_of(tuple pair)


cdef inline Id scrambled(Id bits) noexcept nogil:
    """SplitMix64's finaliser. No two inputs give the same output."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline Id with_byte(Id bits, unsigned char byte) noexcept nogil:
    return (bits ^ byte) * 0x100000001B3ULL


cdef inline Id with_letter(Id bits, unsigned int letter) noexcept nogil:
    """Take in each byte of a code point's UTF-8."""
    if letter < 0x80:
        return with_byte(bits, letter)
    cdef int more = 1 + (letter >= 0x800) + (letter >= 0x10000)
    bits = with_byte(bits, 0xFF80 >> more | letter >> 6 * more)
    while more:
        more -= 1
        bits = with_byte(bits, 0x80 | letter >> 6 * more & 0x3F)
    return bits


cdef inline Id id_of_text(const unsigned char* text, Py_ssize_t length) noexcept nogil:
    """FNV-1a, of UTF-8."""
    cdef Id bits = NO_TEXT
    cdef Py_ssize_t i
    for i in range(length):
        bits = with_byte(bits, text[i])
    return scrambled(bits)


cdef inline Id id_of_integer(long long number) noexcept nogil:
    return scrambled(<Id>number + 0x9E3779B97F4A7C15ULL)


cdef inline Id id_with(Id start, Id item) noexcept nogil:
    """Return the id of a tuple with one more item. The empty tuple's id is 0."""
    return scrambled(3 * start + scrambled(item + 1))
