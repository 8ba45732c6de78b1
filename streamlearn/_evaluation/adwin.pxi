# ADWIN (Bifet and Gavaldà, 2007) finds a change in the mean of a stream. river has it too, but its
# state is opaque, and so cannot go into a checkpoint.

from libc.math cimport fabs, log, sqrt

cdef enum:
    LEVELS = 64
    MAX_BUCKETS = 5  # On each level.
    CLOCK = 32  # The window is tested after every so many values.
    MIN_SIDE = 5  # The fewest values on either side of a split.

cdef double DELTA = 0.002  # The test's significance level.


cdef struct AdwinWindow:
    double count, total, squares
    double buckets[LEVELS][MAX_BUCKETS + 1]  # On level k, sums of 2^k values, oldest first.


ADWIN_SIZE = sizeof(AdwinWindow) // sizeof(double)


def adwin_update(double[::1] state, const double[:] values):
    """Add values until the mean is found to have changed.

    Return how many were added, and the change in the mean, which is 0 if none was found.
    """
    cdef AdwinWindow* window = <AdwinWindow*>&state[0]
    cdef Py_ssize_t i
    cdef double change
    for i in range(values.shape[0]):
        insert_value(window, values[i])
        if <long long>window.count % CLOCK == 0:
            change = significant_change(window)
            if change:
                return i + 1, change
    return values.shape[0], 0.0


cdef inline long long merged_pairs(long long received) noexcept nogil:
    """A level that has received so many buckets has passed this many on to the next."""
    return max(0, received - (MAX_BUCKETS - 1)) // 2


cdef void insert_value(AdwinWindow* window, double value) noexcept nogil:
    cdef long long received = <long long>window.count, held
    cdef double* buckets
    cdef int level, k
    window.count += 1
    window.total += value
    window.squares += value * value
    for level in range(LEVELS):
        buckets, held = window.buckets[level], received - 2 * merged_pairs(received)
        buckets[held] = value
        if held < MAX_BUCKETS:
            return
        value, received = buckets[0] + buckets[1], merged_pairs(received)
        for k in range(MAX_BUCKETS - 1):
            buckets[k] = buckets[k + 2]


cdef double significant_change(const AdwinWindow* window) noexcept nogil:
    """Split the window after each bucket, and return the first difference of means that is too
    large for chance, by Bernstein's inequality.
    """
    cdef double n = window.count, older = 0, older_total = 0, change, m
    cdef double variance = max(0, window.squares / n - (window.total / n) ** 2)
    cdef double log_term = log(2 * log(n) / DELTA)
    cdef long long[LEVELS] held
    cdef long long received = <long long>n
    cdef int level, k
    for level in range(LEVELS):
        held[level], received = received - 2 * merged_pairs(received), merged_pairs(received)
    for level in reversed(range(LEVELS)):
        for k in range(held[level]):
            older += 1LL << level
            older_total += window.buckets[level][k]
            if older >= MIN_SIDE and n - older >= MIN_SIDE:
                change = (window.total - older_total) / (n - older) - older_total / older
                m = 1 / (older - MIN_SIDE + 1) + 1 / (n - older - MIN_SIDE + 1)
                if fabs(change) > sqrt(2 * m * variance * log_term) + 2.0 / 3 * m * log_term:
                    return change
    return 0
