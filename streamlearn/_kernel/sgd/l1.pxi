@cython.final
cdef class L1SGD(SGD):
    """SGD with an L1 penalty, by the cumulative method of Tsuruoka, Tsujii and Ananiadou (2009).

    Each weight in the row moves towards 0, but not past it, by the penalty that it still owes.
    """

    tag = "l1-sgd/1"

    cdef double l1
    cdef double* total_penalty  # That every weight could have had by now.
    cdef double* applied  # The signed penalty that each has had, laid out as the weights are.

    def __init__(self, Loss loss not None, learning_rate, l2, l1):
        self.l1 = l1
        super().__init__(loss, learning_rate, l2)
        self.accepts_dense = False

    cdef void update(self, Row row, double sample_weight) noexcept nogil:
        cdef double factor, before, total
        cdef Py_ssize_t i, k, at
        SGD.update(self, row, sample_weight)
        self.total_penalty[0] += self.learning_rate * self.l1
        factor, total = 1 - self.progress.pending_decay, self.total_penalty[0]
        for k in range(self.n_scores):
            for i in range(row.count):
                at = k * self.capacity + row.entries[i].slot
                before = self.weights[at]
                if before > 0:
                    self.weights[at] = maximum(0, before - (total + self.applied[at]) / factor)
                elif before < 0:
                    self.weights[at] = minimum(0, before + (total - self.applied[at]) / factor)
                self.applied[at] += factor * (self.weights[at] - before)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        sizes = {f"applied {k}": n_features for k in range(n_scores_for(self.n_classes))}
        return SGD.array_sizes(self, n_features) | {"total penalty": 1} | sizes

    cdef int bind_arrays(self) except -1:
        self.total_penalty, self.applied = self.array("total penalty"), self.array("applied 0")
        return SGD.bind_arrays(self)
