"""How both `auto` solvers see raw features: free of units, and with spikes held off.

A feature that varies and is usually present is a *measurement*. It gives the term
(x − mean) / deviation, so a missing one stands at its mean, and if it has gaps also a term 1 that
learns what its presence says. Any other feature is *sparse*, like a word or a category: it gives
the term x / typical size, so a missing one is 0.
"""

from libc.float cimport DBL_MAX
from libc.math cimport sqrt

from streamlearn._kernel.row cimport Entry
from streamlearn._kernel.head cimport larger, smaller

cdef double HORIZON = 10_000  # The values that a mean and a variance remember.
cdef double FENCE = 3  # A spike lies this many spans outside the values taken in so far.
cdef double HUGE = 1e100  # Larger values count as this, so that their squares fit in a float.
cdef double SPIKE_MEMORY = 200  # A spike vouches for a similar one for this many values.
cdef double USUALLY_PRESENT = 0.3


cdef void start(Gauge* gauge, double value) noexcept nogil:
    gauge.count = gauge.variance = gauge.spike = 0
    gauge.mean = gauge.low = gauge.high = value


cdef inline double sparse_scale(double size, double count) noexcept nogil:
    """A first few values may be small by chance, so lean towards 1 until there are more."""
    return size + (clamp(1, size, 30 * size) - size) / count


cdef void rescale(Gauge* gauge) noexcept nogil:
    cdef double span = gauge.high - gauge.low, scale
    if gauge.centred:
        # The floor keeps a rare flag, or a column that has gone quiet, from looking enormous.
        scale = larger(sqrt(gauge.variance), span / 10)
    else:
        scale = sparse_scale(sqrt(gauge.variance + gauge.mean * gauge.mean), gauge.count)
        span = larger(scale, larger(fabs(gauge.low), fabs(gauge.high)))
    gauge.unit = 1 / scale if scale > 1 / HUGE else 0
    gauge.floor = larger(gauge.low - FENCE * span, -HUGE)
    gauge.ceiling = smaller(gauge.high + FENCE * span, HUGE)


cdef Verdict review(Gauge* gauge, double value, double events) noexcept nogil:
    """Set the latest window of values against the gauge's past."""
    cdef double span = gauge.window_high - gauge.window_low
    cdef double presence = gauge.window_count / (events + 1 - gauge.window_start)
    gauge.window_count = 0
    if span > 0 and sqrt(gauge.variance) > span * smaller(gauge.count / 4, 1000):
        # The variance comes from an early spike, or from a level that is gone.
        start(gauge, value)
        gauge.low, gauge.high = gauge.window_low, gauge.window_high
        gauge.count = 1
        return STALE
    if span > 0 and not gauge.centred and presence >= USUALLY_PRESENT:
        gauge.centred = 1
        return CENTRED
    return USUAL


cdef bint is_spike(Gauge* gauge, double value) noexcept nogil:
    """Whether a value is beyond the fence, and unlike any that was of late. It is remembered."""
    cdef double deviation = clamp(value, -HUGE, HUGE) - gauge.mean
    if gauge.floor <= value <= gauge.ceiling or gauge.unit == 0:
        return False
    if gauge.count < (8 if gauge.centred else 2):  # Too soon to tell; a review will undo any harm.
        return False
    if alike(deviation, gauge.spike) and gauge.seen - gauge.spike_seen < SPIKE_MEMORY:
        return False
    gauge.spike, gauge.spike_seen = deviation, gauge.seen
    return True


cdef inline void accumulate(Gauge* gauge, double value) noexcept nogil:
    cdef double rate = gauge.rate, deviation = value - gauge.mean
    gauge.seen += 1
    gauge.count += 1
    gauge.mean += rate * deviation
    gauge.variance = (1 - rate) * (gauge.variance + rate * deviation * deviation)
    gauge.window_low = smaller(gauge.window_low, value)
    gauge.window_high = larger(gauge.window_high, value)
    gauge.window_count += 1


cdef inline bint is_routine(const Gauge* gauge, double value) noexcept nogil:
    """Whether a value only adds to a settled gauge's moments, so that the scale can wait."""
    return (
        gauge.low <= value <= gauge.high
        and gauge.count >= 32
        and 0 < gauge.window_count < gauge.window_length - 1
    )


cdef Verdict observe(Gauge* gauge, double value, double events) noexcept nogil:
    """Take in the value that a feature has after this many earlier events."""
    cdef Verdict verdict = USUAL
    if is_routine(gauge, value):
        accumulate(gauge, value)
        return USUAL
    value = clamp(value, -HUGE, HUGE)
    if gauge.count == 0:
        start(gauge, value)
    if value != gauge.low and gauge.seen == events and not gauge.centred:
        gauge.centred, verdict = 1, CENTRED
    gauge.low, gauge.high = smaller(gauge.low, value), larger(gauge.high, value)
    if gauge.window_count == 0:
        gauge.window_low = gauge.window_high = value
        gauge.window_start, gauge.window_length = events, clamp(gauge.count, 8, 64)
    gauge.rate = 1 / smaller(gauge.count + 1, HORIZON)
    accumulate(gauge, value)
    if gauge.window_count >= gauge.window_length:
        verdict = max(verdict, review(gauge, value, events))
    rescale(gauge)
    return verdict


cdef class Scaled(Head):
    """A head that is linear in the terms above, with two for each slot."""

    def __init__(self):
        self.terms, self.max_value = Row(), DBL_MAX
        super().__init__()

    cdef dict sizes(self, Py_ssize_t features):
        return Head.sizes(self, features) | {
            "gauges": features * sizeof(Gauge) // sizeof(double),
            "intake": sizeof(Intake) // sizeof(double),
        }

    cdef int bind(self) except -1:
        self.gauges, self.intake = <Gauge*>self.array("gauges"), <Intake*>self.array("intake")
        self.terms.reserve(2 * self.capacity)
        return Head.bind(self)

    cdef void expand(self, Row row) noexcept nogil:
        """Fill `terms`, `terms_norm` with their sum of squares, and the two flags."""
        cdef const Gauge* gauge
        cdef const Entry* entries = row.entries
        cdef Entry* term = self.terms.entries
        cdef double value, norm = 0, events = self.counts.events
        cdef bint clipped = False, plain = False
        cdef Py_ssize_t i, slot
        for i in range(row.count):
            slot, value = entries[i].slot, entries[i].value
            gauge = self.gauges + slot
            if gauge.count and not gauge.floor <= value <= gauge.ceiling:
                value, clipped = fenced(gauge, value), True
            if gauge.centred:
                term.slot, term.value = centred_term(slot), (value - gauge.mean) * gauge.unit
                norm += term.value * term.value
                term += 1
            if gauge.seen == events:  # Always there, so the intercept speaks for its presence.
                continue
            if gauge.centred:
                value = 1
            elif gauge.count:
                value *= gauge.unit
            elif value:
                value /= sparse_scale(fabs(value), 1)
            term.slot, term.value, plain = plain_term(slot), value, True
            norm += value * value
            term += 1
        self.terms.count, self.terms_norm, self.clipped = term - self.terms.entries, norm, clipped
        self.has_plain_terms = plain

    cdef bint holds_off(self, Row row, bint spiked) noexcept nogil:
        """Whether to learn nothing from an expanded event, for a spike. Never twice running."""
        cdef Gauge* gauge
        cdef Py_ssize_t i
        for i in range(row.count if self.clipped else 0):
            gauge = self.gauges + row.entries[i].slot
            if gauge.centred and is_spike(gauge, row.entries[i].value):
                spiked = True
        self.intake.held_off = spiked and not self.intake.held_off
        return self.intake.held_off != 0

    cdef void observe_row(self, Row row) noexcept nogil:
        cdef Gauge* gauge
        cdef const Entry* entries = row.entries
        cdef double value, events = self.counts.events
        cdef Py_ssize_t i
        for i in range(row.count):
            gauge, value = self.gauges + entries[i].slot, entries[i].value
            if is_routine(gauge, value):
                accumulate(gauge, value)
            elif not gauge.centred and gauge.seen < events and is_spike(gauge, value):
                gauge.seen += 1
            elif observe(gauge, value, events) != USUAL:
                self.forget_feature(entries[i].slot)
        self.counts.events += 1

    cdef double relative(self, double w) noexcept nogil:
        """Return an event's weight against the recent ones, so that weights need no unit either."""
        cdef Intake* intake = self.intake
        intake.mean_weight += (w - intake.mean_weight) / smaller(self.counts.events, 1000)
        return clamp(w / intake.mean_weight, 1e-12, 1000)

    cdef void forget_feature(self, Py_ssize_t slot) noexcept nogil:
        """Drop what was learned about a feature's centred term."""

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        return 0

    cdef double weight(self, Py_ssize_t slot) noexcept nogil:
        cdef Gauge* gauge = self.gauges + slot
        return gauge.unit * self.term_weight(
            centred_term(slot) if gauge.centred else plain_term(slot)
        )

    cdef double offset(self) noexcept nogil:
        """What the terms of all measurements add to the intercept, in the input's units."""
        cdef double total = 0
        cdef Py_ssize_t slot
        for slot in range(self.size):
            if self.gauges[slot].centred:
                total += self.term_weight(plain_term(slot))
                total -= Scaled.weight(self, slot) * self.gauges[slot].mean
        return total

    def spreads(self):
        cdef Gauge* gauge
        cdef Py_ssize_t slot
        spreads = []
        for slot in range(self.size):
            gauge = self.gauges + slot
            share = gauge.seen / self.counts.events
            absence = 0 if gauge.centred else (1 - share) * gauge.mean * gauge.mean
            spreads.append(sqrt(share * (gauge.variance + absence)))
        return spreads
