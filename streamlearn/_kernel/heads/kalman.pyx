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

cimport streamlearn._compiler  # For WIDEST.
from streamlearn._kernel.solver cimport dot_entries

cdef double SLIGHT = 0.03  # An event that settles a smaller share of the variance may be put off,
cdef double MOST_OWED = 0.2  # until such shares add up to this.


cdef extern from * nogil:
    """
    /* Each lane keeps its own sum, so every instruction set rounds alike. */
    typedef struct { Py_ssize_t line; double factor; } Multiple;

    static inline void sum_strip(
        double* restrict sum, const double* table, long stride, const Multiple* of, long count, int quads
    ) {
        Quad sums[8] = {0};
        for (long i = 0; i < count; i++) {
            const double *line = table + of[i].line * stride, factor = of[i].factor;
            for (int j = 0; j < quads; j++) add_quad(sums[j], factor, line + 4 * j);
        }
        for (int j = 0; j < quads; j++) ((Quad*)sum)[j] = sums[j];
    }

    /* Add up multiples of some lines of a table, in strips that fit in the registers. */
    WIDEST static void sum_lines(
        double* restrict sum, const double* table, long width, const void* of, long count
    ) {
        for (long j = 0; j < width; j += 32)
            switch (width - j) {
                case 8: sum_strip(sum + j, table + j, width, of, count, 2); break;
                case 16: sum_strip(sum + j, table + j, width, of, count, 4); break;
                case 24: sum_strip(sum + j, table + j, width, of, count, 6); break;
                default: sum_strip(sum + j, table + j, width, of, count, 8);
            }
    }

    WIDEST static void subtract_outer(
        double* restrict square, const double* restrict h, double sign, long width
    ) {
        for (long i = 0; i < width; i++, square += width)
            for (long j = 0; j < width && h[i] != 0; j += 8) {
                add_quad(*(Quad*)(square + j), -sign * h[i], h + j);
                add_quad(*(Quad*)(square + j + 4), -sign * h[i], h + j + 4);
            }
    }
    """
    void sum_lines(double* sum, const double* table, long width, const Entry* of, long count)
    void subtract_outer(double* square, const double* h, double sign, long width)


cdef void expect_team(const Filter* first, Terms x, double* scores) noexcept nogil:
    """Give the z of each filter in a team. Summing their variances too costs nothing."""
    cdef Belief[TEAM] sums
    cdef Py_ssize_t k
    sum_lines(<double*>sums, <const double*>first.beliefs, 2 * TEAM, x.entries, x.count)
    for k in range(TEAM):
        scores[k] = sums[k].weight


cdef double spread(const Filter* filter, Terms x, Gain* gain) noexcept nogil:
    """Return v, the variance of the score."""
    cdef Entry[MAX_WIDTH] inside
    cdef Terms joint = x if filter.is_joint else Terms(&inside[0], 0)
    cdef Entry entry
    cdef Py_ssize_t i
    cdef double v = 0
    for i in range(0 if filter.is_joint else x.count):
        entry = x.entries[i]
        if entry.slot < filter.width:
            inside[joint.count] = entry
            joint.count += 1
        else:
            v += belief_of(filter, entry.slot).variance * entry.value * entry.value
    gain.v = 0
    if joint.count:
        sum_lines(gain.g, filter.covariance, filter.width, joint.entries, joint.count)
        gain.v = dot_entries(gain.g, joint.entries, joint.count)
    return gain.v + v


cdef void correct(Filter* filter, Terms x, const Gain* gain, double step, double shrink) noexcept nogil:
    """Move the weights along g, and take from P what the event has settled."""
    cdef Belief* belief
    cdef double g
    cdef Py_ssize_t i
    for i in range(0 if filter.is_joint else x.count):
        if x.entries[i].slot >= filter.width:
            belief = belief_of(filter, x.entries[i].slot)
            g = belief.variance * x.entries[i].value
            belief.weight += step * g
            belief.variance -= shrink * g * g
    if gain.v > 0:
        correct_joint(filter, gain.g, step, thinned(filter, shrink * gain.v) / gain.v)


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
        belief_of(filter, i).weight += step * gain[i]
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
    belief_of(filter, term).weight = 0
    variance_of(filter, term)[0] = variance


cdef void change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil:
    """Make it as if a weight had begun with another variance. A new one of 0 pins it at 0.

    A prior is worth one sight of the weight at 0, so this learns the difference, or unlearns it.
    That cannot be done once drift has taken the variance past the old prior.
    """
    cdef double[MAX_WIDTH] gain
    cdef Belief* belief = belief_of(filter, term)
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
    belief_of(filter, term).weight *= factor
    if term >= width:
        belief_of(filter, term).variance *= factor * factor
        return
    for i in range(width):
        filter.covariance[term * width + i] *= factor
        filter.covariance[i * width + term] *= factor


cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil:
    """Make up for a term's values being less by `amount` times those of `onto` from now on."""
    cdef double* square = filter.covariance
    cdef Py_ssize_t i, width = filter.width
    belief_of(filter, onto).weight += amount * belief_of(filter, term).weight
    if amount and term < width and onto < width:
        for i in range(width):
            square[onto * width + i] += amount * square[term * width + i]
        for i in range(width):
            square[i * width + onto] += amount * square[i * width + term]
