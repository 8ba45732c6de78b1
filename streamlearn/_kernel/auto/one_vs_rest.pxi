# Reduces softmax to logistic problems, which is what the filters and the mixtures can learn.


cdef inline double probability_of_rest(const double* p, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Return 1 − p[k]. It is never 0, and it keeps its digits when it is small."""
    cdef double total = 1e-300
    cdef Py_ssize_t other
    if p[k] < 0.5:
        return 1 - p[k]
    for other in range(count):
        total += p[other] if other != k else 0
    return total


cdef inline double log_odds(const double* p, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Return the score of class k against the rest."""
    return log(maximum(p[k], 1e-300) / probability_of_rest(p, count, k))


cdef Derivatives true_class_margins(
    Py_ssize_t y, const double* p, Py_ssize_t count, const double* expert_scores, double* margins
) noexcept nogil:
    """Fill in how far each expert put the true class ahead of the others, weighted by `p`.

    Return the loss's derivatives with respect to that margin.
    """
    cdef const double* own = expert_scores + y * N_EXPERTS
    cdef double rest = probability_of_rest(p, count, y)
    cdef double[N_EXPERTS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t other, k
    for other in range(count):
        for k in range(N_EXPERTS):
            sums[k] += p[other] * (own[k] - expert_scores[other * N_EXPERTS + k])
    for k in range(N_EXPERTS):
        margins[k] = sums[k] / rest
    return Derivatives(rest, p[y] * rest, p[y] * rest)
