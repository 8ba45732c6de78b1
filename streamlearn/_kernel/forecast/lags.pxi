# The terms from which index t is forecast. They are read at the origin, some steps before t.

from libc.math cimport M_PI, cos, fmod, sin


cdef enum:
    N_RECENT = 3
    TERMS_PER_CYCLE = 7
    N_HARMONICS = 2
    TERMS_PER_HOLIDAY = 4
    # The first slot of each kind of term. The event's own features follow them all.
    CYCLE_TERMS = 2 + N_RECENT + N_LEVELS
    YEAR_TERMS = CYCLE_TERMS + N_CYCLES * TERMS_PER_CYCLE
    HOLIDAY_TERMS = YEAR_TERMS + 2 * N_HARMONICS
    FEATURE_TERMS = HOLIDAY_TERMS + N_HOLIDAYS * TERMS_PER_HOLIDAY
    N_LAG_TERMS = FEATURE_TERMS + 2 * N_LAGGED_FEATURES

    N_NAIVE = 7


cdef struct OriginSummary:
    bint has_history  # Whether any target was known.
    bint is_outlier  # Whether the last one was an outlier.
    double value  # The latest value. Most terms are differences from it.
    double lower_bound  # 0 if no target has been negative.
    double naive[N_NAIVE]  # Simple forecasts.
    double excess[N_NAIVE]  # The part of each that is from an outlier which may be a glitch.
    double baselines[3]
    # For each of the simple forecasts, how far the known features are from those that it assumes.
    double changes[N_NAIVE][N_LAGGED_FEATURES]


cdef double YEAR = 365.2425


cdef list lag_names(cycles, features):
    """Return the terms' names in order of slot, given those of the cycles and of the known features."""
    names = ["spike", "last seen"] + [f"lag {lag + 1}" for lag in range(N_RECENT)]
    names += ["quick level", "level", "slow level"]
    parts = "lag", "change", "step", "step at origin", "next step", "profile", "profile change"
    names += [f"{cycle} {part}" for cycle in [*cycles, "", ""][:N_CYCLES] for part in parts]
    names += [f"year {wave} {n + 1}" for n in range(N_HARMONICS) for wave in ("sine", "cosine")]
    parts = "", " at origin", " a week ago", " at a weekend"
    names += [f"{kind} holiday{part}" for kind in ("fixed", "floating") for part in parts]
    for feature in [*features, *[""] * N_LAGGED_FEATURES][:N_LAGGED_FEATURES]:
        names += [f"{feature} since origin", f"{feature} since a cycle ago"]
    return names


cdef void build_lag_row(
    SeriesHistory history,
    TimeIndex t,
    TimeIndex steps,
    Row event,
    double offset,
    Row row,
    OriginSummary* summary,
) noexcept nogil:
    """Fill `row`, which must have room, and `summary`. No entry after the origin is read.

    Without an `event`, the history's own known features at t are used, and only for `summary`.
    """
    cdef TimeIndex origin = t - steps
    cdef const HistoryEntry* entry = history.at(origin)
    cdef Py_ssize_t i
    summary.has_history, summary.value = entry.seen > 0, entry.value + entry.jumps
    summary.is_outlier = entry.n_outliers > 0
    summary.lower_bound = 0 if entry.lowest >= 0 else -INFINITY
    summary.baselines[:] = [entry.mean, entry.last, entry.last]
    for i in range(N_NAIVE):
        summary.naive[i], summary.excess[i] = entry.last, doubtful_excess(history, entry, entry.last)
    set_naive(summary, 1, entry.levels[N_LEVELS - 1] + entry.jumps)
    if history.n_features:
        memset(summary.changes, 0, sizeof(summary.changes))

    row.count = 0
    if summary.has_history:
        if entry.last - entry.jumps != entry.value:
            row.push(0 if entry.count else 1, entry.last - entry.jumps - entry.value)
        for i in range(N_RECENT):
            add_difference(history, row, 2 + i, history.at(origin - 1 - i), entry)
        for i in range(N_LEVELS):
            row.push(2 + N_RECENT + i, entry.levels[i] - entry.value)
        for i in range(history.n_cycles):
            add_cycle_terms(history, i, t, origin, offset, row, summary)
        if history.n_cycles < 2 and not history.is_basic:  # The last one would only repeat another.
            set_naive(summary, 6, entry.levels[0] + entry.jumps)
        if history.yearly:
            add_year_terms(history, t, origin, row)
        if history.n_features:
            add_feature_changes(history, t, origin, event, offset, row, summary)
    if event is not None:
        history.columns.add_terms(t, origin, event, row, N_LAG_TERMS)


cdef inline void set_naive(OriginSummary* summary, Py_ssize_t i, double forecast) noexcept nogil:
    summary.naive[i], summary.excess[i] = forecast, 0


cdef inline double doubtful_excess(SeriesHistory history, const HistoryEntry* entry, double y) noexcept nogil:
    """Return how much of an entry's target was clipped. A series that has had a lasting jump is believed."""
    return y - entry.value if entry.n_outliers and not (entry.jumps or history.is_basic) else 0


cdef inline void add_lag(SeriesHistory history, Row row, Py_ssize_t slot, double value, bint exists) noexcept nogil:
    """A lag from before the series began is 0, as a missing one would cost the solver an indicator."""
    if exists or not history.is_basic:
        row.push(slot, value if exists else 0)


cdef inline void add_difference(
    SeriesHistory history, Row row, Py_ssize_t slot, const HistoryEntry* left, const HistoryEntry* right
) noexcept nogil:
    add_lag(history, row, slot, left.value - right.value, left.seen > 0 and right.seen > 0)


cdef void add_cycle_terms(
    SeriesHistory history,
    int k,
    TimeIndex t,
    TimeIndex origin,
    double offset,
    Row row,
    OriginSummary* summary,
) noexcept nogil:
    """`past_target` and `past_origin` are t and the origin, moved back by whole cycles."""
    cdef TimeIndex past = history.same_phase(t, offset, k, origin), steps = t - origin
    cdef const HistoryEntry* latest = history.at(origin)
    cdef const HistoryEntry* past_target = history.at(past)
    cdef const HistoryEntry* past_origin = history.at(past - steps)
    cdef const Seasonal* seasonal = past_target.seasonals + k
    cdef Py_ssize_t first = CYCLE_TERMS + k * TERMS_PER_CYCLE
    cdef double expected = latest.seasonals[k].level + seasonal.effect
    cdef double change = seasonal.effect - latest.seasonals[k].effect
    cdef bint has_change = past < origin or history.is_basic  # Over whole cycles, two terms are always 0.
    if has_change:
        add_difference(history, row, first, past_target, latest)
    add_difference(history, row, first + 1, past_target, past_origin)
    add_difference(history, row, first + 2, history.at(past - 1), past_target)
    add_difference(history, row, first + 3, history.at(past - steps - 1), past_origin)
    if past < origin:
        add_difference(history, row, first + 4, history.at(past + 1), past_target)
    add_lag(history, row, first + 5, expected - latest.value, past_target.seen > 0)
    if has_change:
        add_lag(history, row, first + 6, change, past_target.seen > 0)
    if not past_target.seen:
        return

    # The longer cycle overwrites the shorter one's naive forecasts, except for the last.
    if seasonal.count:
        summary.baselines[2] = seasonal.last + past_target.jumps
        set_naive(summary, 2, seasonal.last + latest.jumps)
        if seasonal.count > 2 or past_target.seen <= N_UNSCALED:  # Otherwise it may be the season's own peak.
            summary.excess[2] = doubtful_excess(history, past_target, seasonal.last)
    set_naive(summary, 3, summary.value + (past_target.value - past_origin.value if past_origin.seen else 0))
    set_naive(summary, 4, expected + latest.jumps)
    set_naive(summary, 5, summary.value + change)
    if k == 0:
        set_naive(summary, 6, summary.naive[4])


cdef void add_year_terms(SeriesHistory history, TimeIndex t, TimeIndex origin, Row row) noexcept nogil:
    cdef double day = history.day_at(t), effect
    cdef TimeIndex week = history.open_steps.n_open if history.open_steps.has_closed else 7
    cdef double angle = 2 * M_PI * fmod(day, YEAR) / YEAR
    cdef bint weekend = fmod(day + 7e6 - 2, 7) < 2  # Day 2 was a Saturday.
    cdef Py_ssize_t k, first
    for k in range(N_HARMONICS):
        row.push(YEAR_TERMS + 2 * k, sin((k + 1) * angle))
        row.push(YEAR_TERMS + 2 * k + 1, cos((k + 1) * angle))
    for k in range(N_HOLIDAYS if history.has_holidays and t > (YEAR + 21) * week / 7 else 0):
        first, effect = HOLIDAY_TERMS + k * TERMS_PER_HOLIDAY, history.holiday_effect(t, k, origin)
        row.push(first, effect)
        row.push(first + 1, history.holiday_effect(origin, k, origin))
        row.push(first + 2, history.holiday_effect(t - week, k, origin))
        row.push(first + 3, effect if weekend else 0)


cdef void add_feature_changes(
    SeriesHistory history, TimeIndex t, TimeIndex origin, Row event, double offset, Row row, OriginSummary* summary
) noexcept nogil:
    """The lags include the features' effects on earlier targets. These terms can cancel that."""
    cdef double[N_LAGGED_FEATURES] values
    cdef TimeIndex past = -1, past_origin
    cdef Py_ssize_t i, k
    if history.n_cycles:
        past = history.same_phase(t, offset, history.n_cycles - 1, origin)
    past_origin = past - (t - origin)
    if event is None:
        memcpy(values, history.features_at(t), sizeof(values))
    else:
        history.read_known(event, origin, values)
    for i in range(min(history.n_features, N_LAGGED_FEATURES)):
        if not history.has_feature(i, origin):
            continue
        for k in range(N_NAIVE):
            summary.changes[k][i] = values[i] - history.features_at(origin)[i]
        row.push(FEATURE_TERMS + 2 * i, summary.changes[0][i])
        if history.has_feature(i, past):
            summary.changes[2][i] = values[i] - history.features_at(past)[i]
            row.push(FEATURE_TERMS + 2 * i + 1, summary.changes[2][i])
        if history.is_basic:
            continue
        summary.changes[1][i] = values[i] - history.levels_at(i, origin).slow
        if history.at(past).seen:
            summary.changes[4][i] = summary.changes[6][i] = values[i] - history.levels_at(i, origin).seasonal
        if history.has_feature(i, past_origin):
            summary.changes[3][i] -= history.features_at(past)[i] - history.features_at(past_origin)[i]
        if history.n_cycles < 2:
            summary.changes[6][i] = values[i] - history.levels_at(i, origin).quick
