"""The textbook solvers. After each event,  w ← w + η (y − ŷ) x  and  b ← b + η (y − ŷ).

`SGD.learn` is that rule for every model. The loss gives y − ŷ, and is all that differs.
"""

cimport cython
from libc.math cimport fabs
from libc.stdlib cimport free

from streamlearn._kernel.losses cimport Loss, n_scores_for
from streamlearn._kernel.solver cimport Row, Solver, add_scaled, checked_realloc, dot, dot_dense, maximum, minimum

# A residual this many times the largest target means that the weights have diverged.
cdef double DIVERGED = 1e6


cdef struct Progress:
    double largest_target
    # The share by which l2 has shrunk all weights since it was last applied to the arrays.
    # Deferring it keeps the cost of an event to its non-zeros.
    double pending_decay


cdef class SGD(Solver):
    tag = "sgd/1"

    cdef Loss loss
    cdef double learning_rate, l2
    cdef bint is_plain  # Whether it is linear regression with nothing added.
    cdef Py_ssize_t n_scores
    cdef double* weights  # Those of each score in turn, `capacity` apart.
    cdef double* intercepts
    cdef Progress* progress
    cdef double* scores  # Of the last row.
    cdef double* residuals

    def __init__(self, Loss loss not None, learning_rate, l2=0.0):
        self.loss, self.learning_rate, self.l2 = loss, learning_rate, l2
        self.accepts_dense, self.can_diverge, self.min_target = True, not loss.is_bounded, loss.min_target
        self.is_plain = type(self) is SGD and loss.name == "squared" and not l2
        super().__init__()

    def __dealloc__(self):
        free(self.scores)

    cdef double score(self, Row row) noexcept nogil:
        self.compute_scores(row)
        return self.loss.output(self.scores, self.n_scores, self.outputs)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        self.compute_scores(row)
        self.loss.residuals(y, self.scores, self.n_scores, self.residuals)  # y − ŷ
        cdef double prediction = self.loss.output(self.scores, self.n_scores, self.outputs)
        if not (self.can_diverge and self.has_diverged(y)):
            self.update(row, sample_weight)
            self.counts.events += 1
        return prediction

    cdef bint learn_quickly(self, const double* x, double y) noexcept nogil:
        """This is `learn` for plain linear regression, with the same rounding and no further call."""
        if not self.is_plain or self.progress.pending_decay:
            return False
        cdef double* w = self.weights
        cdef double residual = y - (dot_dense(w, x, self.n_features) + self.intercepts[0])
        cdef double step = self.learning_rate * residual, largest = maximum(self.progress.largest_target, fabs(y))
        cdef Py_ssize_t i
        if not 0 < fabs(residual) <= DIVERGED * largest:
            return False
        for i in range(self.n_features):
            w[i] += step * x[i]
        self.intercepts[0] += step
        self.progress.largest_target = largest
        self.counts.events += 1
        self.counts.updates += 1
        return True

    @cython.final
    cdef inline void compute_scores(self, Row row) noexcept nogil:
        cdef double factor = 1 - self.progress.pending_decay
        cdef Py_ssize_t k
        for k in range(self.n_scores):
            self.scores[k] = dot(self.weights_of(k), row) * factor + self.intercepts[k]

    cdef void update(self, Row row, double sample_weight) noexcept nogil:
        cdef double step, factor = self.apply_l2()
        cdef bint has_moved = False
        cdef Py_ssize_t k
        for k in range(self.n_scores):
            if self.residuals[k]:
                step = self.learning_rate * (sample_weight * self.residuals[k])
                self.intercepts[k] += step
                add_scaled(self.weights_of(k), step if factor == 1 else step / factor, row)
                has_moved = True
        self.counts.updates += has_moved

    @cython.final
    cdef inline double* weights_of(self, Py_ssize_t k) noexcept nogil:
        return self.weights + k * self.capacity

    @cython.final
    cdef inline bint has_diverged(self, double y) noexcept nogil:
        cdef double largest = maximum(self.progress.largest_target, fabs(y))
        largest = maximum(largest, self.loss.has_log_link)  # Then even zero weights predict 1.
        self.diverged = not fabs(self.residuals[0]) <= DIVERGED * largest
        if not self.diverged:
            self.progress.largest_target = largest
        return self.diverged

    @cython.final
    cdef inline double apply_l2(self) noexcept nogil:
        """Multiply the weights by 1 − η·l2. Return the factor from the stored to the true weights."""
        if not (self.l2 or self.progress.pending_decay):
            return 1
        cdef double factor = (1 - self.progress.pending_decay) * maximum(0, 1 - self.learning_rate * self.l2)
        cdef Py_ssize_t i
        if factor < 0.5:
            for i in range(self.n_scores * self.capacity):
                self.weights[i] *= factor
            factor = 1
        self.progress.pending_decay = 1 - factor
        return factor

    def has_sparse_updates(self, n_events):
        decay = maximum(0, 1 - self.learning_rate * self.l2) ** n_events
        return (1 - self.progress.pending_decay) * decay >= 0.51

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights_of(class_index % self.n_scores)[slot] * (1 - self.progress.pending_decay)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.intercepts[class_index % self.n_scores]

    def start_from(self, weights, intercepts, intercept_events):
        for k, intercept in enumerate(intercepts):
            self.intercepts[k] = intercept
            self.view(f"weights {k}")[: len(weights)] = [each.weights[k] if each else 0 for each in weights]

    # State

    cdef dict array_sizes(self, Py_ssize_t n_features):
        n_scores = n_scores_for(self.n_classes)
        sizes = {"intercepts": n_scores, "progress": sizeof(Progress) // sizeof(double)}
        sizes |= {f"weights {k}": n_features for k in range(n_scores)}
        return Solver.array_sizes(self, n_features) | sizes

    cdef int bind_arrays(self) except -1:
        self.n_scores, self.n_outputs = n_scores_for(self.n_classes), self.loss.n_outputs(self.n_classes)
        self.weights, self.intercepts = self.array("weights 0"), self.array("intercepts")
        self.slot_memory, self.slot_bytes = <char*>self.weights, sizeof(double)
        self.progress = <Progress*>self.array("progress")
        self.scores = <double*>checked_realloc(self.scores, 3 * self.n_classes * sizeof(double))
        self.residuals, self.outputs = self.scores + self.n_classes, self.scores + 2 * self.n_classes
        return Solver.bind_arrays(self)

    cdef int grow_classes(self, Py_ssize_t n_classes) except -1:
        cdef Py_ssize_t before = self.n_classes
        if n_classes <= before:
            return 0
        loss = self.loss.for_many_classes()
        self.n_classes = n_classes
        try:
            self.allocate(self.capacity)
        except BaseException:
            self.n_classes = before
            raise
        self.loss = loss
        if before == 2:  # σ(z) is the softmax of −z/2 and z/2.
            self.view("weights 1")[:] = self.view("weights 0") / 2
            self.view("weights 0")[:] = -self.view("weights 1")
            self.intercepts[0], self.intercepts[1] = -self.intercepts[0] / 2, self.intercepts[0] / 2
        return 0


include "sgd/l1.pxi"
include "sgd/minibatch.pxi"
include "sgd/perceptron.pxi"
