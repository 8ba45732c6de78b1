"""Lightly ridged least squares on running co-moments, which slowly forget.

Column 0 is the target. Unlike `exact`, a column can be cleared, and solving is put off.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memset

from streamlearn._kernel.head cimport clamp, larger, smaller, triangle

cdef double HORIZON = 10_000  # The most events that the moments remember.


cdef bint ridge_add(Ridge* ridge, const double* deviations, double w) noexcept nogil:
    """Take in an event, as deviations from the means. Return whether it is time to solve."""
    cdef RidgeHead* head = ridge.head
    cdef Py_ssize_t j, columns = <Py_ssize_t>head.features + 1
    cdef double share = w / (head.total_weight + w), gap
    for j in range(columns):
        ridge.means[j] += share * deviations[j]
    add_outer(ridge.moments, deviations, columns, head.total_weight * share)
    head.total_weight += w
    head.age += 1
    if head.age < head.due:
        return False
    gap = clamp(head.age // 4, 1, 128)
    # Early events fade faster: their targets were net of weights that were still wrong.
    fade(ridge, 1 - gap / smaller(head.age + 50, HORIZON))
    head.due = head.age + gap
    return True


cdef inline void add_outer(double* lines, const double* v, Py_ssize_t n, double w) noexcept nogil:
    """Add w·v·vᵀ to a packed triangle. Two lines at a time halves the cost of the short loops."""
    cdef double[MAX_COLUMNS] own  # A copy, which the compiler knows that `lines` cannot overlap.
    cdef double* upper
    cdef double* lower
    cdef double first, second
    cdef Py_ssize_t j, k
    memcpy(own, v, n * sizeof(double))
    if n % 2:
        lines[0] += w * own[0] * own[0]
    for j in range(n % 2, n, 2):
        upper, lower = lines + triangle(j), lines + triangle(j + 1)
        first, second = w * own[j], w * own[j + 1]
        for k in range(j + 1):
            upper[k] += first * own[k]
            lower[k] += second * own[k]
        lower[j + 1] += second * own[j + 1]


cdef void fade(Ridge* ridge, double factor) noexcept nogil:
    cdef Py_ssize_t i
    ridge.head.total_weight *= factor
    for i in range(triangle(<Py_ssize_t>ridge.head.features + 1)):
        # A silent column would otherwise fade into subnormal floats, which are slow.
        ridge.moments[i] = ridge.moments[i] * factor if fabs(ridge.moments[i]) > 1e-280 else 0


cdef double penalty(const Ridge* ridge, double noise) noexcept nogil:
    """The ridge, in each column's units. It fades with experience, and as the fit gets close."""
    cdef double unexplained = 1, novelty = ridge.head.features / smaller(ridge.head.age, HORIZON)
    if noise and ridge.moments[0]:
        unexplained = smaller(1, noise * ridge.head.total_weight / ridge.moments[0])
    # Past 50 events a feature it fades faster, or it would hide what near twins differ by.
    return 1e-10 + 3 * unexplained * novelty * smaller(1, 50 * novelty) ** 2


cdef void ridge_solve(Ridge* ridge, double* units, double noise) noexcept nogil:
    """Solve by Cholesky's method, with the factor's diagonal held as reciprocals.

    `units` is one over each column's usual deviation, and `noise` the squared error of late.
    """
    cdef double[MAX_COLUMNS * MAX_COLUMNS] factor
    cdef double[MAX_COLUMNS] solution
    cdef double* line
    cdef double* moments
    cdef double* above
    cdef double total, least = penalty(ridge, noise)
    cdef Py_ssize_t i, j, k, columns = <Py_ssize_t>ridge.head.features + 1
    for j in range(1, columns):
        line, moments = factor + triangle(j), ridge.moments + triangle(j)
        units[j] /= sqrt(ridge.head.total_weight)
        for i in range(1, j):
            above, total = factor + triangle(i), moments[i] * units[i] * units[j]
            for k in range(1, i):
                total -= line[k] * above[k]
            line[i] = total * above[i]
        total, solution[j] = moments[j] * units[j] * units[j] + least, moments[0] * units[j]
        for k in range(1, j):
            total -= line[k] * line[k]
            solution[j] -= line[k] * solution[k]
        line[j] = 1 / sqrt(larger(total, least))
        solution[j] *= line[j]
    for j in range(columns - 1, 0, -1):
        line = factor + triangle(j)
        solution[j] *= line[j]
        for k in range(1, j):
            solution[k] -= line[k] * solution[j]
        ridge.weights[j] = solution[j] * units[j]


cdef void ridge_clear_column(Ridge* ridge, Py_ssize_t column, double mean) noexcept nogil:
    """Make it as if the column had always held `mean`."""
    cdef Py_ssize_t j
    memset(ridge.moments + triangle(column), 0, (column + 1) * sizeof(double))
    for j in range(column + 1, <Py_ssize_t>ridge.head.features + 1):
        ridge.moments[triangle(j) + column] = 0
    ridge.means[column], ridge.weights[column] = mean, 0


cdef void ridge_restart(Ridge* ridge) noexcept nogil:
    cdef Py_ssize_t columns = <Py_ssize_t>ridge.head.features + 1
    memset(ridge.moments, 0, triangle(columns) * sizeof(double))
    memset(ridge.weights, 0, columns * sizeof(double))
    ridge.head.total_weight = ridge.head.age = ridge.head.due = 0
