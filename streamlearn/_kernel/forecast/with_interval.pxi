# WithInterval: wraps a regression solver, and adds a prediction interval to each of its scores.

from libc.stdlib cimport free

from streamlearn._kernel.model cimport learn_row
from streamlearn._kernel.solver cimport Wrapper, checked_realloc


cdef struct IntervalPrediction:
    Interval interval
    double is_informed  # Whether the inner solver had learned anything. If not, its error is ignored.


cdef Py_ssize_t PREDICTION_WIDTH = sizeof(IntervalPrediction) // sizeof(double)


@cython.final
cdef class WithInterval(Wrapper):
    """Its outputs are the lower and the upper end.

    A late label must be compared with the interval that was given at the time. So `expert_scores`
    holds an `IntervalPrediction`, and then the inner solver's scores.
    """

    tag = "with-interval/1"

    cdef IntervalEstimator estimator
    cdef IntervalPrediction* prediction

    def __init__(self, Solver inner not None, coverage):
        self.estimator = IntervalEstimator(coverage)
        self.n_expert_scores = PREDICTION_WIDTH + inner.n_expert_scores
        self.expert_scores = <double*>checked_realloc(NULL, self.n_expert_scores * sizeof(double))
        self.prediction = <IntervalPrediction*>self.expert_scores
        self.outputs, self.n_outputs = &self.prediction.interval.lower, 2
        super().__init__(inner)

    def __dealloc__(self):
        free(self.expert_scores)

    cdef double score(self, Row row) noexcept nogil:
        cdef Py_ssize_t n_scores = self.n_expert_scores - PREDICTION_WIDTH
        self.inner.long_run = self.long_run
        self.surround(self.inner.score(row))
        memcpy(self.expert_scores + PREDICTION_WIDTH, self.inner.expert_scores, n_scores * sizeof(double))
        return self.prediction.interval.z

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, NULL)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        cdef bint is_late = expert_scores != NULL
        cdef const double* inner_scores = expert_scores + PREDICTION_WIDTH if is_late else NULL
        self.surround(learn_row(self.inner, row, y, sample_weight, inner_scores))
        cdef const IntervalPrediction* given = self.prediction
        if is_late:
            given = <const IntervalPrediction*>expert_scores
        if given.is_informed and not self.diverged:
            self.estimator.learn(&given.interval, y, is_late)
        return self.prediction.interval.z

    cdef inline void surround(self, double z) noexcept nogil:
        """Put an interval around the inner solver's score, and take over that solver's flags."""
        self.estimator.predict(z, &self.prediction.interval)
        self.prediction.is_informed = self.counts.events > 0
        self.follow_inner()
        if self.min_target >= 0:
            self.prediction.interval.lower = maximum(self.prediction.interval.lower, 0)

    def memory_usage(self, n_features):
        return super().memory_usage(n_features) + self.estimator.memory_usage(0)

    def state(self):
        return super().state() | {"interval": self.estimator.state()}

    def restore(self, state):
        if state["tag"] == self.tag:
            self.estimator.restore(state["interval"])
        else:  # The model had no interval until now.
            state = {"tag": self.tag, "inner": state}
        super().restore(state)
