# Reduces softmax to logistic problems, which is what the filters and the mixtures can learn.

cimport streamlearn._compiler  # For WIDEST.


cdef extern from * nogil:
    """
    /* exp(z) for z <= 0, to nine digits. Unlike the C library's, it vectorises. With z = n·log 2 + r,
       it is 2^n times a Taylor series in r. Adding 1.5·2^52 leaves n in a float's low bits. */
    static inline double quick_exp(double z) {
        const double shift = 6755399441055744.0;
        z = z > -700 ? z : -700;
        union { double value; unsigned long long bits; } n = {z * 1.4426950408889634 + shift}, sum;
        double r = z - (n.value - shift) * 0.6931471805599453;
        double square = r * r, fourth = square * square;  /* Grouped so that few steps wait for another. */
        double high = 1.0 / 24 + r * (1.0 / 120) + square * (1.0 / 720 + r * (1.0 / 5040)) + fourth * (1.0 / 40320);
        sum.value = 1 + r + square * (1.0 / 2 + r * (1.0 / 6)) + fourth * high;
        sum.bits += n.bits << 52;
        return sum.value;
    }

    /* The softmax of each of the four interleaved filters' scores, in place. */
    WIDEST static void interleaved_softmax(double* restrict p, long n_scores) {
        double highest[4], totals[4] = {0};
        for (int k = 0; k < 4; k++) highest[k] = p[k];
        for (long i = 4; i < 4 * n_scores; i += 4)
            for (int k = 0; k < 4; k++) highest[k] = p[i + k] > highest[k] ? p[i + k] : highest[k];
        for (long i = 0; i < 4 * n_scores; i += 4)
            for (int k = 0; k < 4; k++) p[i + k] -= highest[k];
        for (long i = 0; i < 4 * n_scores; i++) p[i] = quick_exp(p[i]);
        for (long i = 0; i < 4 * n_scores; i += 4)
            for (int k = 0; k < 4; k++) totals[k] += p[i + k];
        for (int k = 0; k < 4; k++) totals[k] = 1 / totals[k];
        for (long i = 0; i < 4 * n_scores; i += 4)
            for (int k = 0; k < 4; k++) p[i + k] *= totals[k];
    }
    """
    void interleaved_softmax(double* scores, long n_scores)


cdef inline double probability_of_rest(const double* p, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Return 1 − p[k]. It is never 0, and it keeps its digits when it is small."""
    cdef double total = 1e-300
    cdef Py_ssize_t other
    if p[k * stride] < 0.5:
        return 1 - p[k * stride]
    for other in range(count):
        total += p[other * stride] if other != k else 0
    return total


cdef inline double log_odds(const double* p, Py_ssize_t stride, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Return the score of class k against the rest."""
    return log(maximum(p[k * stride], 1e-300) / probability_of_rest(p, stride, count, k))


cdef Derivatives true_class_margins(
    Py_ssize_t y, const double* p, Py_ssize_t count, const double* expert_scores, double* margins
) noexcept nogil:
    """Fill in how far each expert put the true class ahead of the others, weighted by `p`.

    Return the loss's derivatives with respect to that margin.
    """
    cdef const double* own = expert_scores + y * N_EXPERTS
    cdef double rest = probability_of_rest(p, 1, count, y)
    cdef double[N_EXPERTS] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t other, k
    for other in range(count):
        for k in range(N_EXPERTS):
            sums[k] += p[other] * (own[k] - expert_scores[other * N_EXPERTS + k])
    for k in range(N_EXPERTS):
        margins[k] = sums[k] / rest
    return Derivatives(rest, p[y] * rest, p[y] * rest)
