# The approximations that save time on long streams. Together they cost about 1% in loss. None is
# used on the first EXACT_EVENTS events, unless there are many classes.

cdef double EXACT_EVENTS = 1000
cdef Py_ssize_t FEW_CLASSES = 8

cdef enum:
    MAX_BATCH = 256
    PERIOD = 11  # A prime, so that it is unlikely to match a cycle in the stream.

cdef double BATCH_SHARE = 0.05
cdef double WELL_KNOWN = 200  # An event with a feature that has come less often is never batched.
cdef double SMALL_RESIDUAL = 0.1
cdef double EVENTS_PER_TERM = 2000  # With this many events for each term, every residual counts as small.


cdef inline bint is_between_samples(double events) noexcept nogil:
    """What changes slowly learns from only one event in a period.

    That is the running statistics and, while the recent correction is unused, the mixtures and the
    filters that drift.
    """
    return events > EXACT_EVENTS and <long long>events % PERIOD != 0


cdef inline Py_ssize_t batch_size_after(double events, double n_terms) noexcept nogil:
    """Return how many events a long-run filter may sum up before it multiplies by P: a power of 2.

    One event removes about n_terms / events of P, so a whole batch hardly changes the weights. P itself
    then learns from one such event in a period, which stands in for the others.
    """
    cdef Py_ssize_t size = MAX_BATCH
    while size > PERIOD and size * n_terms > BATCH_SHARE * events:
        size //= 2
    return size if size > PERIOD and events > 2 * LONG_MEMORY else 1


cdef inline double covariance_tolerance(double events, double correction_share) noexcept nogil:
    """Return the share by which P may lag.

    A lag biases the weights as far as residuals are systematic, which the recent correction shows.
    """
    if events <= EXACT_EVENTS:
        return 0
    return 0.02 if correction_share else 0.2


cdef inline double small_residual(double events, double n_terms, Py_ssize_t n_classes) noexcept nogil:
    """Return the residual below which a classifier's filter learns from a sample of the events."""
    if events <= EXACT_EVENTS and n_classes <= FEW_CLASSES:
        return 0
    return clip(events / (EVENTS_PER_TERM * n_terms), SMALL_RESIDUAL, 1)


cdef inline double importance(double* skipped, double residual, double small) noexcept nogil:
    """Return the factor on an event's weight, or 0 to skip it.

    Small residuals are added up, and one event stands in for them all.
    """
    if residual >= small:
        return 1
    skipped[0] += residual
    if skipped[0] < small or not residual:
        return 0
    skipped[0] -= small
    return small / residual
