"""A loss says how a score z = w·x + b becomes a prediction ŷ, and how wrong that was.

The solvers know nothing else about a model. Each loss is one file, included at the end of this one.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt

from streamlearn._kernel.solver cimport clip, maximum

import numpy as np

from streamlearn._kernel import experts

cdef int MAX_NEWTON_STEPS = 50
# In z. A longer move may leap to where the curvature vanishes. The limit doubles with each step.
cdef double FIRST_NEWTON_MOVE = 2
cdef double NEWTON_TOLERANCE = 0.05  # In z. The error after such a move is about its square.


cdef class Loss:
    """A new loss overrides `derivatives`, and `predict` and `link` unless ŷ = z."""

    name = None  # For `--loss`, if it is a regression's.
    metric = "mse"  # The main one in reports.
    parameters = ()  # The settings that its constructor takes.
    experts = experts.REGRESSION

    def __cinit__(self, *args, **kwargs):
        self.min_target = -INFINITY

    cdef double predict(self, double z) noexcept nogil:
        """Return ŷ. This is the inverse link."""
        return z

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        return Derivatives(0, 0, 0)

    cdef double deviance(self, double y, double prediction) noexcept nogil:
        """Return the loss as `metric` reports it, which is 0 for a perfect prediction."""
        return (y - prediction) * (y - prediction)

    # What only `auto` needs

    cdef double deviance_residual(self, double y, double z) noexcept nogil:
        return sqrt(maximum(self.deviance(y, self.predict(z)), 0))

    cdef double link(self, double y) noexcept nogil:
        """Return a finite score that predicts y, or nearly."""
        return y

    cdef KalmanStep kalman_step(self, double y, double z, double v, double sample_weight) noexcept nogil:
        """Say how an event changes a filter whose score has mean z and variance v.

        This is Laplace's approximation. The likeliest score after the event is z + v·a, where
        a = sample_weight · residual(y, z + v·a). Newton's method finds a, within a bracket.
        """
        cdef Derivatives at = Derivatives(0, 0, 0)
        cdef double a = 0, low = -INFINITY, high = INFINITY, excess, curvature, move, limit = FIRST_NEWTON_MOVE
        for _ in range(MAX_NEWTON_STEPS):
            at = self.derivatives(y, z + v * a)
            excess, curvature = sample_weight * at.residual - a, sample_weight * at.curvature
            low, high = (a, high) if excess > 0 else (low, a)
            move = excess / (1 + curvature * v)
            if fabs(move * v) < NEWTON_TOLERANCE:
                a += move
                break
            a, limit = a + clip(move, -limit / v, limit / v), 2 * limit
            if not low < a < high:
                a = (low + high) / 2
        return KalmanStep(a, sample_weight * at.information / (1 + sample_weight * at.information * v))

    cdef double attenuation(self, double v) noexcept nogil:
        """Return the factor that allows for a score's own variance v when predicting."""
        return 1

    # The same for all of an event's scores at once. Only softmax has more than one.

    cdef double output(self, const double* scores, Py_ssize_t n_scores, double* outputs) noexcept nogil:
        """Return what a solver's `score` returns: ŷ, or a classifier's z. Fill in any probabilities."""
        return scores[0] if self.is_classification else self.predict(scores[0])

    cdef void residuals(
        self, double y, const double* scores, Py_ssize_t n_scores, double* residuals
    ) noexcept nogil:
        residuals[0] = self.derivatives(y, scores[0]).residual

    cdef Py_ssize_t n_outputs(self, Py_ssize_t n_classes) noexcept:
        """Return how many probabilities `output` writes."""
        return 0

    cdef Loss for_many_classes(self):
        """Return the loss that takes over when a third class comes."""
        raise ValueError("this loss takes two classes at most")

    def evaluate(self, double y, double z):
        """Return ŷ, the residual and the curvature, for use from Python."""
        cdef Derivatives at = self.derivatives(y, z)
        return self.predict(z), at.residual, at.curvature

    def deviances(self, const double[:] y, const double[:] predictions):
        cdef double[::1] each = np.empty(y.shape[0])
        cdef Py_ssize_t i
        with nogil:
            for i in range(y.shape[0]):
                each[i] = self.deviance(y[i], predictions[i])
        return np.asarray(each)


include "losses/squared.pxi"
include "losses/perceptron.pxi"
include "losses/logistic.pxi"
include "losses/softmax.pxi"
include "losses/huber.pxi"
include "losses/quantile.pxi"
include "losses/tweedie.pxi"
include "losses/poisson.pxi"
include "losses/gamma.pxi"

REGRESSION_LOSSES = {
    each.name: each for each in globals().values() if isinstance(each, type) and issubclass(each, Loss) and each.name
}
