"""Multinomial naive Bayes over the sparse terms, such as words and categories. It is linear too.

It needs fewer events than a filter does, as it credits every word with the label, even where the
other words already explained it. A term's *evidence* is log(1 + its count / the smoothing).
"""

from libc.math cimport exp, log

cdef double SMOOTHING = 0.1  # The count that each label is given of every term beforehand.
cdef double TRUST = 0.15  # Words are far from independent, so the odds come out much too bold.


cdef void count_in(Census* census, Terms sparse, double sample_weight) noexcept nogil:
    cdef double* evidence = evidence_of(census)
    cdef double count
    cdef Py_ssize_t i, term
    census.events += sample_weight
    census.level = log(1 + census.events)
    for i in range(sparse.count):
        term, count = sparse.entries[i].slot, sample_weight * sparse.entries[i].value
        if count > 0:
            census.mass += count
            evidence[term] = log(exp(evidence[term]) + count / SMOOTHING)


cdef double likelihood(const Census* census, Terms sparse, Py_ssize_t terms) noexcept nogil:
    """Return the label's score, in a model of so many terms."""
    cdef const double* evidence = evidence_of(census)
    cdef double z = census.level, mass = 0
    cdef Py_ssize_t i
    for i in range(sparse.count):
        z += evidence[sparse.entries[i].slot] * sparse.entries[i].value
        mass += sparse.entries[i].value
    if mass:
        z -= mass * log(1 + census.mass / (SMOOTHING * terms))
    return TRUST * z
