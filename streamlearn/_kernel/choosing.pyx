"""From rows of probabilities to labels. NaN stands for a label that a model had not met."""

from libc.math cimport NAN, isnan

import numpy as np


cdef inline Py_ssize_t met_in(const double[:, :] chances, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t k, met = 0
    for k in range(chances.shape[1]):
        met += not isnan(chances[i, k])
    return met


def count_met(const double[:, :] chances):
    counts = np.empty(chances.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = counts
    cdef Py_ssize_t i
    with nogil:
        for i in range(chances.shape[0]):
            out[i] = met_in(chances, i)
    return counts


def choose(const double[:, :] chances, double threshold, bint is_named):
    """Return the code of each row's likeliest label, or NaN. Class 1 wins a tie, as z ≥ 0 does.

    A `threshold` that is not NaN decides on class 1, if that `is_named` or is one of two.
    """
    codes = np.empty(chances.shape[0])
    cdef double[::1] out = codes
    cdef double best
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(chances.shape[0]):
            best = chances[i, 1]
            out[i] = NAN if isnan(best) else 1
            if isnan(best):
                best = -1
            elif not isnan(threshold) and (is_named or met_in(chances, i) <= 2):
                best = 2 if best >= threshold else -1
            for k in range(chances.shape[1]):
                if k != 1 and chances[i, k] > best:
                    out[i], best = k, chances[i, k]
    return codes
