# SeriesHistory: the recent past of one series, as a ring buffer with an entry for each step.
#
# No entry depends on a later one. So code that reads only the entries up to some index cannot see
# the future, and a repeated or late target is handled by recomputing the entries from its own on.

cdef enum:
    N_CYCLES = 2
    N_LEVELS = 3
    N_HOLIDAYS = 2  # Those on a fixed date, and those on a month's nth Monday or other weekday.
    JUMP_STEPS = 3  # A jump counts as lasting after this many steps at the new level.
    N_UNSCALED = 20  # So many targets come before there is a scale to find outliers by.
    N_FIRST_STEPS = 32  # Those that are among this many steps are judged afterwards.


cdef struct Seasonal:
    double level
    double effect  # How far this phase of the cycle lies from the level.
    double count  # How often this phase has been seen.
    double last  # Its target the last time.


cdef struct HistoryEntry:
    double total, count  # Of the targets at this step.
    double offset  # From UTC.
    # The rest is computed from the above and from earlier entries.
    double seen, mean, last, lowest
    double value  # The target, clipped if it is an outlier. Without a target, the expected value.
    double scale, n_outliers  # The mean absolute surprise, and the outliers in a row up to here.
    double levels[N_LEVELS]
    double jumps  # The sum of the lasting jumps. `value`, `levels` and `seasonals` are net of it.
    Seasonal seasonals[N_CYCLES]  # Those of cycles that the series lacks are not stored.


cdef struct FeatureLevels:  # A known feature, smoothed as the target's levels are.
    double quick, slow, seasonal


cdef struct HistoryExtent:
    double latest, n_steps


cdef struct FirstOutlier:
    double index  # One more than its t, or 0 if none has been found.
    double value  # What it is clipped to.


cdef double[N_LEVELS] LEVEL_RATES = [0.3, 0.05, 0.005]
cdef double SEASONAL_RATE = 0.15, HOLIDAY_RATE = 0.3, SCALE_RATE = 0.01
cdef double PERSISTENCE = 0.9  # The part of a deviation from the seasonal value that lasts a step.
cdef double OUTLIER_SCALES = 8
cdef TimeIndex MAX_HOLIDAY_LAG = 380  # In days: 53 weeks, before a step that is a week ago.
cdef TimeIndex MAX_LATENESS = 7  # In steps: how far before the latest a compact history can serve.
cdef TimeIndex[N_HOLIDAYS][2] DAYS_SINCE_HOLIDAY = [[365, 366], [364, 371]]


@cython.final
cdef class SeriesHistory(Stateful):
    """It reaches far enough back to forecast `horizon` steps ahead. `cycles` are in steps.

    After `make_compact` that holds only for the latest steps, and older ones keep only their holidays.
    """

    tag = "history/2"

    cdef HistoryExtent* extent
    cdef double* entries  # `entry_width` floats for each.
    cdef double* holidays  # N_HOLIDAYS for each step: how far its day of the year has stood out.
    cdef double* lagged_features
    cdef double* feature_starts  # One more than the first index at which each was kept, or 0.
    cdef double* is_quantity  # For each feature, 1 once it has had a value besides 0 and 1.
    cdef FeatureLevels* feature_levels  # `max_entries` for each feature in turn.
    cdef FirstOutlier* first_outlier
    cdef OtherColumns columns
    cdef OpenSteps open_steps
    cdef bint is_basic
    cdef TimeIndex latest
    cdef TimeIndex n_steps, length  # How many steps there is room for, and how many there will be.
    cdef TimeIndex max_entries, max_holidays  # How many of those steps have an entry, and holidays.
    cdef Py_ssize_t entry_width
    cdef TimeIndex ring_start  # The latest index to use entry 0. Keeping it saves a division.
    cdef HistoryEntry empty

    cdef double step
    cdef TimeIndex cycles[N_CYCLES]
    cdef int n_cycles
    cdef bint yearly, has_holidays
    cdef double first_day  # The date at t = 0, in days since 1970.

    def __init__(self, step, horizon, cycles, yearly, OtherColumns columns, OpenSteps open_steps, is_basic):
        self.columns, self.open_steps, self.is_basic = columns, open_steps, is_basic
        self.step, self.yearly, self.has_holidays = step, yearly, yearly and step == DAY
        self.n_cycles, self.latest = len(cycles), -1
        for k, cycle in enumerate(cycles):
            self.cycles[k] = cycle
        longest_lag = MAX_HOLIDAY_LAG if self.has_holidays else self.longest_cycle() * 5 // 4 + 8
        self.length = self.max_entries = self.max_holidays = max(MAX_JUMP, self.longest_cycle()) + 2 * horizon + longest_lag
        n_unused = 0 if is_basic else N_CYCLES - self.n_cycles
        self.entry_width = (sizeof(HistoryEntry) - n_unused * sizeof(Seasonal)) // sizeof(double)
        super().__init__()
        self.extent.latest = -1

    cdef void make_compact(self, TimeIndex horizon, bint has_known) noexcept:
        """Call this first. The lags reach back two horizons and a cycle, which daylight saving may stretch.

        To learn the effects of known features, they are read again a horizon later.
        """
        cdef TimeIndex reach = (2 + has_known) * horizon + self.longest_cycle() * 5 // 4 + N_RECENT + 1
        self.max_entries = min(max(MAX_LATENESS + reach, horizon + N_FIRST_STEPS + first_wait(self)), self.length)
        self.max_holidays = min(max(MAX_LATENESS + horizon + MAX_HOLIDAY_LAG, self.max_entries), self.length)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        n_smoothed = 0 if self.is_basic else min(n_features, N_LAGGED_FEATURES)
        n_entries = min(self.n_steps, self.max_entries)
        return {
            "extent": sizeof(HistoryExtent) // sizeof(double),
            "entries": n_entries * self.entry_width,
            "holidays": self.n_steps * N_HOLIDAYS * self.has_holidays,
            "lagged_features": n_entries * N_LAGGED_FEATURES if n_features else 0,
            "first_outlier": sizeof(FirstOutlier) // sizeof(double),
            "feature_starts": n_smoothed,
            "is_quantity": n_smoothed,
            "feature_levels": n_smoothed * self.max_entries * sizeof(FeatureLevels) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.extent = <HistoryExtent*>self.array("extent")
        self.entries, self.holidays = self.array("entries"), self.array("holidays")
        self.lagged_features = self.array("lagged_features")
        self.first_outlier = <FirstOutlier*>self.array("first_outlier")
        self.feature_starts, self.is_quantity = self.array("feature_starts"), self.array("is_quantity")
        self.feature_levels = <FeatureLevels*>self.array("feature_levels")
        return 0

    def restore(self, state):
        latest, n_steps = state["arrays"]["extent"]
        if not (is_count(latest + 1, 2.0**52) and is_count(n_steps, self.max_steps())):
            raise ValueError("a history cannot reach that far")
        if n_steps < min(latest + 1, self.max_steps()):
            raise ValueError("a history has lost entries")
        self.n_steps = int(n_steps)
        self.set_latest(int(latest))
        self.allocate(self.capacity)
        super().restore(state)

    cdef SeriesHistory copy(self):
        cycles = [self.cycles[k] for k in range(self.n_cycles)]
        cdef SeriesHistory copy = SeriesHistory(
            self.step, 0, cycles, self.yearly, self.columns, self.open_steps, self.is_basic
        )
        copy.length, copy.max_entries, copy.n_steps = self.length, self.max_entries, self.n_steps
        copy.max_holidays = self.max_holidays
        copy.set_latest(self.latest)
        copy.first_day, copy.n_features = self.first_day, self.n_features
        copy.allocate(self.capacity)
        for name in self.layout:
            copy.view(name)[:] = self.view(name)
        return copy

    # The ring buffer

    cdef inline HistoryEntry* at(self, TimeIndex t) noexcept nogil:
        """An index outside the buffer gives an entry that has seen nothing."""
        if t < 0 or not 0 <= self.latest - t < self.max_entries:
            return &self.empty
        return <HistoryEntry*>(self.entries + self.position_of(t) * self.entry_width)

    cdef inline double* holidays_at(self, TimeIndex t) noexcept nogil:
        return self.holidays + t % self.max_holidays * N_HOLIDAYS

    cdef inline TimeIndex max_steps(self) noexcept nogil:
        return self.max_holidays if self.has_holidays else self.max_entries

    cdef inline bint is_whole(self) noexcept nogil:
        """Return whether it still has every entry that it would have if it were not compact."""
        return self.latest < self.max_entries or self.max_entries == self.length

    cdef inline bint can_serve(self, TimeIndex t) noexcept nogil:
        """Return whether it has all that it takes to forecast and to learn this index."""
        return self.latest - t <= MAX_LATENESS or self.max_entries == self.length

    cdef inline double* features_at(self, TimeIndex t) noexcept nogil:
        return self.lagged_features + self.position_of(t) * N_LAGGED_FEATURES

    cdef inline FeatureLevels* levels_at(self, Py_ssize_t feature, TimeIndex t) noexcept nogil:
        return self.feature_levels + feature * self.max_entries + self.position_of(t)

    cdef inline Py_ssize_t n_smoothed(self) noexcept nogil:
        return 0 if self.is_basic else min(self.n_features, N_LAGGED_FEATURES)

    cdef inline bint has_feature(self, Py_ssize_t feature, TimeIndex t) noexcept nogil:
        """Return whether a feature's value at this index is a real one."""
        return self.at(t).seen > 0 and (self.is_basic or 0 < self.feature_starts[feature] <= t + 1)

    cdef inline TimeIndex position_of(self, TimeIndex t) noexcept nogil:
        return t - self.ring_start + (self.max_entries if t < self.ring_start else 0)

    cdef inline void set_latest(self, TimeIndex t) noexcept nogil:
        self.latest, self.ring_start = t, t - max(t, 0) % self.max_entries

    cdef inline TimeIndex longest_cycle(self) noexcept nogil:
        return self.cycles[self.n_cycles - 1] if self.n_cycles else 1

    # Writing

    cdef int extend_to(self, TimeIndex t, double offset) except -1 nogil:
        """Add entries without targets up to this index."""
        cdef bint grows_at_once
        if self.n_steps <= t and self.n_steps < self.max_steps():
            with gil:
                # The many compact series would grow side by side, and leave holes that none of them fits.
                grows_at_once = self.n_steps and self.max_entries < self.length
                self.n_steps = self.max_steps() if grows_at_once else min(t * 9 // 8 + 16, self.max_steps())
                self.allocate(self.capacity)
        cdef HistoryEntry* entry
        cdef size_t features_size = N_LAGGED_FEATURES * sizeof(double)
        while self.latest < t:
            self.set_latest(self.latest + 1)
            entry = self.at(self.latest)
            entry.total, entry.count, entry.offset = 0, 0, offset
            if self.n_features and self.latest:
                memcpy(self.features_at(self.latest), self.features_at(self.latest - 1), features_size)
            self.recompute(self.latest)
        self.extent[0] = HistoryExtent(self.latest, self.n_steps)
        return 0

    cdef void add_targets(self, TimeIndex t, double total, double count, Row row) noexcept nogil:
        """Add to an existing entry. `row`, unless it is None, has the features that came too."""
        cdef double[N_LAGGED_FEATURES] values
        self.at(t).total += total
        self.at(t).count += count
        if self.n_features and row is not None:
            self.read_known(row, t, values)
            self.set_features(t, values)
        for t in range(t, self.latest + 1):
            self.recompute(t)

    cdef int add_zeros(self, TimeIndex t, double offset) except -1 nogil:
        """Add entries with a target of 0 up to this index."""
        while self.latest < t:
            self.extend_to(self.latest + 1, offset)
            self.add_targets(self.latest, 0, 1, None)
        return 0

    cdef void set_features(self, TimeIndex t, const double* values) noexcept nogil:
        cdef Py_ssize_t i
        memcpy(self.features_at(t), values, N_LAGGED_FEATURES * sizeof(double))
        for i in range(self.n_smoothed()):
            self.feature_starts[i] = self.feature_starts[i] or t + 1
            self.is_quantity[i] = self.is_quantity[i] or (values[i] != 0 and values[i] != 1)

    cdef void read_known(self, Row row, TimeIndex t, double* values) noexcept nogil:
        """A missing quantity, such as a price, stays as it was at t. A missing flag is 0."""
        cdef Py_ssize_t i
        for i in range(N_LAGGED_FEATURES):
            values[i] = self.features_at(t)[i] if i < self.n_smoothed() and self.is_quantity[i] else 0
        self.columns.read_known(row, values)

    cdef void recompute(self, TimeIndex t) noexcept nogil:
        """Each cycle has Holt-Winters smoothing, additive and without a trend."""
        cdef HistoryEntry* entry = self.at(t)
        cdef const HistoryEntry* before = self.at(t - 1)
        cdef double total = entry.total, count = entry.count, offset = entry.offset, y
        cdef Seasonal* seasonal
        cdef double* holidays = self.holidays_at(t) if self.has_holidays else NULL
        cdef int k
        memcpy(entry, before, sizeof(HistoryEntry) - N_CYCLES * sizeof(Seasonal))
        entry.total, entry.count, entry.offset = total, count, offset
        for k in range(self.n_cycles):
            seasonal = entry.seasonals + k
            seasonal[0] = self.at(self.same_phase(t, offset, k, t - 1)).seasonals[k]
            seasonal.level = before.seasonals[k].level
        k = self.n_cycles - 1
        cdef double expected = seasonal_value(entry, k)
        entry.value = expected + PERSISTENCE * (before.value - seasonal_value(before, k))
        for k in range(N_HOLIDAYS if self.has_holidays else 0):
            holidays[k] = self.holiday_effect(t, k, t - 1)
        self.smooth_features(t)
        if not count:
            return

        y = total / count
        entry.seen += 1
        entry.mean += (y - entry.mean) / entry.seen
        entry.last, entry.lowest = y, minimum(entry.lowest, y)
        if not y and may_be_closure(self, t):  # It tells as little of the usual level as a missing target.
            y, entry.n_outliers = y - entry.jumps, entry.n_outliers + 1
        else:
            if before.n_outliers and not self.is_basic:
                follow_jump(self, t)
            y -= entry.jumps
            entry.value = clip_outlier(self, entry, self.first_outlier.value if self.first_outlier.index == t + 1 else y)
            entry.n_outliers = entry.n_outliers + 1 if entry.value != y else 0
            self.smooth_value(entry)
        for k in range(self.n_cycles):
            entry.seasonals[k].last = y
        for k in range(N_HOLIDAYS if self.has_holidays and self.n_cycles and entry.seasonals[0].count > 2 else 0):
            holidays[k] += (y - expected - holidays[k]) * HOLIDAY_RATE

    cdef void smooth_value(self, HistoryEntry* entry) noexcept nogil:
        cdef Seasonal* seasonal
        cdef double error, rise
        cdef int k
        for k in range(N_LEVELS):
            entry.levels[k] += (entry.value - entry.levels[k]) * maximum(LEVEL_RATES[k], 1 / entry.seen)
        for k in range(self.n_cycles):
            seasonal = entry.seasonals + k
            error = entry.value - seasonal.level - seasonal.effect
            rise = error * maximum(minimum(0.2, 1.0 / self.cycles[k]), 1 / entry.seen)
            seasonal.count += 1
            seasonal.level += rise
            seasonal.effect += (error - rise) * maximum(SEASONAL_RATE, 1 / seasonal.count)

    cdef void smooth_features(self, TimeIndex t) noexcept nogil:
        cdef FeatureLevels* levels
        cdef double value, rate
        cdef Py_ssize_t i
        for i in range(self.n_smoothed()):
            levels, value = self.levels_at(i, t), self.features_at(t)[i]
            if not self.has_feature(i, t - 1):
                levels[0] = FeatureLevels(value, value, value)
                continue
            levels[0] = self.levels_at(i, t - 1)[0]
            if self.at(t).count:
                rate = 1 / (t + 2 - self.feature_starts[i])
                levels.quick += (value - levels.quick) * maximum(LEVEL_RATES[0], rate)
                levels.slow += (value - levels.slow) * maximum(LEVEL_RATES[N_LEVELS - 1], rate)
                levels.seasonal += (value - levels.seasonal) * maximum(minimum(0.2, 1.0 / self.longest_cycle()), rate)

    cdef void forget_holidays(self) noexcept nogil:
        """Call this when the entries no longer match their dates."""
        memset(self.holidays, 0, self.n_steps * N_HOLIDAYS * self.has_holidays * sizeof(double))

    # Reading

    cdef TimeIndex same_phase(self, TimeIndex t, double offset, int k, TimeIndex known) noexcept nogil:
        """Return the latest index up to `known` with t's phase in cycle k, by local time."""
        cdef TimeIndex cycle = self.cycles[k]
        cdef TimeIndex periods = 1 if 0 < t - known <= cycle else (t - known + cycle - 1) // cycle
        cdef TimeIndex before = t - periods * cycle
        cdef double shift = offset - self.at(before).offset
        if not shift or before < 0 or self.open_steps.has_closed:  # Open steps go by local time.
            return before
        if cycle * self.step < DAY or fabs(shift) * 4 > cycle * self.step:
            return before
        before += <TimeIndex>round(shift / self.step)
        return before if before <= known else before - cycle

    cdef double holiday_effect(self, TimeIndex t, int kind, TimeIndex known) noexcept nogil:
        """Return how far this day of the year has stood out, in the entries up to `known`."""
        cdef TimeIndex lag = DAYS_SINCE_HOLIDAY[kind][0]
        cdef double day = self.day_at(t), grid
        if day_in_year(day - lag, kind) != day_in_year(day, kind):
            lag = DAYS_SINCE_HOLIDAY[kind][1]
        if self.open_steps.has_closed:
            grid = self.open_steps.grid_at(t) - lag
            if self.open_steps.is_closed(grid):
                return 0
            lag = t - <TimeIndex>self.open_steps.index_of(grid)
        t -= lag
        return self.holidays_at(t)[kind] if max(0, self.latest - self.max_holidays + 1) <= t <= min(known, self.latest) else 0

    cdef inline double day_at(self, TimeIndex t) noexcept nogil:
        """Return an index's date, in days since 1970."""
        if self.open_steps.has_closed:
            return floor(self.open_steps.now.anchor / DAY) + self.open_steps.grid_at(t) * self.step / DAY
        return self.first_day + t * self.step / DAY


cdef inline double seasonal_value(const HistoryEntry* entry, int k) noexcept nogil:
    return entry.seasonals[k].level + entry.seasonals[k].effect if k >= 0 else entry.levels[0]


cdef int day_in_year(double day, bint by_weekday) noexcept nogil:
    """Number a date by its month, and by its day or its week in that month. Years start in March."""
    cdef long long days = <long long>clip(day, -719_468, 1e7) + 719_468  # Since 0000-03-01.
    days = (4 * days + 3) % 146_097 // 4  # Into the century.
    days = (4 * days + 3) % 1461 // 4  # Into the year.
    cdef int month = (5 * days + 2) // 153, date = (5 * days + 2) % 153 // 5
    return 32 * month + (date // 7 if by_weekday else date)
