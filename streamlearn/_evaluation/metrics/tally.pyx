"""Running sums, added in event order so that they do not depend on where blocks end."""

from libc.math cimport fabs, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memmove


cdef struct Errors:
    double weight, squared, absolute


cdef struct Hits:
    double weight, squared, hits, true_positives, said_positive, were_positive


cdef struct Spread:
    double weight, mean, squares


cdef struct Bin:
    double score
    double weights[2]


cdef union Bits:
    double number
    uint64_t pattern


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


def add_hits(
    double[::1] totals,
    const double[:] y,
    const double[:] said,
    const double[:] errors,
    const double[:] w,
):
    """`y` and `said` are the codes of labels."""
    cdef Hits sums = (<Hits*>&totals[0])[0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if w[i]:
                sums.weight += w[i]
                sums.squared += w[i] * errors[i] * errors[i]
                sums.hits += w[i] * (said[i] == y[i])
                sums.true_positives += w[i] * (said[i] == 1) * (y[i] == 1)
                sums.said_positive += w[i] * (said[i] == 1)
                sums.were_positive += w[i] * (y[i] == 1)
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


cdef inline double coarse(double score, int lost_bits) noexcept nogil:
    cdef Bits bits
    bits.number = score
    bits.pattern = bits.pattern >> lost_bits << lost_bits
    return bits.number + 0.0


def add_ranks(
    double[:, ::1] table,
    Py_ssize_t count,
    int lost_bits,
    const double[:] scores,
    const double[:] y,
    const double[:] w,
):
    """Add to the first `count` bins, keeping one free. Return their count, and the bits lost."""
    cdef Bin* bins = <Bin*>&table[0, 0]
    cdef Py_ssize_t i, at, span
    cdef double score
    with nogil:
        for i in range(scores.shape[0]):
            if not w[i] or isnan(scores[i]):
                continue
            score, at, span = coarse(scores[i], lost_bits), 0, count
            while span > 1:  # Bisection, in the form that needs no branch.
                at += span // 2 * (bins[at + span // 2 - 1].score < score)
                span -= span // 2
            at += count > 0 and bins[at].score < score
            if at == count or bins[at].score != score:
                memmove(bins + at + 1, bins + at, (count - at) * sizeof(Bin))
                bins[at].score, bins[at].weights[0], bins[at].weights[1] = score, 0, 0
                count += 1
            bins[at].weights[y[i] == 1] += w[i]
            while count == table.shape[0]:
                lost_bits = min(lost_bits + 1, 63)
                count = merged(bins, count, lost_bits)
    return count, lost_bits


cdef Py_ssize_t merged(Bin* bins, Py_ssize_t count, int lost_bits) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(count):
        bins[i].score = coarse(bins[i].score, lost_bits)
        if kept and bins[kept - 1].score == bins[i].score:
            bins[kept - 1].weights[0] += bins[i].weights[0]
            bins[kept - 1].weights[1] += bins[i].weights[1]
        else:
            bins[kept] = bins[i]
            kept += 1
    return kept
