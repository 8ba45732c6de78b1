# Turns raw features into terms, which have no units. Every `auto` solver learns on these.
#
# Term 0 is the intercept, and the others are numbered as they are first needed. A feature starts
# as sparse: it is divided by its largest absolute value, and is 0 when absent. If it varies and is
# usually present or far from 0, it becomes numeric: it is centred and divided by its standard
# deviation, so a missing value is imputed by the mean. With gaps it also gets an indicator term.
#
# The centre and the scale follow the running statistics in occasional jumps. The solver is told of
# each jump, so that it can adjust its weights and keep its predictions the same.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt

from streamlearn._errors import StreamlearnError

cdef double LONG_MEMORY = 10_000  # In events. Of running means, and of a target's record.
cdef double SHORT_MEMORY = 200  # Of the noise level, and of a feature's record.
cdef double USUALLY_PRESENT = 0.3  # The share of events that a numeric feature is in, at least.
cdef double BUNCHED = 0.15  # A rarer one is numeric too if it varies by less than this share of its mean.
cdef double TOLERANCE = 0.25  # How far the statistics may move before the centre and scale follow.
cdef double MAX_RANGE = 10  # In scales. It keeps a rare flag from looking enormous.
cdef double NEW_SCALE = 100  # A weight says nothing about a scale this many times as large or small.
# Predictions clip a value to the range seen so far, or to this many scales if that is wider.
cdef double EXTRAPOLATION = 4
cdef double AWAITS_SCALE = -1
# A feature's weight also drifts for the events that lack it, and faster, since each of many rare
# categories may go its own way. Without the limit, a very rare one would remember nothing.
cdef double DRIFT_WHEN_ABSENT = 4, MAX_DRIFT_FACTOR = 400


cdef enum:  # The kinds of term.
    INTERCEPT
    NUMERIC
    SPARSE  # Indicators are of this kind too.
    HINGE
    PRODUCT
    N_KINDS


cdef struct Feature:
    double term  # Or 0, until the feature has been learned from.
    double inverse_scale
    double mean, variance  # Of its values while it is sparse. The variance is in scales.
    double count, first_event  # The second is AWAITS_SCALE for an initial weight without one.
    double numeric  # One more than the index of its running statistics, or 0 while it is sparse.


cdef struct RunningStats:
    double centre, low, high
    double indicator  # The term that is 1 when the feature is present, or 0 if it has had no gap.
    double count, mean, variance  # Of the standardized values, so that no square overflows.
    double is_warmed_up  # 1 once the first WINDOW values have been checked.
    double clip_low, clip_high
    Extremes window  # Of those first values, and later of the current run of outliers.
    LargestOutlier largest_outlier


cdef struct Dimensions:  # What the sizes of the arrays depend on, besides the number of features.
    double n_terms
    double n_extra_terms  # Indicators, hinges and products.
    double n_numeric
    double max_width  # Of a Kalman filter's full block, or 0 if only the expert limits that.


cdef Dimensions EMPTY = Dimensions(1, 0, 0, 0)


cdef inline Py_ssize_t with_room(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Round up, by an eighth at most, so that growing arrays seldom have to move."""
    while 16 * step <= count:
        step *= 2
    return (count + step - 1) // step * step


cdef inline double inverse(double scale) noexcept nogil:
    return 1 / maximum(scale, 1 / HUGE)


cdef inline bint has_scale(const Feature* feature) noexcept nogil:
    """A feature has none while all its values have been 0."""
    return feature.inverse_scale < inverse(0)


cdef inline bint is_usually_present(double count, double first_event, double events) noexcept nogil:
    """`events` includes the one that has the feature now, and `count` does not."""
    return count + 1 == events or (count + 1 > USUALLY_PRESENT * (events + 1 - first_event) and count + 1 >= WINDOW)


cdef inline bint needs_centring(const Feature* feature, double events) noexcept nogil:
    """A sparse feature has varied. If its values are bunched far from 0, its term shows only its presence."""
    cdef double mean = fabs(feature.mean) * feature.inverse_scale
    if feature.count >= 2 * WINDOW and 0 < sqrt(feature.variance) < BUNCHED * mean and mean > 1 - 2 * BUNCHED:
        return True
    # With an initial weight, it has a term before its first value.
    return feature.count > 0 and is_usually_present(feature.count, feature.first_event, events)


cdef inline double drift_factor(double spacing) noexcept nogil:
    """`spacing` is the mean number of events from one that has the feature to the next."""
    return clip(1 + DRIFT_WHEN_ABSENT * (spacing - 1), 1, MAX_DRIFT_FACTOR)


cdef inline void set_clip_bounds(const Feature* feature, RunningStats* stats) noexcept nogil:
    cdef double reach = EXTRAPOLATION / feature.inverse_scale
    stats.clip_low = minimum(stats.low, stats.centre - reach)
    stats.clip_high = maximum(stats.high, stats.centre + reach)


cdef inline bint has_moved(double shift, double ratio, double tolerance) noexcept nogil:
    """`shift` is the move of a centre in scales, and `ratio` the new scale over the old."""
    return fabs(shift) > tolerance or ratio > 1 + tolerance or ratio * (1 + tolerance) < 1


cdef class Standardized(Solver):
    """A subclass keeps weights by term, and overrides the methods that say how terms change."""

    cdef Dimensions* dimensions
    cdef Feature* features
    cdef RunningStats* stats
    cdef double* kinds  # By term.
    cdef double* mean_sample_weight
    cdef SparseVector row  # The last one. Its slots are indices into `features`.
    cdef Row terms  # Of that row.
    cdef double least_count  # Of the features in the last row that was observed.
    cdef bint is_stale  # Whether `terms` must be computed again before learning from them.

    def __init__(self):
        self.dimensions, self.terms, self.max_value = &EMPTY, Row(), DBL_MAX
        super().__init__()

    cdef Feature* feature_at(self, Py_ssize_t slot) noexcept nogil:
        """Return NULL if the slot's feature is not among `features`."""
        return self.features + slot

    # How terms change

    cdef void on_new_terms(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        pass

    cdef void on_shift(self, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil:
        """From now on, `amount` times the term `onto` is subtracted from a term."""

    cdef void on_scale(self, Py_ssize_t term, double factor) noexcept nogil:
        """From now on, a term is divided by `factor`."""

    cdef void on_reset(self, Py_ssize_t term) noexcept nogil:
        """What was learned about a term no longer applies."""

    cdef void on_new_level(self, Py_ssize_t term) noexcept nogil:
        """The weight of the intercept, or of an indicator, may have jumped by any amount."""

    cdef void on_new_units(self, Py_ssize_t term, Py_ssize_t onto, double amount, double factor) noexcept nogil:
        """A shift and then a scaling of an initial weight, which stays as certain as it was."""

    cdef void set_term(self, Py_ssize_t term, Py_ssize_t score, double weight, double events) noexcept:
        """Start a weight as if it had been learned from this many events."""

    cdef bint is_significant(self, Py_ssize_t term) noexcept nogil:
        """Return whether a term's weight is clearly not 0."""
        return False

    cdef bint can_extrapolate(self, Py_ssize_t term, double value) noexcept nogil:
        """Return whether to predict from a term's value as it is, however far out."""
        return False

    # From a row to its terms

    cdef void transform(self, bint may_extrapolate) noexcept nogil:
        """Fill `terms`. A feature that has never been learned from is left out."""
        cdef const Entry* entries = self.row.entries
        cdef const Feature* features = self.features
        cdef const RunningStats* all_stats = self.stats
        cdef const Feature* feature
        cdef const RunningStats* stats
        cdef Entry* term = self.terms.entries
        cdef double value
        cdef Py_ssize_t i, index, numeric
        cdef bint long_run = self.long_run
        term[0], self.is_stale = Entry(0, 1), False
        for i in range(self.row.count):
            feature, value = features + entries[i].slot, entries[i].value
            index, numeric = <Py_ssize_t>feature.term, <Py_ssize_t>feature.numeric
            if unlikely(not index or (long_run and not has_scale(feature))):
                continue
            term += 1
            if not numeric:
                term[0] = Entry(index, clip(value * feature.inverse_scale, -EXTRAPOLATION, EXTRAPOLATION))
                continue
            stats = all_stats + numeric - 1
            if unlikely(not stats.low <= value <= stats.high):
                value = self.limit(feature, stats, value, may_extrapolate)
            term[0] = Entry(index, (value - stats.centre) * feature.inverse_scale)
            if unlikely(stats.indicator > 0):
                term += 1
                term[0] = Entry(<Py_ssize_t>stats.indicator, 1)
        self.terms.count = term + 1 - self.terms.entries

    @cython.final
    cdef double limit(
        self, const Feature* feature, const RunningStats* stats, double value, bint may_extrapolate
    ) noexcept nogil:
        """Return what to predict from, for a value outside the range seen so far."""
        cdef double standardized = (value - stats.centre) * feature.inverse_scale
        self.is_stale = True
        if may_extrapolate and self.can_extrapolate(<Py_ssize_t>feature.term, standardized):
            return value
        self.clipped |= stats.is_warmed_up != 0 and fabs(standardized) > OUTLIER
        return clip(value, stats.clip_low, stats.clip_high)

    @cython.final
    cdef inline RunningStats* stats_of(self, const Feature* feature) noexcept nogil:
        return self.stats + <Py_ssize_t>feature.numeric - 1

    # Updating the statistics

    @cython.final
    cdef double observe(self, double sample_weight) noexcept nogil:
        """Update the statistics, and set `not_learned` if the row has a new outlier.

        Return the sample weight relative to the recent ones, so that those need no unit either.
        """
        cdef double events = self.counts.events, least_count = events
        cdef bint is_usable = True, may_skip = is_between_samples(events + 1) and not self.is_stale
        cdef double full_count = events if may_skip else INFINITY  # Of a feature that every event has had.
        cdef const Entry* entries = self.row.entries
        cdef Feature* feature
        cdef Py_ssize_t i
        self.counts.events += 1
        for i in range(self.row.count):
            feature = self.features + entries[i].slot
            if likely(feature.count >= full_count) and likely(feature.numeric > 0):
                feature.count += 1
                continue
            least_count = minimum(least_count, feature.count)
            if feature.numeric > 0:
                is_usable &= self.observe_numeric(entries[i].slot, entries[i].value)
            else:
                is_usable &= self.observe_sparse(entries[i].slot, clip(entries[i].value, -HUGE, HUGE))
        self.not_learned, self.least_count = not is_usable, least_count
        return self.relative(sample_weight)

    @cython.final
    cdef inline double relative(self, double sample_weight) noexcept nogil:
        cdef double* mean = self.mean_sample_weight
        if sample_weight == mean[0]:
            return 1
        mean[0] += (sample_weight - mean[0]) / minimum(self.counts.events, LONG_MEMORY)
        return maximum(sample_weight / mean[0], 1e-12)

    @cython.final
    cdef inline bint observe_sparse(self, Py_ssize_t slot, double value) noexcept nogil:
        cdef Feature* feature = self.features + slot
        cdef double size = fabs(value) * feature.inverse_scale, rate, deviation
        if not feature.term:
            feature.first_event, feature.mean = self.counts.events, value
            feature.inverse_scale = inverse(fabs(value))
            feature.term = self.add_terms(SPARSE, 1)
        elif value != feature.mean:
            if needs_centring(feature, self.counts.events) and self.make_numeric(slot, value):
                return self.observe_numeric(slot, value)
            feature = self.features + slot  # The arrays may have moved.
            if size > OUTLIER and feature.count >= WINDOW and has_scale(feature):
                # There is no room for a record here. Each outlier doubles the scale in its place.
                self.rescale(feature, 2 / feature.inverse_scale)
                feature.count += 1
                self.clipped = True
                return False
            if size > 1 + TOLERANCE:
                self.rescale(feature, fabs(value))
            rate, deviation = 1 / (feature.count + 1), value - feature.mean
            feature.mean += rate * deviation
            feature.variance = (1 - rate) * (feature.variance + rate * (deviation * feature.inverse_scale) ** 2)
        feature.count += 1
        return True

    @cython.final
    cdef bint make_numeric(self, Py_ssize_t slot, double value) noexcept nogil:
        """Treat the feature as constant until now, and start its running statistics."""
        cdef bint has_gaps = self.features[slot].count + 1 < self.counts.events
        if not self.reserve(has_gaps, 1):
            return False
        cdef Feature* feature = self.features + slot
        cdef Py_ssize_t term = <Py_ssize_t>feature.term
        feature.numeric = self.dimensions.n_numeric
        cdef RunningStats* stats = self.stats_of(feature)
        stats.centre = stats.low = stats.high = feature.mean
        stats.count = feature.count
        stats.indicator = self.add_terms(SPARSE, 1) if has_gaps else 0
        add_to_extremes(&stats.window, feature.mean)
        self.on_shift(term, <Py_ssize_t>stats.indicator, feature.mean * feature.inverse_scale)
        self.kinds[term], feature.inverse_scale = NUMERIC, inverse(fabs(value - feature.mean))
        self.on_reset(term)
        self.is_stale = True
        return True

    @cython.final
    cdef inline bint observe_numeric(self, Py_ssize_t slot, double value) noexcept nogil:
        cdef Feature* feature = self.features + slot
        cdef RunningStats* stats = self.stats_of(feature)
        feature.count += 1
        if feature.count < self.counts.events and not stats.indicator:
            self.add_indicator(slot)
            feature = self.features + slot
            stats = self.stats_of(feature)
        if stats.low <= value <= stats.high and stats.is_warmed_up:
            self.accumulate(feature, stats, value)
            return True
        return self.observe_unusual(feature, stats, clip(value, -HUGE, HUGE))

    @cython.final
    cdef bint observe_unusual(self, Feature* feature, RunningStats* stats, double value) noexcept nogil:
        """Take in one of a feature's first values, or one outside its range."""
        cdef Extremes* window = &stats.window
        cdef double distance = fabs(value - stats.centre)
        cdef bint is_new, may_have_moved
        if feature.first_event == AWAITS_SCALE:
            find_scale(self, feature, stats, value)
            return True
        if stats.is_warmed_up and distance * feature.inverse_scale > OUTLIER and not stats.low <= value <= stats.high:
            # A run of outliers may mean that the feature has moved, as when a sensor gains an offset.
            # Learning them would destroy a good weight, so they wait until the run fills the window.
            if stats.largest_outlier.time < feature.count - 1:
                window.count = 0
            is_new = not is_repeat(&stats.largest_outlier, distance, feature.count, SHORT_MEMORY)
            may_have_moved = window.count > 0 and self.is_significant(<Py_ssize_t>feature.term)
            if is_new or may_have_moved:
                add_to_extremes(window, value)
                if window.count < WINDOW:
                    return False
                self.restart(feature, stats, window.lowest, window.highest)
                return True
        stats.low, stats.high = minimum(stats.low, value), maximum(stats.high, value)
        self.accumulate(feature, stats, value)
        set_clip_bounds(feature, stats)
        if stats.is_warmed_up:
            return True
        add_to_extremes(window, value)
        if window.count == WINDOW:
            stats.is_warmed_up, window.count = 1, 0
            if window.second_lowest < window.second_highest and has_outlier(window):
                self.restart(feature, stats, window.second_lowest, window.second_highest)
                return self.observe_unusual(feature, stats, value)  # It may be the outlier.
        return True

    @cython.final
    cdef inline void accumulate(self, Feature* feature, RunningStats* stats, double value) noexcept nogil:
        """Welford's update. If the statistics have moved enough, the centre and the scale follow."""
        cdef double x = clip((value - stats.centre) * feature.inverse_scale, -1e100, 1e100)
        cdef double deviation = x - stats.mean, least
        stats.count = minimum(stats.count + 1, LONG_MEMORY)
        cdef double rate = 1 / stats.count
        stats.mean += rate * deviation
        stats.variance = (1 - rate) * (stats.variance + rate * deviation * deviation)
        least = (stats.high - stats.low) * feature.inverse_scale * (1 / MAX_RANGE)
        if has_moved(stats.mean, maximum(sqrt(stats.variance), least), TOLERANCE):
            self.recentre(feature, stats)

    @cython.final
    cdef void recentre(self, Feature* feature, RunningStats* stats) noexcept nogil:
        cdef double old = 1 / feature.inverse_scale
        cdef double scale = maximum(sqrt(stats.variance) * old, (stats.high - stats.low) / MAX_RANGE)
        cdef double centre = clip(stats.centre + stats.mean * old, stats.low, stats.high)
        cdef double shift = (centre - stats.centre) / old
        if scale < NEW_SCALE * old:
            self.on_shift(<Py_ssize_t>feature.term, <Py_ssize_t>stats.indicator, shift)
        self.rescale(feature, scale)
        stats.centre, stats.mean = centre, 0
        set_clip_bounds(feature, stats)
        stats.variance = (sqrt(stats.variance) * old * feature.inverse_scale) ** 2

    @cython.final
    cdef void rescale(self, Feature* feature, double scale) noexcept nogil:
        cdef double factor = feature.inverse_scale / inverse(scale)
        self.follow_scale(<Py_ssize_t>feature.term, factor)
        feature.variance /= maximum(factor, 1) * maximum(factor, 1)
        feature.inverse_scale, self.is_stale = inverse(scale), True

    @cython.final
    cdef void follow_scale(self, Py_ssize_t term, double factor) noexcept nogil:
        if 1 / NEW_SCALE < factor < NEW_SCALE:
            self.on_scale(term, factor)
        else:
            self.on_reset(term)

    @cython.final
    cdef void restart(self, Feature* feature, RunningStats* stats, double low, double high) noexcept nogil:
        """Start the statistics again from a window with this range.

        If the scale is much the same, the weight is kept.
        """
        cdef double scale = (high - low) / 2, ratio = scale * feature.inverse_scale
        if scale and not 1 / MAX_RANGE < ratio < MAX_RANGE:
            self.on_reset(<Py_ssize_t>feature.term)
            feature.inverse_scale = inverse(scale)
        stats.centre, scale = low + scale, 1 / feature.inverse_scale
        stats.low, stats.high = minimum(low, stats.centre - scale), maximum(high, stats.centre + scale)
        stats.count, stats.mean, stats.variance = WINDOW, 0, 1
        stats.window.count, stats.largest_outlier.size, self.is_stale = 0, 0, True
        set_clip_bounds(feature, stats)
        self.on_new_level(<Py_ssize_t>stats.indicator)

    @cython.final
    cdef void add_indicator(self, Py_ssize_t slot) noexcept nogil:
        """A gap is noticed when the feature comes back. Until then the intercept stood for this."""
        if self.reserve(1, 0):
            indicator = self.add_terms(SPARSE, 1)
            self.stats_of(self.features + slot).indicator = indicator
            self.on_shift(indicator, 0, -(self.features[slot].count - 1) / (self.counts.events - 1))

    @cython.final
    cdef Py_ssize_t add_terms(self, int kind, Py_ssize_t count) noexcept nogil:
        """Return the first of some new terms. All but a feature's own term need `reserve` first."""
        cdef Py_ssize_t term, first = <Py_ssize_t>self.dimensions.n_terms
        self.dimensions.n_terms += count
        for term in range(first, first + count):
            self.kinds[term] = kind
        self.on_new_terms(first, count)
        self.is_stale = True
        return first

    @cython.final
    cdef bint reserve(self, Py_ssize_t extra_terms, Py_ssize_t numeric) noexcept nogil:
        """Make room, which may move the arrays. Without the memory, the solver does without."""
        cdef Dimensions before = self.dimensions[0]
        cdef Py_ssize_t room = self.term_room(0) + self.stats_room()
        self.dimensions.n_extra_terms += extra_terms
        self.dimensions.n_numeric += numeric
        if self.term_room(0) + self.stats_room() > room and not self.reallocate():
            self.dimensions[0] = before
            return False
        return True

    @cython.final
    cdef bint reallocate(self) noexcept with gil:
        try:
            self.allocate(self.capacity)
        except (MemoryError, StreamlearnError):  # The next new feature will report it.
            return False
        return True

    # From the terms' weights back to the features'

    cdef double term_weight(self, Py_ssize_t term, Py_ssize_t class_index) noexcept nogil:
        return 0

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.feature_weight(self.feature_at(slot), class_index)

    @cython.final
    cdef double feature_weight(self, const Feature* feature, Py_ssize_t class_index) noexcept nogil:
        if not (feature.term and has_scale(feature)):
            return 0
        return self.term_weight(<Py_ssize_t>feature.term, class_index) * feature.inverse_scale

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        cdef const RunningStats* stats
        cdef double total = self.term_weight(0, class_index)
        cdef const Feature* feature
        cdef Py_ssize_t i
        for i in range(self.feature_room(self.n_features)):
            feature = self.features + i
            if feature.numeric:
                stats = self.stats_of(feature)
                total -= self.feature_weight(feature, class_index) * stats.centre
                if stats.indicator:
                    total += self.term_weight(<Py_ssize_t>stats.indicator, class_index)
        return total

    def feature_stats(self):
        return [self.describe(slot)[1:] for slot in range(self.n_features)]

    def feature_stds(self):
        return [self.describe(slot)[0] for slot in range(self.n_features)]

    cdef tuple describe(self, Py_ssize_t slot):
        """Return a feature's standard deviation, mean, imputed value, minimum and maximum."""
        cdef const Feature* feature = self.feature_at(slot)
        cdef double share = feature.count / maximum(self.counts.events, 1), mean = feature.mean
        if not feature.numeric:
            variance = share * (feature.variance + (1 - share) * (mean * feature.inverse_scale) ** 2)
            return sqrt(variance) / feature.inverse_scale, share * mean, 0.0, mean, mean
        cdef const RunningStats* stats = self.stats_of(feature)
        mean = stats.centre + stats.mean / feature.inverse_scale
        return sqrt(share * stats.variance) / feature.inverse_scale, mean, mean, stats.low, stats.high

    def missing_effects(self, Py_ssize_t class_index=0):
        cdef const Feature* feature
        cdef const RunningStats* stats
        cdef Py_ssize_t slot
        effects = {}
        for slot in range(self.n_features):
            feature = self.feature_at(slot)
            if feature != NULL and feature.numeric:
                stats = self.stats_of(feature)
                effects[slot] = -self.term_weight(<Py_ssize_t>feature.term, class_index) * stats.mean
                if stats.indicator:
                    effects[slot] -= self.term_weight(<Py_ssize_t>stats.indicator, class_index)
        return effects

    def clip_bounds(self):
        cdef const Feature* feature
        cdef const RunningStats* stats
        cdef Py_ssize_t slot
        bounds = {}
        for slot in range(self.n_features):
            feature, unclipped = self.feature_at(slot), None
            if feature != NULL and feature.numeric:
                stats, reach = self.stats_of(feature), MAX_EXTRAPOLATION / feature.inverse_scale
                if self.can_extrapolate(<Py_ssize_t>feature.term, 0):
                    unclipped = stats.centre - reach, stats.centre + reach
                bounds[slot] = (stats.clip_low, stats.clip_high), unclipped
            elif feature != NULL and feature.term and has_scale(feature):
                reach = EXTRAPOLATION / feature.inverse_scale
                bounds[slot] = (-reach, reach), None
        return bounds

    # State

    cdef Py_ssize_t feature_room(self, Py_ssize_t n_features) noexcept nogil:
        """Return the length of `features` for this many slots."""
        return n_features

    @cython.final
    cdef inline Py_ssize_t term_room(self, Py_ssize_t n_features) noexcept nogil:
        return 1 + self.feature_room(n_features) + with_room(<Py_ssize_t>self.dimensions.n_extra_terms, 4)

    @cython.final
    cdef inline Py_ssize_t stats_room(self) noexcept nogil:
        return with_room(<Py_ssize_t>self.dimensions.n_numeric, 8)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return Solver.array_sizes(self, n_features) | {
            "dimensions": sizeof(Dimensions) // sizeof(double),
            "mean sample weight": 1,
            "features": self.feature_room(n_features) * sizeof(Feature) // sizeof(double),
            "running stats": self.stats_room() * sizeof(RunningStats) // sizeof(double),
            "kinds": self.term_room(n_features),
        }

    cdef int bind_arrays(self) except -1:
        cdef bint is_new = self.dimensions == &EMPTY
        self.dimensions = <Dimensions*>self.array("dimensions")
        if is_new:
            self.dimensions[0] = EMPTY
        self.features, self.kinds = <Feature*>self.array("features"), self.array("kinds")
        self.stats = <RunningStats*>self.array("running stats")
        self.mean_sample_weight = self.array("mean sample weight")
        self.terms.reserve(self.term_room(self.capacity))
        return Solver.bind_arrays(self)

    def restore(self, state):
        arrays = state["arrays"]
        cdef Dimensions stored
        stored.n_terms, stored.n_extra_terms, stored.n_numeric, stored.max_width = arrays["dimensions"]
        if not (
            is_count(stored.n_extra_terms, arrays["kinds"].size)
            and is_count(stored.n_terms - 1, self.feature_room(self.n_features) + stored.n_extra_terms)
            and is_count(stored.n_numeric, self.n_features)
            and is_count(stored.max_width / LANES, MAX_WIDTH // LANES)
        ):
            raise ValueError(f"{self.tag} cannot have these dimensions")
        self.dimensions[0] = stored
        if self.array_sizes(self.capacity) != {name: size for name, (_, size) in self.layout.items()}:
            self.allocate(self.capacity)
        super().restore(state)

    cdef bint is_valid(self) except -1:
        cdef Py_ssize_t i, n_terms = <Py_ssize_t>self.dimensions.n_terms
        cdef Py_ssize_t room = self.feature_room(self.n_features)
        own = [self.features[i].term for i in range(room) if self.features[i].term]
        numeric = [self.features[i].numeric for i in range(room) if self.features[i].numeric]
        extra = self.extra_terms()
        return (
            sorted(own + extra) == list(range(1, n_terms))
            and len(extra) == self.dimensions.n_extra_terms
            and sorted(numeric) == list(range(1, int(self.dimensions.n_numeric) + 1))
            and all([is_count(self.kinds[i], N_KINDS - 1) for i in range(n_terms)])
            and Solver.is_valid(self)
        )

    cdef list extra_terms(self):
        cdef Py_ssize_t i, n_numeric = <Py_ssize_t>self.dimensions.n_numeric
        return [self.stats[i].indicator for i in range(n_numeric) if self.stats[i].indicator]
