# Multinomial naive Bayes on the sparse terms, as one of a classifier's experts. It is linear too.
#
# It learns text from fewer events than a filter does, because it credits every word with the label,
# even where the other words already explained it.

from libc.math cimport exp, log
from libc.string cimport memcpy

cdef double SMOOTHING = 0.1  # The count that each class is given of every term beforehand.
cdef double TEMPERING = 0.3  # Words are far from independent, so the raw odds are much too extreme.

cdef enum:
    CLASSES_AT_ONCE = 4  # They fill a vector. A record's whole cache lines leave room for that.


cdef struct ClassCounts:  # In memory, log(1 + count / SMOOTHING) for each term follows this.
    double events
    double log_prior  # log(1 + events)
    double total  # Of its sparse terms' values.


cdef inline double* log_counts(const ClassCounts* counts) noexcept nogil:
    return <double*>(counts + 1)


cdef extern from * nogil:
    """
    /* log x to six digits, from x = m·2^e with m near 1, and log m = 2 artanh((m - 1) / (m + 1)).
       Unlike the C library's, it vectorises. */
    static inline float quick_log(float x) {
        union { float value; int bits; } m = {x};
        int e = (m.bits - 0x3F3504F3) >> 23;  /* The constant is the square root of a half. */
        m.bits -= e * (1 << 23);
        float s = (m.value - 1) / (m.value + 1);
        return e * 0.69314718f + s * (2 + s * s * (0.66666667f + s * s * 0.41f));
    }

    WIDEST static void take_logs(float* restrict counts, long length, float per_count) {
        for (long i = 0; i < length; i++) counts[i] = quick_log(1 + counts[i] * per_count);
    }
    """
    void take_logs(float* counts, long length, float per_count)


cdef void count_event(
    ClassCounts* counts, SparseVector x, CompactVector compact, Py_ssize_t place, double sample_weight
) noexcept nogil:
    """A compact record has the count itself, at `place` among its weights."""
    cdef double* logs = log_counts(counts)
    cdef double count, total = 0
    cdef Py_ssize_t i, term
    counts.events += sample_weight
    counts.log_prior = log(1 + counts.events)
    for i in range(x.count):
        term, count = x.entries[i].slot, sample_weight * x.entries[i].value
        if count > 0:
            total += count
            logs[term] = log(exp(logs[term]) + count / SMOOTHING)
    for i in range(compact.count):
        count = maximum(sample_weight * compact.terms[i].value, 0)
        total += count
        weights_of(compact.terms[i].feature)[place] += count
    counts.total += total


cdef struct Evidence:
    double logs  # The sum over some terms of value · log(1 + count / SMOOTHING), for one class.
    double length  # The sum of their values.


cdef void find_compact_evidence(CompactVector x, Py_ssize_t place, Evidence* evidence) noexcept nogil:
    """Fill it in for CLASSES_AT_ONCE classes, whose counts start at `place`."""
    cdef float[32][CLASSES_AT_ONCE] logs
    cdef double[CLASSES_AT_ONCE] sums = [0, 0, 0, 0]
    cdef double length = 0
    cdef const CompactTerm* terms
    cdef Py_ssize_t first, count, i, k
    for first in range(0, x.count, 32):  # Many logs together are quicker than a few at a time.
        terms, count = x.terms + first, min(x.count - first, 32)
        for i in range(count):
            memcpy(logs[i], weights_of(terms[i].feature) + place, sizeof(logs[i]))
        take_logs(logs[0], count * CLASSES_AT_ONCE, 1 / SMOOTHING)
        for i in range(count):
            length += terms[i].value
            for k in range(CLASSES_AT_ONCE):
                sums[k] += logs[i][k] * terms[i].value
    for k in range(CLASSES_AT_ONCE):
        evidence[k] = Evidence(sums[k], length)


cdef double log_likelihood(const ClassCounts* counts, SparseVector x, Evidence compact, double n_terms) noexcept nogil:
    cdef const double* logs = log_counts(counts)
    cdef double z = compact.logs, length = compact.length
    cdef Py_ssize_t i
    for i in range(x.count):
        z += logs[x.entries[i].slot] * x.entries[i].value
        length += x.entries[i].value
    if length:
        z -= length * log(1 + counts.total / (SMOOTHING * n_terms))
    return TEMPERING * z
