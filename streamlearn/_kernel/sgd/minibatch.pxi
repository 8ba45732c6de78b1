cdef struct Batch:
    double events
    double residual  # Their sum, which is the intercept's gradient.


@cython.final
cdef class MiniBatchSGD(SGD):
    """Steps along the mean gradient of `batch_size` events or, if that is 0, of a whole epoch."""

    tag = "minibatch/1"

    cdef double batch_size
    cdef Batch* batch
    cdef double* gradient

    def __init__(self, Loss loss not None, learning_rate, l2, batch_size):
        self.batch_size = batch_size
        super().__init__(loss, learning_rate, l2)

    cdef void update(self, Row row, double sample_weight) noexcept nogil:
        add_scaled(self.gradient, sample_weight * self.residuals[0], row)
        self.batch.residual += sample_weight * self.residuals[0]
        self.batch.events += 1
        if self.batch.events == self.batch_size:
            self.step()

    cdef void step(self) noexcept nogil:
        cdef double rate = self.learning_rate / self.batch.events, factor = self.apply_l2()
        cdef Py_ssize_t slot
        for slot in range(self.n_features):
            self.weights[slot] += rate / factor * self.gradient[slot]
            self.gradient[slot] = 0
        self.intercepts[0] += rate * self.batch.residual
        self.batch[0] = Batch(0, 0)
        self.counts.updates += 1

    def end_epoch(self):
        if self.batch.events:
            self.step()

    def has_sparse_updates(self, n_events):
        will_step = 0 < self.batch_size <= self.batch.events + n_events
        return not will_step and SGD.has_sparse_updates(self, n_events)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        sizes = {"batch": sizeof(Batch) // sizeof(double), "gradient": n_features}
        return SGD.array_sizes(self, n_features) | sizes

    cdef int bind_arrays(self) except -1:
        self.batch, self.gradient = <Batch*>self.array("batch"), self.array("gradient")
        return SGD.bind_arrays(self)
