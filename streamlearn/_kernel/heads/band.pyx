"""A band around a prediction, from the errors of earlier predictions.

A small filter learns how large the next error is likely to be: its *scale*. The band's ends are
quantiles of past errors, each divided by its own scale. They move outwards while misses are too
many and inwards while they are too few (Gibbs and Candès, 2021).
"""

cimport cython
from libc.math cimport asinh, exp, fabs, floor, log, sinh

from streamlearn._kernel.solver cimport clip, maximum, minimum
from streamlearn._kernel.heads.kalman cimport Gain, Terms, correct, spread, variance_of
from streamlearn._kernel.solver cimport Entry

cdef double[3] SIZE_RATES = [0.4, 0.04, 0.001]
cdef double PRIOR = 0.003, DRIFT = 1e-7  # Of the hints' weights.
cdef double MEMORY = 5000  # Of the bins, in errors.
cdef double PATIENCE = 2000  # The events over which a debt of misses is paid back.
cdef double STALE = 3  # The usual size is kept within this factor of the recent one.
cdef double SUPPOSED = 5  # The errors that are imagined before there are any.


cdef inline double error_at(double place) noexcept nogil:
    """Bins are narrow near 0, and widen out to 150 scales."""
    return sinh((place - BINS // 2) / 10) / 2


cdef inline int bin_of(double error) noexcept nogil:
    return <int>clip(floor(10 * asinh(2 * error) + BINS // 2), 0, BINS - 1)


@cython.final
cdef class Band(Stateful):
    tag = "band/1"

    def __init__(self, share):
        self.outside = 1 - share
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        return {"record": sizeof(Record) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.record = <Record*>self.array("record")
        cdef Record* record = self.record
        self.filter = Filter(&record.beliefs[0], 1, &record.covariance[0], &record.owed, LANES, True)
        return 0

    cdef void guess(self, double z, Guess* guess) noexcept nogil:
        """Until an error has been seen, the band has no width."""
        cdef const Record* record = self.record
        cdef double usual = record.sizes[2], height = 0
        if record.reach:
            height = clip(asinh((z - record.centre) / record.reach), -2, 2)
        guess.hints[:] = [1, 0, 0, height, fabs(height) - 0.8, maximum(-height - 0.8, 0)]
        if usual:
            guess.hints[1] = log(0.05 + 0.95 * record.sizes[0] / usual)
            guess.hints[2] = log(0.05 + 0.95 * record.sizes[1] / usual)
        guess.z, guess.usual, guess.scale = z, usual, usual * exp(self.log_scale(guess))
        guess.lower, guess.upper = z + record.low * guess.scale, z + record.high * guess.scale

    cdef inline double log_scale(self, const Guess* guess) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(HINTS):
            total += self.record.beliefs[i].weight * guess.hints[i]
        return clip(total, -2, 2)

    cdef void learn(self, const Guess* guess, double y, bint late) noexcept nogil:
        cdef Record* record = self.record
        cdef double error = clip(y - guess.z, -1e300, 1e300), due = self.outside * PATIENCE, share
        if not record.count:
            self.begin()
        self.measure(guess, error)
        if guess.scale:
            self.fit_scale(guess, error, late)
            record.weight /= 1 - maximum(0.5 / (record.count + 3), 1 / MEMORY)
            record.bins[bin_of(error / guess.scale)] += record.weight
            record.total += record.weight
            record.credit += self.outside - (not guess.lower <= y <= guess.upper)
            record.credit = clip(record.credit, -1.5 * due, due)
        if record.weight > 1e100:
            for i in range(BINS):
                record.bins[i] /= record.weight
            record.total, record.weight = record.total / record.weight, 1
        if record.count < 200 or <long long>record.count % 8 == 0:  # By then they move slowly.
            share = minimum(self.outside * exp(record.credit / due), 1) / 2
            record.low, record.high = minimum(self.end(share, -1), 0), maximum(self.end(share, 1), 0)

    cdef void begin(self) noexcept nogil:
        """Suppose errors with Laplace's distribution, and somewhat larger than their scale."""
        cdef Record* record = self.record
        cdef double near, far
        cdef int i
        for i in range(HINTS):
            variance_of(&self.filter, i)[0] = PRIOR
        for i in range(BINS):
            near, far = fabs(error_at(i)), fabs(error_at(i + 1))
            record.bins[i] = SUPPOSED / 2 * fabs(exp(-near / 1.5) - exp(-far / 1.5))
            record.total += record.bins[i]
        record.weight = 1

    cdef void measure(self, const Guess* guess, double error) noexcept nogil:
        cdef Record* record = self.record
        cdef double size = fabs(error), rate, distance = guess.z - record.centre
        cdef int i
        record.count += 1
        rate = maximum(2 / (record.count + 1), SIZE_RATES[2])
        if record.count > 10 and record.sizes[2]:  # One wild error must not widen the band for long.
            size = minimum(size, 10 * maximum(record.sizes[0], record.sizes[2]))
        for i in range(3):
            record.sizes[i] += (size - record.sizes[i]) * maximum(SIZE_RATES[i], rate)
        record.sizes[2] = clip(record.sizes[2], record.sizes[1] / STALE, record.sizes[1] * STALE)
        record.centre += distance * rate
        record.reach += (fabs(distance) - record.reach) * rate
        record.streak += ((1 if (error > 0) == (record.last > 0) else -1) - record.streak) * rate
        record.last = error

    cdef void fit_scale(self, const Guess* guess, double error, bint late) noexcept nogil:
        """Late errors that keep their sign are much the same error, and so each tells less."""
        cdef Entry[HINTS] entries
        cdef Terms hints = Terms(&entries[0], HINTS)
        cdef Gain gain
        cdef double streak = clip(self.record.streak, 0, 0.9) if late else 0
        cdef double noise = 1 + 3 * (streak / (1 - streak)) ** 2
        cdef double miss = minimum(fabs(error) / guess.usual / exp(self.log_scale(guess)), 5) - 1
        cdef int i
        for i in range(HINTS):
            entries[i] = Entry(i, guess.hints[i])
            variance_of(&self.filter, i)[0] += DRIFT / noise
        cdef double shrink = 1 / (noise + spread(&self.filter, hints, &gain))
        correct(&self.filter, hints, &gain, miss * shrink, shrink)

    cdef double end(self, double share, int side) noexcept nogil:
        """Return the error that has this share of the others beyond it, on the side of −1 or 1."""
        cdef const double* bins = self.record.bins
        cdef double beyond = share * self.record.total
        cdef int i = BINS - 1 if side > 0 else 0
        while bins[i] < beyond and 0 <= i - side < BINS:
            beyond -= bins[i]
            i -= side
        beyond = minimum(beyond / bins[i], 1) if bins[i] else 0
        return error_at(i + 1 - beyond if side > 0 else i + beyond)
