# Multinomial naive Bayes on the sparse terms, as one of a classifier's experts. It is linear too.
#
# It learns text from fewer events than a filter does, because it credits every word with the label,
# even where the other words already explained it.

from libc.math cimport exp, log

cdef double SMOOTHING = 0.1  # The count that each class is given of every term beforehand.
cdef double TEMPERING = 0.3  # Words are far from independent, so the raw odds are much too extreme.


cdef struct ClassCounts:  # In memory, log(1 + count / SMOOTHING) for each term follows this.
    double events
    double log_prior  # log(1 + events)
    double total  # Of its sparse terms' values.


cdef inline double* log_counts(const ClassCounts* counts) noexcept nogil:
    return <double*>(counts + 1)


cdef void count_event(ClassCounts* counts, SparseVector x, double sample_weight) noexcept nogil:
    cdef double* logs = log_counts(counts)
    cdef double count
    cdef Py_ssize_t i, term
    counts.events += sample_weight
    counts.log_prior = log(1 + counts.events)
    for i in range(x.count):
        term, count = x.entries[i].slot, sample_weight * x.entries[i].value
        if count > 0:
            counts.total += count
            logs[term] = log(exp(logs[term]) + count / SMOOTHING)


cdef double log_likelihood(const ClassCounts* counts, SparseVector x, double n_terms) noexcept nogil:
    cdef const double* logs = log_counts(counts)
    cdef double z = 0, length = 0
    cdef Py_ssize_t i
    for i in range(x.count):
        z += logs[x.entries[i].slot] * x.entries[i].value
        length += x.entries[i].value
    if length:
        z -= length * log(1 + counts.total / (SMOOTHING * n_terms))
    return TEMPERING * z
