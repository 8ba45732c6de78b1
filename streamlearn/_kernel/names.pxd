from libc.stdint cimport uint64_t

ctypedef uint64_t Id


cdef Id id_of(object name) except? 0
cdef double number_of(object value, str role, object name) except? -1
cpdef tuple feature_of(tuple pair)


cdef inline Id scrambled(Id bits) noexcept nogil:
    """SplitMix64's finaliser. No two inputs give the same output."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline Id id_of_text(const unsigned char* text, Py_ssize_t length) noexcept nogil:
    """FNV-1a, of UTF-8."""
    cdef Id bits = 0xCBF29CE484222325ULL
    cdef Py_ssize_t i
    for i in range(length):
        bits = (bits ^ text[i]) * 0x100000001B3ULL
    return scrambled(bits)


cdef inline Id id_of_integer(long long number) noexcept nogil:
    return scrambled(<Id>number + 0x9E3779B97F4A7C15ULL)


cdef inline Id id_with(Id start, Id item) noexcept nogil:
    """Return the id of a tuple with one more item. The empty tuple's id is 0."""
    return scrambled(3 * start + scrambled(item + 1))
