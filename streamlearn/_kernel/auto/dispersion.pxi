# Under a log link the weights have no units, so the priors and the drifts are fixed, as a classifier's
# are. The likelihood is divided by the dispersion φ instead, as in a quasi-likelihood fit.

cdef struct Dispersion:
    double residual  # The root mean square of the weighted residuals.
    double information  # Their mean variance if φ were 1.


cdef inline double update_dispersion(Dispersion* state, double residual, double information, double events) noexcept nogil:
    """Return 1/φ. Unlike the mean Pearson residual, a ratio of sums is stable when counts are rare."""
    cdef double rate = 2 / (events + 2)  # Later events count more, as their predictions are better.
    state.residual = updated_rms(state.residual, residual, rate)
    state.information += (information - state.information) * rate
    state.residual = maximum(state.residual, state.information / MAX_VARIANCE)
    return state.information / state.residual / state.residual
