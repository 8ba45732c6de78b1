"""Least squares over all events so far, in O(features²) for each.

The centred data are held as a triangular factor and updated by Givens rotations without square
roots (Gentleman's form). Centring makes offsets harmless, and a factor loses half as many digits
as the normal equations. Column 0 is the target, and column j + 1 the feature in slot j.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memset

from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.solver cimport LinearSolver, minimum, triangle

import numpy as np

# What is left of a column after the others explain it is rounding noise below these shares of
# its spread and of its mean.
cdef double COLLINEAR = 1e-9, ROUNDING = 4e-15


cdef class Exact(LinearSolver):
    tag = "exact/1"

    cdef double l2
    cdef double* total_weight
    cdef double* means
    cdef double* squares  # Of each column, about its mean.
    cdef double* penalised  # How many events' shares of l2 each column has had.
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
        """A column that has only wobbled, as 0 does after rounding, says nothing of a real value."""
        cdef double z = self.intercept[0], value, least
        cdef bint wobbled = False
        cdef Py_ssize_t i, slot
        for i in range(row.count):
            slot, value = row.entries[i].slot, row.entries[i].value
            least = ROUNDING * minimum(fabs(value), 1)
            if 0 < self.squares[slot + 1] < least * least * self.total_weight[0]:
                value, wobbled = self.means[slot + 1], True
            z += self.weights[slot] * value
        return z if wobbled else LinearSolver.score(self, row)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row)
        cdef double* point = self.blank()
        cdef Py_ssize_t i
        point[0] = y
        for i in range(row.count):
            point[row.entries[i].slot + 1] = row.entries[i].value
        self.add_point(point, sample_weight)
        self.counts.events += 1
        self.counts.updates += y != z
        self.solve()
        return z

    cdef double* blank(self) noexcept nogil:
        return <double*>memset(&self.scratch[0], 0, (self.n_features + 1) * sizeof(double))

    cdef void add_point(self, double* point, double sample_weight) noexcept nogil:
        """Welford's update: move the means, and add the deviation from the old ones."""
        cdef double before = self.total_weight[0], share = sample_weight / (before + sample_weight)
        cdef Py_ssize_t j
        self.total_weight[0] += sample_weight
        for j in range(self.n_features + 1):
            point[j] -= self.means[j]
            self.means[j] += share * point[j]
        self.add_row(point, before * share)

    cdef void add_row(self, double* row, double sample_weight) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.n_features + 1):
            self.squares[j] += sample_weight * row[j] * row[j]
        self.rotate_in(row, sample_weight)

    cdef void rotate_in(self, double* row, double sample_weight) noexcept nogil:
        cdef double* line
        cdef double lead, pivot, keep, take, value, noise
        cdef Py_ssize_t j, k
        for j in range(self.n_features, 0, -1):
            line, lead = self.factor + triangle(j), row[j]
            if lead == 0:
                continue
            pivot = line[j] + sample_weight * lead * lead
            if line[j] == 0:
                noise = COLLINEAR * sqrt(self.squares[j]) + ROUNDING * sqrt(sample_weight) * fabs(self.means[j])
                if pivot <= noise * noise:
                    continue
            keep, take = line[j] / pivot, sample_weight * lead / pivot
            line[j] = pivot
            for k in range(j):
                value = row[k]
                row[k] = value - lead * line[k]
                line[k] = keep * line[k] + take * value
            sample_weight *= keep
            if sample_weight == 0:
                return

    cdef void penalise(self) noexcept nogil:
        """l2 is set against the mean loss, so every event owes every feature one share of it."""
        cdef double* row
        cdef Py_ssize_t j
        for j in range(1, self.n_features + 1):
            row = self.blank()
            row[j] = 1
            self.add_row(row, self.l2 * (self.counts.events - self.penalised[j]))
            self.penalised[j] = self.counts.events

    cdef void solve(self) noexcept nogil:
        cdef double* line
        cdef double weight, intercept = self.means[0]
        cdef Py_ssize_t j, k
        if self.l2:
            self.penalise()
        for j in range(1, self.n_features + 1):
            line = self.factor + triangle(j)
            weight = line[0]
            for k in range(1, j):
                weight -= line[k] * self.weights[k - 1]
            self.weights[j - 1] = weight
            intercept -= weight * self.means[j]
        self.intercept[0] = intercept

    def feature_stds(self):
        return [sqrt(self.squares[slot + 1] / self.total_weight[0]) for slot in range(self.n_features)]

    def feature_stats(self):
        return [(self.means[slot + 1],) for slot in range(self.n_features)]

    def merge(self, Exact other, slots):
        """Become the solution for the events of both. `slots` has ours for each of the other's."""
        cdef double* row
        cdef double* line
        cdef Py_ssize_t j, k
        if not other.total_weight[0]:
            return
        cdef Py_ssize_t[::1] columns = np.array([-1, *slots], np.intp) + 1
        for j in range(other.n_features + 1):  # First, as rounding noise is told by a column's spread.
            self.squares[columns[j]] += other.squares[j]
        for j in range(1, other.n_features + 1):
            row, line = self.blank(), other.factor + triangle(j)
            for k in range(j):
                row[columns[k]] = line[k]
            row[columns[j]] = 1
            self.rotate_in(row, line[j])
            self.penalised[columns[j]] += other.penalised[j]
        row = self.blank()
        for j in range(other.n_features + 1):
            row[columns[j]] = other.means[j]
        self.add_point(row, other.total_weight[0])
        self.counts.events += other.counts.events
        self.counts.updates += other.counts.updates
        self.solve()
