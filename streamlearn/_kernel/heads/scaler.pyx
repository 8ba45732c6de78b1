"""How the `auto` heads see raw features: free of units, and with spikes held off.

A feature that varies and is usually present is a *measurement*. It is centred and scaled, so a
missing one stands at its mean. Any other feature is *sparse*, like a word or a category: it is only
scaled, so a missing one is 0. A *gauge* keeps what that takes.
"""

from libc.float cimport DBL_MAX
from libc.math cimport ilogb, ldexp

cdef double HORIZON = 10_000  # The values that a mean and a variance remember.
cdef double FENCE = 3  # A spike lies this many spans outside the values taken in so far.
cdef double SPIKE_MEMORY = 200  # A spike vouches for a similar one for this many values.
cdef double USUALLY_PRESENT = 0.3
TELLING = 8  # The values that it takes to tell a spike from a wide range.
VAST = 1e280  # Larger values count as this, so that sums of them fit in a float.


cdef void start(Gauge* gauge, double value) noexcept nogil:
    gauge.count = gauge.variance = gauge.spike = 0
    gauge.mean = gauge.low = gauge.high = value


cdef void refocus(Gauge* gauge) noexcept nogil:
    """Zoom by a power of two, if it takes that for the squares of the values to fit in a float."""
    cdef double size = maximum(fabs(gauge.low), fabs(gauge.high)), zoom = 1
    if size and not 2.0**-256 < size < 2.0**256:
        zoom = ldexp(1, -256 * max(ilogb(size) // 256, -3))
    if gauge.variance and zoom != gauge.zoom:
        gauge.variance = gauge.variance * (zoom / gauge.zoom) * (zoom / gauge.zoom)
    gauge.zoom = zoom


cdef void rescale(Gauge* gauge) noexcept nogil:
    cdef double span = gauge.high - gauge.low, mean = gauge.mean * gauge.zoom, scale
    if gauge.centred:
        # The floor keeps a rare flag, or a column that has gone quiet, from looking enormous.
        scale = maximum(deviation_of(gauge), span / 10)
    else:
        scale = sparse_scale(sqrt(gauge.variance + mean * mean) / gauge.zoom, gauge.count)
        span = maximum(scale, maximum(fabs(gauge.low), fabs(gauge.high)))
    gauge.unit = 1 / scale if scale > 1 / VAST else 0
    gauge.floor = maximum(gauge.low - FENCE * span, -VAST)
    gauge.ceiling = minimum(gauge.high + FENCE * span, VAST)


cdef Verdict review(Gauge* gauge, double value, double events) noexcept nogil:
    """Set the latest window of values against the gauge's past."""
    cdef double span = gauge.window_high - gauge.window_low
    cdef double presence = gauge.window_count / (events + 1 - gauge.window_start)
    gauge.window_count = 0
    if span > 0 and deviation_of(gauge) > span * minimum(gauge.count / 4, 1000):
        # The variance comes from an early spike, or from a level that is gone.
        start(gauge, value)
        gauge.low, gauge.high = gauge.window_low, gauge.window_high
        gauge.count = 1
        refocus(gauge)
        return STALE
    if span > 0 and not gauge.centred and presence >= USUALLY_PRESENT:
        gauge.centred = 1
        return CENTRED
    return USUAL


cdef bint is_spike(Gauge* gauge, double value) noexcept nogil:
    """Whether a value is beyond the fence, and unlike any that was of late. It is remembered."""
    cdef double deviation = clip(value, -VAST, VAST) - gauge.mean
    if gauge.floor <= value <= gauge.ceiling or gauge.unit == 0:
        return False
    if gauge.count < (TELLING if gauge.centred else 2):  # A review will undo any harm.
        return False
    if alike(deviation, gauge.spike) and gauge.seen - gauge.spike_seen < SPIKE_MEMORY:
        return False
    gauge.spike, gauge.spike_seen = deviation, gauge.seen
    return True


cdef Verdict observe(Gauge* gauge, double value, double events) noexcept nogil:
    """Take in the value that a feature has after this many earlier events."""
    cdef Verdict verdict = USUAL
    if is_routine(gauge, value):
        accumulate(gauge, value)
        return USUAL
    value = clip(value, -VAST, VAST)
    if gauge.count == 0:
        start(gauge, value)
    if value != gauge.low and gauge.seen == events and not gauge.centred:
        gauge.centred, verdict = 1, CENTRED
    gauge.low, gauge.high = minimum(gauge.low, value), maximum(gauge.high, value)
    refocus(gauge)
    if gauge.window_count == 0:
        gauge.window_low = gauge.window_high = value
        gauge.window_start, gauge.window_length = events, clip(gauge.count, 8, 64)
    gauge.rate = 1 / minimum(gauge.count + 1, HORIZON)
    accumulate(gauge, value)
    if gauge.window_count >= gauge.window_length:
        verdict = max(verdict, review(gauge, value, events))
    rescale(gauge)
    return verdict


cdef class Scaled(Solver):
    """A head with a gauge for each slot, by which it turns a row into `terms`."""

    def __init__(self):
        self.terms, self.max_value = Row(), DBL_MAX
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        return Solver.array_sizes(self, features) | {
            "gauges": features * sizeof(Gauge) // sizeof(double),
            "intake": sizeof(Intake) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.gauges, self.intake = <Gauge*>self.array("gauges"), <Intake*>self.array("intake")
        return Solver.bind_arrays(self)

    cdef double clip(self, const Gauge* gauge, double value) noexcept nogil:
        """Return what a value beyond its fence is taken for."""
        self.suspect = True
        self.clipped |= gauge.count >= TELLING
        return fenced(gauge, value)

    cdef bint holds_off(self, Row row) noexcept nogil:
        """Whether to learn nothing from an expanded event, for a spike. Never twice running."""
        cdef Gauge* gauge
        cdef bint spiked = False
        cdef Py_ssize_t i
        for i in range(row.count if self.suspect else 0):
            gauge = self.gauges + row.entries[i].slot
            if gauge.centred and is_spike(gauge, row.entries[i].value):
                spiked = True
        self.intake.held_off = self.not_learned = spiked and not self.intake.held_off
        return self.not_learned

    cdef double relative(self, double sample_weight) noexcept nogil:
        """Return an event's weight against the recent ones, so that weights need no unit either."""
        cdef Intake* intake = self.intake
        intake.mean_weight += (sample_weight - intake.mean_weight) / minimum(self.counts.events, 1000)
        return clip(sample_weight / intake.mean_weight, 1e-12, 1000)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        self.memo_on_arrival = <double*>expert_scores
        cdef double z = self.learn(row, y, sample_weight)
        self.memo_on_arrival = NULL
        return z

    def feature_stds(self):
        cdef Gauge* gauge
        cdef Py_ssize_t slot
        feature_stds = []
        for slot in range(self.n_features):
            gauge = self.gauges + slot
            share = gauge.seen / self.counts.events
            absence = 0 if gauge.centred else (1 - share) * (gauge.mean * gauge.zoom) ** 2
            feature_stds.append(sqrt(share * (gauge.variance + absence)) / (gauge.zoom or 1))
        return feature_stds

    def feature_stats(self):
        cdef Gauge* gauge
        cdef Py_ssize_t slot
        feature_stats = []
        for slot in range(self.n_features):
            gauge = self.gauges + slot
            mean = gauge.mean if gauge.centred else gauge.mean * gauge.seen / self.counts.events
            feature_stats.append((mean, mean * gauge.centred, gauge.low, gauge.high))
        return feature_stats
