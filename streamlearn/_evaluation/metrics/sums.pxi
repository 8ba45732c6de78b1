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
    cdef double[2] weight_if = [0, 0]  # Looking it up needs no branch, which would often be mispredicted.
    cdef Py_ssize_t i
    with nogil:
        for i in range(y.shape[0]):
            if weights[i]:
                weight_if[True] = weights[i]
                sums.weight += weights[i]
                sums.squared += weights[i] * errors[i] * errors[i]
                sums.correct += weight_if[predicted[i] == y[i]]
                sums.true_positives += weight_if[(predicted[i] == 1) & (y[i] == 1)]
                sums.predicted_positives += weight_if[predicted[i] == 1]
                sums.positives += weight_if[y[i] == 1]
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


def add_log_losses(
    double[::1] totals, const double[:] probabilities, const double[:] losses, const double[:] weights
):
    """Add to the weight, the log loss, and the squared error of the true label's probability."""
    cdef double weight = totals[0], loss = totals[1], squared = totals[2]
    cdef Py_ssize_t i
    for i in range(weights.shape[0]):
        weight += weights[i]
        loss += weights[i] * losses[i]
        squared += weights[i] * ((1 - probabilities[i]) * (1 - probabilities[i]))
    totals[0], totals[1], totals[2] = weight, loss, squared


def add_calibration(
    double[:, ::1] table, const double[:] probabilities, const double[:] y, const double[:] weights
):
    """Add to each bin's weight, its weight of class 1, and its weighted probability."""
    cdef Py_ssize_t i, at, bins = table.shape[1]
    cdef double probability
    for i in range(weights.shape[0]):
        probability = probabilities[i]
        if probability >= 0:
            at = <Py_ssize_t>min(probability * bins, bins - 1)
            # The product may have been rounded across an edge.
            at -= probability < <double>at / bins
            at += at < bins - 1 and probability >= <double>(at + 1) / bins
            table[0, at] += weights[i]
            table[1, at] += weights[i] * (y[i] == 1)
            table[2, at] += weights[i] * probability


def add_confusions(
    double[:, ::1] table, const double[:] y, const double[:] predicted, const double[:] weights
):
    """Add to each true label's row: to its events, and to its weight by prediction, with NaN first.

    If the table is too small, add nothing. Return how many labels it lacks.
    """
    cdef Py_ssize_t i
    cdef double last = -1
    for i in range(y.shape[0]):
        last = max(last, y[i], predicted[i])  # A NaN is never the greater.
    if last >= table.shape[0]:
        return <Py_ssize_t>last + 1 - table.shape[0]
    for i in range(y.shape[0]):
        table[<Py_ssize_t>y[i], 0] += 1
        table[<Py_ssize_t>y[i], 1 if isnan(predicted[i]) else 2 + <Py_ssize_t>predicted[i]] += weights[i]
    return 0


def add_runs(double[::1] totals, double[::1] current, const double[:] y, double long_run):
    """Add to the events, the runs and the long runs that have ended.

    `current` is the last run's label and length.
    """
    cdef double label = current[0], length = current[1]
    cdef Py_ssize_t i, runs = 0, long_runs = 0
    cdef bint is_new
    for i in range(y.shape[0]):
        is_new = y[i] != label
        runs += is_new
        long_runs += is_new & (length >= long_run)
        label, length = y[i], length * (1 - is_new) + 1
    totals[0], totals[1], totals[2] = totals[0] + y.shape[0], totals[1] + runs, totals[2] + long_runs
    current[0], current[1] = label, length


def add_to_ring(double[:, ::1] ring, Py_ssize_t first, const double[:] values, const double[:] weights):
    """Put weighted values in a ring's first row, and their weights in its second. NaN has none."""
    cdef Py_ssize_t i, at = first % ring.shape[1]
    for i in range(values.shape[0]):
        ring[1, at] = 0 if isnan(values[i]) else weights[i]
        ring[0, at] = weights[i] * values[i] if ring[1, at] > 0 else 0
        at = at + 1 if at + 1 < ring.shape[1] else 0


cdef inline double truncated(double score, int lost_bits) noexcept nogil:
    cdef FloatBits bits
    bits.number = score
    bits.pattern = bits.pattern >> lost_bits << lost_bits
    return bits.number + 0.0


def add_scores(
    double[:, ::1] table,
    Py_ssize_t count,
    int lost_bits,
    short[::1] guesses,
    const double[:] scores,
    const double[:] y,
    const double[:] weights,
):
    """Add to the first `count` bins, keeping one free. Return their count, and the bits lost.

    `guesses` remembers the bins where scores were last found. Its length is a power of 2.
    """
    cdef ScoreBin* bins = <ScoreBin*>&table[0, 0]
    cdef Py_ssize_t i, at
    cdef FloatBits score
    cdef short* guess
    with nogil:
        for i in range(scores.shape[0]):
            if not weights[i] or isnan(scores[i]):
                continue
            score.number = truncated(scores[i], lost_bits)
            guess = &guesses[(2 * (score.pattern >> lost_bits) + (score.number < 0)) & guesses.shape[0] - 1]
            if guess[0] >= count or bins[guess[0]].score != score.number:
                guess[0] = bisect(bins, count, score.number)
            at = guess[0]
            if at == count or bins[at].score != score.number:
                memmove(bins + at + 1, bins + at, (count - at) * sizeof(ScoreBin))
                bins[at].score, bins[at].weights[0], bins[at].weights[1] = score.number, 0, 0
                count += 1
            bins[at].weights[y[i] == 1] += weights[i]
            while count == table.shape[0]:
                lost_bits = min(lost_bits + 1, 63)
                count = merge_bins(bins, count, lost_bits)
    return count, lost_bits


cdef inline Py_ssize_t bisect(const ScoreBin* bins, Py_ssize_t count, double score) noexcept nogil:
    """Return the first bin that is not below a score. This form needs no branch."""
    cdef Py_ssize_t at = 0, span = count
    while span > 1:
        at += span // 2 * (bins[at + span // 2 - 1].score < score)
        span -= span // 2
    return at + (count > 0 and bins[at].score < score)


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
