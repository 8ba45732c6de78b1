# Band: a prediction interval around scores that are made elsewhere.

cdef double MIN_BAND_EVENTS = 16  # Until a key's own band has learned so many, the fleet's is used.


@cython.final
cdef class GivenScore(Solver):
    """Stands inside a solver with an interval, and predicts what it is told to."""

    tag = "given-score/1"

    cdef double prediction

    cdef double score(self, Row row) noexcept nogil:
        return self.prediction

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        self.counts.events += 1
        return self.prediction


@cython.final
cdef class Band:
    cdef GivenScore given
    cdef Solver solver

    def __init__(self, with_interval):
        self.given = GivenScore()
        self.solver = with_interval(self.given)

    cdef const double* around(self, Row row, double prediction, double* memo) noexcept nogil:
        """Return the two ends, and write to `memo` what `learn` will need if the label is late."""
        self.given.prediction = prediction
        self.solver.score(row)
        memcpy(memo, self.solver.expert_scores, self.solver.n_expert_scores * sizeof(double))
        return self.solver.outputs

    cdef void learn(self, Row row, double prediction, double y, const double* memo) noexcept nogil:
        self.given.prediction = prediction
        learn_row(self.solver, row, y, 1, memo)

    cdef inline bint is_ready(self) noexcept nogil:
        return self.given.counts.events >= MIN_BAND_EVENTS
