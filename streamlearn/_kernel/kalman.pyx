"""A Kalman filter over the weights of a linear model. It knows nothing of the loss.

The weights are normal, with mean w and covariance P. For an event with terms x,

    z = w·x        g = P·x        v = x·g           `score_variance`
    w ← w + a·g    P ← P − b·g·gᵀ                   `update`

The loss gives a and b from (y, z, v). For squared loss, b = 1 / (1 + v) and a = (y − z)·b, which is
the rule w ← w + η (y − z) x with a matrix for η. Adding to P's diagonal lets the weights drift.

P is a full matrix for the first `width` terms, and only a diagonal for the rest.
"""

from libc.math cimport copysign, fabs, sqrt
from libc.string cimport memmove, memset

cimport streamlearn._compiler  # For WIDEST.
from streamlearn._kernel.solver cimport dot_entries

cdef double MAX_DEFERRED = 0.15  # Of the tolerance. A larger change of P is made at once.


cdef extern from * nogil:
    """
    /* Each lane keeps its own sum, so every instruction set rounds alike. */
    typedef struct { Py_ssize_t row; double factor; } Multiple;

    static inline void sum_strip(
        double* restrict sum, const double* matrix, long stride, const Multiple* of, long count, int quads
    ) {
        Quad sums[8];
        for (int j = 0; j < quads; j++) sums[j] = (Quad){0};
        for (long i = 0; i < count; i++) {
            const double *row = matrix + of[i].row * stride, factor = of[i].factor;
            for (int j = 0; j < quads; j++) add_quad(sums[j], factor, row + 4 * j);
        }
        for (int j = 0; j < quads; j++) ((Quad*)sum)[j] = sums[j];
    }

    /* Add up multiples of some rows of a matrix, in strips that fit in the registers. */
    WIDEST static void sum_rows(
        double* restrict sum, const double* matrix, long width, const void* of, long count
    ) {
        for (long j = 0; j < width; j += 32)
            switch (width - j) {
                case 8: sum_strip(sum + j, matrix + j, width, of, count, 2); break;
                case 16: sum_strip(sum + j, matrix + j, width, of, count, 4); break;
                case 24: sum_strip(sum + j, matrix + j, width, of, count, 6); break;
                default: sum_strip(sum + j, matrix + j, width, of, count, 8);
            }
    }

    static inline void sum_group(
        double* restrict means, const double** tables, const Multiple* of, long count, int size
    ) {
        Quad sums[8];
        for (int j = 0; j < 2 * size; j++) sums[j] = (Quad){0};
        for (long i = 0; i < count; i++)
            for (int j = 0; j < 2 * size; j++) add_quad(sums[j], of[i].factor, tables[j / 2] + 8 * of[i].row + j % 2 * 4);
        #pragma GCC unroll 8
        for (int j = 0; j < 2 * size; j++) means[2 * j] = lane(sums[j], 0), means[2 * j + 1] = lane(sums[j], 2);
    }

    /* As sum_rows, for the means in up to four tables of interleaved estimates. Their sums overlap in time. */
    WIDEST static void sum_means(
        double* restrict means, const double** tables, long n_tables, const void* of, long count
    ) {
        switch (n_tables) {
            case 1: sum_group(means, tables, of, count, 1); break;
            case 2: sum_group(means, tables, of, count, 2); break;
            case 3: sum_group(means, tables, of, count, 3); break;
            default: sum_group(means, tables, of, count, 4);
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
    void sum_rows(double* sum, const double* matrix, long width, const Entry* of, long count)
    void sum_means(double* means, const double** tables, long n_tables, const Entry* of, long count)
    void subtract_outer(double* square, const double* h, double sign, long width)


cdef void interleaved_scores(const Filter* filters, Py_ssize_t n_groups, SparseVector x, double* scores) noexcept nogil:
    """Compute z for each filter of some interleaved groups."""
    cdef (const double*)[4] tables
    cdef Py_ssize_t first, i, size
    for first in range(0, n_groups, 4):
        size = min(n_groups - first, 4)
        for i in range(size):
            tables[i] = <const double*>filters[(first + i) * INTERLEAVED].weights
        sum_means(scores + first * INTERLEAVED, tables, size, x.entries, x.count)


cdef double score_variance(const Filter* filter, SparseVector x, Gain* gain) noexcept nogil:
    """Return v, and fill in the gain."""
    cdef Entry[MAX_WIDTH] inside
    cdef SparseVector block = x if filter.is_full else SparseVector(&inside[0], 0)
    cdef double outside = 0
    cdef Py_ssize_t i
    for i in range(0 if filter.is_full else x.count):
        if x.entries[i].slot < filter.width:
            inside[block.count] = x.entries[i]
            block.count += 1
        else:
            outside += variance_from(filter, x.entries[i])
    gain.v = 0
    if block.count:
        sum_rows(gain.g, filter.covariance, filter.width, block.entries, block.count)
        gain.v = dot_entries(gain.g, block.entries, block.count)
    return gain.v + outside


cdef double diagonal_variance(const Filter* filter, SparseVector x) noexcept nogil:
    """Return the part of v that is from the terms beyond the full block."""
    cdef double v = 0
    cdef Py_ssize_t i
    for i in range(0 if filter.is_full else x.count):
        if x.entries[i].slot >= filter.width:
            v += variance_from(filter, x.entries[i])
    return v


cdef inline double variance_from(const Filter* filter, Entry entry) noexcept nogil:
    return estimate_of(filter, entry.slot).variance * entry.value * entry.value


cdef void update(
    Filter* filter, SparseVector x, const Gain* gain, double a, double b, double tolerance, double repeats
) noexcept nogil:
    """Update w and P. To save time, the full block may lag by the share `tolerance`. At 0 it is exact.

    If the event changes that block little, it counts `repeats` times there.
    """
    cdef double share = b * gain.v
    update_diagonal(filter, x, a, b)
    if gain.v > 0:
        share *= repeats if share * repeats < tolerance else 1
        update_block(filter, gain.g, a, accumulate_downdate(filter, share, tolerance) / gain.v)


cdef inline void update_diagonal(Filter* filter, SparseVector x, double a, double b) noexcept nogil:
    cdef Estimate* estimate
    cdef double g
    cdef Py_ssize_t i
    for i in range(0 if filter.is_full else x.count):
        if x.entries[i].slot >= filter.width:
            estimate = estimate_of(filter, x.entries[i].slot)
            g = estimate.variance * x.entries[i].value
            estimate.mean += a * g
            estimate.variance -= b * g * g


cdef void add_to_batch(Filter* filter, SparseVector x, double a, double b) noexcept nogil:
    """As `update`, but the full block's P stays, and its weights wait for `learn_batch`."""
    cdef Py_ssize_t i
    update_diagonal(filter, x, a, b)
    for i in range(x.count):
        if x.entries[i].slot < filter.width:
            estimate_of(filter, x.entries[i].slot).variance += a * x.entries[i].value


cdef void learn_batch(Filter* filter, double noise) noexcept nogil:
    """w ← w + P·Σ a·x. It is damped as one event would be, in case the batch was news after all."""
    cdef Entry[MAX_WIDTH] sums
    cdef Gain gain
    cdef double v
    cdef Py_ssize_t i, count = 0
    for i in range(filter.n_inside):
        if estimate_of(filter, i).variance and noise:
            sums[count] = Entry(i, estimate_of(filter, i).variance / noise)
            count += 1
        estimate_of(filter, i).variance = 0
    if count and (v := score_variance(filter, SparseVector(&sums[0], count), &gain)) > 0:
        update_block(filter, gain.g, noise / (1 + v), 0)


cdef inline double accumulate_downdate(Filter* filter, double share, double tolerance) noexcept nogil:
    """Return the share of the block's variance to remove now, for an event that removes `share`.

    Updating P is the costly part. Once events change it little, one can stand in for many. Each is
    picked in proportion to its share (systematic sampling), so no kind of event is left out.
    """
    if share >= MAX_DEFERRED * tolerance:
        return share
    filter.deferred[0] += share
    if filter.deferred[0] < tolerance:
        return 0
    share, filter.deferred[0] = filter.deferred[0] / (1 + filter.deferred[0]), 0
    return share


cdef inline void update_block(Filter* filter, const double* g, double a, double b) noexcept nogil:
    cdef double[MAX_WIDTH] h  # P − h·hᵀ stays exactly symmetric.
    cdef double root
    cdef Py_ssize_t i
    for i in range(filter.n_inside):
        estimate_of(filter, i).mean += a * g[i]
    if b:
        root = sqrt(fabs(b))
        for i in range(filter.width):
            h[i] = root * g[i]
        subtract_outer(filter.covariance, h, copysign(1, b), filter.width)


# Changes to the terms themselves


cdef void widen(Filter* filter, Py_ssize_t width) noexcept nogil:
    """Give the full block a greater width, in place. Its array must have the room."""
    cdef double* matrix = filter.covariance
    cdef Py_ssize_t i, kept
    for i in reversed(range(width if width > filter.width else 0)):
        kept = filter.width if i < filter.width else 0
        memmove(matrix + i * width, matrix + i * kept, kept * sizeof(double))
        memset(matrix + i * width + kept, 0, (width - kept) * sizeof(double))
    filter.width = width


cdef void reset(Filter* filter, Py_ssize_t term, double variance) noexcept nogil:
    """Make a weight 0 with this variance, and independent of the others."""
    cdef Py_ssize_t i, width = filter.width
    for i in range(width if term < width else 0):
        filter.covariance[term * width + i] = filter.covariance[i * width + term] = 0
    estimate_of(filter, term)[0] = Estimate(0, 0)
    variance_of(filter, term)[0] = variance


cdef double change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil:
    """Make it as if a weight had begun with another variance. A new one of 0 fixes it at 0.

    A prior is equivalent to one observation of the weight at 0, so this learns or unlearns the
    difference. It returns the b of that update. Once drift has taken the variance past the old
    prior, there is nothing left to unlearn.
    """
    cdef double[MAX_WIDTH] g
    cdef Estimate* estimate = estimate_of(filter, term)
    cdef double variance = variance_of(filter, term)[0], b
    if variance <= 0 or new == old or variance > old * (1 + 1e-6):
        return 0
    b = 1 / (new / (1 - new / old) + min(variance, old))
    if term < filter.width:
        memmove(g, filter.covariance + term * filter.width, filter.width * sizeof(double))
        update_block(filter, g, -estimate.mean * b, b)
    else:
        estimate.mean -= estimate.mean * b * variance
        estimate.variance -= b * variance * variance
    return b


cdef void scale(Filter* filter, Py_ssize_t term, double factor) noexcept nogil:
    """Keep the predictions the same when a term's values are divided by `factor`."""
    cdef Py_ssize_t i, width = filter.width
    estimate_of(filter, term).mean *= factor
    if term >= width:
        estimate_of(filter, term).variance *= factor * factor
        return
    estimate_of(filter, term).variance /= factor
    for i in range(width):
        filter.covariance[term * width + i] *= factor
        filter.covariance[i * width + term] *= factor


cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil:
    """Keep the predictions the same when `amount` times the term `onto` is subtracted from a term."""
    cdef double* matrix = filter.covariance
    cdef Py_ssize_t i, width = filter.width
    estimate_of(filter, onto).mean += amount * estimate_of(filter, term).mean
    if amount and term < width and onto < width:
        estimate_of(filter, term).variance -= amount * estimate_of(filter, onto).variance
        for i in range(width):
            matrix[onto * width + i] += amount * matrix[term * width + i]
        for i in range(width):
            matrix[i * width + onto] += amount * matrix[i * width + term]
