"""Least squares over all events so far, in O(features²) for each.

The centred data are held as a triangular factor and updated by Givens rotations without square
roots (Gentleman's form). Centring makes offsets harmless, and a factor loses half as many digits
as the normal equations. Column 0 is the target, and column j + 1 the feature in slot j.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from streamlearn._kernel.solver cimport LinearSolver, Row, minimum, triangle

import numpy as np

# What the other columns leave unexplained of a column counts as rounding noise if it is below these
# fractions of its standard deviation and of its mean.
cdef double COLLINEAR = 1e-9, ROUNDING = 4e-15


cdef class Exact(LinearSolver):
    tag = "exact/1"

    cdef double l2
    cdef double* total_weight
    cdef double* means
    cdef double* squares  # Each column's sum of squares about its mean.
    cdef double* penalised  # For each column, the number of events whose penalty it has had.
    cdef double* factor  # Row j: its multipliers for columns 0 to j − 1, then its pivot.
    cdef double[::1] scratch

    def __init__(self, l2):
        self.l2, self.max_features = l2, 1000
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        columns = features + 1
        own = dict.fromkeys(["means", "squares", "penalised"], columns)
        return LinearSolver.array_sizes(self, features) | own | {"total_weight": 1, "factor": triangle(columns)}

    cdef int bind_arrays(self) except -1:
        self.total_weight, self.means = self.array("total_weight"), self.array("means")
        self.squares, self.factor = self.array("squares"), self.array("factor")
        self.penalised = self.array("penalised")
        self.scratch = np.zeros(self.capacity + 1)
        return LinearSolver.bind_arrays(self)

    cdef double score(self, Row row) noexcept nogil:
        """A column that has varied only by rounding noise has a meaningless weight, so ignore it."""
        cdef double z = self.intercept[0], value, least
        cdef bint has_noise = False
        cdef Py_ssize_t i, slot
        for i in range(row.count):
            slot, value = row.entries[i].slot, row.entries[i].value
            least = ROUNDING * minimum(fabs(value), 1)
            if 0 < self.squares[slot + 1] < least * least * self.total_weight[0]:
                value, has_noise = self.means[slot + 1], True
            z += self.weights[slot] * value
        return z if has_noise else LinearSolver.score(self, row)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row)
        cdef double* point = self.zeroed_scratch()
        cdef Py_ssize_t i
        point[0] = y
        for i in range(row.count):
            point[row.entries[i].slot + 1] = row.entries[i].value
        self.add_point(point, sample_weight)
        self.counts.events += 1
        self.counts.updates += y != z
        self.solve()
        return z

    cdef double* zeroed_scratch(self) noexcept nogil:
        return <double*>memset(&self.scratch[0], 0, (self.n_features + 1) * sizeof(double))

    cdef void add_point(self, double* point, double sample_weight) noexcept nogil:
        """Welford's update: move the means, and add the deviation from the old ones."""
        cdef double before = self.total_weight[0], fraction = sample_weight / (before + sample_weight)
        cdef Py_ssize_t j
        self.total_weight[0] += sample_weight
        for j in range(self.n_features + 1):
            point[j] -= self.means[j]
            self.means[j] += fraction * point[j]
        self.add_row(point, before * fraction)

    cdef void add_row(self, double* row, double sample_weight) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.n_features + 1):
            self.squares[j] += sample_weight * row[j] * row[j]
        self.rotate_in(row, sample_weight)

    cdef void rotate_in(self, double* row, double sample_weight) noexcept nogil:
        """Update the triangular factor with a weighted row, by one Givens rotation per column."""
        cdef double* factor_row
        cdef double leading, pivot, cosine, sine, value, noise
        cdef Py_ssize_t j, k
        for j in range(self.n_features, 0, -1):
            factor_row, leading = self.factor + triangle(j), row[j]
            if leading == 0:
                continue
            pivot = factor_row[j] + sample_weight * leading * leading
            if factor_row[j] == 0:
                noise = COLLINEAR * sqrt(self.squares[j]) + ROUNDING * sqrt(sample_weight) * fabs(self.means[j])
                if pivot <= noise * noise:
                    continue
            cosine, sine = factor_row[j] / pivot, sample_weight * leading / pivot
            factor_row[j] = pivot
            for k in range(j):
                value = row[k]
                row[k] = value - leading * factor_row[k]
                factor_row[k] = cosine * factor_row[k] + sine * value
            sample_weight *= cosine
            if sample_weight == 0:
                return

    cdef void penalise(self) noexcept nogil:
        """Add each feature's outstanding penalty. l2 is relative to the mean loss, so it grows
        with the number of events.
        """
        cdef double* row
        cdef Py_ssize_t j
        for j in range(1, self.n_features + 1):
            row = self.zeroed_scratch()
            row[j] = 1
            self.add_row(row, self.l2 * (self.counts.events - self.penalised[j]))
            self.penalised[j] = self.counts.events

    cdef void solve(self) noexcept nogil:
        """Find the weights by back substitution."""
        cdef double* factor_row
        cdef double weight, intercept = self.means[0]
        cdef Py_ssize_t j, k
        if self.l2:
            self.penalise()
        for j in range(1, self.n_features + 1):
            factor_row = self.factor + triangle(j)
            weight = factor_row[0]
            for k in range(1, j):
                weight -= factor_row[k] * self.weights[k - 1]
            self.weights[j - 1] = weight
            intercept -= weight * self.means[j]
        self.intercept[0] = intercept

    def feature_stds(self):
        return [sqrt(self.squares[slot + 1] / self.total_weight[0]) for slot in range(self.n_features)]

    def feature_stats(self):
        return [(self.means[slot + 1],) for slot in range(self.n_features)]

    def clip_bounds(self):
        """These say what `score` does with a column that has varied only by rounding noise."""
        return {
            slot: ((self.means[slot + 1],) * 2, (-std / ROUNDING, std / ROUNDING))
            for slot, std in enumerate(self.feature_stds())
            if 0 < std < ROUNDING
        }

    def standard_errors(self, class_index=0):
        """The factor gives XᵀX = Lᵀ·D·L, so the weights' covariance is σ²·L⁻¹·D⁻¹·L⁻ᵀ.

        A feature that the others determine has a pivot and a weight of 0, and no standard error.
        """
        size = self.n_features + 1
        factor = np.zeros((size, size))
        factor[np.tril_indices(size)] = self.view("factor")[: triangle(size)]
        used = np.flatnonzero(factor.diagonal()[1:]) + 1
        pivots, freedom = factor.diagonal()[used], self.counts.events - len(used) - 1
        if freedom < 1:
            return None
        variance = max(self.squares[0] - pivots @ factor[used, 0] ** 2, 0) / freedom
        lower = np.tril(factor[np.ix_(used, used)], -1) + np.eye(len(used))
        try:
            root = np.linalg.inv(lower) / np.sqrt(pivots)
        except np.linalg.LinAlgError:  # Its entries are so large that the inverse overflows.
            return None
        errors = np.full(self.n_features, np.nan)
        errors[used - 1] = np.sqrt(variance * (root**2).sum(axis=1))
        leverage = 1 / self.total_weight[0] + ((self.view("means")[used] @ root) ** 2).sum()
        return errors.tolist(), sqrt(variance * leverage)

    def merge(self, Exact other, slots):
        """Become the fit to the events of both. `slots` maps the other's slots to ours."""
        cdef double* row
        cdef double* factor_row
        cdef Py_ssize_t j, k
        if not other.total_weight[0]:
            return
        cdef Py_ssize_t[::1] columns = np.array([-1, *slots], np.intp) + 1
        for j in range(other.n_features + 1):  # First, as the test for noise needs these.
            self.squares[columns[j]] += other.squares[j]
        for j in range(1, other.n_features + 1):
            row, factor_row = self.zeroed_scratch(), other.factor + triangle(j)
            for k in range(j):
                row[columns[k]] = factor_row[k]
            row[columns[j]] = 1
            self.rotate_in(row, factor_row[j])
            self.penalised[columns[j]] += other.penalised[j]
        row = self.zeroed_scratch()
        for j in range(other.n_features + 1):
            row[columns[j]] = other.means[j]
        self.add_point(row, other.total_weight[0])
        self.counts.events += other.counts.events
        self.counts.updates += other.counts.updates
        self.solve()
