"""A Kalman filter over the weights of a linear model. It knows nothing of the loss.

The weights are believed to be normal, with mean w and covariance P. An event with terms x gives

    z = w·x        g = P·x        v = x·g                   `expect` and `spread`
    w ← w + step · g              P ← P − shrink · g·gᵀ      `correct`

For a label y with noise of variance r, shrink = 1 / (r + v) and step = (y − z) · shrink. That is
the rule w ← w + η (y − z) x with a matrix for η. Weights drift when P's diagonal is added to.

P is whole for the first `width` terms, the joint block, and only a diagonal for the rest.
"""

from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memmove, memset

cimport streamlearn._kernel.compiler  # For WIDEST.

cdef double SLIGHT = 0.03  # An event that settles a smaller share of the variance may be put off,
cdef double MOST_OWED = 0.2  # until such shares add up to this.


cdef extern from * nogil:
    """
    /* Each lane keeps its own sum, so every instruction set rounds alike. */
    WIDEST static void sum_lines(
        double* restrict sum, const double** lines, const double* factors, long count, long width
    ) {
        for (long j = 0; j < width; j += 8) {
            double lanes[8] = {0};
            for (long i = 0; i < count; i++)
                #pragma omp simd
                for (int k = 0; k < 8; k++) lanes[k] += factors[i] * lines[i][j + k];
            for (int k = 0; k < 8; k++) sum[j + k] = lanes[k];
        }
    }

    WIDEST static void subtract_outer(
        double* restrict square, const double* restrict h, double sign, long width
    ) {
        for (long i = 0; i < width; i++, square += width)
            for (long j = 0; j < width && h[i] != 0; j += 8)
                #pragma omp simd
                for (int k = 0; k < 8; k++) square[j + k] -= sign * h[i] * h[j + k];
    }
    """
    void sum_lines(double* sum, const double** lines, const double* factors, long count, long width)
    void subtract_outer(double* square, const double* h, double sign, long width)


cdef double spread(const Filter* filter, Terms x, double* gain) noexcept nogil:
    """Return v, the variance of the score, and fill `gain` with the joint block's part of g."""
    cdef const double* lines[MAX_WIDTH]
    cdef double[MAX_WIDTH] values
    cdef Py_ssize_t[MAX_WIDTH] terms
    cdef Py_ssize_t i, term, joint = 0, width = filter.width
    cdef double value, v = 0
    for i in range(x.count):
        term, value = x.entries[i].slot, x.entries[i].value
        if term < width:
            terms[joint], values[joint] = term, value
            lines[joint] = filter.covariance + term * width
            joint += 1
        else:
            v += filter.beliefs[term].variance * value * value
    if joint:
        sum_lines(gain, lines, values, joint, width)
    for i in range(joint):
        v += values[i] * gain[terms[i]]
    return v


cdef void correct(
    Filter* filter, Terms x, const double* gain, double step, double shrink
) noexcept nogil:
    """Move the weights along g, and take from P what the event has settled."""
    cdef Belief* belief
    cdef double g, value, v = 0
    cdef Py_ssize_t i, term
    for i in range(x.count):
        term, value = x.entries[i].slot, x.entries[i].value
        if term < filter.width:
            v += value * gain[term]
        else:
            belief = filter.beliefs + term
            g = belief.variance * value
            belief.weight += step * g
            belief.variance -= shrink * g * g
    if v > 0:
        correct_joint(filter, gain, step, thinned(filter, shrink * v) / v)


cdef inline double thinned(Filter* filter, double share) noexcept nogil:
    """Return the share of the joint block's variance to take now, for an event that settles this.

    Changing P is the costly part, and once it is small, one event can stand in for many. Each
    then has a chance to be that one in proportion to its share, so no kind of event is left out.
    """
    if share >= SLIGHT:
        return share
    filter.owed[0] += share
    if filter.owed[0] < MOST_OWED:
        return 0
    share, filter.owed[0] = filter.owed[0] / (1 + filter.owed[0]), 0
    return share


cdef inline void correct_joint(
    Filter* filter, const double* gain, double step, double shrink
) noexcept nogil:
    cdef double[MAX_WIDTH] half  # P − h·hᵀ stays exactly symmetric.
    cdef double root
    cdef Py_ssize_t i
    for i in range(filter.width):
        filter.beliefs[i].weight += step * gain[i]
    if shrink:
        root = sqrt(fabs(shrink))
        for i in range(filter.width):
            half[i] = root * gain[i]
        subtract_outer(filter.covariance, half, copysign(1, shrink), filter.width)


# Changes of the terms themselves


cdef void widen(Filter* filter, Py_ssize_t width) noexcept nogil:
    """Spread the joint block out to a greater width, for which there must be room."""
    cdef double* square = filter.covariance
    cdef Py_ssize_t i, kept
    for i in reversed(range(width if width > filter.width else 0)):
        kept = filter.width if i < filter.width else 0
        memmove(square + i * width, square + i * kept, kept * sizeof(double))
        memset(square + i * width + kept, 0, (width - kept) * sizeof(double))
    filter.width = width


cdef void forget(Filter* filter, Py_ssize_t term, double variance) noexcept nogil:
    """Believe that a weight is 0, give or take, whatever the others are."""
    cdef Py_ssize_t i, width = filter.width
    for i in range(width if term < width else 0):
        filter.covariance[term * width + i] = filter.covariance[i * width + term] = 0
    filter.beliefs[term].weight = 0
    variance_of(filter, term)[0] = variance


cdef void change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil:
    """Make it as if a weight had begun with another variance. A new one of 0 pins it at 0.

    A prior is worth one sight of the weight at 0, so this learns the difference, or unlearns it.
    That cannot be done once drift has taken the variance past the old prior.
    """
    cdef double[MAX_WIDTH] gain
    cdef Belief* belief = filter.beliefs + term
    cdef double variance = variance_of(filter, term)[0], shrink
    if variance <= 0 or new == old or variance > old * (1 + 1e-6):
        return
    shrink = 1 / (new / (1 - new / old) + variance)
    if term < filter.width:
        memmove(gain, filter.covariance + term * filter.width, filter.width * sizeof(double))
        correct_joint(filter, gain, -belief.weight * shrink, shrink)
    else:
        belief.weight -= belief.weight * shrink * variance
        belief.variance -= shrink * variance * variance


cdef void scale(Filter* filter, Py_ssize_t term, double factor) noexcept nogil:
    """Make up for a term's values being divided by `factor` from now on."""
    cdef Py_ssize_t i, width = filter.width
    filter.beliefs[term].weight *= factor
    if term >= width:
        filter.beliefs[term].variance *= factor * factor
        return
    for i in range(width):
        filter.covariance[term * width + i] *= factor
        filter.covariance[i * width + term] *= factor


cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil:
    """Make up for a term's values being less by `amount` times those of `onto` from now on."""
    cdef double* square = filter.covariance
    cdef Py_ssize_t i, width = filter.width
    filter.beliefs[onto].weight += amount * filter.beliefs[term].weight
    if amount and term < width and onto < width:
        for i in range(width):
            square[onto * width + i] += amount * square[term * width + i]
        for i in range(width):
            square[i * width + onto] += amount * square[i * width + term]
