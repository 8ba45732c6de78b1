# The one rule for outliers, in features and in targets.
#
# A value more than OUTLIER deviations away is an outlier. The first of its size may be a glitch, so
# its event is not learned, but it sets the record. Later outliers up to SIMILAR times the record
# are learned in full, because rare large values can make up most of a mean.

from libc.math cimport fabs

cdef double OUTLIER = 30
cdef double SIMILAR = 4
cdef double SURPRISING = 5  # In deviations: more than chance explains, but no outlier.
cdef double HUGE = 1e280  # Larger values count as this, so that sums of them fit in a float.

cdef enum:
    WINDOW = 8  # The number of values that it takes to estimate a deviation.


cdef struct LargestOutlier:
    double size  # Of the largest recent outlier.
    double time  # Of the latest of a similar size.


cdef bint is_repeat(LargestOutlier* largest_outlier, double size, double now, double memory) noexcept nogil:
    """Return whether an outlier of about this size came within `memory`, and remember this one."""
    cdef double previous = largest_outlier.size if now - largest_outlier.time < memory else 0
    if SIMILAR * size >= previous:
        largest_outlier[0] = LargestOutlier(maximum(size, previous), now)
    return size <= SIMILAR * previous


# The first values come before there is a deviation to judge them by. They are judged afterwards,
# by their range without the lowest and the highest.


cdef struct Extremes:
    double count
    double lowest, second_lowest, second_highest, highest


cdef void add_to_extremes(Extremes* extremes, double value) noexcept nogil:
    if not extremes.count:
        extremes[0] = Extremes(0, HUGE, HUGE, -HUGE, -HUGE)
    extremes.count += 1
    extremes.second_lowest = clip(value, extremes.lowest, extremes.second_lowest)
    extremes.second_highest = clip(value, extremes.second_highest, extremes.highest)
    extremes.lowest, extremes.highest = minimum(extremes.lowest, value), maximum(extremes.highest, value)


cdef inline bint has_outlier(const Extremes* extremes) noexcept nogil:
    cdef double inner_range = extremes.second_highest - extremes.second_lowest
    return extremes.highest - extremes.lowest > OUTLIER * inner_range
