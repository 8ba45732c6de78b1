# Under a log link, the noise variance is the dispersion φ of a quasi-likelihood fit. The weights have
# no units, so the filters that drift have fixed variances, and divide the likelihood by φ instead.

cdef struct Dispersion:
    double residual  # The root mean square of the weighted residuals.
    double information  # Their mean variance if φ were 1.


cdef inline double update_dispersion(
    Dispersion* state, double residual, double information, double events
) noexcept nogil:
    """Return √φ. Unlike the mean Pearson residual, a ratio of sums is stable when counts are rare."""
    cdef double rate = 2 / (events + 2)  # Later events count more, as their predictions are better.
    state.residual = updated_rms(state.residual, residual, rate)
    state.information += (information - state.information) * rate
    state.residual = maximum(state.residual, state.information / MAX_VARIANCE)
    return state.residual / sqrt(state.information)
