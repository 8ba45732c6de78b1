"""Running sums, added in event order so that they do not depend on where blocks end."""

from libc.math cimport fabs


cdef struct Errors:
    double weight, squared, absolute


cdef struct Hits:
    double weight, squared, hits, true_positives, said_positive, were_positive


cdef struct Spread:
    double weight, mean, squares


def add_errors(double[::1] totals, const double[:] y, const double[:] guess, const double[:] w):
    cdef Errors sums = (<Errors*>&totals[0])[0]
    cdef double error
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if w[i]:
                error = y[i] - guess[i]
                sums.weight += w[i]
                sums.squared += w[i] * error * error
                sums.absolute += w[i] * fabs(error)
    (<Errors*>&totals[0])[0] = sums


def add_hits(double[::1] totals, const double[:] y, const double[:] guess, const double[:] w):
    """`y` is 0 or 1, and a guess from 0.5 up is class 1."""
    cdef Hits sums = (<Hits*>&totals[0])[0]
    cdef double error
    cdef bint positive
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if w[i]:
                error, positive = y[i] - guess[i], guess[i] >= 0.5
                sums.weight += w[i]
                sums.squared += w[i] * error * error
                sums.hits += w[i] * (positive == y[i])
                sums.true_positives += w[i] * positive * y[i]
                sums.said_positive += w[i] * positive
                sums.were_positive += w[i] * y[i]
    (<Hits*>&totals[0])[0] = sums


def add_spread(double[::1] totals, const double[:] y, const double[:] w):
    """Add to the targets' weight, mean, and sum of squares about the mean."""
    cdef Spread spread = (<Spread*>&totals[0])[0]
    cdef double deviation
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if w[i]:
                deviation = y[i] - spread.mean
                spread.weight += w[i]
                spread.mean += w[i] / spread.weight * deviation
                spread.squares += w[i] * deviation * (y[i] - spread.mean)
    (<Spread*>&totals[0])[0] = spread
