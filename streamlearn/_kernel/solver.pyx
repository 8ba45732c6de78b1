"""The base class of the solvers, which score a row of numbers and learn from it."""

cimport cython
from libc.math cimport INFINITY

from streamlearn._errors import SettingsError

include "solver/row.pxi"
include "solver/stateful.pxi"

# The product of a rate, a sample weight, an error and a value of this size still fits in a float.
MAX_VALUE = 1e75
cdef double MAX_EVENTS = 2.0**53


cdef class Solver(Stateful):
    """A learning algorithm. It sees features as slots and labels as numbers, never as names."""

    def __cinit__(self, *args, **kwargs):
        self.min_target, self.max_value, self.n_classes = -INFINITY, MAX_VALUE, 2

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return {"counts": sizeof(Counts) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.counts = <Counts*>self.array("counts")
        return 0

    cdef bint is_valid(self) except -1:
        cdef Counts* counts = self.counts
        return is_count(counts.events, MAX_EVENTS) and is_count(counts.updates, MAX_EVENTS)

    cdef double score(self, Row row) noexcept nogil:
        """Return a regression's ŷ, or a classifier's z. This must not change what has been learned."""
        return 0

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        """Return the score from before the update. To refuse, set `diverged` and change nothing."""
        return 0

    cdef bint learn_quickly(self, const double* x, double y) noexcept nogil:
        """Learn an event that has every feature and a sample weight of 1, or return False to leave it to `learn`."""
        return False

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        """Learn a row that was scored earlier, given the `n_expert_scores` numbers from then.

        A mixture overrides this to judge its experts by what they predicted at the time.
        """
        return self.learn(row, y, sample_weight)

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        """Return a weight in the input's units. The class matters only with more than two."""
        return 0

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return 0

    cdef int grow_classes(self, Py_ssize_t n_classes) except -1:
        """Get ready for any `y` below this number. A classifier starts with 0 and 1."""
        return 0

    def end_epoch(self):
        pass

    def has_sparse_updates(self, n_events):
        """Return whether the next events will leave alone the slots that they do not hold.

        A batch on a solver that `can_diverge` is then undone without a copy of the whole model.
        """
        return False

    def coefficients(self, Py_ssize_t class_index=0):
        """Return each slot's weight, and the intercept."""
        class_index = min(class_index, self.n_classes - 1)
        weights = [self.weight(slot, class_index) for slot in range(self.n_features)]
        return weights, self.bias(class_index)

    def score_scale(self):
        """Return the size of a score that counts as fairly confident."""
        return 1.0

    def feature_stds(self):
        """Return each slot's standard deviation, or None if the solver does not keep them."""
        return None

    def feature_stats(self):
        """Return for each slot as many as are kept of: mean, imputed value, minimum, maximum."""
        return []

    def missing_effects(self, class_index=0):
        """Return, by slot, what a missing value adds to the score beyond its imputed value."""
        return {}

    def basis_terms(self, class_index=0):
        """Return the weight, the standard deviation and the factors of each nonlinear term."""
        return []

    def clip_bounds(self):
        """Return, by slot, the bounds that a value is clipped to, and an open interval or None.

        A value within that interval is used as it is.
        """
        return {}

    def standard_errors(self, class_index=0):
        """Return each slot's standard error and the intercept's, or None. NaN means unknown."""
        return None

    def start_from(self, weights, intercepts, intercept_events):
        """Give a new solver an `InitialWeight` or None for each slot, and each score's intercept."""
        raise SettingsError("this solver cannot start from another model's weights")

    @property
    def events(self):
        return int(self.counts.events)

    @property
    def updates(self):
        return int(self.counts.updates)


include "solver/wrapper.pxi"


cdef class LinearSolver(Solver):
    """A solver that stores its weights and its intercept directly."""

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return Solver.array_sizes(self, n_features) | {"weights": n_features, "intercept": 1}

    cdef int bind_arrays(self) except -1:
        self.weights, self.intercept = self.array("weights"), self.array("intercept")
        return Solver.bind_arrays(self)

    cdef double score(self, Row row) noexcept nogil:
        return dot(self.weights, row) + self.intercept[0]

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.weights[slot]

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.intercept[0]
