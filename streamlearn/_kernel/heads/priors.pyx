"""Widens the priors that the data plainly contradict, so that one prior can serve every stream.

The members from `first` on have the same linear priors, and the first of them is the witness.
`unit` is the size of a weight whose variance is 1. Each function returns whether weights moved.
"""

from streamlearn._kernel.solver cimport maximum
from streamlearn._kernel.heads.frames cimport MEASUREMENT, SPARSE, Member
from streamlearn._kernel.heads.kalman cimport MAX_WIDTH, belief_of, change_prior

cdef double PLAINLY = 25  # Times the square that the prior expects: 5 deviations.
cdef double WIDER = 10  # What one widening multiplies a prior by.
cdef double WIDEST = 1e8  # Beyond this leeway the covariance would lose too many digits.


cdef bint loosen_sparse(Framed solver, Py_ssize_t first, double unit) noexcept nogil:
    """For a rare feature of the last row with a large effect, such as a yearly promotion."""
    cdef const Member* witness = solver.members + first
    cdef bint moved = False
    cdef Py_ssize_t i, term
    for i in range(solver.terms.count):
        term = solver.terms.entries[i].slot
        while (
            solver.kinds[term] == <int>SPARSE
            and (belief_of(&witness.filter, term).weight / unit) ** 2 > PLAINLY * solver.prior(witness, term)
            and loosen(solver, first, term)
        ):
            moved = True
    return moved


cdef bint loosen_measurements(Framed solver, Py_ssize_t first, double unit) noexcept nogil:
    """For near twins, whose small difference matters, so that their weights must be large.

    With weights u and covariance Q in units of the prior, uᵀ·Q·u measures the weights in just the
    directions that are still in doubt. If the prior is right, its mean is trace(Q − Q²).
    """
    cdef const Member* witness = solver.members + first
    cdef Py_ssize_t[MAX_WIDTH] terms
    cdef double[MAX_WIDTH] pulls, precisions
    cdef double found = 0, trace = 0, squares = 0, covariance
    cdef Py_ssize_t i, j, count = 0, width = witness.filter.width
    for i in range(min(width, solver.term_count)):
        if solver.kinds[i] == <int>MEASUREMENT:
            terms[count], precisions[count] = i, 1 / solver.prior(witness, i)
            pulls[count] = precisions[count] * belief_of(&witness.filter, i).weight / unit
            count += 1
    for i in range(count):
        trace += precisions[i] * witness.filter.covariance[terms[i] * (width + 1)]
        for j in range(count):
            covariance = witness.filter.covariance[terms[i] * width + terms[j]]
            found += pulls[i] * covariance * pulls[j]
            squares += precisions[i] * covariance * covariance * precisions[j]
    if found <= PLAINLY * maximum(trace - squares, trace / 100):  # Exact twins leave a mean of 0.
        return False
    for i in range(count):
        loosen(solver, first, terms[i])
    return True


cdef void trust_past(Framed solver, Py_ssize_t first, double factor) noexcept nogil:
    """Make it as if every event so far had had this many times less noise."""
    cdef Member* member
    cdef Py_ssize_t k, i
    cdef double prior
    for k in range(first, solver.member_count):
        member = solver.members + k
        for i in range(member.filter.width * member.filter.width):
            member.filter.covariance[i] /= factor
        for i in range(1, solver.term_count):  # That narrowed the priors too.
            belief_of(&member.filter, i).variance /= factor
            prior = solver.prior(member, i)
            change_prior(&member.filter, i, prior / factor, prior)


cdef bint loosen(Framed solver, Py_ssize_t first, Py_ssize_t term) noexcept nogil:
    cdef double prior = solver.prior(solver.members + first, term)
    cdef Py_ssize_t k
    if not 0 <= solver.leeway[term] < WIDEST:
        return False
    for k in range(first, solver.member_count):
        change_prior(&solver.members[k].filter, term, prior, WIDER * prior)
    solver.leeway[term] = WIDER * (1 + solver.leeway[term]) - 1
    return True
