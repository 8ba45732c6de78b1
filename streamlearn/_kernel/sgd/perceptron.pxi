cdef class PerceptronSGD(SGD):
    """Also keeps the mean size of its scores, as the perceptron's have no scale of their own."""

    tag = "perceptron/2"

    cdef double* score_sum

    cdef void update(self, Row row, double sample_weight) noexcept nogil:
        SGD.update(self, row, sample_weight)
        self.score_sum[0] += fabs(SGD.score(self, row) if self.residuals[0] else self.scores[0])

    def score_scale(self):
        return self.score_sum[0] / maximum(1, self.counts.events) if self.score_sum[0] > 0 else 1.0

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return SGD.array_sizes(self, n_features) | {"score sum": 1}

    cdef int bind_arrays(self) except -1:
        self.score_sum = self.array("score sum")
        return SGD.bind_arrays(self)


@cython.final
cdef class AveragedPerceptron(PerceptronSGD):
    """Learns like the perceptron, and predicts with the mean of its weights after each event.

    A step taken after t events is absent from t of the terms in that mean. So the mean is
    weights − offsets / events, where offsets = Σ t·step, and a correct prediction costs nothing.
    """

    tag = "averaged-perceptron/2"

    cdef double* offsets
    cdef double* intercept_offset

    cdef double score(self, Row row) noexcept nogil:
        return SGD.score(self, row) - self.mean_offset(row)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double offset = self.mean_offset(row)
        return SGD.learn(self, row, y, sample_weight) - offset

    cdef double mean_offset(self, Row row) noexcept nogil:
        return (dot(self.offsets, row) + self.intercept_offset[0]) / maximum(1, self.counts.events)

    cdef void update(self, Row row, double sample_weight) noexcept nogil:
        cdef double step = self.learning_rate * sample_weight * self.residuals[0]
        PerceptronSGD.update(self, row, sample_weight)
        if step:
            add_scaled(self.offsets, self.counts.events * step, row)
            self.intercept_offset[0] += self.counts.events * step

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights[slot] - self.offsets[slot] / maximum(1, self.counts.events)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.intercepts[0] - self.intercept_offset[0] / maximum(1, self.counts.events)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        sizes = {"offsets": n_features, "intercept offset": 1}
        return PerceptronSGD.array_sizes(self, n_features) | sizes

    cdef int bind_arrays(self) except -1:
        self.offsets, self.intercept_offset = self.array("offsets"), self.array("intercept offset")
        return PerceptronSGD.bind_arrays(self)
