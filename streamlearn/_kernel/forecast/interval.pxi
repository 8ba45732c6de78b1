# IntervalEstimator: a prediction interval from the errors of earlier predictions.
#
# A small Kalman filter predicts the size of the next error, which is called its scale. The
# interval's ends are quantiles of past errors, each divided by its own scale. They move outwards
# while there are too many misses, and inwards while there are too few. This is adaptive conformal
# inference (Gibbs and Candès, 2021).

from libc.math cimport asinh, exp, sinh, sqrt


cdef enum:
    N_SCALE_FEATURES = 6
    N_BINS = 128


cdef double[3] ERROR_RATES = [0.4, 0.04, 0.001]  # Of the fast, medium and slow mean absolute error.
cdef double MAX_ERROR_RATIO = 3  # The slow one is kept within this factor of the medium one.
cdef double SCALE_PRIOR = 0.003, SCALE_DRIFT = 1e-7  # Variances of the filter's weights.
cdef double HISTOGRAM_WINDOW = 5000  # In errors.
cdef double COVERAGE_WINDOW = 2000  # The events over which an excess of misses is made up for.
cdef double MIN_WINDOW = 10, WINDOW_SHARE = 0.15  # A window that grows has this share of the errors.
cdef double MIN_HIGH = 0.05  # In scales. A band that adapts early could otherwise close on a run of zeros.
cdef double PRIOR_ERRORS = 5  # The weight of the histogram's prior, in errors.
# Updates of the covariance that are smaller than the first fraction of the variance are deferred
# until they add up to the second.
cdef double MIN_SHRINKAGE = 0.03, MAX_DEFERRED = 0.2


cdef struct Interval:
    double z, lower, upper
    double mean_error, scale  # The size of errors in general, and the size expected of this one.
    double scale_features[N_SCALE_FEATURES]


cdef struct ErrorStats:
    double count
    double mean_errors[3]
    double z_mean, z_deviation  # The predictions' mean, and their mean distance from it.
    double last_error, sign_correlation  # The latter is between successive errors.
    double miss_budget  # The expected number of misses, less the actual number.
    double low, high  # The interval's ends, in scales.
    double weights[N_SCALE_FEATURES]
    double covariance[N_SCALE_FEATURES][N_SCALE_FEATURES]
    double deferred
    double bins[N_BINS]
    double bins_total, next_weight  # Old errors fade because each new one weighs more.


cdef inline double bin_edge(double position) noexcept nogil:
    """Bins are narrow near 0, and widen out to 150 scales."""
    return sinh((position - N_BINS // 2) / 10) / 2


cdef inline int bin_of(double error) noexcept nogil:
    return <int>clip(floor(10 * asinh(2 * error) + N_BINS // 2), 0, N_BINS - 1)


@cython.final
cdef class IntervalEstimator(Stateful):
    tag = "interval/1"

    cdef ErrorStats* stats
    cdef double miss_rate
    cdef bint adapts_early  # Whether the coverage's window grows with the stream, which may be short.

    def __init__(self, coverage):
        self.miss_rate = 1 - coverage
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return {"stats": sizeof(ErrorStats) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.stats = <ErrorStats*>self.array("stats")
        return 0

    cdef void predict(self, double z, Interval* interval) noexcept nogil:
        """Until an error has been seen, the interval has no width."""
        cdef const ErrorStats* stats = self.stats
        cdef double mean_error = stats.mean_errors[2], height = 0
        if stats.z_deviation:
            height = clip(asinh((z - stats.z_mean) / stats.z_deviation), -2, 2)
        interval.scale_features[:] = [1, 0, 0, height, fabs(height) - 0.8, maximum(-height - 0.8, 0)]
        if mean_error:
            interval.scale_features[1] = log(0.05 + 0.95 * stats.mean_errors[0] / mean_error)
            interval.scale_features[2] = log(0.05 + 0.95 * stats.mean_errors[1] / mean_error)
        cdef double scale = mean_error * exp(self.log_scale(interval))
        interval.z, interval.mean_error, interval.scale = z, mean_error, scale
        interval.lower, interval.upper = z + stats.low * scale, z + stats.high * scale

    cdef inline double log_scale(self, const Interval* interval) noexcept nogil:
        cdef double total = 0
        cdef int i
        for i in range(N_SCALE_FEATURES):
            total += self.stats.weights[i] * interval.scale_features[i]
        return clip(total, -2, 2)

    cdef void learn(self, const Interval* interval, double y, bint is_late) noexcept nogil:
        cdef ErrorStats* stats = self.stats
        cdef double error = clip(y - interval.z, -1e300, 1e300), tail
        cdef double window = minimum(MIN_WINDOW + stats.count * WINDOW_SHARE, COVERAGE_WINDOW)
        cdef double expected_misses = self.miss_rate * (window if self.adapts_early else COVERAGE_WINDOW)
        cdef int i
        if not stats.count:
            self.set_priors()
        self.update_means(interval, error)
        if interval.scale:
            self.update_scale(interval, error, is_late)
            stats.next_weight /= 1 - maximum(0.5 / (stats.count + 3), 1 / HISTOGRAM_WINDOW)
            stats.bins[bin_of(error / interval.scale)] += stats.next_weight
            stats.bins_total += stats.next_weight
            stats.miss_budget += self.miss_rate - (not interval.lower <= y <= interval.upper)
            stats.miss_budget = clip(stats.miss_budget, -1.5 * expected_misses, expected_misses)
        if stats.next_weight > 1e100:
            for i in range(N_BINS):
                stats.bins[i] /= stats.next_weight
            stats.bins_total, stats.next_weight = stats.bins_total / stats.next_weight, 1
        if stats.count < 200 or <long long>stats.count % 8 == 0:  # Later, the ends move slowly.
            tail = minimum(self.miss_rate * exp(stats.miss_budget / expected_misses), 1) / 2
            stats.low = minimum(self.quantile(tail, -1), 0)
            stats.high = maximum(self.quantile(tail, 1), MIN_HIGH if self.adapts_early else 0)

    cdef void set_priors(self) noexcept nogil:
        """Assume errors with a Laplace distribution, somewhat larger than their scale."""
        cdef ErrorStats* stats = self.stats
        cdef double near, far
        cdef int i
        for i in range(N_SCALE_FEATURES):
            stats.covariance[i][i] = SCALE_PRIOR
        for i in range(N_BINS):
            near, far = fabs(bin_edge(i)), fabs(bin_edge(i + 1))
            stats.bins[i] = PRIOR_ERRORS / 2 * fabs(exp(-near / 1.5) - exp(-far / 1.5))
            stats.bins_total += stats.bins[i]
        stats.next_weight = 1

    cdef void update_means(self, const Interval* interval, double error) noexcept nogil:
        cdef ErrorStats* stats = self.stats
        cdef double* means = stats.mean_errors
        cdef double size = fabs(error), distance = interval.z - stats.z_mean
        cdef double same_sign = 1 if (error > 0) == (stats.last_error > 0) else -1
        cdef int i
        stats.count += 1
        cdef double rate = maximum(2 / (stats.count + 1), ERROR_RATES[2])
        if stats.count > 10 and means[2]:  # One outlier must not widen the interval for long.
            size = minimum(size, 10 * maximum(means[0], means[2]))
        for i in range(3):
            means[i] += (size - means[i]) * maximum(ERROR_RATES[i], rate)
        means[2] = clip(means[2], means[1] / MAX_ERROR_RATIO, means[1] * MAX_ERROR_RATIO)
        stats.z_mean += distance * rate
        stats.z_deviation += (fabs(distance) - stats.z_deviation) * rate
        stats.sign_correlation += (same_sign - stats.sign_correlation) * rate
        stats.last_error = error

    cdef void update_scale(self, const Interval* interval, double error, bint is_late) noexcept nogil:
        """One step of the Kalman filter, on the error's size relative to the predicted scale."""
        cdef ErrorStats* stats = self.stats
        cdef const double* x = &interval.scale_features[0]
        # Late errors overlap in time, so the more they are correlated, the less each one tells.
        cdef double correlation = clip(stats.sign_correlation, 0, 0.9) if is_late else 0
        cdef double noise = 1 + 3 * (correlation / (1 - correlation)) ** 2
        cdef double ratio = fabs(error) / interval.mean_error / exp(self.log_scale(interval))
        cdef double[N_SCALE_FEATURES] g = [0, 0, 0, 0, 0, 0]  # P·x
        cdef int i, j
        for i in range(N_SCALE_FEATURES):
            stats.covariance[i][i] += SCALE_DRIFT / noise
            for j in range(N_SCALE_FEATURES):
                g[j] += x[i] * stats.covariance[i][j]
        cdef double v = (g[0] * x[0] + g[2] * x[2] + g[4] * x[4]) + (g[1] * x[1] + g[3] * x[3] + g[5] * x[5])
        if not v > 0:
            return
        cdef double precision = 1 / (noise + v), shrinkage = precision * v
        for i in range(N_SCALE_FEATURES):
            stats.weights[i] += (minimum(ratio, 5) - 1) * precision * g[i]
        if shrinkage < MIN_SHRINKAGE:
            stats.deferred += shrinkage
            if stats.deferred < MAX_DEFERRED:
                return
            shrinkage, stats.deferred = stats.deferred / (1 + stats.deferred), 0
        cdef double root = sqrt(shrinkage / v)  # Scaling both factors keeps P exactly symmetric.
        for i in range(N_SCALE_FEATURES):
            for j in range(N_SCALE_FEATURES):
                stats.covariance[i][j] -= (root * g[i]) * (root * g[j])

    cdef double quantile(self, double tail, int side) noexcept nogil:
        """Return the scaled error that has this fraction beyond it, below (−1) or above (1)."""
        cdef const double* bins = self.stats.bins
        cdef double beyond = tail * self.stats.bins_total
        cdef int i = N_BINS - 1 if side > 0 else 0
        while bins[i] < beyond and 0 <= i - side < N_BINS:
            beyond -= bins[i]
            i -= side
        beyond = minimum(beyond / bins[i], 1) if bins[i] else 0
        return bin_edge(i + 1 - beyond if side > 0 else i + beyond)
