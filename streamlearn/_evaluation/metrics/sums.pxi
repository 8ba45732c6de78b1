# The metrics' running sums. They are added in event order, so they do not depend on block size.

from libc.math cimport fabs, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memmove


cdef struct ErrorSums:
    double weight, squared, absolute


cdef struct OutcomeSums:
    double weight, squared, correct, true_positives, predicted_positives, positives


cdef struct VarianceSums:
    double weight, mean, squares


cdef struct ScoreBin:
    double score
    double weights[2]


cdef union FloatBits:
    double number
    uint64_t pattern


def add_errors(
    double[::1] totals, const double[:] y, const double[:] predicted, const double[:] weights
):
    cdef ErrorSums sums = (<ErrorSums*>&totals[0])[0]
    cdef double error
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if weights[i]:
                error = y[i] - predicted[i]
                sums.weight += weights[i]
                sums.squared += weights[i] * error * error
                sums.absolute += weights[i] * fabs(error)
    (<ErrorSums*>&totals[0])[0] = sums


def add_outcomes(
    double[::1] totals,
    const double[:] y,
    const double[:] predicted,
    const double[:] errors,
    const double[:] weights,
):
    """`y` and `predicted` are the codes of labels."""
    cdef OutcomeSums sums = (<OutcomeSums*>&totals[0])[0]
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if weights[i]:
                sums.weight += weights[i]
                sums.squared += weights[i] * errors[i] * errors[i]
                sums.correct += weights[i] * (predicted[i] == y[i])
                sums.true_positives += weights[i] * (predicted[i] == 1) * (y[i] == 1)
                sums.predicted_positives += weights[i] * (predicted[i] == 1)
                sums.positives += weights[i] * (y[i] == 1)
    (<OutcomeSums*>&totals[0])[0] = sums


def add_variance(double[::1] totals, const double[:] y, const double[:] weights):
    """Add to the targets' weight, mean, and sum of squares about the mean."""
    cdef VarianceSums spread = (<VarianceSums*>&totals[0])[0]
    cdef double deviation
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if weights[i]:
                deviation = y[i] - spread.mean
                spread.weight += weights[i]
                spread.mean += weights[i] / spread.weight * deviation
                spread.squares += weights[i] * deviation * (y[i] - spread.mean)
    (<VarianceSums*>&totals[0])[0] = spread


cdef inline double truncated(double score, int lost_bits) noexcept nogil:
    cdef FloatBits bits
    bits.number = score
    bits.pattern = bits.pattern >> lost_bits << lost_bits
    return bits.number + 0.0


def add_scores(
    double[:, ::1] table,
    Py_ssize_t count,
    int lost_bits,
    const double[:] scores,
    const double[:] y,
    const double[:] weights,
):
    """Add to the first `count` bins, keeping one free. Return their count, and the bits lost."""
    cdef ScoreBin* bins = <ScoreBin*>&table[0, 0]
    cdef Py_ssize_t i, at, span
    cdef double score
    with nogil:
        for i in range(scores.shape[0]):
            if not weights[i] or isnan(scores[i]):
                continue
            score, at, span = truncated(scores[i], lost_bits), 0, count
            while span > 1:  # Bisection, in the form that needs no branch.
                at += span // 2 * (bins[at + span // 2 - 1].score < score)
                span -= span // 2
            at += count > 0 and bins[at].score < score
            if at == count or bins[at].score != score:
                memmove(bins + at + 1, bins + at, (count - at) * sizeof(ScoreBin))
                bins[at].score, bins[at].weights[0], bins[at].weights[1] = score, 0, 0
                count += 1
            bins[at].weights[y[i] == 1] += weights[i]
            while count == table.shape[0]:
                lost_bits = min(lost_bits + 1, 63)
                count = merge_bins(bins, count, lost_bits)
    return count, lost_bits


cdef Py_ssize_t merge_bins(ScoreBin* bins, Py_ssize_t count, int lost_bits) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(count):
        bins[i].score = truncated(bins[i].score, lost_bits)
        if kept and bins[kept - 1].score == bins[i].score:
            bins[kept - 1].weights[0] += bins[i].weights[0]
            bins[kept - 1].weights[1] += bins[i].weights[1]
        else:
            bins[kept] = bins[i]
            kept += 1
    return kept
