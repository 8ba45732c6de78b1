# Tells a history's outliers apart: a glitch is clipped, a lasting jump is followed, and a closure is passed over.

from libc.math cimport ldexp


cdef void follow_jump(SeriesHistory history, TimeIndex t) noexcept nogil:
    """If the last targets all stand at one new level, go on from before them, at that level.

    It is no jump if a known feature has changed, or if the same happened a cycle ago.
    """
    cdef HistoryEntry* entry = history.at(t)
    cdef const HistoryEntry* start = history.at(t - JUMP_STEPS)
    cdef const HistoryEntry* earlier
    cdef double jump = 0, low = INFINITY, high = -INFINITY, surprise, margin = OUTLIER_SCALES * start.scale
    cdef int k = history.n_cycles - 1
    cdef TimeIndex i
    if start.n_outliers or start.jumps != entry.jumps or not history.at(t - JUMP_STEPS + 1).n_outliers:
        return
    for i in range(t - JUMP_STEPS + 1, t + 1):
        if not history.at(i).count:
            return
        surprise = history.at(i).last - start.jumps - start.value
        if k >= 0:
            earlier = history.at(history.same_phase(i, history.at(i).offset, k, i - 1))
            if not earlier.seasonals[k].count:
                return
            surprise -= earlier.seasonals[k].effect - start.seasonals[k].effect
        jump, low, high = jump + surprise / JUMP_STEPS, minimum(low, surprise), maximum(high, surprise)
    if fabs(jump) < margin or high - low > maximum(margin / 2, fabs(jump) / 10):
        return
    if has_known_change(history, t - JUMP_STEPS, t):
        return
    for k in range(history.n_cycles):
        earlier = history.at(history.same_phase(t, entry.offset, k, t - 1))
        if fabs(entry.last - earlier.last) < fabs(jump) / 2 <= fabs(entry.jumps + jump - earlier.jumps):
            return
    entry.jumps += jump
    entry.value, entry.scale, entry.n_outliers = entry.last - entry.jumps, start.scale, 0
    memcpy(entry.levels, start.levels, N_LEVELS * sizeof(double))
    for k in range(history.n_cycles):
        entry.seasonals[k].level = start.seasonals[k].level


cdef bint has_known_change(SeriesHistory history, TimeIndex start, TimeIndex end) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(history.n_smoothed()):
        if history.features_at(start)[i] != history.features_at(end)[i]:
            return True
    return False


cdef inline bint may_close(SeriesHistory history, TimeIndex t) noexcept nogil:
    """Where features are known, one of them may say when the zeros end, so those are left to the solver."""
    return not (history.is_basic or history.n_features or history.at(t).lowest < 0)


cdef inline double closure_length(SeriesHistory history, TimeIndex t) noexcept nogil:
    """Return how many outliers in a row have come, if the last was a target of 0."""
    return history.at(t).n_outliers if may_close(history, t) and not history.at(t).last else 0


cdef double new_closure_length(SeriesHistory history, TimeIndex t) noexcept nogil:
    """One that came on the same date a year ago is a holiday, which the solver can learn."""
    cdef double length = closure_length(history, t), usual = history.at(t).value + history.at(t).jumps
    if length and history.has_holidays and history.holidays_at(t)[0] < -1.3 * HOLIDAY_RATE * usual:
        return 0  # This year alone would have left an effect of HOLIDAY_RATE times the drop.
    return length


cdef inline bint stays_closed(SeriesHistory history, TimeIndex origin, TimeIndex steps) noexcept nogil:
    """A closure of some hours says little of tomorrow, so it must have lasted as long, or some days."""
    cdef double enough = clip(JUMP_STEPS * DAY / history.step, 0, steps)
    return new_closure_length(history, origin) >= maximum(enough, JUMP_STEPS)


cdef bint may_be_closure(SeriesHistory history, TimeIndex t) noexcept nogil:
    """Return whether a target of 0 goes on with a closure, or is an outlier that nothing explains."""
    cdef const HistoryEntry* entry = history.at(t)
    cdef int k
    if entry.seen <= N_UNSCALED or not may_close(history, t):
        return False
    if closure_length(history, t - 1):
        return True
    for k in range(history.n_cycles):
        if entry.seasonals[k].last + entry.jumps <= OUTLIER_SCALES * entry.scale:
            return False
    return entry.value + entry.jumps > OUTLIER_SCALES * entry.scale > 0


cdef inline TimeIndex first_wait(SeriesHistory history) noexcept nogil:
    """Return how many steps it takes to see that a target neither lasts nor comes each cycle."""
    return history.cycles[0] if history.n_cycles else JUMP_STEPS - 1


cdef bint find_first_outlier(SeriesHistory history, TimeIndex horizon, TimeIndex t) noexcept nogil:
    """Judge the first targets by those that a forecast for t may know. Return whether one is clipped now.

    Only here does an entry come to depend on later ones.
    """
    cdef TimeIndex i, other, known = t - horizon, wait = first_wait(history)
    cdef double low, high, y
    if history.is_basic or history.first_outlier.index or known >= N_FIRST_STEPS + wait or history.at(known).seen < 8:
        return False
    for i in range(known - wait + 1):
        if not history.at(i).count or history.at(i).seen > N_UNSCALED:
            continue
        low, high, y = INFINITY, -INFINITY, history.at(i).last
        for other in range(known + 1):
            if other != i and history.at(other).count:
                low, high = minimum(low, history.at(other).last), maximum(high, history.at(other).last)
        if fabs(y - clip(y, low, high)) > OUTLIER_SCALES / 2 * (high - low) > 0:
            history.first_outlier[0] = FirstOutlier(i + 1, clip(y, low, high))
            for other in range(i, history.latest + 1):
                history.recompute(other)
            return True
    return False


cdef double clip_outlier(SeriesHistory history, HistoryEntry* entry, double y) noexcept nogil:
    """The bounds double with each outlier in a row, and include the target of a cycle ago."""
    cdef double expected = entry.value, value = y
    cdef double margin = ldexp(OUTLIER_SCALES * entry.scale, <int>clip(entry.n_outliers, 0, 99))
    cdef double low = expected - margin, high = expected + margin, rate
    cdef int k
    for k in range(history.n_cycles):
        if entry.seasonals[k].count:
            low, high = minimum(low, entry.seasonals[k].last), maximum(high, entry.seasonals[k].last)
    if entry.seen > N_UNSCALED and entry.scale:
        value = clip(y, low, high)
    if entry.seen > 1:
        rate = maximum(SCALE_RATE, 1 / (entry.seen - 1))
        entry.scale += (fabs(value - expected) - entry.scale) * rate
    return value
