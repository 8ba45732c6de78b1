cdef struct Derivatives:
    double residual  # −∂loss/∂z, which for the classical losses is y − ŷ.
    double curvature  # ∂²loss/∂z².
    double information  # The curvature that is expected, before y is known.


cdef struct KalmanStep:
    double step, downdate  # The a and b of `kalman.update`.


cdef class Loss:
    cdef readonly bint is_classification, has_log_link
    cdef readonly bint is_bounded  # Whether the residual is, however far off the prediction.
    cdef readonly double min_target
    cdef readonly double variance_power  # A target's variance goes as ŷ to this power.
    cdef double scale  # For a bounded loss, `auto` sets this to the mean absolute error.

    cdef double predict(self, double z) noexcept nogil
    cdef Derivatives derivatives(self, double y, double z) noexcept nogil
    cdef double deviance(self, double y, double prediction) noexcept nogil
    cdef double deviance_residual(self, double y, double z) noexcept nogil
    cdef double link(self, double y) noexcept nogil
    cdef KalmanStep kalman_step(self, double y, double z, double v, double sample_weight) noexcept nogil
    cdef double attenuation(self, double v) noexcept nogil

    cdef double output(self, const double* scores, Py_ssize_t n_scores, double* outputs) noexcept nogil
    cdef void residuals(
        self, double y, const double* scores, Py_ssize_t n_scores, double* residuals
    ) noexcept nogil
    cdef Py_ssize_t n_outputs(self, Py_ssize_t n_classes) noexcept
    cdef Loss for_many_classes(self)


cdef inline Py_ssize_t n_scores_for(Py_ssize_t n_classes) noexcept nogil:
    """Two classes share one score, as a regression has one. More classes have a score each."""
    return n_classes if n_classes > 2 else 1
