"""The rule that all models share, after each event:  w ← w + η (y − ŷ) x,  b ← b + η (y − ŷ)."""

from libc.math cimport NAN, fabs, isnan

from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.solver cimport Solver, LinearSolver, add_scaled, dot, maximum, sigmoid, softmax

import numpy as np

# An error this many times the largest target means that the weights are running away.
cdef double RUNAWAY = 1e6


cdef inline double regression_error(double y, double z) noexcept nogil:
    """y − ŷ with ŷ = z: any real number."""
    return y - z


cdef inline double perceptron_error(double y, double z) noexcept nogil:
    """y − ŷ with ŷ = step(z): −1, 0 or +1."""
    return y - (z >= 0)


cdef inline double logistic_error(double y, double z) noexcept nogil:
    """y − ŷ with ŷ = σ(z): between −1 and +1."""
    return y - sigmoid(z)


cdef struct Descent:
    double largest_target
    # The share by which l2 has shrunk all weights since it was last applied to the array.
    # Deferring it keeps the cost of an event to its non-zeros.
    double shrinkage


cdef class Regression(LinearSolver):
    tag = "sgd-regression/1"

    cdef double rate, l2
    cdef Descent* descent

    def __init__(self, rate, l2):
        self.rate, self.l2, self.accepts_dense = rate, l2, True
        self.can_diverge = True
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        return LinearSolver.array_sizes(self, features) | {"descent": sizeof(Descent) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.descent = <Descent*>self.array("descent")
        return LinearSolver.bind_arrays(self)

    cdef double score(self, Row row) noexcept nogil:
        return dot(self.weights, row) * (1 - self.descent.shrinkage) + self.intercept[0]

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights[slot] * (1 - self.descent.shrinkage)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row), error = regression_error(y, z)
        cdef double largest = maximum(self.descent.largest_target, fabs(y))
        if not fabs(error) <= RUNAWAY * largest:
            self.diverged = True
            return z
        self.descent.largest_target = largest
        self.counts.events += 1
        self.follow(row, sample_weight * error)
        return z

    cdef void follow(self, Row row, double error) noexcept nogil:
        cdef double step = self.rate * error
        self.intercept[0] += step
        if self.l2 or self.descent.shrinkage:
            step /= self.shrink()
        add_scaled(self.weights, step, row)
        self.counts.updates += error != 0

    cdef double shrink(self) noexcept nogil:
        """Multiply the weights by 1 − η·l2, and return the factor on the stored ones."""
        cdef double factor = (1 - self.descent.shrinkage) * maximum(0, 1 - self.rate * self.l2)
        if factor < 0.5:
            self.rescale(factor)
            factor = 1
        self.descent.shrinkage = 1 - factor
        return factor

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(self.n_features):
            self.weights[slot] *= factor

    def has_sparse_updates(self, n_events):
        return (1 - self.descent.shrinkage) * maximum(0, 1 - self.rate * self.l2) ** n_events >= 0.51


cdef struct Batch:
    double events
    double error


cdef class BatchRegression(Regression):
    """The same step along the mean gradient of `batch_size` events, or with 0 of a whole epoch."""

    tag = "batch-regression/1"

    cdef double batch_size
    cdef Batch* batch
    cdef double* gradient

    def __init__(self, rate, l2, batch_size):
        self.batch_size = batch_size
        super().__init__(rate, l2)

    cdef dict array_sizes(self, Py_ssize_t features):
        own = {"batch": sizeof(Batch) // sizeof(double), "gradient": features}
        return Regression.array_sizes(self, features) | own

    cdef int bind_arrays(self) except -1:
        self.batch, self.gradient = <Batch*>self.array("batch"), self.array("gradient")
        return Regression.bind_arrays(self)

    cdef void follow(self, Row row, double error) noexcept nogil:
        add_scaled(self.gradient, error, row)
        self.batch.error += error
        self.batch.events += 1
        if self.batch.events == self.batch_size:
            self.step()

    cdef void step(self) noexcept nogil:
        cdef double rate = self.rate / self.batch.events, factor = self.shrink()
        cdef Py_ssize_t slot
        for slot in range(self.n_features):
            self.weights[slot] += rate / factor * self.gradient[slot]
            self.gradient[slot] = 0
        self.intercept[0] += rate * self.batch.error
        self.batch[0] = Batch(0, 0)
        self.counts.updates += 1

    def has_sparse_updates(self, n_events):
        steps = 0 < self.batch_size <= self.batch.events + n_events
        return not steps and Regression.has_sparse_updates(self, n_events)

    def end_epoch(self):
        if self.batch.events:
            self.step()


cdef class Perceptron(LinearSolver):
    tag = "perceptron/1"

    cdef double rate
    cdef double margin
    cdef double* score_sum

    def __init__(self, rate, margin):
        self.rate, self.margin = rate, NAN if margin is None else margin
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        return LinearSolver.array_sizes(self, features) | {"score_sum": 1}

    cdef int bind_arrays(self) except -1:
        self.score_sum = self.array("score_sum")
        return LinearSolver.bind_arrays(self)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = LinearSolver.score(self, row), side = 2 * y - 1
        cdef double error = (
            perceptron_error(y, z) if isnan(self.margin) else side * (side * z <= self.margin)
        )
        if error:
            self.move(row, self.rate * sample_weight * error)
            self.counts.updates += 1
        self.score_sum[0] += fabs(LinearSolver.score(self, row) if error else z)
        self.counts.events += 1
        return z

    cdef void move(self, Row row, double step) noexcept nogil:
        add_scaled(self.weights, step, row)
        self.intercept[0] += step

    def score_scale(self):
        return self.score_sum[0] / maximum(1, self.counts.events) if self.score_sum[0] > 0 else 1.0


cdef class AveragedPerceptron(Perceptron):
    """Learns like the perceptron, and predicts with the mean of its weights after each event.

    A step taken after t events is absent from t of the terms in that mean, so the mean is
    weights − Σ t·step / events, and an event without a mistake costs nothing.
    """

    tag = "averaged-perceptron/1"

    cdef double* lags
    cdef double* intercept_lag

    cdef dict array_sizes(self, Py_ssize_t features):
        return Perceptron.array_sizes(self, features) | {"lags": features, "intercept_lag": 1}

    cdef int bind_arrays(self) except -1:
        self.lags, self.intercept_lag = self.array("lags"), self.array("intercept_lag")
        return Perceptron.bind_arrays(self)

    cdef double score(self, Row row) noexcept nogil:
        cdef double lag = dot(self.lags, row) + self.intercept_lag[0]
        return LinearSolver.score(self, row) - lag / maximum(1, self.counts.events)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row)
        Perceptron.learn(self, row, y, sample_weight)
        return z

    cdef void move(self, Row row, double step) noexcept nogil:
        Perceptron.move(self, row, step)
        add_scaled(self.lags, self.counts.events * step, row)
        self.intercept_lag[0] += self.counts.events * step

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights[slot] - self.lags[slot] / maximum(1, self.counts.events)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.intercept[0] - self.intercept_lag[0] / maximum(1, self.counts.events)


cdef class Logistic(Regression):
    """With more than two labels each has its own z, and ŷ is their softmax."""

    tag = "sgd-logistic/1"

    cdef double[::1] chances
    cdef double* table  # Each score's weights, one after another.

    cdef inline Py_ssize_t scores(self) noexcept nogil:
        return self.n_classes if self.n_classes > 2 else 1

    cdef dict array_sizes(self, Py_ssize_t features):
        array_sizes = Regression.array_sizes(self, features) | {"intercept": self.scores()}
        del array_sizes["weights"]
        return array_sizes | {f"weights{k}": features for k in range(self.scores())}

    cdef int bind_arrays(self) except -1:
        self.chances = np.empty(self.n_classes)
        self.outputs, self.n_outputs = &self.chances[0], self.n_classes
        self.weights = self.table = self.array("weights0")
        self.intercept, self.descent = self.array("intercept"), <Descent*>self.array("descent")
        return Solver.bind_arrays(self)

    cdef inline double* weights_of(self, Py_ssize_t k) noexcept nogil:
        return self.table + k * self.capacity

    cdef double score(self, Row row) noexcept nogil:
        cdef double z, factor = 1 - self.descent.shrinkage
        cdef Py_ssize_t k
        if self.n_classes == 2:
            z = Regression.score(self, row)
            self.outputs[0], self.outputs[1] = sigmoid(-z), sigmoid(z)
            return z
        for k in range(self.n_classes):
            self.outputs[k] = dot(self.weights_of(k), row) * factor + self.intercept[k]
        return softmax(self.outputs, self.n_classes)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row), factor, step
        cdef Py_ssize_t k
        self.counts.events += 1
        if self.n_classes == 2:
            self.follow(row, sample_weight * logistic_error(y, z))
            return z
        factor = self.shrink()
        for k in range(self.n_classes):
            step = self.rate * sample_weight * ((k == y) - self.outputs[k])
            self.intercept[k] += step
            add_scaled(self.weights_of(k), step / factor, row)
        self.counts.updates += self.outputs[<Py_ssize_t>y] != 1
        return z

    cdef void rescale(self, double factor) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.scores() * self.capacity):
            self.table[i] *= factor

    cdef int grow_classes(self, Py_ssize_t count) except -1:
        cdef Py_ssize_t before = self.n_classes
        if count <= before:
            return 0
        self.n_classes = count
        try:
            self.allocate(self.capacity)
        except BaseException:
            self.n_classes = before
            raise
        if before == 2:  # σ(z) is the softmax of −z/2 and z/2.
            self.view("weights1")[:] = self.view("weights0") / 2
            self.view("weights0")[:] = -self.view("weights1")
            self.intercept[0], self.intercept[1] = -self.intercept[0] / 2, self.intercept[0] / 2
        return 0

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights_of(class_index % self.scores())[slot] * (1 - self.descent.shrinkage)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.intercept[class_index % self.scores()]
