# Each feature name has a 64-bit id, which stands for it in code that runs without the GIL.
#
# An id is a hash of the name alone, so any thread may compute one. The probability that two of a
# model's 2,000,000 features share an id is about one in a million.

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport isinf

from decimal import Decimal
from numbers import Real

from streamlearn._errors import EventError

cdef dict serial_numbers = {}  # For names that are not text, integers or tuples of them.


cdef Id id_of(object name) except? 0:
    cdef Py_ssize_t length
    cdef const char* text
    cdef Id id = 0
    if isinstance(name, str):
        try:
            text = PyUnicode_AsUTF8AndSize(name, &length)
        except UnicodeEncodeError:
            encoded = name.encode(errors="surrogatepass")
            text, length = encoded, len(encoded)
        return id_of_text(<const unsigned char*>text, length)
    if isinstance(name, tuple):
        for item in name:
            id = id_append(id, id_of(item))
        return id
    if isinstance(name, (int, Real)) and abs(name) < 9e18 and name == int(name):
        return id_of_integer(int(name))
    return ~id_of_integer(serial_numbers.setdefault(name, len(serial_numbers)))


cdef Id id_of_column(object name) except? 0:
    """Return an id that ignores letter case, as options do when they name a column."""
    return ~id_of(str(name).strip().casefold())


cdef double number_of(object value, str role, object name) except? -1:
    """Return a number or a boolean as a float, and a missing value as NaN."""
    cdef double number
    if value is None:
        return NAN
    if not isinstance(value, (float, int, Real, np.bool_, Decimal)):
        fault = f"a {type(value).__name__}, not a number"
    else:
        try:
            number = value
            if not isinf(number):
                return number
            fault = "not finite"
        except (OverflowError, ValueError):
            fault = "not finite"
    subject = role if name is None else f"{role} {name!r}"
    raise EventError(f"{subject} is {value!r:.60}, which is {fault}")


cpdef tuple feature_of(tuple pair):
    """Return the group, the name and the number that a (column, value) pair stands for.

    A cell that names its own features gives all three already.
    """
    if len(pair) == 3:
        return pair
    column, value = pair
    if isinstance(value, str):
        return column, f"{column}={value}", 1.0
    return column, column, number_of(value, "feature", column)


def registration_order(name):
    """The sort key by which an event's new features get their slots.

    An array's columns stay in their order, so that its rows can be read in place.
    """
    return f"{name:020}" if type(name) is int else str(name), type(name).__name__
